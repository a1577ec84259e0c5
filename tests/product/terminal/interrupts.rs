//! Timeouts and cancellation.

use serde_json::json;

use super::{HELD, SHELLS, Terminal};
use crate::harness::processes::assert_gone;
use crate::harness::sshd::Sshd;
use crate::harness::{World, assert_has, assert_mentions};

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn output_does_not_put_off_the_wall_clock() {
    Terminal::with_each_shell(|terminal, _| {
        terminal.assert_prints("v=kept", "");
        let command = "while :; do echo tick; sleep 0.1; done";
        let result =
            terminal.call("run", json!({"command": command, "timeoutMs": 2000, "idleTimeoutMs": 30_000}));
        assert_has(&result, json!({"status": "interrupted", "outcome": "unknown", "reason": "timeout"}));
        assert!(result["output"].as_str().unwrap().starts_with("tick\n"), "{result}");
        terminal.assert_prints("echo $v", "kept\n");
    });
}

/// Writes `./catch`, a program that takes a moment over Ctrl-C and then exits with 0.
fn write_catcher(terminal: &Terminal) {
    let program = "#!/usr/bin/env perl\n$| = 1; $SIG{INT} = sub { select undef, undef, undef, 0.2; open F, '>caught'; exit 0 };\n\
        print \"ready\\n\"; sleep 999;\n";
    terminal.world.executable("catch", program);
}

#[track_caller]
fn assert_script_stops(terminal: &mut Terminal, script: &str) {
    terminal.assert_prints("v=kept; rm -f caught", "");
    let running = terminal.client.send(
        "tools/call",
        json!({"name": "terminal__run", "arguments": {"command": script}, "_meta": {"progressToken": 1}}),
    );
    terminal.client.receive(|told| told["params"]["message"] == "ready\n");
    terminal.client.notify("cancelled", json!({"requestId": running}));
    let result = terminal.call("read", json!({}));
    assert!(result["status"] == "interrupted" && result["exitCode"] != 0, "{script}: {result}");
    terminal.await_file("caught");
    terminal.assert_prints("echo $v; test ! -e deployed", "kept\n");
    terminal.client.passed_over.clear();
}

const SCRIPTS: [&str; 3] = [
    "./catch\ntouch deployed",
    "f() { ./catch && touch deployed; }; for i in 1 2; do f || touch deployed; done",
    "x=$(./catch >&2); touch deployed",
];

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn a_script_stops_although_its_program_catches_ctrl_c() {
    Terminal::with_each_shell(|terminal, _| {
        write_catcher(terminal);
        SCRIPTS.into_iter().for_each(|script| assert_script_stops(terminal, script));
        // Only Linux tells a subshell from another program.
        if !cfg!(portable) {
            assert_script_stops(terminal, "(sleep 999 & ./catch; touch deployed); touch deployed");
        }
        let result = terminal.call("run", json!({"command": SCRIPTS[0], "idleTimeoutMs": 1000}));
        assert_has(&result, json!({"status": "interrupted", "exitCode": 130}));
        terminal.assert_prints("test ! -e deployed", "");
    });
}

#[test]
#[ignore = "needs tmux, sshd, zsh, dash and busybox"]
fn a_script_on_another_machine_stops_too_and_a_background_job_is_spared() {
    let (mut terminal, far) = (Terminal::start(), World::new());
    let sshd = Sshd::start(&far, "");
    write_catcher(&terminal);
    for shell in SHELLS {
        eprintln!("in {shell}");
        let config = json!({"sshOptions": sshd.options("user"), "shell": shell});
        terminal.call(
            "open",
            json!({"driver": "ssh", "target": "127.0.0.1", "config": config, "cwd": terminal.world.home}),
        );
        terminal.run("mkdir -p job; (cd job && exec ../catch) >/dev/null & job=$!");
        SCRIPTS.into_iter().for_each(|script| assert_script_stops(&mut terminal, script));
        terminal.assert_prints("test ! -e job/caught && kill -0 $job", "");
        assert_has(&terminal.run("sleep 0.05 & sleep 0.2 & wait $!"), json!({"exitCode": 0}));
        if *shell == "bash" {
            terminal.assert_prints(
                "env false | env true; echo ${PIPESTATUS[*]}; env true a; echo $_; stty size",
                "1 0\na\n50 200\n",
            );
        } else {
            let result = terminal.call("run", json!({"command": "true & sleep 999; :", "timeoutMs": 300}));
            assert_mentions(&result["note"], &["later lines may have run"]);
        }
        terminal.call("close", json!({}));
    }
}

#[test]
#[ignore = "needs tmux"]
fn output_puts_off_the_limit_on_silence() {
    let mut terminal = Terminal::start();
    let command = "for i in $(seq 30); do echo $i; sleep 0.1; done; sleep 999";
    let result = terminal.call("run", json!({"command": command, "idleTimeoutMs": 2000}));
    let output: String = (1..=30).map(|n| format!("{n}\n")).collect();
    assert_has(
        &result,
        json!({"status": "interrupted", "outcome": "unknown", "reason": "idle_timeout", "output": output}),
    );
}

