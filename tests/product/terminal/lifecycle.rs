//! Which crashes and restarts a session survives, and that its end leaves no process behind.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{HELD, Terminal};
use crate::harness::processes::{Known, assert_gone, await_gone};
use crate::harness::{World, assert_has, assert_mentions, eventually, example};

/// The session's host, with a daemon below it that ignores every signal that it can.
fn stubborn(terminal: &mut Terminal) -> Vec<Known> {
    let daemon =
        format!("(trap '' HUP TERM; {} linger=1 >/dev/null 2>&1 & echo $! >daemon)", example("test-server"));
    let host = terminal.process(&format!("{daemon}; sleep 999 & echo $PPID"));
    let daemon = terminal.world.process(terminal.world.read("daemon").trim().parse().unwrap());
    // Only on Linux does the daemon stay below the host.
    let tree = || {
        let mut tree = host.tree();
        tree.retain(|process| !daemon.tree().contains(process));
        [tree, daemon.tree()].concat()
    };
    eventually("the tree has grown", || tree().len() == 5);
    tree()
}

#[test]
#[ignore = "needs tmux"]
fn a_command_survives_a_crash_and_a_restart_of_the_terminal() {
    let mut terminal = Terminal::start();
    let restarts: [fn(&World); 2] =
        [|world| world.server("terminal").kill(), |world| drop(world.ok(&["restart", "terminal"]))];
    for restart in restarts {
        terminal.run("rm -f began released");
        let (before, command) = (
            terminal.world.pid("terminal"),
            format!("v=kept; echo a; touch began; {HELD}; echo b; (exit 5)"),
        );
        let id = terminal.begin("run", json!({"command": command}));
        terminal.await_file("began");
        restart(&terminal.world);
        assert_has(&terminal.client.response(id)["result"], json!({"isError": true}));
        terminal.world.await_successor("terminal", before);
        assert_has(
            &terminal.call("read", json!({"waitMs": 100})),
            json!({"status": "running", "output": "a\n"}),
        );
        terminal.release();
        assert_has(
            &terminal.call("read", json!({})),
            json!({"status": "exited", "exitCode": 5, "output": "b\n"}),
        );
        terminal.assert_prints("echo $v", "kept\n");
    }
}

#[test]
#[ignore = "needs tmux"]
fn close_reports_only_when_all_that_the_session_started_has_gone() {
    let mut terminal = Terminal::start();
    let tree = stubborn(&mut terminal);
    let running = terminal.begin("run", json!({"command": "touch running; sleep 999"}));
    terminal.await_file("running");
    assert_has(&terminal.call("close", json!({})), json!({"closed": true}));
    assert_gone(&tree[1..]);
    assert_has(&terminal.outcome(running, false), json!({"status": "session_ended", "outcome": "unknown"}));
    await_gone(&tree);
}

#[test]
#[ignore = "needs tmux"]
fn stop_ends_tmux_the_shells_and_all_that_they_started() {
    let mut terminal = Terminal::start();
    let tree = [stubborn(&mut terminal), terminal.world.keeper("terminal-tmux").tree()].concat();
    terminal.world.ok(&["stop", "terminal"]);
    assert_gone(&tree);
    terminal.world.ok(&["start", "terminal"]);
    assert_has(&terminal.call("list", json!({})), json!({"sessions": []}));
}

#[test]
#[ignore = "needs tmux"]
fn run_says_when_it_starts_a_named_shell_or_replaces_a_lost_one() {
    let mut terminal = Terminal::start();
    let place = format!("new shell in {}", terminal.world.home.display());
    let note = |terminal: &mut Terminal, session: Option<&str>| {
        terminal.call("run", json!({"session": session, "command": "cd /"}))["note"].take()
    };
    assert_eq!(note(&mut terminal, None), json!(null));
    assert_mentions(note(&mut terminal, Some("build")), &["build was not open", &place]);
    terminal.world.ok(&["stop", "terminal"]);
    terminal.world.ok(&["start", "terminal"]);
    for session in [None, Some("build")] {
        assert_mentions(note(&mut terminal, session), &[&place, "were lost"]);
        assert_eq!(note(&mut terminal, session), json!(null));
    }
    terminal.call("close", json!({}));
    assert_eq!(note(&mut terminal, None), json!(null));
}

#[test]
#[ignore = "needs tmux"]
fn a_killed_tmux_takes_its_shells_along_and_comes_back() {
    let mut terminal = Terminal::start();
    let (tree, before) = (stubborn(&mut terminal), terminal.world.pid("terminal-tmux"));
    terminal.world.process(before).kill();
    await_gone(&tree);
    eventually("it works again", || {
        terminal.client.call("terminal__run", json!({"command": "true"}))["result"]["structuredContent"]["exitCode"]
            == 0
    });
}

#[test]
#[ignore = "needs tmux"]
fn the_users_tmux_settings_and_secrets_play_no_part() {
    let world = World::with_state_in(&format!("état 100% #{{x}} $y;/{}", "long".repeat(40)));
    for file in [".tmux.conf", ".bashrc"] {
        world.write(file, "run-shell 'touch ~/read'\ntouch ~/read\n");
    }
    let mut start = world.command(&["start", "terminal"]);
    let theirs =
        [("TMUX", "/nonexistent,1,0"), ("SSH_AUTH_SOCK", "/nonexistent/agent"), ("API_KEY", "made-up")];
    assert_eq!(World::receipt(start.envs(theirs)).0, 0);
    let mut terminal = Terminal::start_in(world);
    terminal.assert_prints(
        "test ! -e read && echo ${TMUX-}${TMUX_PANE-}${API_KEY-}$SSH_AUTH_SOCK",
        "/nonexistent/agent\n",
    );
    assert_mentions(&terminal.call("screen", json!({}))["screen"], &["/nonexistent/agent"]);
}

#[test]
fn without_tmux_start_and_doctor_say_how_to_install_it() {
    let world = World::with_builtins();
    let empty = world.folder("bin");
    symlink(fs::canonicalize("/bin/sh").unwrap(), format!("{empty}/sh")).unwrap();
    for args in [&["start", "terminal"][..], &["doctor"]] {
        let (code, receipt) = World::receipt(world.command(args).env("PATH", &empty));
        assert_ne!(code, 0);
        assert_mentions(receipt, &["apt install tmux"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn a_call_gets_a_shell_only_once_a_person_has_granted_it() {
    let world = World::with_builtins();
    let call = ["call", "terminal__run", r#"{"command":"echo granted"}"#];
    assert_mentions(world.exits(5, &call), &["TOOL_UNAVAILABLE", "start terminal"]);
    world.ok(&["enable", "terminal", "--on-demand"]);
    assert_has(&world.ok(&call)["structuredContent"], json!({"output": "granted\n"}));
}
