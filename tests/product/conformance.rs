//! The official conformance suite: its server scenarios against the HTTP gateway, and its client scenarios
//! against remote entries.

use crate::harness::http::Gateway;
use crate::harness::outside::{installed, npm_program, script};
use crate::harness::{PROGRAM, World};

/// Returns the report.
#[track_caller]
fn assert_conforms(world: &World, revision: &str, args: &[&str]) -> String {
    let mut suite = world.program(installed("node22/bin/node"));
    let output =
        suite.arg(npm_program("conformance")).args(args).args(["--requirements", revision]).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    println!("{report}{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "a scored scenario of {revision} fails");
    report.into()
}

fn serve(revision: &str, fixture_era: &str) -> String {
    let (world, fixture) = (World::new(), script("fixture.js"));
    world.register_command("f", &fixture[0], &[&fixture[1], fixture_era], "prefix = ''\ndrift = 'accept'");
    world.ok(&["start", "f"]);
    let gateway = Gateway::start(&world, &["--no-auth"]);
    assert_conforms(&world, revision, &["server", "--url", &gateway.url])
}

fn consume(revision: &str) {
    // The suite starts all its scenarios at once, which would starve them and every other test. So they take turns.
    let world = World::new();
    world.write("in-turn", "open my $turn, '>', 'turn' or die; flock $turn, 2; exit system(@ARGV) >> 8;");
    let user = format!("perl in-turn node '{}' '{PROGRAM}'", installed("remote_user.js"));
    assert_conforms(&world, revision, &["client", "--command", &user, "--timeout", "1200000"]);
}

#[test]
#[ignore = "needs the conformance suite"]
fn the_gateway_conforms_to_2025_11_25() {
    serve("2025-11-25", "handshake");
}

#[test]
#[ignore = "needs the conformance suite"]
fn the_gateway_conforms_to_2025_11_25_in_front_of_a_stateless_server() {
    serve("2025-11-25", "stateless");
}

#[test]
#[ignore = "needs the conformance suite"]
fn the_gateway_conforms_to_2026_07_28_and_to_the_tasks_extension() {
    let report = serve("2026-07-28", "stateless");
    // The suite does not score these.
    assert!(report.contains("✓ tasks-lifecycle") && !report.contains("✗ tasks-"));
}

#[test]
#[ignore = "needs the conformance suite"]
fn remote_entries_conform_to_2025_11_25() {
    consume("2025-11-25");
}

#[test]
#[ignore = "needs the conformance suite"]
fn remote_entries_conform_to_2026_07_28() {
    consume("2026-07-28");
}

#[test]
#[ignore = "needs the conformance suite"]
fn remote_entries_pass_the_unscored_scenarios_of_client_credentials_and_of_2025_03_26() {
    let user = format!("node '{}' '{PROGRAM}'", installed("remote_user.js"));
    for scenario in [
        "auth/client-credentials-basic",
        "auth/client-credentials-jwt",
        "auth/2025-03-26-oauth-metadata-backcompat",
        "auth/2025-03-26-oauth-endpoint-fallback",
    ] {
        let world = World::new();
        let mut suite = world.program(installed("node22/bin/node"));
        suite.arg(npm_program("conformance")).args(["client", "--command", &user, "--timeout", "120000"]);
        let output = suite.args(["--scenario", scenario]).output().unwrap();
        assert!(output.status.success(), "{scenario}: {}", String::from_utf8_lossy(&output.stderr));
    }
}
