//! The gateway on streamable HTTP.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::http::{Gateway, Head, request};
use crate::harness::processes::Known;
use crate::harness::{Era, World, assert_has, assert_mentions, eventually, text_of};

fn serving(settings: &[&str], flags: &[&str]) -> (World, Gateway) {
    let world = World::running(settings);
    let gateway = Gateway::start(&world, flags);
    (world, gateway)
}

#[test]
fn only_the_holder_of_the_token_gets_in_and_only_from_a_known_host_and_origin() {
    let (world, gateway) = serving(&[], &["--public-host", "mcp.example.com"]);
    assert!(gateway.url.starts_with("http://127.0.0.1:"));
    let token_file = gateway.token_file.as_ref().unwrap();
    assert_eq!(std::fs::metadata(token_file).unwrap().permissions().mode() & 0o777, 0o600);
    for (header, status) in [
        (("authorization", ""), 401),
        (("authorization", "Bearer 0123456789abcdef"), 401),
        (("origin", "https://evil.example"), 403),
        (("origin", "null"), 403),
        (("origin", "http://localhost.evil.example"), 403),
        (("host", "evil.example"), 403),
        (("content-type", "text/plain"), 415),
        (("origin", "http://localhost:3000"), 200),
        (("origin", "https://mcp.example.com"), 200),
        (("host", "MCP.example.com:443"), 200),
    ] {
        assert_eq!(
            Head::read(gateway.begin("tools/list", json!({}), &[header])).status(),
            status,
            "{header:?}"
        );
    }
    let mut health = TcpStream::connect(&gateway.address).unwrap();
    health.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").unwrap();
    assert_eq!(Head::read(health).status(), 200);
    assert_mentions(world.exits(2, &["mcp", "--http", "0.0.0.0:0", "--no-auth"]), &["loopback"]);
    world.store("profiles/narrow.toml", "allow = []");
    assert_ne!(Gateway::start(&world, &["--profile", "narrow"]).token_file.as_ref(), Some(token_file));
}

