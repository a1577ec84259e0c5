//! Remote shells. ssh is real. docker, kubectl and tsh are stand-ins, which record their arguments and relay
//! to a second terminal as the real ones do.

use std::fs;

use serde_json::{Value, json};

use super::Terminal;
use crate::harness::sshd::Sshd;
use crate::harness::{World, assert_has, assert_mentions};

/// What must hold for any shell behind a relay.
#[track_caller]
fn assert_works_far_away(terminal: &mut Terminal) {
    let text = "~.\té'!\r\n".repeat(500);
    terminal.assert_prints(&format!("v=kept; cat <<'END'\n{text}END"), &text);
    assert_has(
        &terminal.run("sleep 0.7; echo $GIT_PAGER; (exit 4)"),
        json!({"exitCode": 4, "output": "cat\n"}),
    );
    let asked = terminal.run("printf 'Name: '; read x");
    assert_has(&asked, json!({"status": "waiting_for_input", "guess": true, "output": "Name: "}));
    assert_has(&terminal.call("send", json!({"text": "me\n"})), json!({"status": "exited", "exitCode": 0}));
    let result = terminal.call("run", json!({"command": "sleep 999", "timeoutMs": 300}));
    assert!(result["status"] == "interrupted" && result.get("sessionDestroyed").is_none(), "{result}");
    terminal.assert_prints("echo $v $x", "kept me\n");
}

fn over_ssh(sshd: &Sshd, key: &str) -> Value {
    json!({"driver": "ssh", "target": "127.0.0.1", "config": {"sshOptions": sshd.options(key)}})
}

#[test]
#[ignore = "needs tmux and sshd"]
fn ssh_gives_a_lasting_shell_and_leaves_nothing_on_the_far_side() {
    let (mut terminal, far) = (Terminal::start(), World::new());
    let (sshd, folder) = (Sshd::start(&far, ""), far.folder("a b"));
    let files = || fs::read_dir(&far.home).unwrap().count();
    let (before, mut open) = (files(), over_ssh(&sshd, "user"));
    open["cwd"] = json!("~/a b");
    assert_has(&terminal.call("open", open), json!({"reused": false, "status": "ready"}));
    terminal.assert_prints("echo ${SSH_CONNECTION%% *}", "127.0.0.1\n");
    assert_works_far_away(&mut terminal);
    let ended = terminal.run("echo bye; exit 3");
    assert_has(&ended, json!({"status": "session_ended", "exitCode": 3, "output": "bye\n"}));
    terminal.assert_prints("echo $PWD", &format!("{folder}\n"));
    assert_eq!(files(), before);
}

#[test]
#[ignore = "needs tmux and sshd"]
fn a_broken_connection_is_an_unknown_outcome_and_the_next_run_reconnects() {
    let (mut terminal, far) = (Terminal::start(), World::new());
    let mut sshd = Sshd::start(&far, "");
    terminal.call("open", over_ssh(&sshd, "user"));
    terminal.run_until_ready(json!({"command": "echo ready; sleep 999"}));
    sshd.kill();
    let result = terminal.call("read", json!({}));
    assert_has(&result, json!({"status": "session_ended", "exitCode": 255, "outcome": "unknown"}));
    assert_mentions(
        terminal.refusal("START_FAILED", "run", json!({"command": "true"})),
        &["Connection refused"],
    );
    sshd.restart();
    terminal.assert_prints("echo ${SSH_CONNECTION%% *}", "127.0.0.1\n");
}

#[test]
#[ignore = "needs tmux and sshd"]
fn a_question_at_launch_is_passed_on_and_a_refusal_is_reported() {
    let (mut terminal, far) = (Terminal::start(), World::new());
    let sshd = Sshd::start(&far, "");
    let refusal = terminal.refusal("START_FAILED", "open", over_ssh(&sshd, "host"));
    assert_mentions(refusal, &["Permission denied", "sshOptions"]);
    assert_has(&terminal.call("list", json!({})), json!({"sessions": []}));
    let asked = terminal.call("open", over_ssh(&sshd, "locked"));
    assert_has(&asked, json!({"status": "waiting_for_input"}));
    assert_mentions(&asked["output"], &["passphrase"]);
    let answered = terminal.call("send", json!({"text": Sshd::PASSPHRASE, "keys": ["Enter"]}));
    assert_has(&answered, json!({"status": "exited", "exitCode": 0}));
    terminal.assert_prints("echo in", "in\n");
}

