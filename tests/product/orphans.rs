use std::fs::File;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::harness::processes::{Known, assert_gone, await_gone, exit_code};
use crate::harness::{World, assert_has, assert_mentions, eventually, example};

/// A server behind `sh -c` that ignores the end of its input and TERM, with `setsid` descendants. The
/// tree is keeper, shell, server, and two that linger.
fn stubborn() -> (World, Vec<Known>) {
    let world = World::new();
    let script =
        format!("trap '' TERM; {} stubborn=yes journal=t.journal; sleep 300", example("test-server"));
    world.register_command("t", "sh", &["-c", &script], "stop_timeout = \"200ms\"");
    world.ok(&["start", "t"]);
    let keeper = world.keeper("t");
    eventually("the tree has grown", || keeper.tree().len() == 5);
    (world, keeper.tree())
}

#[test]
fn stop_reports_only_when_the_whole_tree_has_gone() {
    let (world, tree) = stubborn();
    world.ok(&["stop", "t"]);
    assert_gone(&tree);
}

#[test]
fn a_frozen_tree_and_keeper_are_stopped_too() {
    let (world, tree) = stubborn();
    tree.iter().for_each(|process| process.signal(Signal::STOP));
    world.ok(&["stop", "t"]);
    assert_gone(&tree);
}

#[test]
fn a_server_gets_the_end_of_its_input_and_then_term_before_kill() {
    let world = World::new();
    let server = example("test-server");
    let script = format!("trap 'echo term >> seen; exit' TERM; {server}; echo eof >> seen; sleep 300 & wait");
    world.register_command("t", "sh", &["-c", &script], "");
    world.ok(&["start", "t"]);
    world.ok(&["stop", "t"]);
    assert_eq!(world.read("seen"), "eof\nterm\n");
}

#[test]
fn a_crash_leaves_nothing_of_the_old_tree() {
    let (world, tree) = stubborn();
    tree[1].kill();
    world.await_journal("t", "started", 2);
    assert_gone(&tree);
}

#[test]
fn a_killed_supervisor_leaves_nothing_even_with_its_keeper_frozen() {
    let (world, tree) = stubborn();
    // Only Linux wakes a process at its parent's death.
    if !cfg!(portable) {
        tree[0].signal(Signal::STOP);
    }
    world.supervisor().kill();
    await_gone(&tree);
    assert_has(&world.status("t"), json!({"after": "STOPPED", "evidence": "NO_MANAGER_LOCK"}));
}

#[test]
fn a_new_supervisor_waits_for_the_old_tree_before_it_starts_another() {
    let (world, tree) = stubborn();
    world.supervisor().kill();
    assert_eq!(world.result(0, &["start", "t"])["outcome"], "STARTED");
    assert_gone(&tree[1..]);
}

#[test]
fn a_killed_keeper_leaves_nothing_and_its_neighbour_is_untouched() {
    let (world, tree) = stubborn();
    world.register("other", &["stubborn=yes"], "");
    let other = world.result(0, &["start", "other"])["pid"].take();
    tree[0].kill();
    world.await_journal("t", "started", 2);
    assert_gone(&tree);
    assert_eq!(world.status("other")["pid"], other);
}

#[test]
fn what_outlives_supervisor_and_keeper_is_named_blocks_a_start_and_is_ended_by_stop() {
    let (world, tree) = stubborn();
    let (supervisor, (_other_world, unrelated)) = (world.supervisor(), stubborn());
    supervisor.signal(Signal::STOP);
    tree[0].kill();
    supervisor.kill();

    let found = world.result(5, &["status", "t"]);
    assert_has(
        &found,
        json!({"after": "UNKNOWN", "outcome": "IDENTITY_UNCERTAIN", "evidence": "OWNER_MARKER"}),
    );
    tree[2..]
        .iter()
        .for_each(|process| assert_mentions(&found["error"]["message"], &[&process.pid.to_string()]));
    assert_has(
        &world.exits(5, &["start", "t"]),
        json!({"status": "UNKNOWN", "results": [{"outcome": "IDENTITY_UNCERTAIN"}]}),
    );
    assert_eq!(world.journal("t", "started").len(), 1);

    assert_has(
        &world.result(0, &["stop", "t"]),
        json!({"before": "UNKNOWN", "after": "STOPPED", "outcome": "STOPPED"}),
    );
    assert_gone(&tree);
    assert!(unrelated.iter().all(|process| process.is_alive()));
    world.ok(&["start", "t"]);
}

#[test]
fn a_stop_that_cuts_a_start_short_also_ends_what_has_outlived_its_keeper() {
    let (world, tree) = stubborn();
    let supervisor = world.supervisor();
    supervisor.signal(Signal::STOP);
    tree[0].kill();
    supervisor.kill();
    // The start waits for this lock, as it would for a keeper's.
    let lock = File::open(world.state.join("tools/t")).unwrap();
    lock.lock().unwrap();
    let begin = |command| world.command(&[command, "t"]).stdout(Stdio::null()).spawn().unwrap();
    let mut start = begin("start");
    world.await_state("t", "STARTING");
    let mut stop = begin("stop");
    eventually("the stop has arrived", || world.status("t")["after"] != "STARTING");
    lock.unlock().unwrap();
    assert_eq!([exit_code(&mut start), exit_code(&mut stop)], [Some(5), Some(0)]);
    assert_gone(&tree);
}

#[test]
fn a_marker_whose_tree_has_gone_is_cleared() {
    let world = World::new();
    world.register("t", &[], "");
    world.store(
        "tools/t/owner.json",
        r#"{"version":1,"tag":"nobody-has-this","managerPid":1,"startedAt":""}"#,
    );
    assert_eq!(world.result(0, &["start", "t"])["before"], "STOPPED");
}

#[test]
fn a_marker_that_cannot_be_checked_kills_nothing_and_stays_until_it_is_forgotten() {
    let world = World::running(&[]);
    let innocent = world.server("t");
    world.register("old", &[], "");
    world.store("tools/old/owner.json", json!({"pid": innocent.pid}).to_string());
    for command in ["status", "start", "restart", "stop"] {
        assert_mentions(world.result(5, &[command, "old"]), &["IDENTITY_UNCERTAIN", "--forget"]);
    }
    assert_eq!(world.result(0, &["stop", "old", "--forget"])["evidence"], "MARKER_FORGOTTEN");
    world.ok(&["start", "old"]);
    assert!(innocent.is_alive());
}
