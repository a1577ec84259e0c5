use std::fs::File;
use std::net::TcpListener;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::harness::http::{Background, Gateway, free_port};
use crate::harness::stand_in::{StandIn, response};
use crate::harness::{
    Client, Era, PATIENCE, World, assert_has, assert_mentions, eventually, example, outside,
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "b7ad6b7169203331";

/// With traces on, and the test server running as `t`.
fn traced_world(settings: &[&str]) -> World {
    let world = World::running(settings);
    world.store("settings.toml", "traces = true\n");
    world
}

/// The receiver, and its origin.
fn receiver(world: &World) -> (Background, String) {
    let words = outside::script("otlp_receiver.py");
    Background::announcing_port(world.program(&words[0]).args([&words[1], "spans"]))
}

fn exporting(world: &World, origin: &str, args: &[&str]) -> Command {
    let mut command = world.command(args);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", origin).env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=made%20up");
    command
}

fn open(command: Command) -> Client {
    Client::spawn(command).introduced(Era::Handshake, json!({}))
}

#[track_caller]
fn spans(world: &World, count: usize) -> Vec<Value> {
    eventually("the spans arrive", || world.read("spans").matches('\n').count() >= count);
    let spans = Vec::from_iter(world.read("spans").lines().map(|line| serde_json::from_str(line).unwrap()));
    assert_eq!(spans.len(), count, "{spans:#?}");
    spans
}

/// Calls the test server's `mirror` within the caller's trace, and returns the `_meta` that it got.
fn mirror(client: &mut Client, name: &str, flags: &str) -> Value {
    let meta = json!({"traceparent": format!("00-{TRACE}-{CALLER}-{flags}"), "tracestate": "a=b", "baggage": "hush=1"});
    let result =
        client.result("tools/call", json!({"name": name, "arguments": {"text": "hush"}, "_meta": meta}));
    result["seen"]["params"]["_meta"].clone()
}

#[test]
#[ignore = "needs opentelemetry-proto"]
fn a_call_joins_the_callers_trace_and_the_server_gets_the_gateways_span_as_its_parent() {
    for (protocol, era) in [("http/protobuf", Era::Handshake), ("http/json", Era::Stateless)] {
        let world = traced_world(&[era.setting()]);
        let (_receiver, origin) = receiver(&world);
        let mut gateway = exporting(&world, &origin, &["mcp"]);
        gateway.env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol).env("http_proxy", "http://127.0.0.1:1");
        let mut client = open(gateway);
        let unsampled = mirror(&mut client, "t__mirror", "00");
        assert_eq!(unsampled["traceparent"], format!("00-{TRACE}-{CALLER}-00"));
        let seen = mirror(&mut client, "t__mirror", "01");

        let [served, called] = spans(&world, 2).try_into().unwrap();
        let attributes = json!({
            "mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "t__mirror",
            "network.transport": "pipe", "chatloop.tool": "t", "chatloop.client": "test",
        });
        assert_has(
            &served,
            json!({
                "key": "made up", "resource": {"service.name": "chatloop-tools"}, "trace": TRACE, "parent": CALLER,
                "state": "a=b", "name": "tools/call t__mirror", "kind": "SPAN_KIND_SERVER",
                "status": "STATUS_CODE_UNSET", "attributes": attributes,
            }),
        );
        assert_has(
            &called,
            json!({"trace": TRACE, "parent": served["id"], "name": "tools/call mirror", "kind": "SPAN_KIND_CLIENT"}),
        );
        let parent = format!("00-{TRACE}-{}-01", called["id"].as_str().unwrap());
        assert_has(&seen, json!({"traceparent": parent, "tracestate": "a=b", "baggage": "hush=1"}));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap();
        let times = [&served["start"], &called["start"], &called["end"], &served["end"]]
            .map(|it| it.as_u64().unwrap());
        assert!(
            times.is_sorted() && ((now - PATIENCE).as_nanos()..now.as_nanos()).contains(&times[0].into())
        );
        assert!(!world.read("spans").contains("hush"));
    }
}

