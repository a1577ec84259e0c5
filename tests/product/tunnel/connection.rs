//! Polling, and what `status` says of it.

use std::time::Duration;

use serde_json::json;

use super::service::{Failure, ID, KEY};
use super::{PROFILE, Rig};
use crate::harness::http::{Background, free_port};
use crate::harness::{World, assert_has, assert_mentions};

#[test]
fn a_tunnel_whose_poll_succeeds_is_verified_and_a_second_start_changes_nothing() {
    let rig = Rig::stopped();
    let receipt = rig.ok(&["tunnel", "run"]);
    let started =
        json!({"toolId": "tunnel", "after": "RUNNING", "outcome": "STARTED", "evidence": "LOCAL_READYZ"});
    assert_has(&receipt, json!({"action": "start", "results": [started]}));
    rig.await_connection("VERIFIED", "");
    let again = json!({"outcome": "ALREADY_RUNNING", "pid": receipt["results"][0]["pid"]});
    assert_has(&rig.result(0, &["start", "tunnel"]), again);
    assert_has(&rig.exits(5, &["tunnel", "serve"]), json!({"error": {"code": "BUSY"}}));
    rig.await_connection("VERIFIED", "");

    let poll = rig.service.await_that("polled twice", |state| state.polls.get(1).cloned());
    assert_eq!(poll.target, format!("/v1/tunnels/{ID}/poll?limit=25&timeout_ms=30000"));
    assert_has(&json!(poll.headers), json!({"x-tunnel-client-name": "chatloop-tools"}));
}

#[test]
fn a_rejected_key_is_never_called_connected_and_is_never_shown() {
    let rig = Rig::stopped();
    rig.write("key", "sk-made-up-and-wrong");
    assert_has(&rig.result(0, &["start", "tunnel"]), json!({"after": "RUNNING", "connection": "UNVERIFIED"}));
    rig.await_connection("UNVERIFIED", "HTTP 401 (tunnel_use_forbidden)");
    let doctor = rig.exits(1, &["tunnel", "doctor"]);
    assert_mentions(&doctor, &["HTTP 401"]);
    let polls = rig.service.await_that("polled twice", |state| state.polls.get(..2).map(<[_]>::to_vec));
    assert!(polls[1].at - polls[0].at >= Duration::from_secs(2));
    let shown = format!("{doctor} {} {}", rig.stored("tools/tunnel/tool.log"), rig.stored("events.jsonl"));
    assert!(!shown.contains("sk-made-up"), "{shown}");
}

#[test]
fn each_kind_of_outage_is_reported_and_is_recovered_from() {
    let rig = Rig::stopped();
    rig.profile("  api_key: file:key\n  poll_timeout: 100ms\n");
    let rig = rig.started();
    let pid = rig.pid("tunnel");
    for (outage, reason) in [
        (Failure::status(503), "HTTP 503"),
        (Failure::Answer(429, "retry-after: soon\r\n", "<html>"), "HTTP 429"),
        (Failure::Answer(302, "location: /elsewhere\r\n", ""), "HTTP 302"),
        (Failure::Answer(200, "", "<html>Log in to the hotel's network</html>"), "no list of commands"),
        (Failure::Answer(200, "", r#"{"commands":{}}"#), "no list of commands"),
        (Failure::HangUp, "the exchange with the service failed"),
        (Failure::Silence, "no answer in 5 s"),
    ] {
        rig.service.state().outage = Some(outage);
        rig.await_connection("UNVERIFIED", reason);
        rig.service.state().outage = None;
        rig.await_connection("VERIFIED", "");
    }
    rig.assert_echoes();
    assert_eq!(rig.pid("tunnel"), pid);
}

#[test]
fn polls_back_off_and_wait_for_retry_after() {
    let rig = Rig::stopped();
    let failures =
        [Failure::status(500), Failure::status(500), Failure::Answer(429, "retry-after: 2\r\n", "")];
    rig.service.state().poll_failures.extend(failures);
    let polls = rig.started().service.state().polls.clone();
    for (pair, least) in polls.windows(2).zip([150, 300, 2000]) {
        assert!(pair[1].at - pair[0].at >= Duration::from_millis(least));
    }
}

#[test]
fn a_service_that_cannot_be_reached_is_not_connected() {
    let rig = Rig::stopped();
    let address = format!("127.0.0.1:{}", free_port());
    rig.write(
        PROFILE,
        format!("control_plane: {{base_url: 'http://{address}', tunnel_id: {ID}, api_key: {KEY}}}"),
    );
    assert_has(&rig.result(0, &["start", "tunnel"]), json!({"connection": "UNVERIFIED"}));
    rig.await_connection("UNVERIFIED", "cannot be reached");
}

#[test]
fn a_prefix_headers_and_a_proxy_are_used() {
    let (rig, service) = (Rig::stopped(), super::Service::start());
    let rest = "  url_path: /via/here/\n  organization_id: org-1\n  extra_headers: {X-Team: 'file:team'}\n";
    rig.write("team", "blue\n");
    rig.profile(&format!("  api_key: file:key\n{rest}http_proxy: {}\n", service.origin));
    let rig = rig.started();
    let poll = service.state().polls[0].clone();
    assert!(poll.target.starts_with(&format!("{}/via/here/v1/tunnels/{ID}/poll?", rig.service.origin)));
    assert_has(&json!(poll.headers), json!({"openai-organization": "org-1", "x-team": "blue"}));
}

#[test]
fn a_state_directory_too_long_for_a_socket_address_works() {
    let rig = Rig::around(World::with_state_in(&"é long".repeat(30)));
    rig.started().ok(&["stop", "tunnel"]);
}

#[test]
#[ignore = "needs openssl"]
fn a_certificate_is_checked_against_the_profiles_bundle() {
    let (rig, port) = (Rig::stopped(), free_port());
    rig.make_certificate();
    let serve = format!("s_server -www -key key.pem -cert cert.pem -accept 127.0.0.1:{port}");
    let _server = Background::listening(rig.program("openssl").args(serve.split(' ')), port);
    let plane =
        format!("control_plane: {{base_url: 'https://127.0.0.1:{port}', tunnel_id: {ID}, api_key: {KEY}}}");
    // With the bundle, TLS succeeds and the tunnel receives a page that is not a list of commands.
    for (bundle, reason) in
        [("", "certificate"), ("ca_bundle: cert.pem", "the exchange with the service failed")]
    {
        rig.write(PROFILE, format!("{plane}\n{bundle}"));
        rig.ok(&[if bundle.is_empty() { "start" } else { "restart" }, "tunnel"]);
        rig.await_connection("UNVERIFIED", reason);
    }
}