#[test]
fn bytes_pass_unchanged_as_plain_json_and_a_pretty_body_is_one_message() {
    let (_world, gateway) = serving(&[], &[]);
    let arguments = r#"{"z":9007199254740993,"a":1.10,"e":1e400,"s":"\ud800"}"#;
    let body = format!(
        "\u{feff}{{\r\n \"id\": \"x\",\n \"method\": \"tools/call\",\n \"params\": {{\"name\":\"t__mirror\",\"arguments\":{arguments}}}\n}}\n"
    );
    let mut response = gateway.post(&[("mcp-session-id", &gateway.initialize())], body);
    assert_eq!(response.header("content-type"), Some("application/json"));
    assert_mentions(response.body(), &[arguments, r#""extra": 1.10"#, r#""id": "x""#]);
}

#[test]
fn a_session_streams_progress_asks_its_client_hears_of_changes_and_ends() {
    let (world, gateway) = serving(&[], &[]);
    let key = gateway.initialize();
    let session = [("mcp-session-id", key.as_str())];
    let mut standing = Head::read(gateway.send("GET", &session, ""));

    let wait = json!({"name": "t__wait", "arguments": {"gate": world.path("gate"), "text": "w"}, "_meta": {"progressToken": 0}});
    let mut waiting = gateway.post(&session, request(1, "tools/call", wait));
    assert_has(&waiting.event().unwrap(), json!({"params": {"progressToken": 0}}));
    assert_has(
        &gateway.post(&session, request(1, "ping", json!({}))).json(),
        json!({"error": {"code": -32600}}),
    );
    world.write("gate", "");
    assert_eq!((text_of(&waiting.event().unwrap()), waiting.event()), ("w", None));

    let ask =
        json!({"name": "t__ask", "arguments": {"method": "elicitation/create", "params": {"message": "?"}}});
    let mut asking = gateway.post(&session, request(2, "tools/call", ask));
    let answer =
        json!({"jsonrpc": "2.0", "id": asking.event().unwrap()["id"], "result": {"action": "decline"}});
    assert_eq!(gateway.post(&session, answer).status(), 202);
    assert_mentions(text_of(&asking.event().unwrap()), &["decline"]);

    world.ok(&["disable", "t"]);
    assert_eq!(standing.event().unwrap()["method"], "notifications/tools/list_changed");
    assert_eq!(Head::read(gateway.send("DELETE", &session, "")).status(), 200);
    assert_eq!(
        (standing.event(), gateway.post(&session, request(3, "ping", json!({}))).status()),
        (None, 404)
    );
    assert_eq!(gateway.post(&[], request(3, "tools/list", json!({}))).status(), 400);
}

#[test]
fn an_idle_session_expires_and_takes_its_own_process_along() {
    let world = World::new();
    world.on_demand("t", &[], "share = 'client'");
    let gateway = Gateway::start(&world, &["--session-idle", "2s"]);
    let key = gateway.initialize();
    let whoami =
        || gateway.post(&[("mcp-session-id", &key)], request(1, "tools/call", json!({"name": "t__whoami"})));
    assert_mentions(whoami().json(), &["pid"]);
    world.await_state("t", "STOPPED");
    assert_eq!(whoami().status(), 404);
}

#[test]
fn hanging_up_cancels_a_stateless_call_and_a_notification_one_in_a_session() {
    let (world, gateway) = serving(&[], &[]);
    let wait = json!({"name": "t__wait", "arguments": {"gate": world.path("never")}});
    let stateless = gateway.begin("tools/call", wait.clone(), &[]);
    world.await_journal("t", "never", 1);
    drop(stateless);
    world.await_journal("t", "notifications/cancelled", 1);

    let key = gateway.initialize();
    let call = gateway.send("POST", &[("mcp-session-id", &key)], request(7, "tools/call", wait));
    world.await_journal("t", "never", 2);
    gateway.post(
        &[("mcp-session-id", &key)],
        json!({"method": "notifications/cancelled", "params": {"requestId": 7}}),
    );
    assert_eq!(Head::read(call).event(), None);
    world.await_journal("t", "notifications/cancelled", 2);
}

#[test]
fn stateless_requests_with_one_id_are_kept_apart_and_the_owner_of_a_server_request_is_never_guessed() {
    let (world, gateway) = serving(&[], &[]);
    let ask =
        json!({"name": "t__ask", "arguments": {"method": "elicitation/create", "params": {"message": "?"}}});
    let asked = gateway.ask("tools/call", ask.clone()).json()["result"].take();
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    gateway.assert_echoes("t");
    let mut again = ask.clone();
    again["requestState"] = asked["requestState"].clone();
    again["inputResponses"] = json!({key: {"action": "accept"}});
    assert_mentions(text_of(&gateway.ask("tools/call", again.clone()).json()), &["accept"]);
    assert_has(&gateway.ask("tools/call", again).json(), json!({"error": {"message": "INVALID_ARGUMENT"}}));

    let wait = |text| json!({"name": "t__wait", "arguments": {"gate": world.path("gate"), "text": text}});
    let calls = ["a", "b", "c"].map(|text| (text, gateway.begin("tools/call", wait(text), &[])));
    world.await_journal("t", "gate", 3);
    assert_mentions(text_of(&gateway.ask("tools/call", ask).json()), &["cannot tell which client"]);
    world.write("gate", "");
    for (text, call) in calls {
        assert_eq!(text_of(&Head::read(call).json()), text);
    }
}

#[test]
fn headers_that_disagree_with_the_body_reach_no_server() {
    let world = World::new();
    let schema =
        json!({"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    world.write("t.tools", json!({"name": "place", "inputSchema": schema}).to_string());
    world.on_demand("t", &[Era::Stateless.setting()], "");
    let gateway = Gateway::start(&world, &[]);
    let call = |header| {
        let params = json!({"name": "t__place", "arguments": {"region": "é"}});
        Head::read(gateway.begin("tools/call", params, &[("mcp-param-region", "=?base64?w6k=?="), header]))
    };
    for header in [
        ("mcp-name", "t__echo"),
        ("mcp-name", ""),
        ("mcp-method", "tools/list"),
        ("mcp-protocol-version", "2025-11-25"),
        ("mcp-protocol-version", ""),
        ("mcp-param-region", "e"),
        ("mcp-param-region", ""),
    ] {
        let mut response = call(header);
        assert_eq!(
            (response.status(), response.json()["error"]["code"].as_i64()),
            (400, Some(-32020)),
            "{header:?}"
        );
    }
    assert!(world.journal("t", "tools/call").is_empty());
    assert_eq!(text_of(&call(("x-other", "1")).json()), "place");
    assert_eq!(gateway.ask("no/such", json!({})).status(), 404);
}

#[test]
fn a_broken_oversized_endless_or_stalled_request_is_refused_and_disturbs_nobody() {
    let (_world, gateway) = serving(&[], &[]);
    let (stalled, silent) = (gateway.open("POST", &[], 100), TcpStream::connect(&gateway.address).unwrap());
    for body in ["", "{", "{}\n{}", "[]", "[1]", "null"] {
        assert_eq!(gateway.post(&[], body).status(), 400, "{body}");
    }
    let (key, batch) = (gateway.initialize(), json!([request(5, "ping", json!({}))]));
    let misplaced =
        gateway.post(&[("mcp-session-id", &key), ("mcp-protocol-version", "2025-03-26")], batch).json();
    assert_has(&misplaced, json!({"id": null, "error": {"code": -32600}}));
    assert_eq!(Head::read(gateway.open("POST", &[], 65 << 20)).status(), 413);

    let token = std::fs::read_to_string(gateway.token_file.as_ref().unwrap()).unwrap();
    let mut endless = TcpStream::connect(&gateway.address).unwrap();
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ntransfer-encoding: chunked";
    write!(endless, "{head}\r\nauthorization: Bearer {}\r\n\r\n", token.trim()).unwrap();
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    eventually("it is cut off", || endless.write_all(chunk.as_bytes()).is_err());
    assert!(Known::child(&gateway.process.0).peak_mib() < 200);

    gateway.assert_echoes("t");
    assert_eq!(Head::read(stalled).status(), 408);
    assert_eq!(std::io::read_to_string(silent).unwrap(), "");
}
