//! Remote servers that are down, lose their session or refuse a part of the opening. All are stand-ins.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::harness::stand_in::{StandIn, json_response, plain_server, response};
use crate::harness::{Client, World, assert_has, assert_mentions, eventually, text_of};

fn added(server: &StandIn) -> World {
    let world = World::new();
    assert_has(
        &world.result(0, &["add", "r", "--on-demand", "--url", &server.origin]),
        json!({"outcome": "ADDED"}),
    );
    world
}

/// `answer` with the id of the request in `body` in place of `$ID`.
fn answering(body: &str, answer: &str) -> String {
    answer.replace("$ID", &serde_json::from_str::<Value>(body).unwrap_or_default()["id"].to_string())
}

fn error(status: u16, id: &str, message: &str) -> String {
    json_response(
        status,
        format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32603,"message":"{message}"}}}}"#),
    )
}

#[test]
fn the_first_call_after_an_outage_works_and_the_session_outlasts_one() {
    let status = Arc::new(AtomicU32::new(0));
    let outage = status.clone();
    let server = StandIn::start(move |_, body| match outage.load(SeqCst) {
        0 => plain_server(body),
        status => response(status as u16, "", ""),
    });
    let world = added(&server);
    let mut client = world.client();
    status.store(503, SeqCst);
    for _ in 0..7 {
        assert_mentions(client.call("r__do", json!({})), &["503", "Try again later"]);
    }
    status.store(0, SeqCst);
    assert_eq!(client.text("r__do", json!({})), "done");

    let sessions = server.requests("notifications/initialized").len();
    for (outage, code) in [(503, "UNKNOWN_RESULT"), (500, "UNKNOWN_RESULT"), (401, "TOOL_UNAVAILABLE")] {
        status.store(outage, SeqCst);
        assert_eq!(client.text("r__do", json!({})), code);
        status.store(0, SeqCst);
        assert_eq!(client.text("r__do", json!({})), "done");
    }
    assert_eq!(server.requests("notifications/initialized").len(), sessions);
}

/// A server that knows only its newest session, and gives `refusal` in any other.
#[derive(Default)]
struct Forgetful {
    session: AtomicU32,
    /// How many calls have run.
    runs: AtomicU32,
}

impl Forgetful {
    /// A call with the argument `crash` runs, loses the session, and is answered with that argument.
    fn start(refusal: String) -> (Arc<Self>, StandIn) {
        let state = Arc::new(Self::default());
        let this = state.clone();
        let server = StandIn::start(move |request, body| {
            let message: Value = serde_json::from_str(body).unwrap_or_default();
            if message["method"] == "initialize" {
                let session = this.session.fetch_add(1, SeqCst) + 1;
                return plain_server(body).replace("session-id: one", &format!("session-id: {session}"));
            }
            if request.header("mcp-session-id").is_some_and(|id| id != this.session.load(SeqCst).to_string())
            {
                return answering(body, &refusal);
            }
            this.runs.fetch_add((message["method"] == "tools/call").into(), SeqCst);
            let Some(answer) = message["params"]["arguments"]["crash"].as_str() else {
                return plain_server(body);
            };
            this.session.fetch_add(1, SeqCst);
            answering(body, answer)
        });
        (state, server)
    }
}

#[test]
fn a_lost_session_is_renewed_however_the_server_says_so() {
    let stream = "data: {\"id\":null,\"error\":{\"code\":-32000,\"message\":\"Unknown\"}}\n\n";
    for (refusal, first) in [
        (response(401, "", ""), "done"),
        (response(403, "", "expired"), "done"),
        (error(400, "null", "Server not initialized"), "done"),
        (error(200, "$ID", "Session not found"), "done"),
        (error(200, "null", "Session not found"), "done"),
        (response(200, "content-type: text/event-stream\r\n", stream), "done"),
        (response(500, "", "no transport"), "UNKNOWN_RESULT"),
        (error(500, "$ID", "Session not found"), "UNKNOWN_RESULT"),
    ] {
        let (state, server) = Forgetful::start(refusal.clone());
        let world = added(&server);
        let mut client = world.client();
        assert_eq!(client.text("r__do", json!({})), "done");
        state.session.fetch_add(1, SeqCst);
        assert_eq!(client.text("r__do", json!({})), first, "{refusal}");
        assert_eq!(client.text("r__do", json!({})), "done", "{refusal}");
        assert_eq!(state.runs.load(SeqCst), 2 + u32::from(first == "done"), "{refusal}");
    }
}

