//! A server's requests between each pair of eras, and a profile's confirmations.

use serde_json::{Value, json};

use super::fixture::{Fixture, call_timeout, catalog};
use crate::control::frame::Kind;
use crate::fault::Code;
use crate::gateway::session::input_rounds::MAX_ROUNDS;
use crate::mcp::revision::Era;

pub fn input_required() -> Value {
    json!({"resultType": "input_required", "requestState": "theirs",
        "inputRequests": {"k": {"method": "elicitation/create", "params": {}}}})
}

#[test]
fn a_relayed_request_is_answered_once_under_the_number_of_its_server() {
    let mut it = Fixture::new(Era::Handshake);
    it.deliver_call(1, "a", Era::Handshake);
    it.elicit("a", 40);
    let id = it.client_got_one()["id"].take();
    it.answer(&id, "accept");
    it.answer(&id, "decline");
    let answer = it.server_got_one("a", Kind::Answer);
    assert_eq!((answer.number, &answer.json()["result"]["action"]), (40, &json!("accept")));
}

#[test]
fn a_request_that_the_client_does_not_support_is_refused_without_it() {
    let mut it = Fixture::new(Era::Handshake);
    it.deliver_call(1, "a", Era::Handshake);
    it.server_sends("a", Kind::ServerRequest, 40, json!({"id": 0, "method": "sampling/createMessage"}));
    assert!(it.server_got_one("a", Kind::Answer).json()["error"].is_object());
    assert!(it.client_got().is_empty());
}

#[test]
fn the_end_of_the_last_call_ends_its_request_on_both_sides() {
    let mut it = Fixture::new(Era::Handshake);
    it.deliver_call(1, "a", Era::Handshake);
    it.elicit("a", 40);
    let id = it.client_got_one()["id"].take();
    it.cancel(1);
    assert_eq!(it.client_got_one()["params"]["requestId"], id);
    assert_eq!(Vec::from_iter(it.server_got("a").iter().map(|sent| sent.kind)), [Kind::Cancel, Kind::Answer]);
}

#[test]
fn a_parked_call_runs_once_and_its_state_works_once() {
    let mut it = Fixture::new(Era::Stateless);
    let call = it.deliver_call(1, "a", Era::Handshake);
    it.elicit("a", 40);
    let result = it.client_got_one()["result"].take();
    it.repeat(2, "a", 99, &result, "accept");
    assert_eq!(it.client_got_one()["error"]["message"], "INVALID_ARGUMENT");

    it.repeat(3, "a", 1, &result, "accept");
    assert_eq!(it.server_got_one("a", Kind::Answer).number, 40);
    it.reply("a", call, json!({"content": []}));
    assert_eq!(it.client_got_one()["id"], 3);
    it.repeat(4, "a", 1, &result, "accept");
    assert_eq!(it.client_got_one()["error"]["message"], "INVALID_ARGUMENT");
}

#[test]
fn a_parked_call_keeps_its_fault_until_the_client_returns() {
    let mut it = Fixture::new(Era::Stateless);
    it.deliver_call(1, "a", Era::Handshake);
    it.elicit("a", 40);
    let result = it.client_got_one()["result"].take();
    it.server_sends("a", Kind::Closed, 0, "");
    it.disconnect("a");
    assert!(it.client_got().is_empty() && it.out.connecting.is_empty());
    it.repeat(2, "a", 1, &result, "accept");
    assert_eq!(it.failures(), [(2, Code::UnknownResult)]);
}

#[test]
fn a_parked_call_that_nobody_resumes_ends_without_a_second_reply() {
    let mut it = Fixture::new(Era::Stateless);
    it.deliver_call(1, "a", Era::Handshake);
    it.elicit("a", 40);
    it.client_got_one();
    it.wait(call_timeout());
    assert!(it.client_got().is_empty() && !it.session.is_busy());
    assert_eq!(Vec::from_iter(it.server_got("a").iter().map(|sent| sent.kind)), [Kind::Cancel, Kind::Answer]);
}

#[test]
fn a_stateless_server_gets_its_answers_in_a_limited_number_of_rounds() {
    let mut it = Fixture::new(Era::Handshake);
    let call = it.deliver_call(1, "a", Era::Stateless);
    for _ in 0..MAX_ROUNDS {
        it.reply("a", call, input_required());
        let id = it.client_got_one()["id"].take();
        it.answer(&id, "accept");
        let params = it.server_got_one("a", Kind::Request).json()["params"].take();
        assert_eq!(params["requestState"], "theirs");
        assert_eq!(params["inputResponses"], json!({"k": {"action": "accept"}}));
    }
    it.reply("a", call, input_required());
    assert_eq!(it.failures(), [(1, Code::UnknownResult)]);
}

#[test]
fn a_later_round_that_cannot_be_delivered_is_not_called_safe_to_repeat() {
    let mut it = Fixture::new(Era::Handshake);
    let call = it.deliver_call(1, "a", Era::Stateless);
    it.reply("a", call, input_required());
    let id = it.client_got_one()["id"].take();
    it.disconnect("a");
    it.answer(&id, "accept");
    it.refuse_connection("a");
    assert_eq!(it.failures(), [(1, Code::UnknownResult)]);
}

#[test]
fn a_call_goes_out_only_if_it_is_confirmed_and_still_offered() {
    for era in [Era::Handshake, Era::Stateless] {
        for (action, profile, is_sent) in [
            ("accept", json!({}), true),
            ("decline", json!({}), false),
            ("accept", json!({"deny": ["*"]}), false),
        ] {
            let mut it = Fixture::with_profile(era, json!({"ask": ["*"]}));
            it.call(1, "a");
            let asked = it.client_got_one();
            assert!(it.out.connecting.is_empty());
            it.out.catalog = catalog(profile);
            match era {
                Era::Handshake => it.answer(&asked["id"], action),
                Era::Stateless => it.repeat(1, "a", 1, &asked["result"], action),
            }
            assert_eq!(it.out.connecting.len(), usize::from(is_sent));
            assert_eq!(it.failures(), Vec::from_iter((!is_sent).then_some((1, Code::Denied))));
        }
    }
}
