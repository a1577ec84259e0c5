//! No process is left behind, however the client ends.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::{open, run, use_once, whoami};
use crate::harness::processes::{Known, assert_gone, await_gone};
use crate::harness::{Client, Era, World, assert_mentions, eventually};

/// A window with its keeper, a server that outlives its input, and two descendants in sessions of their own.
fn stubborn_window(world: &World) -> (Client, Vec<Known>) {
    let client = open(run(world, &[], &["stubborn=yes"]), Era::Handshake);
    let window = Known::child(&client.child);
    eventually("the tree has grown", || window.tree().len() == 5);
    (client, window.tree())
}

#[test]
fn the_tree_has_gone_when_run_exits_after_its_input_or_a_signal() {
    for signal in [None, Some(Signal::INT), Some(Signal::TERM), Some(Signal::HUP)] {
        let world = World::new();
        let (mut client, tree) = stubborn_window(&world);
        match signal {
            Some(signal) => tree[0].signal(signal),
            None => drop(client.child.stdin.take()),
        }
        // The status shows which signal the server got.
        assert_eq!(client.exit_code(), Some(128 + signal.unwrap_or(Signal::TERM).as_raw()));
        assert_gone(&tree);
        assert!(
            !std::fs::read_dir(world.state.join("runs/t"))
                .unwrap()
                .flatten()
                .any(|it| it.path().extension() == Some("sock".as_ref()))
        );
    }
}

#[test]
fn the_tree_goes_when_run_or_its_keeper_is_killed() {
    for victim in [0, 1] {
        let world = World::new();
        let (_client, tree) = stubborn_window(&world);
        tree[victim].kill();
        await_gone(&tree[victim..]);
    }
}

#[test]
fn a_client_that_dies_within_a_call_does_not_keep_the_server() {
    let world = World::new();
    let mut window =
        run(&world, &[], &["stubborn=yes"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let call =
        json!({"id": 1, "method": "tools/call", "params": {"name": "wait", "arguments": {"gate": "never"}}});
    writeln!(window.stdin.as_mut().unwrap(), "{call}").unwrap();
    world.await_journal("t", "never", 1);
    let tree = Known::child(&window).tree();
    drop((window.stdin.take(), window.stdout.take()));
    window.wait().unwrap();
    assert_gone(&tree);
}

#[test]
fn requests_that_are_piped_in_are_answered_even_if_the_server_has_yet_to_start() {
    let world = World::new();
    use_once(&world, run(&world, &[], &[]), Era::Handshake);
    let mut client = open(run(&world, &[], &[]), Era::Handshake);
    let call = client.send("prompts/get", json!({"name": "greet", "arguments": {"who": "you"}}));
    drop(client.child.stdin.take());
    assert_mentions(client.response(call), &["greets you"]);
    assert_eq!(client.exit_code(), Some(0));
}

#[test]
fn a_slow_reader_gets_all_output_of_a_server_that_has_exited() {
    let world = World::new();
    let mut command = world.command(&["run", "--", "sh", "-c", "cat; seq 200000"]);
    let window = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    std::thread::sleep(Duration::from_secs(3));
    assert!(window.wait_with_output().unwrap().stdout.ends_with(b"\n200000\n"));
}

#[test]
fn a_slow_server_exits_by_itself_while_its_client_still_listens() {
    let world = World::new();
    let status =
        world.command(&["run", "--", "sh", "-c", "sleep 5; cat; echo saved >work"]).status().unwrap();
    assert_eq!((status.code(), world.read("work").as_str()), (Some(0), "saved\n"));
}

#[test]
fn a_server_that_still_writes_is_not_stopped_when_a_silent_one_would_be() {
    let script = "cat; for n in $(seq 12); do sleep 2; echo $n; done";
    let world = World::new();
    let output = world.command(&["run", "--", "sh", "-c", script]).output().unwrap();
    assert!(output.stdout.ends_with(b"\n12\n"));
}

#[test]
fn a_server_that_closes_its_output_is_ended_and_its_call_fails() {
    let world = World::new();
    let script = r#"read -r _; echo '{"id":1001,"result":{}}'; read -r _; read -r _; exec sleep 300 >&-"#;
    let mut client = Client::spawn(world.command(&["run", "--", "sh", "-c", script]))
        .introduced(Era::Handshake, json!({}));
    let tree = Known::child(&client.child).tree();
    assert_eq!(client.call("any", json!({}))["error"]["data"]["code"], "UNKNOWN_RESULT");
    await_gone(&tree[1..]);
}

#[test]
fn a_window_whose_directory_is_renamed_starts_its_server_there() {
    let world = World::new();
    let project = world.folder("before");
    let command = || {
        let mut command = run(&world, &[], &[]);
        command.current_dir(&project);
        command
    };
    use_once(&world, command(), Era::Handshake);
    let mut client = open(command(), Era::Handshake);
    std::fs::rename(&project, world.path("after")).unwrap();
    assert_eq!(whoami(&mut client)["cwd"], world.path("after"));
}
