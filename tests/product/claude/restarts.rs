//! What outlives a restart of the engine, and the process that waits for a new conversation.

use rustix::process::Signal;
use serde_json::json;

use super::{Lab, call};
use crate::harness::processes::{assert_gone, await_gone};
use crate::harness::{assert_has, assert_mentions, eventually};

#[test]
#[ignore = "needs the Claude CLI"]
fn a_result_outlives_a_stop_and_a_crash_and_an_open_run_is_accounted_for() {
    let lab = Lab::new();
    lab.start(&[]);
    let mut client = lab.world.client();
    let done = call(&mut client, "query", json!({"prompt": "say kept"}));
    let stopped = call(&mut client, "query", json!({"prompt": "stall", "waitMs": 0}));
    lab.world.ok(&["stop", "claude"]);
    lab.start(&[]);
    let crashed = call(&mut client, "query", json!({"prompt": "stall", "waitMs": 10}));
    let engine = lab.world.process(lab.world.pid("claude"));
    engine.signal(Signal::KILL);
    await_gone(&[engine]);
    lab.world.ok(&["stop", "claude"]);
    lab.start(&[]);

    assert_eq!(call(&mut client, "wait", json!({"runId": done["runId"]})), done);
    assert_eq!(call(&mut client, "cancel", json!({"runId": stopped["runId"]}))["status"], "cancelled");
    assert_has(
        &call(&mut client, "wait", json!({"runId": crashed["runId"]})),
        json!({"status": "failed", "sessionId": crashed["sessionId"], "error": {"code": "UNKNOWN_RESULT"}}),
    );
    let listed =
        json!([{"status": "failed"}, {"status": "cancelled"}, {"status": "done", "prompt": "say kept"}]);
    assert_has(&call(&mut client, "list", json!({}))["runs"], listed);
    assert_mentions(call(&mut client, "wait", json!({"runId": "../conversations/x"})), &["there is no run"]);
}

/// Waits until the engine has one process of the CLI, which is not among `earlier`, and returns its pid.
fn spare(lab: &Lab, earlier: &[i32]) -> i32 {
    let engine = lab.world.process(lab.world.pid("claude"));
    let clis = || {
        Vec::from_iter(engine.tree().into_iter().filter(|process| process.runs("claude")).map(|cli| cli.pid))
    };
    let mut found = Vec::new();
    eventually("a spare waits", || {
        found = clis();
        found.len() == 1 && !earlier.contains(&found[0])
    });
    found[0]
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_new_conversation_takes_the_spare_where_its_options_allow() {
    let lab = Lab::new();
    lab.world.folder("app");
    lab.start(&["--spare", "~", "--trust", "~", "--keep-warm", "0s"]);
    let mut client = lab.world.client();
    let first = spare(&lab, &[]);
    assert_ne!(call(&mut client, "query", json!({"prompt": "hi", "maxTurns": 3}))["pid"], first);
    let query = json!({"prompt": "model", "name": "a", "model": "haiku", "systemPrompt": "Be brief.", "permissionMode": "dontAsk"});
    let taken = call(&mut client, "query", query);
    assert_has(&taken, json!({"pid": first, "resumed": false}));
    assert_mentions(lab.last_request(), &["Be brief.", "claude-haiku"]);
    let continued = call(&mut client, "query", json!({"prompt": "turns", "name": "a"}));
    assert_has(&continued, json!({"text": "turns: 2", "sessionId": taken["sessionId"]}));

    // The spare follows the latest conversation to its directory.
    let mut in_app =
        || call(&mut client, "query", json!({"prompt": "hi", "cwd": "app"}))["pid"].as_i64().unwrap() as i32;
    let at_home = spare(&lab, &[first, continued["pid"].as_i64().unwrap() as i32]);
    let cold = in_app();
    let moved = spare(&lab, &[at_home, cold]);
    assert!(cold != at_home && in_app() == moved);

    let outdated = spare(&lab, &[moved]);
    lab.write("app/CLAUDE.md", "Newly written.");
    let fresh = in_app();
    assert_ne!(fresh, outdated);
    assert_mentions(lab.last_request(), &["Newly written."]);

    let last = lab.world.process(spare(&lab, &[outdated, fresh]));
    lab.world.ok(&["stop", "claude"]);
    assert_gone(&[last]);
}
