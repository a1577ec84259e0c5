//! Posting replies to a service that fails.

use std::time::Duration;

use serde_json::{Value, json};

use super::service::{Failure, call};
use super::{Rig, with};
use crate::harness::{assert_has, assert_mentions};

fn echo(request: &str) -> Value {
    call(request, "t__echo", json!({"text": format!("<{request}>")}))
}

fn runs(rig: &Rig, request: &str) -> usize {
    rig.journal("t", &format!("<{request}>")).len()
}

#[test]
fn a_final_reply_is_repeated_with_the_same_bytes_and_not_before_retry_after() {
    let rig = Rig::running();
    let failures = [408, 429, 502, 503, 504].map(Failure::status).into_iter().chain([Failure::HangUp]);
    for (n, failure) in failures.chain([Failure::Answer(429, "retry-after: 1\r\n", "")]).enumerate() {
        rig.service.state().post_failures.push_back(failure);
        let request = n.to_string();
        rig.service.exchange(echo(&request));
        let [first, second] = &rig.posts(&request)[..] else { panic!("{n} was not tried twice") };
        assert_eq!((&first.text, runs(&rig, &request)), (&second.text, 1));
        assert!(second.at - first.at >= Duration::from_millis(if n == 6 { 1000 } else { 150 }));
    }
}

#[test]
fn a_reply_that_is_refused_or_would_come_too_late_is_given_up() {
    let rig = Rig::running();
    rig.assert_echoes();
    for status in [400, 401, 404, 500] {
        rig.service.state().post_failures.push_back(Failure::status(status));
        rig.service.deliver([echo(&status.to_string())]);
        rig.await_log(&format!("\"{status}\" was not taken: the service answered HTTP {status}"));
        assert_eq!((rig.posts(&status.to_string()).len(), runs(&rig, &status.to_string())), (1, 1));
    }
    rig.service.state().post_failures.push_back(Failure::Answer(503, "retry-after: 50\r\n", ""));
    rig.service.deliver([with(echo("late"), "response_timeout", "3s")]);
    rig.await_log("\"late\" ran out of time");
    assert_eq!(rig.posts("late").len(), 1);
    rig.assert_echoes();
}

#[test]
fn a_result_that_is_too_large_becomes_a_small_error() {
    let rig = Rig::running();
    rig.service.state().max_post = Some(10_000);
    let reply = rig.service.exchange(call("big", "t__echo", json!({"text": "x".repeat(20 << 10)})));
    assert_has(&reply["resp_json"], json!({"id": 0, "error": {"message": "RESULT_TOO_LARGE"}}));
    assert_mentions(reply, &["20 KiB", "has run"]);
    assert_eq!(rig.journal("t", "xxxx").len(), 1);
}

#[test]
fn a_notification_is_repeated_only_if_it_cannot_have_been_taken() {
    let rig = Rig::running();
    for (request, failure, steps) in [
        ("busy", Failure::status(429), json!([1, 1, 2, 3])),
        ("unsure", Failure::status(503), json!([1])),
        ("cut", Failure::HangUp, json!([1])),
    ] {
        rig.service.state().post_failures.push_back(failure);
        let mut call = call(request, "t__wait", json!({"text": "done", "gate": "/", "every": 1, "steps": 3}));
        call["jsonrpc"]["params"]["_meta"] = json!({"progressToken": 5});
        rig.service.deliver([call]);
        assert_eq!(rig.text(request), "done");
        let posted = rig
            .posts(request)
            .into_iter()
            .filter_map(|post| post.body["resp_json"]["params"]["progress"].as_u64());
        assert_eq!(posted.collect::<Value>(), steps);
    }
}

#[test]
fn a_command_that_is_delivered_twice_runs_once() {
    let rig = Rig::running();
    rig.service.deliver([echo("together"), echo("together")]);
    rig.service.reply("together");
    rig.service.deliver([echo("together")]);
    rig.assert_echoes();
    assert_eq!((runs(&rig, "together"), rig.posts("together").len()), (1, 1));

    // After a failover only the new token counts.
    rig.service.deliver([rig.waiting("moved")]);
    rig.await_journal("t", r#""wait""#, 1);
    rig.service.deliver([with(rig.waiting("moved"), "shard_token", "another shard")]);
    rig.write("moved", "");
    assert_eq!((rig.text("moved"), rig.journal("t", r#""wait""#).len()), ("moved".into(), 1));

    rig.service.deliver([with(rig.waiting("lost"), "response_timeout", "2s")]);
    rig.await_journal("t", "notifications/cancelled", 1);
    assert_has(
        &rig.service.exchange(rig.waiting("lost"))["resp_json"],
        json!({"error": {"message": "UNKNOWN_RESULT"}}),
    );
    assert_eq!(rig.journal("t", r#""wait""#).len(), 2);
}
