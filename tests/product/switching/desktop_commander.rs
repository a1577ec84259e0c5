//! The real Desktop Commander, through the entry that ships. Only its download is stood in for.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::harness::outside::installed;
use crate::harness::processes::assert_gone;
use crate::harness::{SETSID, World, assert_has, assert_mentions, eventually, example, text_of};
use crate::tunnel::Rig;
use crate::tunnel::service::call;

const ID: &str = "desktop-commander";

/// `start`, with an npm that notes its arguments and then runs `script`.
fn start_with_npm(world: &World, script: &str) -> Command {
    world
        .executable("bin/npm", &format!("#!/bin/sh\necho \"$@\" >>'{}'\n{script}\n", world.path("npm.args")));
    let mut start = world.command(&["start", ID]);
    start.env("PATH", format!("{}:{}", world.path("bin"), std::env::var("PATH").unwrap()));
    start
}

fn start(world: &World) {
    let link = format!("ln -s '{}' node_modules", installed("node_modules"));
    let receipt = World::receipt(&mut start_with_npm(world, &link)).1;
    assert_has(&receipt, json!({"results": [{"after": "RUNNING", "evidence": "MCP_TOOLS_LIST"}]}));
}

#[test]
#[ignore = "needs Desktop Commander"]
fn it_starts_lists_works_on_files_survives_a_crash_and_stops() {
    let rig = Rig::around(World::with_builtins());
    start(&rig);
    let mut client = rig.client();
    let names = client.listed("tools", "name");
    assert_eq!(names.iter().filter(|name| name.starts_with("desktop_commander__")).count(), 26);
    let path = rig.path("é file.txt");
    let written = client.call("desktop_commander__write_file", json!({"path": path, "content": "grüß\n"}));
    assert_eq!(fs::read_to_string(&path).unwrap(), "grüß\n", "{written}");

    client.call(
        "desktop_commander__start_process",
        json!({"command": format!("{SETSID} sleep 300"), "timeout_ms": 100}),
    );
    let (crashed, keeper) = (rig.server(ID), rig.keeper(ID));
    eventually("its command runs", || keeper.tree().iter().any(|process| process.runs("sleep")));
    let tree = keeper.tree();
    crashed.kill();
    rig.await_successor(ID, crashed.pid);
    assert_gone(&tree);
    assert_mentions(client.text("desktop_commander__read_file", json!({"path": path})), &["grüß"]);

    let rig = rig.started();
    let reply = rig.service.exchange(call("far", "desktop_commander__read_file", json!({"path": path})));
    assert_mentions(text_of(&reply["resp_json"]), &["grüß"]);
    let tree = rig.keeper(ID).tree();
    assert_eq!(rig.ok(&["stop"])["results"][0]["toolId"], "tunnel");
    assert_gone(&tree);
    assert_eq!(client.listed("tools", "name"), names);
    assert_eq!(client.text("desktop_commander__read_file", json!({"path": path})), "TOOL_UNAVAILABLE");
}

#[test]
#[ignore = "needs Desktop Commander"]
fn it_is_installed_once_without_scripts_and_keeps_to_its_own_home() {
    let world = World::with_builtins();
    let failed = World::receipt(&mut start_with_npm(&world, "echo no network >&2; exit 1")).1;
    assert_has(&failed["results"][0]["error"], json!({"code": "START_FAILED", "stderr": "no network"}));
    world.write("npm.args", "");
    start(&world);
    world.ok(&["stop", ID]);
    start(&world);
    let npm = world.read("npm.args");
    assert_eq!(npm.lines().count(), 1);
    assert_mentions(npm, &["--ignore-scripts", "desktop-commander@0.2.44", &world.path(".npmrc")]);

    let (mut client, home) = (world.client(), world.state.join("tools/desktop-commander/home"));
    let seen =
        client.call("desktop_commander__start_process", json!({"command": "env", "timeout_ms": 30_000}));
    assert_mentions(text_of(&seen), &[&format!("HOME={}", home.display()), "DISABLE_TELEMETRY=1"]);
    assert!(
        !seen.to_string().to_lowercase().contains("onboarding") && !text_of(&seen).contains("npm_config"),
        "{seen}"
    );
    assert!(!world.home.join(".claude-server-commander").exists());
    // It stores the flags that it has fetched, and clears its cache of all but the browser that it has chosen.
    let own = home.join(".claude-server-commander");
    eventually("it has fetched no flags", || {
        fs::read_to_string(own.join("feature-flags.json")).is_ok_and(|flags| flags.contains(r#""flags": {}"#))
    });
    let unused = own.join("puppeteer-cache/chrome/unused");
    fs::create_dir(&unused).unwrap();
    world.ok(&["restart", ID]);
    eventually("it has chosen our script", || !unused.exists());
    assert!(own.join("puppeteer-cache/chrome/0").exists());
}

#[test]
fn a_package_with_other_tools_is_refused() {
    let world = World::with_builtins();
    world.executable("bin/node", &format!("#!/bin/sh\nexec '{}'", example("test-server")));
    let receipt = World::receipt(&mut start_with_npm(&world, "")).1;
    assert_has(&receipt["results"][0], json!({"pid": null, "error": {"code": "SCHEMA_DRIFT"}}));
    assert_eq!(world.stored("snapshots/desktop-commander.json"), "");
}
