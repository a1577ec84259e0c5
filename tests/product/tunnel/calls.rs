//! How the tunnel runs the service's commands: handshakes, malformed commands, limits and failures.

use serde_json::json;

use super::service::{call, command};
use super::{Rig, with};
use crate::harness::http::request;
use crate::harness::processes::assert_gone;
use crate::harness::{assert_has, assert_mentions, text_of};

#[test]
fn a_chat_can_open_with_a_handshake_or_with_none() {
    let rig = Rig::running();
    rig.assert_echoes();
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}});
    let welcome = rig.service.exchange(command("hello", request(0, "initialize", params)));
    let result = json!({"id": 0, "result": {"protocolVersion": "2025-06-18"}});
    assert_has(
        &welcome,
        json!({"channel": "main", "resp_headers": {"Content-Type": ["application/json"]}, "resp_json": result}),
    );
    let done = command("done", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    let expected =
        json!({"request_id": "done", "channel": "main", "resp_type": "notify_ack", "resp_code": 200});
    assert_eq!(rig.service.exchange(done), expected);
    assert_mentions(rig.service.exchange(command("list", request(0, "tools/list", json!({})))), &["t__echo"]);

    rig.ok(&["restart", "tunnel"]);
    rig.assert_echoes();
}

#[test]
fn every_byte_of_a_message_arrives_in_both_directions() {
    let rig = Rig::running();
    let arguments = r#"{"z":9007199254740993,"a":1.10,"s":"\u00e9\n"}"#;
    let message = format!(
        "{{\"method\":\"tools/call\",\r\n  \"id\":1e2,\n\"params\":{{\"name\":\"t__mirror\",\"arguments\":{arguments}}}}}"
    );
    rig.service.deliver([format!(r#"{{"request_id":"r","shard_token":"s","new":[],"jsonrpc":{message}}}"#)]);
    assert_mentions(rig.service.reply("r").text, &[arguments, r#""extra": 1.10"#, r#""id": 1e2"#]);

    let error = r#"{"code":-32003,"message":"mine","data":{"n":1.10}}"#;
    rig.service.deliver([call("e", "t__raw", json!({"line": format!(r#"{{"id":$ID,"error":{error}}}"#)}))]);
    assert_mentions(rig.service.reply("e").text, &[error, r#""resp_code":200"#]);

    let large = "é".repeat(2 << 20);
    assert!(
        text_of(&rig.service.exchange(call("l", "t__echo", json!({"text": large})))["resp_json"]) == large
    );
}

#[test]
fn a_malformed_command_is_refused_or_logged_and_costs_its_neighbours_nothing() {
    let rig = Rig::running();
    let echo = |request| call(request, "t__echo", json!({"text": "must not run"}));
    let twice = r#"{"request_id":"twice","shard_token":"s","jsonrpc":{"method":"tools/call","params":{"name":"t__echo","name":"x"},"id":4}}"#;
    let commands = [
        json!(7),
        json!({"shard_token": "s"}),
        with(echo("no token"), "shard_token", "a\nb"),
        with(echo("future"), "command_type", "oauth_discovery"),
        with(echo("elsewhere"), "channel", "harpoon"),
        with(echo("empty"), "jsonrpc", json!(null)),
        command("batch", json!([request(1, "ping", json!({}))])),
        command("no method", json!({"id": 3, "method": 5})),
        command("answer", json!({"id": 1, "result": {}})),
        with(call("fine", "t__echo", json!({"text": "fine"})), "headers", 5),
    ];
    rig.service.deliver(commands.iter().map(ToString::to_string).chain([twice.into()]));
    assert_eq!(rig.text("fine"), "fine");
    for (request, id) in [
        ("elsewhere", json!(0)),
        ("empty", json!(null)),
        ("batch", json!(null)),
        ("no method", json!(3)),
        ("answer", json!(null)),
    ] {
        let refusal = json!({"resp_code": 400, "resp_json": {"id": id, "error": {"code": -32600}}});
        assert_has(&rig.service.reply(request).body, refusal);
    }
    assert_has(&rig.service.reply("twice").body, json!({"resp_json": {"id": 4, "error": {"code": -32600}}}));
    assert_eq!(rig.service.reply("elsewhere").body["channel"], "harpoon");
    for part in ["is no object", "no usable request_id", "no usable shard_token", "oauth_discovery"] {
        rig.await_log(part);
    }
    assert!(rig.posts("future").is_empty() && rig.journal("t", "must not run").is_empty());
}

#[test]
fn a_call_that_runs_out_of_time_is_cancelled_and_its_id_is_free_again() {
    let rig = Rig::running();
    rig.assert_echoes();
    let pid = rig.pid("tunnel");
    rig.service.deliver([
        with(rig.waiting("expired"), "response_timeout", "0s"),
        with(rig.waiting("late"), "response_timeout", "2s"),
    ]);
    rig.await_journal("t", "notifications/cancelled", 1);
    rig.service.deliver([with(rig.waiting("next"), "response_timeout", "4.5ms")]);
    rig.await_journal("t", r#""text":"next""#, 1);
    rig.write("late", "");
    rig.assert_echoes();
    rig.write("next", "");
    assert_eq!(rig.text("next"), "next");
    assert!(
        rig.posts("late").is_empty()
            && rig.posts("expired").is_empty()
            && rig.journal("t", "expired").is_empty()
    );
    assert_eq!(rig.pid("tunnel"), pid);
}

#[test]
fn commands_past_the_limit_wait_their_turn_and_none_is_lost() {
    let rig = Rig::stopped();
    rig.profile("  api_key: file:key\nmcp:\n  max_concurrent_requests: 2\n");
    let rig = rig.started();
    let echoes = (0..100).map(|n| call(&n.to_string(), "t__echo", json!({"text": n.to_string()})));
    rig.service.deliver([rig.waiting("a"), rig.waiting("b")].into_iter().chain(echoes));
    rig.await_journal("t", r#""wait""#, 2);
    assert!(rig.journal("t", r#""echo""#).is_empty());
    rig.write("a", "");
    (0..100).for_each(|n| assert_eq!(rig.text(&n.to_string()), n.to_string()));
    rig.assert_echoes();
}

#[test]
fn a_gateway_that_dies_fails_its_calls_and_is_replaced() {
    let rig = Rig::running();
    rig.service.deliver([rig.waiting("open")]);
    rig.await_journal("t", r#""wait""#, 1);
    rig.server("tunnel").tree()[1].kill();
    let error =
        json!({"code": -32603, "data": {"tunnel_failure": {"version": 1, "source": "transport_closed"}}});
    assert_has(
        &rig.service.reply("open").body,
        json!({"resp_code": 502, "resp_json": {"id": 0, "error": error}}),
    );
    rig.assert_echoes();
    assert_eq!(rig.journal("t", r#""wait""#).len(), 1);
}

#[test]
fn a_stop_ends_the_tunnel_first_answers_its_chats_and_leaves_nothing() {
    let rig = Rig::running();
    rig.service.deliver([rig.waiting("open")]);
    rig.await_journal("t", r#""wait""#, 1);
    let tree = rig.keeper("tunnel").tree();
    assert_has(
        &rig.ok(&["stop"])["results"],
        json!([{"toolId": "tunnel", "after": "STOPPED"}, {"toolId": "t"}]),
    );
    assert_gone(&tree);
    assert_has(&rig.service.reply("open").body, json!({"resp_code": 502}));
    assert!(!rig.state.join("tools/tunnel/health.sock").exists());
}

#[test]
fn a_tunnel_that_is_killed_comes_back() {
    let rig = Rig::running();
    let tree = rig.server("tunnel").tree();
    tree[0].kill();
    rig.await_connection("VERIFIED", "");
    assert_gone(&tree);
    rig.assert_echoes();
}
