//! Subscriptions across the processes of a server, and across edits of the profile.

use std::time::Duration;

use serde_json::{Value, json};

use super::fixture::{Fixture, call_timeout, catalog, id};
use crate::control::frame::Kind;
use crate::gateway::session::ConnectMode;
use crate::gateway::session::subscriptions::RECONNECT_INTERVAL;
use crate::mcp::revision::{Era, meta};

fn update() -> Value {
    json!({"method": "notifications/resources/updated", "params": {"uri": "file:///a"}})
}

/// A client that has subscribed to the resource of `a`, and the number of its subscription.
fn subscribed() -> (Fixture, u64) {
    let mut it = Fixture::new(Era::Handshake);
    it.request(1, "resources/subscribe", json!({"uri": "file:///a"}));
    it.connect("a", Era::Handshake);
    let number = it.server_got_one("a", Kind::Subscribe).number;
    assert!(it.client_got().is_empty());
    it.server_sends("a", Kind::Subscribed, number, "");
    assert_eq!(it.client_got_one()["result"], json!({}));
    (it, number)
}

#[test]
fn a_subscription_is_renewed_with_the_next_process_but_starts_none() {
    let (mut it, number) = subscribed();
    it.disconnect("a");
    it.wait(Duration::ZERO);
    assert_eq!(it.out.connecting[&id("a")], ConnectMode::Passive);
    it.refuse_connection("a");
    it.wait(RECONNECT_INTERVAL);
    it.connect("a", Era::Handshake);
    assert_eq!(it.server_got_one("a", Kind::Subscribe).number, number);
    it.server_sends("a", Kind::Subscribed, number, "");
    it.server_sends("a", Kind::Notice, number, update());
    assert_eq!(it.client_got_one(), update());
}

#[test]
fn a_call_behind_a_passive_attempt_gets_an_attempt_of_its_own() {
    let (mut it, _) = subscribed();
    it.disconnect("a");
    it.wait(Duration::ZERO);
    it.call(2, "a");
    it.refuse_connection("a");
    assert!(it.client_got().is_empty());
    assert_eq!(it.out.connecting[&id("a")], ConnectMode::Active);
}

#[test]
fn a_subscription_that_is_never_confirmed_times_out() {
    let mut it = Fixture::new(Era::Handshake);
    it.request(1, "resources/subscribe", json!({"uri": "file:///a"}));
    it.wait(call_timeout());
    assert_eq!(it.client_got_one()["error"]["message"], "TIMEOUT");
    assert_eq!(it.session.next_deadline(), None);
}

#[test]
fn a_narrower_profile_ends_a_subscription() {
    let (mut it, number) = subscribed();
    it.session.on_catalog(&mut it.out, it.now, catalog(json!({"deny": ["a__resources"]})));
    assert_eq!(it.server_got_one("a", Kind::Unsubscribe).number, number);
    it.server_sends("a", Kind::Notice, number, update());
    assert_eq!(it.client_got_one()["method"], "notifications/resources/list_changed");
}

#[test]
fn a_listener_is_acknowledged_with_what_was_not_refused() {
    let mut it = Fixture::new(Era::Stateless);
    let uris = ["file:///a", "file:///b", "file:///none"];
    it.request(9, "subscriptions/listen", json!({"notifications": {"resourceSubscriptions": uris}}));
    let [a, b] = ["a", "b"].map(|server| {
        it.connect(server, Era::Handshake);
        it.server_got_one(server, Kind::Subscribe).number
    });
    it.server_sends("a", Kind::Subscribed, a, "");
    assert!(it.client_got().is_empty());
    it.server_sends("b", Kind::Subscribed, b, json!({"code": 1, "message": "no"}));
    assert_eq!(
        it.client_got_one()["params"]["notifications"],
        json!({"resourceSubscriptions": ["file:///a"]})
    );

    it.server_sends("a", Kind::Notice, a, update());
    assert_eq!(it.client_got_one()["params"]["_meta"][meta::SUBSCRIPTION], 9);
    it.cancel(9);
    it.server_got_one("a", Kind::Unsubscribe);
    assert!(!it.session.has_listeners());
}
