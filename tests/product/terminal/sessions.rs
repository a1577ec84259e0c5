//! Which shell a call gets, the order in which commands run, and what happens after a shell ends.

use serde_json::json;

use super::{HELD, Terminal};
use crate::harness::processes::await_gone;
use crate::harness::{World, assert_has, assert_mentions, eventually};

#[test]
#[ignore = "needs tmux"]
fn commands_in_one_session_run_in_order_and_sessions_in_parallel() {
    let mut terminal = Terminal::start();
    let first = terminal.begin("run", json!({"command": format!("{HELD}; n=0")}));
    let padding = |n| "#".repeat(if n % 5 == 0 { 30_000 } else { 1 });
    let count = |n| json!({"command": format!("echo $((n += 1)) {}", padding(n))});
    let queued: Vec<_> = (1..=20).map(|n| terminal.begin("run", count(n))).collect();
    terminal.call("run", json!({"session": "other", "command": "touch released"}));
    assert_has(&terminal.outcome(first, false), json!({"exitCode": 0}));
    for (n, id) in (1..).zip(queued) {
        assert_has(&terminal.outcome(id, false), json!({"output": format!("{n}\n")}));
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_command_whose_turn_does_not_come_is_refused_and_never_runs() {
    let mut terminal = Terminal::start();
    terminal.run_until_ready(json!({"command": format!("echo ready; {HELD}; (exit 9)")}));
    let refusal = terminal.refusal("SESSION_BUSY", "run", json!({"command": "touch ran", "waitMs": 50}));
    assert_mentions(refusal, &["still runs", "`read`"]);
    terminal.release();
    let next = terminal.run("test ! -e ran");
    assert_has(&next, json!({"exitCode": 0}));
    assert_mentions(&next["note"], &["previous command exited with code 9"]);
}

#[test]
#[ignore = "needs tmux"]
fn each_gateway_has_its_own_shell_and_call_has_one_for_each_directory() {
    let mut terminal = Terminal::start();
    terminal.assert_prints("v=mine", "");
    terminal.call("run", json!({"session": "ours.1", "command": "v=ours"}));
    let mut other = terminal.world.client();
    let mut echo = |session| {
        other.call("terminal__run", json!({"session": session, "command": "echo $v"}))["result"]["structuredContent"].take()
    };
    assert_has(&echo(None), json!({"output": "\n"}));
    assert_has(&echo(Some("ours.1")), json!({"output": "ours\n"}));
    let (a, b) = (terminal.world.folder("a"), terminal.world.folder("b"));
    for (folder, count) in [(&a, 1), (&b, 1), (&a, 2)] {
        let mut call =
            terminal.world.command(&["call", "terminal__run", r#"{"command":"echo $PWD $((n += 1))"}"#]);
        let result = World::receipt(call.current_dir(folder)).1;
        assert_has(&result["structuredContent"], json!({"output": format!("{folder} {count}\n")}));
    }
}

#[test]
#[ignore = "needs tmux"]
fn only_unnamed_shells_close_when_idle() {
    let world = World::with_builtins();
    world.store("registry/terminal.toml", "env = { CHAT_LOOP_TERMINAL_IDLE = '2s' }");
    let mut terminal = Terminal::start_in(world);
    terminal.call("open", json!({"session": "named"}));
    await_gone(&[terminal.process("sleep 2.5; echo $$")]);
    assert_has(&terminal.call("list", json!({})), json!({"sessions": [{"session": "named"}]}));
    terminal.assert_prints("echo again", "again\n");
}

#[test]
#[ignore = "needs tmux"]
fn open_reuses_a_live_session_but_not_for_another_place() {
    let mut terminal = Terminal::start();
    let folder = terminal.world.folder("it's here");
    assert_has(
        &terminal.call("open", json!({"session": "s", "cwd": "it's here"})),
        json!({"reused": false, "status": "ready"}),
    );
    assert_has(&terminal.call("open", json!({"session": "s", "driver": "local"})), json!({"reused": true}));
    terminal.refusal(
        "INVALID_ARGUMENT",
        "open",
        json!({"session": "s", "driver": "ssh", "target": "127.0.0.1"}),
    );
    let listed = json!([{"session": "s", "driver": "local", "status": "ready", "cwd": folder}]);
    assert_has(&terminal.call("list", json!({}))["sessions"], listed);
    assert_has(
        &terminal.call("run", json!({"session": "s", "command": "echo hi"})),
        json!({"nextOffset": 3}),
    );
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn a_shell_that_ends_is_reported_and_replaced_in_the_same_directory() {
    Terminal::with_each_shell(|terminal, _| {
        for (folder, end, code) in [("a", "exit 3", 3), ("b", "set -eu; false; echo on", 1)] {
            let result = terminal.run(&format!("mkdir -p ~/{folder}; cd ~/{folder}; v=1; echo last; {end}"));
            assert_has(&result, json!({"status": "session_ended", "exitCode": code, "output": "last\n"}));
            let next = terminal.run("echo ${PWD##*/}$v");
            assert_has(&next, json!({"status": "exited", "output": format!("{folder}\n")}));
            assert_mentions(&next["note"], &["new shell", "variables", "lost"]);
        }
        assert_has(&terminal.run("kill -9 $$"), json!({"status": "session_ended", "exitCode": 137}));
    });
}

#[test]
#[ignore = "needs tmux"]
fn a_strict_script_that_fails_reports_its_code_and_the_next_command_works() {
    let mut terminal = Terminal::start();
    terminal.assert_prints("mkdir d; cd d", "");
    assert_has(&terminal.run("set -euo pipefail; false"), json!({"exitCode": 1}));
    terminal.assert_prints("echo ${PWD##*/}", "d\n");
}

#[test]
#[ignore = "needs tmux"]
fn nothing_runs_in_the_wrong_directory_when_the_old_one_has_gone() {
    let mut terminal = Terminal::start();
    let home = terminal.world.home.display().to_string();
    terminal.run("mkdir gone; cd gone; rmdir ../gone; exit");
    assert_mentions(
        terminal.refusal("INVALID_ARGUMENT", "run", json!({"command": "touch ran"})),
        &["gone", "nothing was run", &format!("Repeat it to run in {home},")],
    );
    let note =
        format!("This is a new shell in {home}: the variables and functions of the last one were lost.");
    assert_has(&terminal.run("test ! -e ran && pwd"), json!({"output": format!("{home}\n"), "note": note}));
}

/// Only Linux says who reads a terminal.
#[cfg(not(portable))]
#[test]
#[ignore = "needs tmux and zsh"]
fn a_shell_that_replaces_itself_is_taken_on() {
    let mut terminal = Terminal::start();
    assert_has(&terminal.run("export v=kept; exec zsh -f"), json!({"status": "exited", "exitCode": 0}));
    terminal.assert_prints("echo $v ${ZSH_VERSION+zsh}", "kept zsh\n");
}

#[test]
#[ignore = "needs tmux"]
fn a_killed_host_fails_its_call_and_its_name_can_be_used_again() {
    let mut terminal = Terminal::start();
    let host = terminal.process("echo $PPID");
    let id = terminal.begin("run", json!({"command": "touch began; sleep 999"}));
    terminal.await_file("began");
    host.kill();
    assert_has(&terminal.outcome(id, true), json!({"error": {"code": "UNKNOWN_RESULT"}}));
    eventually("it is not listed", || terminal.call("list", json!({}))["sessions"] == json!([]));
    terminal.assert_prints("echo back", "back\n");
}
