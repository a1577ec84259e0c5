//! A receipt is true whichever other commands are under way.

use std::collections::BTreeMap;
use std::fs;
use std::thread::{self, Scope, ScopedJoinHandle};

use serde_json::{Value, json};

use crate::harness::{Client, Era, World, assert_has, assert_mentions, eventually, example};

/// Runs the test server, and then lingers until the file `release` exists.
const LINGERING: &str =
    r#"trap '' TERM; "$0"; while [ -d "$1" ] && [ ! -e "$1/release" ]; do sleep 0.02; done"#;

fn with_lingering_server() -> World {
    let world = World::new();
    let args = ["-c", LINGERING, &example("test-server"), &world.path("")];
    world.register_command("t", "sh", &args, "stop_timeout = '2m'");
    world.ok(&["start", "t"]);
    world
}

/// Returns once the supervisor is at work on the command, which the record of its request id shows.
fn begin<'s>(scope: &'s Scope<'s, '_>, world: &'s World, args: &[&str]) -> ScopedJoinHandle<'s, Value> {
    let records = || {
        let files = fs::read_dir(world.state.join("requests")).into_iter().flatten().flatten();
        files.filter(|file| file.path().extension().is_some()).count()
    };
    let earlier = records();
    let mut command = world.command(&[&["--request-id", &format!("r{earlier}")], args].concat());
    let receipt = scope.spawn(move || World::receipt(&mut command).1);
    eventually("the command has begun", || records() > earlier);
    receipt
}

/// Begins the commands in this order, lets the server end, and returns the result or else the error of each.
fn overlap<const N: usize>(world: &World, commands: [&[&str]; N]) -> Value {
    let mut receipts = thread::scope(|scope| {
        let receipts = commands.map(|args| begin(scope, world, args));
        world.write("release", "");
        receipts.map(|receipt| receipt.join().unwrap())
    });
    let gist = |receipt: &mut Value| match receipt["results"].get_mut(0) {
        Some(result) => result.take(),
        None => receipt["error"]["code"].take(),
    };
    receipts.iter_mut().map(gist).collect()
}

#[test]
fn of_three_removes_one_removes() {
    let world = with_lingering_server();
    let results = overlap(&world, [&["remove", "t"]; 3]);
    assert_has(
        &results,
        json!([{"outcome": "REMOVED", "before": "RUNNING"}, "UNKNOWN_TOOL", "UNKNOWN_TOOL"]),
    );
}

#[test]
fn of_three_stops_one_stops_and_a_start_follows_them() {
    let world = with_lingering_server();
    let results = overlap(&world, [&["stop", "t"], &["stop"], &["stop", "t"], &["start", "t"]]);
    let late = json!({"outcome": "ALREADY_STOPPED", "before": "STOPPED", "after": "STOPPED"});
    let started = json!({"outcome": "STARTED", "before": "STOPPED", "after": "RUNNING"});
    assert_has(&results, json!([{"outcome": "STOPPED", "after": "STOPPED"}, late, late, started]));
}

#[test]
fn a_stop_of_all_servers_does_not_make_one_wait_for_the_slow_stop_of_another() {
    let world = with_lingering_server();
    world.register("u", &[], "");
    world.ok(&["start", "u"]);
    thread::scope(|scope| {
        begin(scope, &world, &["stop", "t"]);
        begin(scope, &world, &["stop"]);
        world.await_state("u", "STOPPED");
        world.write("release", "");
    });
}

#[test]
fn of_two_stops_of_a_window_one_stops() {
    let world = World::new();
    let (server, home) = (example("test-server"), world.path(""));
    let window =
        world.command(&["run", "--name", "w", "--eager", "--", "sh", "-c", LINGERING, &server, &home]);
    let _client = Client::spawn(window).introduced(Era::Handshake, json!({}));
    world.register("u", &[], "");
    world.ok(&["start", "u"]);
    let results = overlap(&world, [&["stop", "w"]; 2]);
    assert_has(&results, json!([{"outcome": "STOPPED"}, {"outcome": "ALREADY_STOPPED"}]));
}