#[test]
#[ignore = "needs tmux"]
fn a_limit_holds_after_its_call_has_returned() {
    let mut terminal = Terminal::start();
    let result = terminal.call("run", json!({"command": "sleep 999", "timeoutMs": 1500, "waitMs": 0}));
    assert_has(&result, json!({"status": "running"}));
    assert_has(&terminal.call("read", json!({})), json!({"status": "interrupted", "exitCode": 130}));
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn an_interruption_at_any_moment_leaves_the_shell_usable() {
    Terminal::with_each_shell(|terminal, shell| {
        let long = format!("# {}\nsleep 999", "x".repeat(50_000));
        for (command, ms) in [("sleep 999", 1), ("sleep 999", 3), ("true", 1), (&long, 1), (&long, 15)] {
            let mut survives = || {
                terminal.assert_prints("v=kept", "");
                let result = terminal.call("run", json!({"command": command, "timeoutMs": ms}));
                let is_back = result.get("sessionDestroyed").is_none();
                terminal.assert_prints("echo $v", if is_back { "kept\n" } else { "\n" });
                is_back
            };
            // Now and then bash itself exits, if one Ctrl-C came as it started a program and a second ends that.
            let tries = if shell == "bash" { 5 } else { 1 };
            assert!((0..tries).any(|_| survives()), "{command:.9} after {ms} ms");
        }
    });
}

/// Only Linux says who reads a terminal.
#[cfg(not(portable))]
#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn a_shell_whose_prompt_was_replaced_still_proves_that_it_is_back() {
    Terminal::with_each_shell(|terminal, _| {
        terminal.assert_prints("v=kept", "");
        let result = terminal.call("run", json!({"command": "PS1=other; sleep 999", "idleTimeoutMs": 1000}));
        assert!(result["status"] == "interrupted" && result.get("sessionDestroyed").is_none(), "{result}");
        terminal.assert_prints("echo $v", "kept\n");
    });
}

#[test]
#[ignore = "needs tmux"]
fn a_cancelled_run_is_interrupted_and_a_cancelled_wait_is_not() {
    let mut terminal = Terminal::start();
    let running = terminal.begin("run", json!({"command": "echo partial; touch began; sleep 999"}));
    terminal.await_file("began");
    terminal.client.notify("cancelled", json!({"requestId": running}));
    let result = terminal.call("read", json!({}));
    assert_has(&result, json!({"status": "interrupted", "outcome": "unknown", "reason": "cancelled"}));

    terminal.run_until_ready(json!({"command": format!("echo ready; {HELD}")}));
    for (tool, arguments) in [("read", json!({})), ("run", json!({"command": "touch queued"}))] {
        let call = json!({"name": format!("terminal__{tool}"), "arguments": arguments, "_meta": {"progressToken": tool}});
        let waiting = terminal.client.send("tools/call", call);
        terminal.client.notify("cancelled", json!({"requestId": waiting}));
    }
    assert_has(&terminal.call("read", json!({"waitMs": 300})), json!({"status": "running"}));
    terminal.release();
    assert_has(&terminal.call("read", json!({})), json!({"status": "exited", "exitCode": 0}));
    terminal.assert_prints("test ! -e queued", "");
}

#[test]
#[ignore = "needs tmux"]
fn a_shell_that_does_not_come_back_is_destroyed_and_replaced() {
    let mut terminal = Terminal::start();
    let folder = terminal.world.folder("work");
    let shell = terminal.process("cd work; v=old; echo $$");
    let command = "sh -c 'trap \"\" INT HUP TERM; echo ready; sleep 999'";
    terminal.run_until_ready(json!({"command": command, "idleTimeoutMs": 2000}));
    let tree = shell.tree();
    let result = terminal.call("read", json!({}));
    assert_has(&result, json!({"status": "interrupted", "outcome": "unknown", "sessionDestroyed": true}));
    assert_gone(&tree);
    let next = terminal.run("echo $PWD $v");
    assert_has(&next, json!({"status": "exited", "output": format!("{folder}\n")}));
    assert_mentions(&next["note"], &["new shell", "lost"]);
}

/// Only Linux says who reads a terminal.
#[cfg(not(portable))]
#[test]
#[ignore = "needs tmux"]
fn a_shell_that_has_lost_our_functions_is_set_up_again() {
    let mut terminal = Terminal::start();
    terminal.run("v=kept; unset -f __cl_b");
    assert_has(&terminal.run("v=lost"), json!({"status": "interrupted", "reason": "lost"}));
    terminal.assert_prints("echo $v", "kept\n");
}
