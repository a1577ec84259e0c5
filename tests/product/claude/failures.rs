//! Each way in which a run can fail ends promptly, in an error that names it.

use serde_json::json;

use super::{Lab, call, error_output};
use crate::harness::claude::MessagesApi;
use crate::harness::{assert_has, assert_mentions};

#[test]
#[ignore = "needs the Claude CLI"]
fn no_login_and_a_wrong_key_are_told_apart_and_the_key_is_tried_at_most_twice() {
    let lab = Lab::new();
    let query = || lab.command(&["query", "hi"]);
    assert_mentions(
        error_output(query().env_remove("ANTHROPIC_API_KEY")),
        &["NOT_LOGGED_IN", "not logged in", "auth login"],
    );
    let said = error_output(query().env("ANTHROPIC_API_KEY", "a-bad-key"));
    assert_mentions(&said, &["NOT_LOGGED_IN", "rejected", "401"]);
    assert!(!said.contains("a-bad-key") && MessagesApi::requests(&lab.world).len() <= 3);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_apis_failures_are_named_without_minutes_of_retries() {
    let lab = Lab::new();
    for (prompt, parts) in [
        ("status 429", ["RATE_LIMITED", "429"]),
        ("status 429 50", ["RATE_LIMITED", "--retry-for"]),
        ("status 529", ["API_ERROR", "overloaded"]),
        ("status 400", ["API_ERROR", "mock 400"]),
        ("status 404", ["UNKNOWN_MODEL", "claude-x"]),
        ("broken", ["API_ERROR", "stream broke off"]),
    ] {
        assert_mentions(
            error_output(&mut lab.command(&["query", prompt, "--retry-for=1s", "--model=claude-x"])),
            &parts,
        );
    }
    assert!(MessagesApi::requests(&lab.world).len() < 20);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_stream_that_breaks_and_recovers_gives_its_text_once() {
    assert_eq!(Lab::new().query(&["cut"])["text"], "echo: cut");
}

#[test]
#[ignore = "needs the Claude CLI"]
fn an_unknown_conversation_is_named() {
    let lab = Lab::new();
    for id in ["0b9c1c1e-7f55-4a5e-9d55-3f7d0c5f1a11", "../../etc/passwd"] {
        assert_mentions(
            error_output(&mut lab.command(&["query", "hi", "--resume", id])),
            &["UNKNOWN_CONVERSATION", id],
        );
    }
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_stalled_stream_ends_at_our_own_deadline_and_the_conversation_stays_usable() {
    let lab = Lab::new();
    lab.start(&["--idle-timeout", "8s"]);
    let mut client = lab.world.client();
    let stalled = client.call("claude__query", json!({"prompt": "stall", "name": "a"}))["result"].take();
    assert_has(
        &stalled,
        json!({"isError": true, "structuredContent": {"status": "failed", "text": "echo:", "error": {"code": "TIMEOUT"}}}),
    );
    let next = call(&mut client, "query", json!({"prompt": "say back", "name": "a"}));
    assert_has(&next, json!({"status": "done", "text": "back", "resumed": true}));
    // A command may be silent for longer than the model may.
    lab.write("linger", "sleep 9; echo slept");
    assert_eq!(
        call(&mut client, "query", json!({"prompt": "bash sh linger", "name": "a"}))["text"],
        "tool said: slept"
    );
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_cli_that_dies_at_its_start_is_quoted_without_the_key() {
    let lab = Lab::new();
    let broken = lab.world.executable(
        "broken",
        "#!/bin/sh\necho not JSON\necho \"no luck with $ANTHROPIC_API_KEY\" >&2\nexit 7\n",
    );
    let said = error_output(&mut lab.command(&["query", "hi", "--claude-path", &broken]));
    assert_mentions(said, &["CRASHED", "status 7", "no luck with [redacted]"]);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_rate_limit_is_waited_out_or_its_delay_is_reported() {
    let lab = Lab::new();
    let refused = error_output(&mut lab.command(&["query", "status 429 15", "--retry-for=1s"]));
    // The CLI adds up to a quarter to the delay.
    let names_delay =
        (15..=19).any(|seconds| refused.contains(&format!("next attempt would be in {seconds} s")));
    assert!(refused.starts_with("RATE_LIMITED") && names_delay, "{refused}");
    lab.start(&[]);
    let mut client = lab.world.client();
    let query = json!({"name": "claude__query", "arguments": {"prompt": "status 429 15"}, "_meta": {"progressToken": 1}});
    client.send("tools/call", query);
    assert_mentions(client.hear("notifications/progress"), &["rate limit", "trying again in 1"]);
}
