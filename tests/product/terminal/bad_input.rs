//! Bad input gets a clear error or works, and harms no session.

use serde_json::json;

use super::Terminal;
use crate::harness::{assert_has, assert_mentions};

#[test]
#[ignore = "needs tmux"]
fn bad_arguments_are_named_and_leave_the_sessions_as_they_were() {
    let mut terminal = Terminal::start();
    terminal.assert_prints("v=kept", "");
    for (tool, arguments, part) in [
        ("run", json!({}), "command"),
        ("run", json!({"command": "v=lost\0"}), "NUL"),
        ("run", json!({"command": "#".repeat(2 << 20)}), "limit"),
        ("run", json!({"command": "v=lost", "timeout": 1}), "timeoutMs"),
        ("run", json!({"command": "v=lost", "waitMs": -1}), "waitMs"),
        ("run", json!({"command": "true", "session": "../x"}), "not a session name"),
        ("open", json!({"session": "x", "driver": "telnet"}), "teleport"),
        ("open", json!({"session": "x", "driver": "ssh"}), "needs a `target`"),
        ("open", json!({"session": "x", "driver": "ssh", "target": "-V"}), "begins with `-`"),
        ("open", json!({"session": "x", "target": "host"}), "`driver`"),
        ("open", json!({"session": "x", "config": {"namespace": "n"}}), "config.namespace"),
        ("open", json!({"session": "x", "config": {"shell": "'"}}), "open quote"),
        ("open", json!({"session": "x", "cwd": "missing"}), "cannot enter missing"),
        ("run", json!({"command": "v=lost", "until": "("}), "unclosed group"),
        ("run", json!({"command": "v=lost", "format": "xml"}), "`text`"),
        ("run", json!({"command": "v=lost", "cwd": "a\0"}), "NUL"),
        ("send", json!({"text": "v=lost\n", "until": "(?=a)"}), "look-around"),
        ("read", json!({"grep": r"(\w{100}){100}"}), "too costly"),
        ("read", json!({"until": "a".repeat(3000)}), "longer than"),
        ("send", json!({}), "nothing to send"),
        ("send", json!({"text": "v=lost\n", "keys": ["Entre"]}), "is not a key"),
        ("read", json!({"offset": u64::MAX}), "beyond"),
    ] {
        assert_mentions(terminal.refusal("INVALID_ARGUMENT", tool, arguments), &[part]);
    }
    for tool in ["read", "screen", "close"] {
        terminal.refusal("UNKNOWN_SESSION", tool, json!({"session": "nobody"}));
    }
    let extreme =
        json!({"command": "echo $v", "waitMs": u64::MAX, "timeoutMs": u64::MAX, "idleTimeoutMs": 0});
    assert_has(&terminal.call("run", extreme), json!({"output": "kept\n"}));
    assert_has(&terminal.call("list", json!({})), json!({"sessions": [{"status": "ready"}]}));
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn a_command_of_100_kb_arrives_whole() {
    Terminal::with_each_shell(|terminal, _| {
        let text = "é\t'\\\"$! ".repeat(12_000);
        terminal.assert_prints(&format!("cat > big <<'END'\n{text}\nEND"), "");
        assert!(terminal.world.read("big") == text + "\n");
    });
}
