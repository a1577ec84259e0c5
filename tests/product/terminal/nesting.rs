//! A shell that a command starts takes commands only if an agent asks for that.

use serde_json::json;

use super::{SHELLS, Terminal};
use crate::harness::sshd::Sshd;
use crate::harness::{World, assert_has, assert_mentions, eventually};

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn a_nested_shell_takes_commands_when_asked_and_until_it_exits() {
    let mut terminal = Terminal::start();
    terminal.run("v=outer");
    for shell in SHELLS {
        eprintln!("in {shell}");
        terminal.world.write(".zshrc", "");
        assert_has(
            &terminal.run(&format!("(cd /; v=inner {shell})")),
            json!({"status": "waiting_for_input"}),
        );
        assert_mentions(
            terminal.refusal("SESSION_BUSY", "run", json!({"command": "echo $v"})),
            &["`nested: true`"],
        );
        let first = terminal.call("run", json!({"command": "echo $v $PWD; (exit 4)", "nested": true}));
        assert_has(&first, json!({"status": "exited", "exitCode": 4, "output": "inner /\n"}));
        assert_has(
            &terminal.call("run", json!({"command": "sleep 999", "timeoutMs": 300})),
            json!({"exitCode": 130}),
        );
        terminal.assert_prints("echo $v", "inner\n");
        let left = terminal.run("exit 5");
        assert_has(&left, json!({"status": "exited", "exitCode": 5, "output": ""}));
        assert_mentions(&left["note"], &["nested shell has ended"]);
        terminal.assert_prints("echo $v", "outer\n");
    }
}

#[test]
#[ignore = "needs tmux and sshd"]
fn a_command_for_a_nested_shell_that_has_gone_does_not_run_in_the_outer_one() {
    let (mut terminal, far) = (Terminal::start(), World::new());
    let mut sshd = Sshd::start(&far, "");
    let ssh = format!(
        "ssh -tt {} 127.0.0.1 sh",
        shlex::try_join(sshd.options("user").iter().map(String::as_str)).unwrap()
    );
    assert_has(&terminal.call("run", json!({"command": ssh, "nested": true})), json!({"status": "ready"}));
    assert_has(
        &terminal.call("run", json!({"command": "v=deep sh", "nested": true})),
        json!({"status": "ready"}),
    );
    terminal.assert_prints("echo ${SSH_CONNECTION%% *} $v", "127.0.0.1 deep\n");
    sshd.kill();
    eventually("the outer shell is back", || {
        terminal.call("list", json!({}))["sessions"][0]["cwd"] != json!(far.home)
    });
    assert_mentions(
        terminal.refusal("UNKNOWN_SESSION", "run", json!({"command": "touch ran"})),
        &["nothing was run"],
    );
    terminal.assert_prints("test ! -e ran", "");
}

#[test]
#[ignore = "needs tmux and python3"]
fn a_program_that_is_no_shell_is_not_taken_for_one() {
    let mut terminal = Terminal::start();
    terminal.run("python3 -q");
    terminal.refusal("SESSION_BUSY", "run", json!({"command": "echo hi", "nested": true}));
    assert!(!terminal.call("screen", json!({})).to_string().contains("Error"));
    terminal.call("send", json!({"text": "import sys; sys.ps1 = 'db=# '\n"}));
    let refusal = terminal.refusal("SESSION_BUSY", "run", json!({"command": "echo hi", "nested": true}));
    assert_mentions(refusal, &["did not answer as a POSIX shell"]);
    assert_has(
        &terminal.call("send", json!({"text": "exit(5)\n"})),
        json!({"status": "exited", "exitCode": 5}),
    );
    terminal.assert_prints("echo hi", "hi\n");
}
