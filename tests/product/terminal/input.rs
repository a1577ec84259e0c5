//! Commands that wait for input.

use serde_json::json;

use super::{HELD, Terminal};
use crate::harness::{World, assert_has, assert_mentions, eventually};

#[test]
#[ignore = "needs tmux"]
fn a_secret_is_asked_for_sent_and_stored_nowhere() {
    let mut terminal = Terminal::start();
    // Only Linux knows of a wait that has no prompt.
    let prompt = if cfg!(portable) { "-p 'Password: '" } else { "" };
    let asked = terminal.run(&format!("read -rs {prompt} x </dev/tty; echo ${{#x}}"));
    let is_guess = asked.get("guess").is_some();
    assert!(asked["status"] == "waiting_for_input" && is_guess == cfg!(portable), "{asked}");
    assert_mentions(
        &asked["note"],
        &[&format!("`chatloop-tools terminal attach {}`", asked["session"].as_str().unwrap())],
    );
    let answered = terminal.call("send", json!({"text": "made-up-secret", "keys": ["Enter"]}));
    assert_has(&answered, json!({"status": "exited", "exitCode": 0, "output": "14\n"}));
    assert!(!terminal.call("screen", json!({})).to_string().contains("made-up-secret"));
    terminal.call("send", json!({"text": "echo made-up-secret\n"}));
    terminal.run("exit");
    let mut search = terminal.world.program("grep");
    let found = search.args(["-r", "-D", "skip", "made-up-secret", "."]).output().unwrap();
    assert_eq!(found.status.code(), Some(1), "{found:?}");
}

/// Only Linux says who reads a terminal.
#[cfg(not(portable))]
#[test]
#[ignore = "needs tmux, python3 and node"]
fn the_kernel_tells_who_waits_for_input_and_who_only_looks_so() {
    let mut terminal = Terminal::start();
    let getpass = "python3 -c 'import getpass; getpass.getpass()'";
    for waits in
        ["cat", "sleep 0.5; read x", getpass, "node", "sh", "setsid -w sh -c 'printf \"[y/N] \"; head -1'"]
    {
        let result = terminal.run(waits);
        assert!(
            result["status"] == "waiting_for_input" && result.get("guess").is_none(),
            "{waits}: {result}"
        );
        assert_has(&terminal.call("send", json!({"keys": ["C-d"]})), json!({"status": "exited"}));
    }
    terminal.assert_prints("printf 'Password: '; sleep 1 | cat", "Password: ");
}

#[test]
#[ignore = "needs tmux and python3"]
fn run_is_refused_while_python_is_in_front_and_types_nothing() {
    let mut terminal = Terminal::start();
    assert_has(&terminal.run("python3 -q"), json!({"status": "waiting_for_input"}));
    let refusal = terminal.refusal("SESSION_BUSY", "run", json!({"command": "echo hi"}));
    assert_mentions(refusal, &["nothing was typed", "send", "another `session`"]);
    let sum = terminal.call("send", json!({"text": "6 * 7\n"}));
    assert_has(&sum, json!({"status": "waiting_for_input"}));
    assert!(sum["output"].as_str().unwrap().ends_with("6 * 7\n42\n>>> "), "{sum}");
    assert_has(
        &terminal.call("send", json!({"text": "exit(5)\n"})),
        json!({"status": "exited", "exitCode": 5}),
    );
    terminal.assert_prints("echo hi", "hi\n");
}