#[test]
fn a_call_that_takes_its_session_down_is_not_sent_again() {
    for (refusal, crash) in [
        (error(500, "$ID", "Session not found"), error(500, "$ID", "Session not found")),
        (error(404, "null", "Session not found"), error(404, "$ID", "Booked, but the session has ended")),
        (error(404, "null", "Session not found"), error(200, "$ID", "Booked, but the session has ended")),
    ] {
        let (state, server) = Forgetful::start(refusal);
        let world = added(&server);
        let mut client = world.client();
        assert_eq!(client.text("r__do", json!({"crash": crash})), "UNKNOWN_RESULT");
        assert_eq!(client.text("r__do", json!({})), "done");
        assert_eq!(state.runs.load(SeqCst), 2);
    }
}

#[test]
fn a_server_that_fails_a_ping_as_it_fails_a_call_gets_the_call_once() {
    let server = StandIn::start(|_, body| match body.contains("tools/call") || body.contains(r#""ping""#) {
        true => answering(body, &error(400, "$ID", "Failed")),
        false => plain_server(body),
    });
    let world = added(&server);
    assert_has(&world.client().call("r__do", json!({})), json!({"error": {"message": "Failed"}}));
    assert_eq!(server.requests("tools/call").len(), 1);
}

#[test]
fn a_401_for_discovery_alone_asks_for_no_login_unless_the_handshake_fails_too() {
    let has_handshake = Arc::new(AtomicBool::new(true));
    let shared = has_handshake.clone();
    let server =
        StandIn::start(move |_, body| match (body.contains("server/discover"), shared.load(SeqCst)) {
            (true, _) => response(401, "", ""),
            (false, true) => plain_server(body),
            (false, false) => error(400, "null", "Unsupported protocol version"),
        });
    let world = added(&server);
    assert_eq!(world.client().text("r__do", json!({})), "done");
    let keyed = world.result(0, &["add", "keyed", "--url", &server.origin, "--header", "Authorization: key"]);
    assert_has(&keyed, json!({"outcome": "ADDED"}));
    has_handshake.store(false, SeqCst);
    assert_has(&world.result(0, &["add", "new", "--url", &server.origin]), json!({"outcome": "NEEDS_LOGIN"}));
}

#[test]
fn the_bridge_passes_any_method_and_a_blocked_task_result_delays_nothing() {
    let finished = Arc::new(Barrier::new(2));
    let awaited = finished.clone();
    let server = StandIn::start(move |_, body| {
        if body.contains("tasks/result") {
            awaited.wait();
        }
        let mirror = json_response(200, format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{body}}}"#));
        if body.contains("taskId") { answering(body, &mirror) } else { plain_server(body) }
    });
    let world = World::new();
    let mut bridge = world.command(&["remote", "r"]);
    bridge.env("CHAT_LOOP_REMOTE", json!({"url": server.origin, "headers": {}}).to_string());
    let mut supervisor = Client::spawn(bridge);
    supervisor.result("initialize", json!({}));
    let blocked = supervisor.send("tasks/result", json!({"taskId": "t"}));
    eventually("the server has the request", || !server.requests("tasks/result").is_empty());
    for method in ["tasks/get", "tasks/update", "tasks/cancel", "vendor/own"] {
        let expected = json!({"method": method, "params": {"taskId": "t"}});
        assert_has(&supervisor.result(method, json!({"taskId": "t"})), expected);
    }
    finished.wait();
    assert_has(&supervisor.response(blocked), json!({"result": {"method": "tasks/result"}}));
    assert_eq!(text_of(&supervisor.call("do", json!({}))), "done");
}
