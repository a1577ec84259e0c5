//! What a supervisor hands over, and what becomes of it when the other side fails.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use super::reload::{SECRET, Scene};
use crate::harness::processes::await_gone;
use crate::harness::{Era, PROGRAM, World, assert_has, assert_mentions, eventually};

/// Asks for a reload as `program` would.
fn ask_for(world: &World, program: &str) -> UnixStream {
    let socket = UnixStream::connect(world.state.join("control.sock")).unwrap();
    let request = json!({"reload": {"program": {"Unix": program.as_bytes()}}});
    writeln!(&socket, "{}", json!({"protocol": 1, "request": request})).unwrap();
    socket
}

/// `None` if the supervisor leaves without one.
fn receipt_on(socket: UnixStream) -> Option<Value> {
    let replies = BufReader::new(socket).lines().map_while(Result::ok);
    let mut replies = replies.map(|line| serde_json::from_str::<Value>(&line).unwrap());
    replies.find_map(|reply| serde_json::from_str(reply["done"]["line"].as_str()?).ok())
}

/// A program that does `in_trial` when it is tried out, and `for_real` when it is to take over.
fn successor(world: &World, in_trial: &str, for_real: &str) -> String {
    let script = format!(
        "#!/bin/sh\ncd '{}'\ncase $* in *--trial) {in_trial};; *) {for_real};; esac\n",
        world.path("")
    );
    world.executable("successor", &script)
}

#[track_caller]
fn assert_fails(world: &World, program: &str, why: &str) {
    let receipt = receipt_on(ask_for(world, program)).unwrap();
    assert_has(&receipt, json!({"action": "reload", "status": "FAILED"}));
    assert_mentions(&receipt["error"], &[program, why, "Its tools go on"]);
    assert!(!receipt.to_string().contains(SECRET));
}

#[test]
fn if_the_program_cannot_be_run_the_old_one_goes_on_and_says_why() {
    let scene = Scene::new(Era::Handshake, 100);
    let world = &scene.world;
    assert_fails(world, &world.path("missing"), "No such file");
    assert_fails(world, &successor(world, "exit", ""), "ended without a receipt");
    // Now the `exec` itself fails.
    assert_fails(world, &successor(world, &format!(r#"rm "$0"; exec '{PROGRAM}' "$@""#), ""), "No such file");
    assert_eq!(world.stored("events.jsonl").matches("reload_failed").count(), 3);
    scene.assert_goes_on(100);
}

/// It reads and edits the state, which a script cannot do with shared memory.
#[cfg(not(portable))]
#[test]
fn if_the_program_cannot_read_the_state_the_old_one_goes_on_and_says_why() {
    let scene = Scene::new(Era::Handshake, 100);
    let world = &scene.world;
    // The README in `handovers` says what this copy is for.
    let keep = concat!("cat >'", env!("CARGO_TARGET_TMPDIR"), "/handover.jsonl'");
    assert_fails(world, &successor(world, keep, ""), "ended without a receipt");
    let with_state = |edit: &str| successor(world, &format!(r#"sed '{edit}' | '{PROGRAM}' "$@""#), "");
    assert_fails(world, &with_state("1s/version.:1/version\":99/"), "it has format 99");
    assert_fails(world, &with_state("1s/protocol.:1/protocol\":99/"), "protocol 99");
    assert_fails(world, &with_state(&format!(r#"s/"is_open":true/"is_open":"{SECRET}"/"#)), "see line 2");
    assert_eq!(world.stored("events.jsonl").matches("reload_failed").count(), 4);
    scene.assert_goes_on(100);
}

#[test]
fn nothing_is_left_if_the_old_program_is_killed_midway_or_the_new_one_dies() {
    for is_old_killed in [true, false] {
        let world = World::running(&["stubborn=yes"]);
        eventually("it has its descendants", || world.keeper("t").tree().len() == 4);
        let in_trial = format!(r#"touch tried; until [ -e go ]; do sleep 0.1; done; exec '{PROGRAM}' "$@""#);
        let reload = ask_for(&world, &successor(&world, &in_trial, "kill -KILL $$"));
        eventually("the trial has begun", || world.home.join("tried").exists());
        world.client().assert_echoes("t");
        let tree = world.supervisor().tree();
        if is_old_killed {
            tree[0].kill()
        } else {
            drop(world.write("go", ""))
        }
        assert_eq!(receipt_on(reload), None);
        if cfg!(portable) {
            // Nothing kills the trial along with its parent, so it runs to its end.
            world.write("go", "");
        }
        await_gone(&tree);
        assert_eq!(world.result(0, &["start", "t"])["outcome"], "STARTED");
    }
}

#[test]
fn a_reload_goes_on_without_its_command() {
    let world = World::running(&[]);
    let tree = world.supervisor().tree();
    let real = format!(r#"exec '{PROGRAM}' "$@""#);
    let in_trial = format!("touch tried; until [ -e go ]; do sleep 0.1; done; {real}");
    let reload = ask_for(&world, &successor(&world, &in_trial, &real));
    eventually("the trial has begun", || world.home.join("tried").exists());
    drop(reload);
    world.write("go", "");
    eventually("it is done", || world.stored("events.jsonl").contains("supervisor_reloaded"));
    assert_eq!(world.supervisor().tree(), tree);
}

#[test]
fn the_state_of_every_version_can_be_taken_over() {
    let samples =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/product/upgrade/handovers")).unwrap();
    let samples =
        Vec::from_iter(samples.map(|it| it.unwrap().path()).filter(|it| !it.ends_with("README.md")));
    assert!(!samples.is_empty());
    let world = World::new();
    for sample in samples {
        let mut trial = world.command(&["supervise", "--take-over", "0", "--trial"]);
        assert_has(&World::receipt(trial.stdin(File::open(sample).unwrap())).1, json!({"status": "OK"}));
    }
}

#[test]
fn what_a_keeper_leaves_when_it_is_killed_between_the_two_programs_is_ended() {
    let world = World::running(&["stubborn=yes"]);
    let keeper = world.keeper("t");
    eventually("it has its descendants", || keeper.tree().len() == 4);
    let tree = keeper.tree();
    let real = format!(r#"exec '{PROGRAM}' "$@""#);
    // A shell would reap the keeper.
    let pause = "import os, sys, time\nopen('between', 'w')\nwhile not os.path.exists('go'): time.sleep(0.1)";
    let for_real =
        format!("exec python3 -c \"{pause}\nos.execv(sys.argv[1], sys.argv[1:])\" '{PROGRAM}' \"$@\"");
    let reload = ask_for(&world, &successor(&world, &real, &for_real));
    eventually("the old program has gone", || world.home.join("between").exists());
    keeper.kill();
    world.write("go", "");
    assert!(receipt_on(reload).is_some());
    await_gone(&tree);
    world.await_successor("t", tree[1].pid);
}