#[test]
#[ignore = "needs opentelemetry-proto"]
fn a_failure_has_its_type_and_no_span_has_an_argument_a_uri_or_a_message() {
    let world = traced_world(&["offers=all"]);
    let (_receiver, origin) = receiver(&world);
    let gateway = Gateway::spawn(&mut exporting(&world, &origin, &["mcp", "--http", "0"]));
    let line = r#"{"id":$ID,"error":{"code":-32001,"message":"hush"}}"#;
    gateway.ask("tools/call", json!({"name": "t__raw", "arguments": {"line": line}}));
    gateway.ask("resources/read", json!({"uri": "test://t/items/hush"}));
    gateway.ask("tools/call", json!({"name": "absent"}));
    let spans = spans(&world, 5);
    let failure =
        json!({"error.type": "-32001", "rpc.response.status_code": "-32001", "network.transport": "tcp"});
    assert_has(&spans[0], json!({"parent": "", "status": "STATUS_CODE_ERROR", "attributes": failure}));
    assert_has(
        &spans[2],
        json!({"name": "resources/read", "attributes": {"mcp.protocol.version": "2026-07-28"}}),
    );
    assert_has(&spans[4], json!({"kind": "SPAN_KIND_SERVER", "attributes": {"error.type": "unknown_tool"}}));
    assert!(spans[0]["trace"] != spans[2]["trace"] && !world.read("spans").contains("hush"));
}

#[test]
#[ignore = "needs opentelemetry-proto"]
fn a_window_exports_its_span_and_changes_no_message() {
    let world = traced_world(&[]);
    let (_receiver, origin) = receiver(&world);
    let mut client = open(exporting(&world, &origin, &["run", "--name", "w", "--", &example("test-server")]));
    assert_eq!(mirror(&mut client, "mirror", "01")["traceparent"], format!("00-{TRACE}-{CALLER}-01"));
    let expected = json!({"trace": TRACE, "parent": CALLER, "name": "tools/call mirror", "attributes": {"chatloop.tool": "w"}});
    assert_has(&spans(&world, 1)[0], expected);
}

#[test]
fn the_variables_alone_export_nothing_and_change_no_message() {
    let (world, collector) = (World::running(&[]), StandIn::start(|_, _| response(200, "", "")));
    let mut client = open(exporting(&world, &collector.origin, &["mcp"]));
    assert_eq!(mirror(&mut client, "t__mirror", "01")["traceparent"], format!("00-{TRACE}-{CALLER}-01"));
    assert_eq!((client.close(), collector.requests("")), (Some(0), vec![]));
}

#[test]
fn an_export_is_repeated_only_after_a_status_that_allows_it() {
    for (status, exports) in [(503, 3), (400, 2)] {
        let (world, seen) = (traced_world(&[]), AtomicUsize::new(0));
        let collector = StandIn::start(move |_, _| {
            response(if seen.fetch_add(1, Relaxed) == 0 { status } else { 200 }, "", "")
        });
        let mut gateway = exporting(&world, &collector.origin, &["mcp"]);
        gateway.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
        let mut client = open(gateway);
        for name in ["t__echo", "t__whoami"] {
            client.call(name, json!({}));
            eventually("it is exported", || !collector.requests(name).is_empty());
        }
        assert_eq!(collector.requests("").len(), exports);
    }
}

#[test]
fn calls_and_the_exit_go_on_while_the_collector_never_answers() {
    let (world, silent) = (traced_world(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut gateway = exporting(&world, &format!("http://{}", silent.local_addr().unwrap()), &["mcp"]);
    gateway.env("OTEL_EXPORTER_OTLP_TIMEOUT", "86400000");
    let mut client = open(gateway);
    client.assert_echoes("t");
    let _export = silent.accept().unwrap();
    // More than the queue of the exporter holds.
    (0..10_000).for_each(|_| client.assert_echoes("t"));
    assert_eq!((client.close(), world.stored("audit.jsonl").lines().count()), (Some(0), 10_001));
}

#[test]
fn a_collector_that_is_absent_or_misnamed_is_reported_without_its_key_and_fails_no_call() {
    let world = traced_world(&[]);
    let absent = format!("http://user:hush@127.0.0.1:{}/hush", free_port());
    for (endpoint, complaint) in
        [(&*absent, "are dropped"), ("hush", "OTEL_EXPORTER_OTLP_ENDPOINT cannot be used")]
    {
        let mut call = exporting(&world, endpoint, &["mcp", "--http", "0"]);
        let gateway = Gateway::spawn(call.stderr(File::create(world.path("stderr")).unwrap()));
        gateway.assert_echoes("t");
        eventually("it is reported", || world.read("stderr").contains(complaint));
        assert!(!world.read("stderr").contains("hush"), "{}", world.read("stderr"));
    }
    let mut doctor = world.command(&["doctor"]);
    assert_mentions(World::receipt(&mut doctor).1, &["exported to http://localhost:4318"]);
    let (code, receipt) = World::receipt(doctor.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"));
    assert!(code == 1 && receipt.to_string().contains("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), "{receipt}");
}
