//! Concurrent chats each receive only their own replies, notifications and server requests.

use serde_json::{Value, json};

use super::service::{Failure, call, command};
use super::{Rig, with};
use crate::harness::http::request;
use crate::harness::{assert_has, assert_mentions, text_of};

fn stateless(mut command: Value, capabilities: Value) -> Value {
    let meta = &mut command["jsonrpc"]["params"]["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    meta["io.modelcontextprotocol/clientCapabilities"] = capabilities;
    command
}

fn with_elicitation(command: Value) -> Value {
    stateless(command, json!({"elicitation": {}}))
}

fn asking(request: &str, gate: Option<String>) -> Value {
    let elicitation =
        json!({"message": "Which one?", "requestedSchema": {"type": "object", "properties": {}}});
    call(request, "t__ask", json!({"method": "elicitation/create", "params": elicitation, "gate": gate}))
}

/// Returns `command` with `answer` added, as the answer to the only server request in `asked`.
fn answering(mut command: Value, asked: &Value, answer: Value) -> Value {
    let result = &asked["resp_json"]["result"];
    let key = result["inputRequests"].as_object().unwrap_or_else(|| panic!("{asked}")).keys().next().unwrap();
    command["jsonrpc"]["params"]["requestState"] = result["requestState"].clone();
    command["jsonrpc"]["params"]["inputResponses"] = json!({key: answer});
    command
}

/// Does a chat's handshake, and returns the headers that the chat sends from then on.
fn session(rig: &Rig, chat: &str) -> Value {
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}});
    let initialized =
        rig.service.exchange(command(&format!("hello {chat}"), request(0, "initialize", params)));
    json!({"mcp-session-id": initialized["resp_headers"]["Mcp-Session-Id"]})
}

