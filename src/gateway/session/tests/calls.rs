//! How a call is routed, sent, resent and ended.

use serde_json::json;

use super::fixture::{Fixture, call_timeout, catalog};
use crate::audit::record::Outcome;
use crate::control::frame::Kind;
use crate::fault::Code;
use crate::gateway::session::calls::MAX_IN_FLIGHT;
use crate::mcp::revision::{Era, meta};
use crate::stream::SMALL;

#[test]
fn only_the_id_the_progress_token_and_the_name_of_a_call_are_changed() {
    let mut it = Fixture::new(Era::Handshake);
    it.client_sends(
        r#"{"jsonrpc":"2.0", "id":"\u0061","method":"tools/call","params":{"x":1.50,"name":"a__echo"}}"#,
    );
    it.connect("a", Era::Handshake);
    let sent = it.server_got_one("a", Kind::Request);
    assert_eq!(
        sent.text,
        r#"{"jsonrpc":"2.0", "id":0,"method":"tools/call","params":{"_meta":{"progressToken":0},"x":1.50,"name":"echo"}}"#
    );
    it.server_sends("a", Kind::Reply, sent.number, r#"{"result":{"n":1e400} ,"id":7}"#);
    assert_eq!(it.client_got_text(), [r#"{"result":{"n":1e400} ,"id":"\u0061"}"#]);
    assert_eq!(it.out.audited, [Outcome::Ok]);
}

#[test]
fn each_side_gets_messages_of_its_own_era() {
    let mut it = Fixture::new(Era::Stateless);
    it.call(1, "a");
    it.connect("a", Era::Handshake);
    let sent = it.server_got_one("a", Kind::Request);
    assert_eq!(sent.json()["params"]["_meta"], json!({"progressToken": 0}));
    it.reply("a", sent.number, json!({"content": []}));
    assert_eq!(it.client_got_one()["result"], json!({"resultType": "complete", "content": []}));

    let mut it = Fixture::new(Era::Handshake);
    it.call(1, "a");
    it.connect("a", Era::Stateless);
    let sent = it.server_got_one("a", Kind::Request);
    assert_eq!(sent.json()["params"]["_meta"][meta::CAPABILITIES], json!({"elicitation": {}}));
}

#[test]
fn queued_calls_go_out_in_order_or_fail_as_undelivered() {
    let mut it = Fixture::new(Era::Handshake);
    for (id, server) in [(1, "a"), (2, "b"), (3, "a")] {
        it.call(id, server);
    }
    it.connect("a", Era::Handshake);
    let order = Vec::from_iter(
        it.server_got("a").iter().map(|sent| sent.json()["params"]["arguments"]["call"].clone()),
    );
    assert_eq!(order, [1, 3]);
    it.refuse_connection("b");
    assert_eq!(it.failures(), [(2, Code::ToolUnavailable)]);
}

#[test]
fn a_call_is_sent_again_only_after_a_closed_frame() {
    let mut it = Fixture::new(Era::Handshake);
    it.deliver_call(1, "a", Era::Handshake);
    it.server_sends("a", Kind::Closed, 0, "");
    it.disconnect("a");
    it.connect("a", Era::Handshake);
    it.server_got_one("a", Kind::Request);
    assert!(it.client_got().is_empty());

    it.disconnect("a");
    assert_eq!(it.failures(), [(1, Code::UnknownResult)]);
    assert!(it.out.connecting.is_empty());
}

#[test]
fn progress_restarts_the_timeout_and_a_timeout_cancels_the_call() {
    let mut it = Fixture::new(Era::Handshake);
    it.request(1, "tools/call", json!({"name": "a__echo", "_meta": {"progressToken": "mine"}}));
    it.connect("a", Era::Handshake);
    let call = it.server_got_one("a", Kind::Request).number;
    it.wait(call_timeout() / 2);
    it.server_sends("a", Kind::Progress, call, json!({"params": {"progressToken": 0}}));
    it.wait(call_timeout() * 3 / 4);
    assert_eq!(it.client_got_one(), json!({"params": {"progressToken": "mine"}}));

    it.wait(call_timeout() / 4);
    assert_eq!(it.failures(), [(1, Code::Timeout)]);
    assert_eq!(it.server_got_one("a", Kind::Cancel).number, call);
    assert_eq!(it.session.next_deadline(), None);
}

#[test]
fn a_cancelled_call_gets_no_reply_and_holds_up_no_batch() {
    let mut it = Fixture::new(Era::Handshake);
    let call = |id| json!({"id": id, "method": "tools/call", "params": {"name": "a__echo"}});
    it.client_sends(json!([call(1), call(2)]));
    it.connect("a", Era::Handshake);
    let sent = it.server_got("a");
    it.reply("a", sent[1].number, json!({}));
    assert!(it.client_got().is_empty());
    it.cancel(1);
    it.reply("a", sent[0].number, json!({}));
    assert_eq!(it.client_got_one(), json!([{"id": 2, "result": {}}]));
    assert_eq!(it.server_got_one("a", Kind::Cancel).number, sent[0].number);
    assert_eq!(it.session.last_cancelled_at(), Some(it.now));
}

#[test]
fn each_server_has_its_own_budget_which_an_ended_call_frees() {
    let mut it = Fixture::new(Era::Handshake);
    let limit = MAX_IN_FLIGHT as u64;
    for id in 1..=limit + 1 {
        it.call(id, "a");
    }
    it.call(limit + 2, "b");
    it.cancel(1);
    it.call(limit + 3, "a");
    assert_eq!(it.failures(), [(limit + 1, Code::ToolUnavailable)]);
    it.out.are_upstreams_full = true;
    it.call(limit + 4, "b");
    assert_eq!(it.failures(), [(limit + 4, Code::ToolUnavailable)]);
}

#[test]
fn a_client_that_is_behind_is_told_that_a_large_result_was_dropped() {
    let mut it = Fixture::new(Era::Handshake);
    let call = it.deliver_call(1, "a", Era::Handshake);
    it.out.is_client_full = true;
    it.reply("a", call, json!({"text": "x".repeat(SMALL)}));
    assert_eq!(it.failures(), [(1, Code::ResultTooLarge)]);
}

#[test]
fn an_unknown_name_is_looked_up_again_in_the_files() {
    let mut it = Fixture::with_profile(Era::Handshake, json!({"deny": ["a__echo"]}));
    it.call(1, "a");
    assert_eq!(it.client_got_one()["error"]["message"], "UNKNOWN_TOOL");
    it.out.catalog = catalog(json!({}));
    it.deliver_call(2, "a", Era::Handshake);
    assert_eq!(it.client_got_one()["method"], "notifications/tools/list_changed");
}

#[test]
fn lists_connect_to_no_server_and_outlast_a_failed_fetch() {
    let mut it = Fixture::new(Era::Handshake);
    it.request(1, "tools/list", json!({}));
    assert_eq!(it.client_got_one()["result"]["tools"][1]["name"], "b__echo");
    it.request(2, "resources/list", json!({}));
    assert!(it.session.is_busy());
    let query = it.out.queries.pop().unwrap();
    it.session.on_resources(&mut it.out, query, None);
    assert_eq!(it.client_got_one()["result"]["resources"][0]["uri"], "file:///a");
    assert!(!it.session.is_busy() && it.out.connecting.is_empty());
}