#[test]
#[ignore = "needs tmux"]
fn a_program_that_unread_input_has_started_is_not_typed_into() {
    let mut terminal = Terminal::start();
    terminal.run("read x");
    terminal.call("send", json!({"text": "answer\ncat > typed\n"}));
    terminal.await_file("typed");
    terminal.refusal("SESSION_BUSY", "run", json!({"command": "echo hi"}));
    terminal.call("send", json!({"keys": ["C-d"]}));
    terminal.assert_prints("cat typed; echo $x", "answer\n");
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn ctrl_c_gives_130_and_the_rest_of_the_script_does_not_run() {
    Terminal::with_each_shell(|terminal, _| {
        terminal.run_until_ready(json!({"command": "v=kept\nsh -c 'echo ready; exec sleep 999'\nv=lost"}));
        let result = terminal.call("send", json!({"keys": ["C-c"]}));
        assert_has(&result, json!({"status": "exited", "exitCode": 130, "output": ""}));
        terminal.assert_prints("echo $v", "kept\n");
        assert_has(&terminal.call("send", json!({"keys": ["C-c"]})), json!({"exitCode": 0}));
        terminal.assert_prints("echo $v", "kept\n");
    });
}

#[test]
#[ignore = "needs tmux, zsh, dash and busybox"]
fn input_waits_for_its_command_and_at_the_prompt_is_a_command() {
    Terminal::with_each_shell(|terminal, _| {
        let long = format!("# {}\nread -r x; y=got-$x", "long".repeat(5000));
        terminal.call("run", json!({"command": long, "waitMs": 0}));
        assert_has(&terminal.call("send", json!({"text": "early\n"})), json!({"status": "exited"}));
        let typed = terminal.call("send", json!({"text": "echo $y; (exit 3)\n"}));
        assert_has(&typed, json!({"status": "exited", "exitCode": 3}));
        assert_mentions(typed, &["got-early", "No command was running"]);
        terminal.call("send", json!({"text": "half typed"}));
        terminal.assert_prints("echo whole", "whole\n");
    });
}

#[test]
#[ignore = "needs tmux"]
fn screen_shows_a_full_screen_program_and_arrow_keys_take_its_form() {
    let mut terminal = Terminal::start();
    let program =
        r#"printf '\033[?1049h\033[?1h\033[3;5Hmenu'; read -rsn3 key; printf '\033[?1l\033[?1049l'"#;
    let result = terminal.run(program);
    assert_has(&result, json!({"status": "waiting_for_input", "output": "    menu\n"}));
    assert_mentions(&result["note"], &["`screen`"]);
    let screen = terminal.call("screen", json!({}));
    assert_has(&screen, json!({"screen": "\n\n    menu", "cursor": {"row": 2, "column": 8}}));
    assert_has(&terminal.call("send", json!({"keys": ["Down"]})), json!({"status": "exited"}));
    terminal.assert_prints("echo ${key#?}", "OB\n");
}

#[test]
#[ignore = "needs tmux"]
fn the_screen_shows_commands_as_they_were_written() {
    let mut terminal = Terminal::start();
    terminal.run("echo 'one'");
    terminal.run("echo two\necho three");
    eventually("the prompt is back", || {
        terminal.call("screen", json!({}))["screen"]
            == "$ echo 'one'\none\n$ echo two\n> echo three\ntwo\nthree\n$"
    });
}

#[test]
#[ignore = "needs tmux"]
fn a_background_jobs_output_can_be_read_between_commands() {
    let mut terminal = Terminal::start();
    terminal.assert_prints(&format!("({HELD}; echo listening) &"), "");
    terminal.await_prompt();
    terminal.release();
    eventually("it has been heard", || terminal.call("read", json!({}))["output"] == "listening\n");
}

#[test]
#[ignore = "needs tmux"]
fn a_line_editor_takes_any_text_although_the_client_has_no_locale() {
    let world = World::with_builtins();
    let started =
        World::receipt(world.command(&["start", "terminal"]).env_remove("LANG").env_remove("LC_ALL"));
    assert_eq!(started.0, 0);
    let mut terminal = Terminal::start_in(world);
    terminal.run("read -e -p 'Name: ' x");
    let answered = terminal.call("send", json!({"text": "日本語x", "keys": ["BSpace", "Enter"]}));
    assert_has(&answered, json!({"status": "exited", "output": "日本語\n"}));
    terminal.assert_prints("echo $x ${#x}", "日本語 3\n");
}