#[test]
fn calls_with_one_id_and_one_token_overlap_and_each_gets_its_own() {
    let rig = Rig::running();
    let chats: Vec<_> = (0..10).map(|n| format!("chat{n}")).collect();
    rig.service.deliver(chats.iter().enumerate().map(|(n, chat)| {
        let mut call = rig.waiting(chat);
        call["jsonrpc"]["params"]["_meta"] = json!({"progressToken": "p"});
        [call.clone(), stateless(call.clone(), json!({})), with_elicitation(call)][n % 3].take()
    }));
    rig.await_journal("t", r#""wait""#, 10);
    for chat in chats.iter().rev() {
        rig.write(chat, "");
        assert_eq!(rig.text(chat), *chat);
        let progress = json!({"resp_type": "jsonrpc_notify", "resp_json": {"params": {"progressToken": "p", "message": chat}}});
        let posts: Value = rig.posts(chat).into_iter().map(|post| post.body).collect();
        assert_has(&posts, json!([progress, {"resp_json": {"id": 0}}]));
    }
}

#[test]
fn a_cancellation_and_the_end_of_a_session_reach_only_their_own_chat() {
    let rig = Rig::running();
    let [a, b, c] = ["a", "b", "c"].map(|chat| session(&rig, chat));
    let calls = [("a", &a), ("b", &b), ("c", &c), ("unnamed", &json!({}))];
    rig.service.deliver(calls.map(|(chat, headers)| with(rig.waiting(chat), "headers", headers.clone())));
    rig.await_journal("t", r#""wait""#, 4);

    let cancel =
        |request| command(request, json!({"method": "notifications/cancelled", "params": {"requestId": 0}}));
    assert_eq!(rig.service.exchange(cancel("whose?"))["resp_type"], "notify_ack");
    rig.service.exchange(with(cancel("of a"), "headers", a));
    let end =
        json!({"request_id": "end", "shard_token": "s", "command_type": "session_termination", "headers": b});
    assert_has(
        &rig.service.exchange(end),
        json!({"resp_type": "session_termination_response", "resp_code": 204}),
    );
    for chat in ["a", "b"] {
        assert_has(&rig.service.reply(chat).body, json!({"resp_json": {"id": 0, "error": {"code": -32800}}}));
    }
    for chat in ["c", "unnamed"] {
        rig.write(chat, "");
        assert_eq!(rig.text(chat), chat);
    }
    rig.await_journal("t", "notifications/cancelled", 2);
}

/// The refusal must arrive while another call of the chat is still held. Both timeouts that could end an
/// unanswered server request are far beyond the harness's, so a stall fails the test.
#[test]
fn a_server_request_for_a_chat_that_cannot_be_asked_is_refused_at_once() {
    let rig = Rig::stopped();
    rig.on_demand("t", &[], "call_timeout = '1h'");
    let rig = rig.started();
    let headers = session(&rig, "a");
    rig.service.deliver([with(rig.waiting("held"), "headers", headers.clone())]);
    rig.await_journal("t", r#""wait""#, 1);

    let ask = with(asking("ask", None), "response_timeout", "1h");
    let reply = rig.service.exchange(with(ask, "headers", headers));
    assert_mentions(text_of(&reply["resp_json"]), &["error", "does not support"]);
    assert!(rig.posts("held").iter().all(|post| post.body["resp_type"] == "jsonrpc_notify"));

    rig.write("held", "");
    assert_eq!(rig.text("held"), "held");
    rig.assert_echoes();
}

#[test]
fn a_stateless_chat_gets_its_server_request_and_answers_it_while_others_call() {
    let rig = Rig::running();
    let asked = rig.service.exchange(with_elicitation(asking("ask", None)));
    rig.assert_echoes();
    rig.service.exchange(with_elicitation(call("other", "t__echo", json!({}))));
    let answer = json!({"action": "accept", "content": {"choice": "mine"}});
    let reply = rig.service.exchange(answering(with_elicitation(asking("answer", None)), &asked, answer));
    assert_mentions(text_of(&reply["resp_json"]), &["mine"]);
    assert_eq!(rig.journal("t", r#""ask""#).len(), 1);
}

#[test]
fn a_server_request_never_reaches_a_chat_that_called_later() {
    let rig = Rig::running();
    rig.service.deliver([with_elicitation(asking("ask", Some(rig.path("now"))))]);
    rig.await_journal("t", r#""ask""#, 1);
    rig.service.deliver([with_elicitation(rig.waiting("bystander"))]);
    rig.await_journal("t", r#""wait""#, 1);
    rig.write("now", "");
    assert_mentions(rig.text("ask"), &["cannot tell which client"]);
    rig.write("bystander", "");
    assert_eq!(rig.text("bystander"), "bystander");
}

#[test]
fn a_profile_that_asks_is_confirmed_by_a_stateless_chat_and_denies_any_other() {
    let rig = Rig::stopped();
    rig.store("profiles/tunnel.toml", "ask = ['t__*']");
    let (rig, echo) = (rig.started(), |request| call(request, "t__echo", json!({"text": "ran"})));
    assert_eq!(text_of(&rig.service.exchange(echo("old"))["resp_json"]), "DENIED");
    let asked = rig.service.exchange(with_elicitation(echo("new")));
    assert!(rig.journal("t", "ran").is_empty());
    let yes = answering(with_elicitation(echo("yes")), &asked, json!({"action": "accept", "content": {}}));
    assert_eq!(text_of(&rig.service.exchange(yes)["resp_json"]), "ran");
}

#[test]
fn a_chat_that_listens_is_notified_under_its_own_id() {
    let rig = Rig::running();
    rig.service.deliver([listening("listen")]);
    let notified = rig.service.await_that("acknowledged", |state| state.posts.first().cloned());
    let params = json!({"_meta": {"io.modelcontextprotocol/subscriptionId": 77}});
    assert_has(
        &notified.body,
        json!({"request_id": "listen", "resp_type": "jsonrpc_notify", "resp_json": {"params": params}}),
    );
}

fn listening(name: &str) -> Value {
    let listen = request(77, "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    stateless(command(name, listen), json!({}))
}

#[test]
fn chats_that_listen_hold_no_turn_and_stop_no_poll() {
    let rig = Rig::stopped();
    rig.profile("  api_key: file:key\nmcp:\n  max_concurrent_requests: 1\n");
    let rig = rig.started();
    // More than may run and wait together.
    for batch in 1..=4 {
        rig.service.deliver((0..20).map(|n| listening(&format!("{batch}.{n}"))));
        rig.service.await_that("acknowledged", |state| (state.posts.len() >= batch * 20).then_some(()));
    }
    rig.assert_echoes();
}

#[test]
fn a_listen_ends_when_its_notification_is_not_taken() {
    let rig = Rig::running();
    rig.service.state().post_failures.push_back(Failure::status(400));
    rig.service.deliver([listening("listen")]);
    assert_mentions(&rig.service.reply("listen").body["resp_json"]["error"], &["listen again"]);
}
