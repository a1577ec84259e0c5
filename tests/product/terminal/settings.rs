//! What the terminal's entry and a profile can choose.

use serde_json::{Value, json};

use super::Terminal;
use crate::harness::{Client, Era, World, assert_has, assert_mentions};

#[test]
#[ignore = "needs tmux"]
fn the_entry_sets_default_limits_and_prompts() {
    let mut terminal = Terminal::with_flags(&["--timeout", "1s", "--prompt", "^Insert the disk$"]);
    assert_has(&terminal.run("sleep 999"), json!({"status": "interrupted", "reason": "timeout"}));
    assert_has(
        &terminal.call("run", json!({"command": "sleep 1.5", "timeoutMs": 0})),
        json!({"exitCode": 0}),
    );
    let asked =
        terminal.call("run", json!({"command": "printf 'Insert the disk'; sleep 999", "timeoutMs": 0}));
    assert_has(&asked, json!({"status": "waiting_for_input", "guess": true}));

    terminal.world.store("registry/terminal.toml", r#"args = ["terminal", "serve", "--prompt", "("]"#);
    let (code, receipt) = World::receipt(&mut terminal.world.command(&["restart", "terminal"]));
    assert_ne!(code, 0);
    assert_mentions(receipt, &["--prompt", "unclosed group"]);
}

fn text(client: &mut Client, tool: &str, arguments: Value) -> (String, Value) {
    let mut result = client.call(&format!("terminal__{tool}"), arguments)["result"].take();
    (result["content"][0]["text"].as_str().unwrap().into(), result["structuredContent"].take())
}

#[test]
#[ignore = "needs tmux"]
fn an_argument_or_a_profile_asks_for_the_output_as_it_is() {
    let mut terminal = Terminal::start();
    let command = r#"printf '"a"\n\tb'; (exit 3)"#;
    let (as_text, structured) =
        text(&mut terminal.client, "run", json!({"command": command, "format": "text"}));
    assert_eq!(as_text, "\"a\"\n\tb\n[exit code 3]");
    assert_has(&structured, json!({"status": "exited", "exitCode": 3, "output": "\"a\"\n\tb"}));

    terminal.world.store("profiles/plain.toml", r#"result_format = "text""#);
    terminal.client = Client::spawn(terminal.world.command(&["mcp", "--profile", "plain"]))
        .introduced(Era::Handshake, json!({}));
    assert_eq!(text(&mut terminal.client, "run", json!({"command": "echo hi"})).0, "hi\n[exit code 0]");
    let page = text(&mut terminal.client, "read", json!({"offset": 0, "limit": 1})).0;
    assert_eq!(page, "h\n[exit code 0; more from offset 1]");
    assert!(text(&mut terminal.client, "run", json!({})).0.starts_with("INVALID_ARGUMENT: "));
    assert_has(&terminal.call("run", json!({"command": "true", "format": "json"})), json!({"exitCode": 0}));
}

/// Answers the next elicitation, and returns its message.
fn answer(terminal: &mut Terminal, action: &str) -> String {
    let question = terminal.client.hear("elicitation/create");
    terminal.client.answer(&question, json!({"action": action, "content": {}}));
    question["params"]["message"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs tmux"]
fn the_user_answers_a_commands_yes_or_no_questions() {
    let mut terminal = Terminal::with_flags(&["--ask-user"]);
    let script =
        "echo 3 files; read -n1 -p 'Delete? [y/N] ' a; echo; read -p 'Really (yes/no)? ' b; echo $a-$b";
    assert_has(&terminal.run(script), json!({"status": "waiting_for_input"}));

    terminal.client = terminal.world.client_with(Era::Handshake, json!({"elicitation": {}}));
    let running = terminal.begin("run", json!({"command": script, "session": "s"}));
    assert_mentions(answer(&mut terminal, "accept"), &["session s", "3 files\nDelete? [y/N]"]);
    answer(&mut terminal, "decline");
    let result = terminal.outcome(running, false);
    assert_has(
        &result,
        json!({"exitCode": 0, "output": "3 files\nDelete? [y/N] y\nReally (yes/no)? no\ny-no\n"}),
    );
    assert_mentions(&result["note"], &["new shell", "answered `y`", "answered `no`"]);

    let running = terminal.begin("run", json!({"command": script}));
    answer(&mut terminal, "cancel");
    let result = terminal.outcome(running, false);
    assert_has(&result, json!({"status": "waiting_for_input", "output": "3 files\nDelete? [y/N] "}));
}

#[test]
#[ignore = "needs tmux"]
fn an_answer_that_comes_too_late_is_not_typed_at_a_later_question() {
    let mut terminal = Terminal::with_flags(&["--ask-user"]);
    let mut asked = terminal.world.client_with(Era::Handshake, json!({"elicitation": {}}));
    let script = "read -p 'Look? [y/N] ' a; read -p 'Delete all? ' b";
    let running = asked.begin("terminal__run", json!({"command": script, "session": "s"}));
    let question = asked.hear("elicitation/create");
    terminal.call("send", json!({"session": "s", "text": "n\n"}));
    asked.answer(&question, json!({"action": "accept", "content": {}}));
    let result = asked.response(running)["result"]["structuredContent"].take();
    assert_has(&result, json!({"status": "waiting_for_input", "output": "Look? [y/N] n\nDelete all? "}));
    assert_mentions(&result["note"], &["too late"]);
}
