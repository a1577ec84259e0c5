//! However a run ends, and whoever is killed, no shell command is left behind.

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use super::host::Host;
use super::serve::Served;
use super::{Lab, RUN_LINGER, call};
use crate::harness::processes::{Known, assert_gone, await_gone};
use crate::harness::{assert_has, assert_mentions};

/// A front, its keeper, the CLI, and all below.
fn tree(lab: &Lab, front: &Child) -> Vec<Known> {
    let lingering_processes = lab.lingering_processes();
    [Known::child(front).tree(), lingering_processes.into()].concat()
}

#[test]
#[ignore = "needs the Claude CLI"]
fn query_leaves_nothing_when_it_its_keeper_or_the_cli_is_ended() {
    let lab = Lab::new();
    let cases = [
        (0, Signal::INT, "cancelled"),
        (0, Signal::KILL, ""),
        (1, Signal::KILL, "signal 9"),
        (2, Signal::KILL, "signal 9"),
    ];
    for (victim, signal, said) in cases {
        let query = lab.command(&["query", RUN_LINGER]).stderr(Stdio::piped()).spawn().unwrap();
        let tree = tree(&lab, &query);
        tree[victim].signal(signal);
        let output = query.wait_with_output().unwrap();
        assert_mentions(String::from_utf8_lossy(&output.stderr), &[said]);
        if output.status.code() == Some(1) { assert_gone(&tree) } else { await_gone(&tree) }
    }
}

#[test]
#[ignore = "needs the Claude CLI"]
fn serve_survives_a_killed_cli_and_leaves_nothing_when_its_input_ends() {
    let lab = Lab::new();
    let mut served = Served::start(&lab, &[]);
    served.ask("one");
    served.send(json!({"id": 1, "type": "query", "prompt": RUN_LINGER}));
    let first = tree(&lab, &served.child.0);
    first[2].kill();
    assert_has(served.until_end().last().unwrap(), json!({"id": 1, "type": "error", "code": "CRASHED"}));
    assert_gone(&first[1..]);
    served.ask("two");
    assert_mentions(&lab.last_request()["messages"], &["echo: one"]);

    served.send(json!({"id": 2, "type": "query", "prompt": RUN_LINGER}));
    let second = tree(&lab, &served.child.0);
    assert_eq!(served.close(), Some(0));
    assert_has(served.until_end().last().unwrap(), json!({"id": 2, "type": "error"}));
    assert_gone(&second);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_cancelled_or_killed_run_of_the_built_in_has_no_command_left_when_it_is_reported() {
    let lab = Lab::new();
    lab.start(&[]);
    let mut client = lab.world.client();
    for signal in [None, Some(Signal::STOP), Some(Signal::KILL)] {
        let run = call(&mut client, "query", json!({"prompt": RUN_LINGER, "name": "a", "waitMs": 0}));
        let (lingering_processes, run) = (lab.lingering_processes(), json!({"runId": run["runId"]}));
        let cli = lab.world.process_in(&call(&mut client, "list", json!({}))["runs"][0]["pid"]);
        signal.into_iter().for_each(|signal| cli.signal(signal));
        if signal == Some(Signal::KILL) {
            assert_has(
                &call(&mut client, "wait", run),
                json!({"status": "failed", "error": {"code": "CRASHED"}}),
            );
        } else {
            assert_eq!(call(&mut client, "cancel", run)["status"], "cancelled");
        }
        assert_gone(&[&lingering_processes[..], &[cli]].concat());
        assert_has(
            &call(&mut client, "query", json!({"prompt": "say back", "name": "a"})),
            json!({"text": "back", "resumed": true}),
        );
    }
    call(&mut client, "query", json!({"prompt": RUN_LINGER, "waitMs": 0}));
    let all = [lab.lingering_processes().into(), lab.world.keeper("claude").tree()].concat();
    lab.world.ok(&["stop", "claude"]);
    assert_gone(&all);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_cli_is_in_the_engines_group_and_killing_that_group_leaves_nothing() {
    let lab = Lab::new();
    let mut command = lab.command(&["engine"]);
    command.process_group(0);
    let mut host = Host::start(command);
    host.begin(json!({"prompt": RUN_LINGER}));
    let cli = host.request_on("host/childSpawned")["params"]["pid"].as_i64().unwrap();
    let (all, engine) = (tree(&lab, &host.client.child), Pid::from_child(&host.client.child));
    assert!(Known::of(cli as i32).unwrap().is_in_group(engine.as_raw_pid()));
    // The engine is a child of this test and has not been reaped, so the process group is still its own.
    kill_process_group(engine, Signal::KILL).unwrap();
    await_gone(&all);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_engine_leaves_nothing_after_a_killed_cli_a_dispose_or_the_end_of_its_input() {
    let lab = Lab::new();
    let mut host = Host::start(lab.command(&["engine"]));
    let run = host.begin(json!({"prompt": RUN_LINGER}));
    let all = tree(&lab, &host.client.child);
    all[2].kill();
    let outcome = host.finish(run).outcome;
    assert_mentions(&outcome["error"], &["engine_crashed", "signal 9"]);
    assert_has(&outcome, json!({"exitCode": null}));
    assert_gone(&all[1..]);
    assert_has(
        &host.request_on("host/childStateChanged")["params"],
        json!({"state": "exited", "killed": true, "signal": "SIGKILL"}),
    );

    let run = host.begin(json!({"prompt": RUN_LINGER}));
    let all = tree(&lab, &host.client.child);
    for _ in 0..2 {
        assert_eq!(host.result("dispose", json!({})), json!({"ok": true}));
        assert_gone(&all[1..]);
    }
    assert_mentions(&host.finish(run).outcome["error"], &["cancelled"]);

    host.begin(json!({"prompt": RUN_LINGER}));
    let all = tree(&lab, &host.client.child);
    assert_eq!(host.client.close(), Some(0));
    assert_gone(&all);
}
