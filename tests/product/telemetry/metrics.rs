use std::io::Write;
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::http::{Background, Gateway, Head, free_port};
use crate::harness::{Client, Era, World, assert_mentions, eventually, example};

const CALLS: &str = "mcp_server_operation_duration_seconds_count";

fn scrape(gateway: &Gateway) -> String {
    gateway.get("/metrics", &[]).body()
}

/// The sum of the samples of `metric` that have all these labels.
fn sum(metrics: &str, metric: &str, labels: &[(&str, &str)]) -> f64 {
    let has_labels =
        |line: &&str| labels.iter().all(|(name, value)| line.contains(&format!("{name}=\"{value}\"")));
    let samples = metrics.lines().filter(|line| line.starts_with(&format!("{metric}{{"))).filter(has_labels);
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn window(world: &World) -> Client {
    let command = world.command(&["run", "--name", "w", "--", &example("test-server")]);
    Client::spawn(command).introduced(Era::Handshake, json!({}))
}

#[test]
#[ignore = "needs promtool"]
fn metrics_count_the_calls_and_restarts_of_all_clients_and_pass_promtool() {
    let world = World::running(&[]);
    world.ok(&["call", "t__echo"]);
    let gateway = Gateway::start(&world, &[]);
    let (mut client, mut window) = (world.client(), window(&world));
    gateway.assert_echoes("t");
    client.call("t__raw", json!({"line": r#"{"id":$ID,"error":{"code":-32001,"message":"no"}}"#}));
    client.call("t__raw", json!({"line": r#"{"id":$ID,"result":{"content":[],"isError":true}}"#}));
    client.call("made-up\"\n", json!({}));
    let pid = world.pid("t");
    client.call("t__crash", json!({}));
    world.await_successor("t", pid);
    window.call("crash", json!({}));
    window.call("echo", json!({}));
    eventually("all calls are counted", || sum(&scrape(&gateway), CALLS, &[]) == 7.0);

    let metrics = scrape(&gateway);
    for (tool, name, error) in [
        ("t", "echo", ""),
        ("t", "raw", "-32001"),
        ("t", "raw", "tool_error"),
        ("t", "crash", "unknown_result"),
        ("", "", "unknown_tool"),
        ("w", "", "unknown_result"),
        ("w", "echo", ""),
    ] {
        let labels = [("chatloop_tool", tool), ("gen_ai_tool_name", name), ("error_type", error)];
        assert_eq!(sum(&metrics, CALLS, &labels), 1.0, "{labels:?}\n{metrics}");
    }
    assert!(!metrics.contains("made-up"), "{metrics}");
    for (tool, starts) in [("t", 1.0), ("w", 2.0)] {
        let of = |metric| sum(&metrics, &format!("chatloop_tool_{metric}"), &[("chatloop_tool", tool)]);
        assert_eq!(
            ["starts_total", "crashes_total", "restarts_total", "processes"].map(of),
            [starts, 1.0, 1.0, 1.0]
        );
        assert!(of("memory_bytes") > 1e5);
    }
    let mut promtool = world.program("promtool");
    promtool.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut promtool = promtool.spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(metrics.as_bytes()).unwrap();
    let verdict = promtool.wait_with_output().unwrap();
    assert!(verdict.status.success(), "{verdict:?}");
}

#[test]
fn metrics_need_the_token_and_tell_only_of_what_that_token_is_for() {
    let world = World::running(&[]);
    world.on_demand("private", &[], "");
    world.store("profiles/p.toml", "allow = ['t__echo']");
    let limited = [["--profile", "p"], ["--only", "t"]].map(|flags| Gateway::start(&world, &flags));
    ["private__echo", "t__whoami", "t__echo"].iter().for_each(|name| drop(world.ok(&["call", name])));
    for (gateway, calls) in limited.iter().zip([1.0, 2.0]) {
        assert_eq!(gateway.get("/metrics", &[("authorization", "")]).status(), 401);
        assert_eq!(gateway.get("/metrics", &[("host", "rebound.test")]).status(), 403);
        let metrics = scrape(gateway);
        assert!(sum(&metrics, CALLS, &[]) == calls && !metrics.contains("private"), "{metrics}");
    }
}

#[test]
fn the_number_of_series_has_a_limit_and_no_call_goes_uncounted() {
    let world = World::new();
    let gateway = Gateway::start(&world, &[]);
    let line = |n| {
        let call = json!({"time": "2100-01-01T00:00:00Z", "pid": 1, "tool": "w", "method": "tools/call", "name": format!("n{n}"), "micros": 1, "outcome": "OK"});
        format!("{call}\n")
    };
    world.store("audit.jsonl", String::from_iter((0..3000).map(line)));
    let metrics = scrape(&gateway);
    assert_eq!((sum(&metrics, CALLS, &[]), metrics.matches(CALLS).count()), (3000.0, 2001));
}

#[test]
#[ignore = "needs Prometheus"]
fn prometheus_scrapes_the_gateway_with_its_token_file() {
    let world = World::running(&[]);
    let (gateway, port) = (Gateway::start(&world, &[]), free_port());
    gateway.assert_echoes("t");
    let job = json!({
        "job_name": "tools", "scrape_interval": "1s", "static_configs": [{"targets": [gateway.address]}],
        "authorization": {"credentials_file": gateway.token_file},
    });
    world.write("prometheus.yml", json!({"scrape_configs": [job]}).to_string());
    let mut prometheus = world.program("prometheus");
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    let _prometheus =
        Background::listening(prometheus.arg(format!("--web.listen-address=127.0.0.1:{port}")), port);
    let query = || {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(stream, "GET /api/v1/query?query={CALLS} HTTP/1.0\r\n\r\n").unwrap();
        let body = std::io::read_to_string(Head::read(stream).rest).unwrap();
        serde_json::from_str::<Value>(&body).unwrap_or_default()["data"]["result"][0].clone()
    };
    eventually("Prometheus has the call", || query()["value"][1] == "1");
    assert_mentions(query(), &[r#""gen_ai_tool_name":"echo""#, r#""chatloop_tool":"t""#]);
}
