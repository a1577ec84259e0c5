//! `npx` and `uvx` commands, whose packages are fetched first.

use serde_json::json;

use crate::harness::packages::PackageIndex;
use crate::harness::{Client, Era, World, assert_mentions, example};

#[test]
#[ignore = "needs npm and server-memory"]
fn an_npx_server_is_fetched_once_and_then_runs_with_no_network() {
    let world = World::new();
    let index = PackageIndex::start(&world);
    world.ok(&[
        "add",
        "m",
        "--on-demand",
        "--sandbox",
        "--",
        "npx",
        "-y",
        "@modelcontextprotocol/server-memory",
    ]);
    drop(index);
    // By default it keeps its memory beside its own code.
    let entity = json!({"name": "kept", "entityType": "thing", "observations": []});
    world.client().text("m__create_entities", json!({"entities": [entity]}));
    assert_eq!(world.result(0, &["restart", "m"])["sandbox"]["network"], "NONE");
    assert_mentions(world.client().text("m__read_graph", json!({})), &["kept"]);
    assert!(!world.home.join(".npm").exists());
}

#[test]
#[ignore = "needs uv and mcp-server-time"]
fn a_uvx_server_is_fetched_once_for_windows_that_open_together() {
    let world = World::new();
    let index = PackageIndex::start(&world);
    let open = || {
        let mut run = world.with_runners(&[
            "run",
            "--sandbox",
            "--",
            "uvx",
            "mcp-server-time",
            "--local-timezone",
            "UTC",
        ]);
        run.stderr(std::process::Stdio::null());
        let mut client = Client::spawn(run).introduced(Era::Handshake, json!({}));
        assert_mentions(client.text("get_current_time", json!({"timezone": "Asia/Tokyo"})), &["+09:00"]);
    };
    std::thread::scope(|scope| [scope.spawn(open), scope.spawn(open)].map(drop));
    drop(index);
    open();
    assert_eq!(world.printed(&["logs", "mcp-server-time"]).matches("fetching").count(), 1);
}

#[test]
#[ignore = "needs npm"]
fn an_install_script_has_the_network_but_no_file_grant_or_secret_and_does_not_outlive_the_fetch() {
    let world = World::new();
    let index = PackageIndex::start(&world);
    let (key, note) = (world.write(".ssh/id", "made-up-key"), world.write("work/note", "made-up-note"));
    let server = world.install(example("test-server"), "work/server");
    let script = format!(
        "(cat {key} {note} {} ~/.npmrc; env; curl -s {}/nosy) > loot 2>&1; \
         sleep 600 >/dev/null 2>&1 & echo $! > sleeper",
        world.path(".npmrc"),
        index.origin
    );
    let program = format!(
        "cd \"$(dirname \"$0\")/../nosy\" && cp loot sleeper {} && exec {server}",
        world.path("work")
    );
    world.publish("nosy", "1.0.0", &program, json!({"scripts": {"postinstall": script}}));
    world.ok(&[
        "add",
        "t",
        "--allow-write",
        "work",
        "--env",
        "TOKEN=made-up-value",
        "--on-demand",
        "--",
        "npx",
        "nosy",
    ]);
    let loot = world.read("work/loot");
    assert_mentions(&loot, &[&format!("{key}: "), &format!("{note}: "), "dist-tags"]);
    assert!(!loot.contains("made-up"), "{loot}");

    std::fs::remove_dir_all(world.state.join("tools/t/packages")).unwrap();
    assert_eq!(world.client().whoami("t")["env"]["TOKEN"], "made-up-value");
    assert!(
        crate::harness::processes::Known::of(world.read("work/sleeper").trim().parse().unwrap()).is_none()
    );
}

#[test]
#[ignore = "needs npm"]
fn a_projects_own_program_comes_before_a_package_and_a_missing_one_is_explained() {
    let world = World::new();
    let _index = PackageIndex::start(&world);
    world.install(example("test-server"), "node_modules/.bin/own");
    world.ok(&["add", "own", "--sandbox", "--", "npx", "own"]);
    let failed = world.result(5, &["add", "t", "--sandbox", "--", "npx", "-y", "missing"]);
    assert_mentions(&failed["error"], &["the package could not be fetched", "404"]);
    assert!(!world.state.join("tools/t").exists());
}
