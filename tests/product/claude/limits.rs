//! What a caller can limit for one query, and what the result says was done.

use serde_json::{Value, json};

use super::{Lab, call, write_file};
use crate::harness::{PROGRAM, assert_has, assert_mentions};

#[test]
#[ignore = "needs the Claude CLI"]
fn limits_on_turns_and_cost_hold_for_one_query_each() {
    let lab = Lab::new();
    lab.start(&[]);
    let mut client = lab.world.client();
    let mut query = |mut arguments: Value| {
        arguments["name"] = json!("a");
        call(&mut client, "query", arguments)
    };
    assert_has(
        &query(json!({"prompt": "bash echo 1", "maxTurns": 1})),
        json!({"error": {"code": "TURN_LIMIT"}}),
    );
    let cost = query(json!({"prompt": "hi"}))["usage"]["cost"].as_f64().unwrap();
    for _ in 0..2 {
        assert_eq!(query(json!({"prompt": "hi", "maxCostUsd": cost * 1.5}))["status"], "done");
    }
    let over = query(json!({"prompt": "bash echo 1", "maxCostUsd": cost / 2.0}));
    assert_has(&over, json!({"status": "failed", "error": {"code": "COST_LIMIT"}}));
    assert_eq!(query(json!({"prompt": "bash echo 1"}))["status"], "done");
    for (name, value) in
        [("maxTurns", json!(0)), ("maxCostUsd", json!(0)), ("allowedTools", json!(["Bash(rm *)"]))]
    {
        assert_has(
            &query(json!({"prompt": "hi", name: value})),
            json!({"error": {"code": "INVALID_ARGUMENT"}}),
        );
    }
}

#[test]
#[ignore = "needs the Claude CLI"]
fn lists_of_tools_take_away_and_never_grant() {
    let lab = Lab::new();
    lab.write(".claude/settings.json", r#"{"permissions":{"allow":["mcp__chatloop"]}}"#);
    lab.write(
        ".claude.json",
        json!({"mcpServers": {"chatloop": {"command": PROGRAM, "args": ["mcp"]}}}).to_string(),
    );
    lab.start(&[]);
    let mut client = lab.world.client();
    let mut used = |prompt: &str, list: &str, tools: &[&str]| {
        call(&mut client, "query", json!({"prompt": prompt, list: tools}))["toolsUsed"].take()
    };
    assert_eq!(used("bash echo 1", "allowedTools", &["Bash"]), json!(["Bash"]));
    assert_eq!(used("bash touch made", "allowedTools", &["Bash"]), json!([]));
    assert!(!lab.has("made"));
    assert_eq!(used("bash echo 1", "allowedTools", &["Read"]), json!([]));
    assert_eq!(used("bash echo 1", "disallowedTools", &["Bash(echo *)"]), json!([]));
    let (tool, prompt) = ("mcp__chatloop__claude__list", "tool mcp__chatloop__claude__list");
    assert_eq!(used(prompt, "allowedTools", &["Read", "mcp__chat"]), json!([]));
    assert_eq!(used(prompt, "allowedTools", &["mcp__chatloop"]), json!([tool]));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_result_has_the_tools_files_and_tokens_of_a_subagent_too() {
    let lab = Lab::new();
    lab.start(&["--permission-mode", "acceptEdits"]);
    let mut client = lab.world.client();
    let plain = call(&mut client, "query", json!({"prompt": "hi"}));
    assert_has(&plain, json!({"toolsUsed": [], "filesChanged": [], "usage": {"input": 10, "output": 5}}));
    let task =
        json!({"description": "d", "subagent_type": "general-purpose", "prompt": write_file(&lab, "made")});
    let delegated = call(&mut client, "query", json!({"prompt": format!("tool Agent {task}")}));
    assert_has(
        &delegated,
        json!({"toolsUsed": ["Agent", "Write"], "filesChanged": [lab.world.path("made")], "usage": {"input": 40, "output": 20}}),
    );
    let cost = |result: &Value| result["usage"]["cost"].as_f64().unwrap();
    assert!((cost(&delegated) / cost(&plain) - 4.0).abs() < 1e-6);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_run_that_is_cancelled_mid_stream_has_the_tokens_of_its_cost() {
    let lab = Lab::new();
    lab.start(&[]);
    let mut client = lab.world.client();
    let params =
        json!({"name": "claude__query", "arguments": {"prompt": "stall"}, "_meta": {"progressToken": 1}});
    client.send("tools/call", params);
    client.hear("notifications/progress");
    let id = call(&mut client, "list", json!({}))["runs"][0]["runId"].take();
    let cancelled = call(&mut client, "cancel", json!({"runId": id}));
    assert!(
        cancelled["usage"]["input"] == 10 && cancelled["usage"]["cost"].as_f64() > Some(0.0),
        "{cancelled}"
    );
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_text_has_a_rounded_cost_and_is_plain_if_that_is_asked_for() {
    let lab = Lab::new();
    lab.start(&[]);
    let mut client = lab.world.client();
    let as_json = client.text("claude__query", json!({"prompt": "bash echo 1"}));
    assert_mentions(&*as_json, &[r#""cost":0.00028,"#]);
    let as_text = client.text("claude__query", json!({"prompt": "bash echo 1", "format": "text"}));
    assert!(
        as_text.starts_with("tool said: 1\n[done; runId run-") && as_text.ends_with("; $0.0003; used Bash]"),
        "{as_text}"
    );
}
