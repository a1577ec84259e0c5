//! What holds for every built-in server.

use std::fs;

use serde_json::json;
use toml_edit::DocumentMut;

use crate::harness::{World, assert_has, assert_mentions, builtins};

#[test]
fn snapshots_are_what_the_built_in_servers_offer() {
    for (id, path) in builtins("snapshots") {
        let (_, entry) = builtins("registry").into_iter().find(|(other, _)| *other == id).unwrap();
        let mut entry: DocumentMut = fs::read_to_string(entry).unwrap().parse().unwrap();
        entry.retain(|key, _| matches!(key, "command" | "args"));
        let world = World::new();
        world.store("registry/copy.toml", entry.to_string());
        world.ok(&["pin", "copy"]);
        let offered = world.stored("snapshots/copy.json");
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&path, &offered).unwrap();
        }
        let is_current = fs::read_to_string(path).unwrap() == offered;
        assert!(is_current, "the snapshot of {id} is stale: run `UPDATE_SNAPSHOTS=1 cargo test snapshots`");
    }
}

#[test]
fn a_built_in_can_be_overridden_and_switched_but_not_removed() {
    let world = World::with_builtins();
    for (id, _) in builtins("registry") {
        assert_has(&world.status(&id), json!({"error": null}));
        assert_mentions(&world.exits(2, &["remove", &id])["error"]["hint"], &["disable"]);
        assert_has(&world.result(0, &["disable", &id]), json!({"after": "DISABLED"}));
        assert_has(&world.exits(2, &["start", &id]), json!({"error": {"code": "DISABLED_TOOL"}}));
        world.store(&format!("registry/{id}.toml"), "\n\nenabeld = true\n");
        assert_mentions(&world.status(&id)["error"], &["line 3", "enabled"]);
    }
}

#[test]
fn a_server_that_asks_is_told_its_caller_and_cannot_be_misled() {
    let world = World::new();
    world.on_demand("t", &[], "tell_caller = true");
    let told = |reply: &serde_json::Value| reply["seen"]["params"]["_meta"]["chatloop/caller"].clone();
    assert_eq!(
        told(&world.ok(&["call", "t__mirror"])),
        json!({"cwd": world.home, "client": null, "depth": 0})
    );
    let forged = json!({"name": "t__mirror", "_meta": {"chatloop/caller": {"cwd": "/"}}});
    let origin = told(&world.client().result("tools/call", forged));
    assert!(origin["cwd"] == json!(world.home) && origin["client"].is_string(), "{origin}");
}

#[test]
fn a_private_home_is_used_and_outlives_its_server() {
    let world = World::new();
    world.on_demand("t", &[], "private_home = true");
    let home = world.state.join("tools/t/home");
    assert_has(&world.client().whoami("t"), json!({"env": {"HOME": home}}));
    assert_mentions(&world.result(0, &["remove", "t"])["notes"], &["tools/t/home"]);
    assert!(home.is_dir());
}

#[test]
fn a_missing_program_a_wrong_hash_and_other_schemas_each_stop_a_start() {
    let world = World::new();
    for (keys, code, part) in [
        ("requires = { no-such-program = 'Get it from us.' }", "START_FAILED", "Get it from us."),
        ("sha256 = '00'", "CHECKSUM_MISMATCH", "SHA-256"),
        ("schemas = { echo = '00' }", "SCHEMA_DRIFT", "schemas"),
    ] {
        world.register("t", &[], keys);
        let error = world.result(5, &["start", "t"])["error"].take();
        assert_eq!(error["code"], code);
        assert_mentions(error, &[part]);
    }
}

#[test]
fn a_built_in_still_starts_after_an_upgrade_has_replaced_the_programs() {
    let world = World::new();
    world.install_programs();
    world.register("t", &[], "");
    assert_eq!(World::receipt(world.program(world.path("bin/chatloop-tools")).args(["start", "t"])).0, 0);
    let running = world.supervisor().program().file;
    assert!(running.ends_with("bin/chatloop-relay"));
    fs::remove_dir_all(world.path("bin")).unwrap();
    world.ok(&["enable", "claude"]);
    assert_has(&world.result(0, &["start", "claude"]), json!({"after": "RUNNING"}));
}