fn with_stand_ins() -> Terminal {
    let world = World::with_builtins();
    for program in ["docker", "podman", "kubectl", "oc", "tsh"] {
        let script =
            "#!/bin/sh\nprintf '%s\\n' \"${0##*/}\" \"$@\" > ~/arguments\nexec script -qec dash /dev/null\n";
        world.executable(&format!("bin/{program}"), script);
    }
    let path = format!("{}:{}", world.path("bin"), std::env::var("PATH").unwrap());
    assert_eq!(World::receipt(world.command(&["start", "terminal"]).env("PATH", path)).0, 0);
    Terminal::start_in(world)
}

#[test]
#[ignore = "needs tmux and dash"]
fn each_driver_passes_its_target_as_one_argument() {
    let (mut terminal, target) = (with_stand_ins(), "a b; touch $(pwd)/ran");
    for (driver, config, expected) in [
        ("docker", json!({"shell": "sh"}), "docker|exec|-it|TARGET|sh"),
        (
            "docker",
            json!({"runtime": "podman", "login": "me", "shell": "ash -l"}),
            "podman|exec|-it|--user=me|TARGET|ash|-l",
        ),
        (
            "k8s",
            json!({"cluster": "c", "namespace": "-n", "container": "app", "shell": "sh"}),
            "kubectl|exec|-it|--context=c|--namespace=-n|--container=app|TARGET|--|sh",
        ),
        ("k8s", json!({"runtime": "oc", "shell": "sh"}), "oc|exec|-it|TARGET|--|sh"),
        (
            "teleport",
            json!({"cluster": "c", "login": "me", "shell": "'my sh' -l"}),
            "tsh|ssh|-t|--cluster=c|--login=me|TARGET|'my sh' -l",
        ),
    ] {
        terminal.call("open", json!({"driver": driver, "target": target, "config": config}));
        let expected = expected.replace('|', "\n").replace("TARGET", target) + "\n";
        terminal.assert_prints("test ! -e ran && cat arguments", &expected);
        terminal.call("close", json!({}));
    }
}

#[test]
#[ignore = "needs tmux and dash"]
fn a_nested_terminal_works_and_its_name_never_falls_back_to_this_machine() {
    let mut terminal = with_stand_ins();
    terminal.call("open", json!({"driver": "docker", "target": "box"}));
    assert_works_far_away(&mut terminal);
    terminal.world.ok(&["stop", "terminal"]);
    terminal.world.ok(&["start", "terminal"]);
    assert_mentions(
        terminal.refusal("UNKNOWN_SESSION", "run", json!({"command": "true"})),
        &["nothing was run"],
    );
    terminal.call("open", json!({"driver": "local"}));
    terminal.assert_prints("echo here", "here\n");
}

#[test]
#[ignore = "needs tmux and zsh"]
fn any_launch_command_will_do_if_it_ends_in_a_shell() {
    let mut terminal = Terminal::start();
    let launch = |command: &str| json!({"config": {"launchCmd": command}});
    let refusal = terminal.refusal("START_FAILED", "open", launch("echo no such box; exit 7"));
    assert_has(&refusal, json!({"stderr": "no such box"}));
    assert_mentions(refusal, &["code 7", "launchCmd"]);
    assert_mentions(terminal.refusal("START_FAILED", "open", launch("cat >/dev/null")), &["POSIX shell"]);
    let missing = json!({"driver": "docker", "target": "box", "config": {"runtime": "no-such-runtime"}});
    assert_mentions(terminal.refusal("START_FAILED", "open", missing), &["no-such-runtime", "docker ps"]);
    terminal.call("open", launch("echo banner; sleep 0.2; V=set zsh -f"));
    assert_has(&terminal.run("echo $V"), json!({"output": "set\n", "nextOffset": 4}));
    terminal.call("open", json!({"session": "vm", "driver": "vagrant", "config": {"launchCmd": "zsh -f"}}));
    assert_mentions(terminal.call("list", json!({})), &[r#""driver":"vagrant""#]);
}