#[test]
fn nothing_brings_back_a_part_of_a_server_that_is_being_removed() {
    let world = with_lingering_server();
    let add = ["add", "t", "--", &example("test-server")];
    let results =
        overlap(&world, [&["remove", "t"], &add, &["pin", "t"], &["start", "t"], &["disable", "t"]]);
    let unknown = "UNKNOWN_TOOL";
    assert_has(
        &results,
        json!([{"outcome": "REMOVED", "after": "STOPPED"}, "BUSY", unknown, unknown, unknown]),
    );
    for path in ["registry/t.toml", "snapshots/t.json", "tools/t"] {
        assert!(!world.state.join(path).exists(), "{path}");
    }
    assert_eq!(world.result(0, &add)["outcome"], "ADDED");
}

#[test]
fn a_disable_that_an_edit_undoes_says_so() {
    let world = with_lingering_server();
    let results = thread::scope(|scope| {
        let disable = begin(scope, &world, &["disable", "t"]);
        world.await_state("t", "STOPPING");
        world.ok(&["set", "t", "enabled", "true"]);
        world.write("release", "");
        disable.join().unwrap()["results"].take()
    });
    assert_has(&results, json!([{"outcome": "DISABLED", "enabled": true, "after": "STOPPED"}]));
    assert_mentions(&results, &["enabled again"]);
}

#[test]
fn a_command_that_ends_a_server_does_not_wait_for_a_slow_start_or_pin() {
    for (ending, outcome) in [("stop", "STOPPED"), ("disable", "DISABLED"), ("remove", "REMOVED")] {
        let world = World::new();
        world.register("t", &["gate=never"], "start_timeout = '10m'");
        let results = overlap(&world, [&["start", "t"], &["pin", "t"], &[ending, "t"]]);
        let failed = json!({"outcome": "FAILED", "error": {"code": "START_FAILED"}});
        assert_has(&results, json!([failed, failed, {"outcome": outcome, "pid": null}]));
        assert!(!world.state.join("snapshots/t.json").exists());
    }
}

#[test]
fn a_server_that_is_still_being_added_cannot_be_removed() {
    let world = World::new();
    let add = ["add", "t", "--", &example("test-server"), &format!("gate={}", world.path("release"))];
    assert_has(&overlap(&world, [&add, &["remove", "t"]]), json!([{"outcome": "ADDED"}, "UNKNOWN_TOOL"]));
}

#[test]
fn of_three_pins_one_pins() {
    let world = World::new();
    world.register("t", &[&format!("gate={}", world.path("release"))], "");
    let results = overlap(&world, [&["pin", "t"]; 3]);
    let mut outcomes = Vec::from_iter(results.as_array().unwrap().iter().map(|it| it["outcome"].as_str()));
    outcomes.sort();
    assert_eq!(outcomes, ["PINNED", "UNCHANGED", "UNCHANGED"].map(Some));
}

#[test]
fn commands_in_any_order_leave_what_their_receipts_add_up_to() {
    let world = World::new();
    let add = ["add", "t", "--", &example("test-server")];
    world.ok(&add);
    let user = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let actions = ["add", "add", "remove", "enable", "disable", "pin", "start", "start", "stop"];
        Vec::from_iter((0..20).map(|_| {
            let named = [rng.choice(actions).unwrap(), "t"];
            let args = if named[0] == "add" { &add[..] } else { &named };
            World::receipt(&mut world.command(args)).1["results"][0].clone()
        }))
    };
    let results = thread::scope(|scope| {
        [1, 2, 3, 4].map(|seed| scope.spawn(move || user(seed))).map(|user| user.join().unwrap()).concat()
    });
    let mut counts = BTreeMap::from([("ADDED", 1), ("REMOVED", 0)]);
    for result in results.iter().filter(|result| !result.is_null()) {
        let outcome = result["outcome"].as_str().unwrap();
        *counts.entry(outcome).or_default() += 1;
        let implied = match outcome {
            "STARTED" | "ALREADY_RUNNING" => json!({"after": "RUNNING", "enabled": true}),
            "STOPPED" | "ALREADY_STOPPED" | "DISABLED" => json!({"pid": null}),
            "REMOVED" => json!({"pid": null, "enabled": false}),
            "ADDED" | "ENABLED" => json!({"enabled": true}),
            _ => json!({}),
        };
        assert_has(result, implied);
    }
    for path in ["registry/t.toml", "snapshots/t.json"] {
        let exists = world.state.join(path).exists();
        assert_eq!(counts["ADDED"] - counts["REMOVED"], i32::from(exists), "{path} after {counts:?}");
    }
}
