//! What the tunnel adds to a call, against the tests' stand-in for the service, whose own time counts as ours.

#[expect(dead_code, reason = "only the tests make it fail")]
#[path = "../tests/product/tunnel/service.rs"]
mod service;

use std::fs;
use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};

use self::service::{ID, KEY, Service, call};
use super::calls::rounds;
use super::client::Client;
use super::memory::Memory;
use super::report::Target::AtMost;
use super::report::{Report, median};
use super::site::Site;

const CALLS: usize = 400;
/// In place of the extension's command.
const ONE_SECOND: &str = r#"sleep 1; echo '{"contract":"chat-loop.extension-cli.v1","event":"RESULT","ok":true,
    "command":"extension reload","value":{"status":"ACCEPTED_UNVERIFIED"}}'"#;

/// The seconds from the delivery of `count` calls to the last reply, each of which must begin with `text`.
fn time(service: &Service, count: usize, name: &str, arguments: &Value, text: &str) -> f64 {
    let requests: Vec<_> = (0..count).map(|_| uuid::Uuid::new_v4().to_string()).collect();
    let calls: Vec<_> = requests.iter().map(|request| call(request, name, arguments.clone())).collect();
    service.state().posts.clear();
    let began = Instant::now();
    service.deliver(calls);
    let arrival = |request: &String| {
        let reply = service.reply(request);
        let said = reply.body["resp_json"]["result"]["content"][0]["text"].as_str();
        assert!(said.is_some_and(|said| said.starts_with(text)), "wrong reply: {}", reply.text);
        reply.at
    };
    (requests.iter().map(arrival).max().unwrap() - began).as_secs_f64()
}

pub fn measure(program: &Path, report: &mut Report) {
    let (site, service, bench) = (Site::new(program), Service::start(), std::env::current_exe().unwrap());
    site.run(&["add", "echo", "--", bench.to_str().unwrap(), "echo", "handshake"]);
    site.run(&["start", "echo"]);
    site.run(&["tunnel", "init", "--tunnel-id", ID, "--base-url", &service.origin, "--key-ref", "file:key"]);
    let home = site.command(&[]).get_current_dir().unwrap().to_owned();
    let args = json!(["extension", "--", "sh", "-c", ONE_SECOND.replace('\n', "")]);
    for (file, text) in [
        ("key", KEY),
        (".chat-loop/local-tools/profiles/tunnel.toml", "allow = ['*']"),
        (".chat-loop/local-tools/registry/chat-loop-extension.toml", &format!("args = {args}")),
    ] {
        fs::write(home.join(file), text).unwrap();
    }
    site.run(&["start", "chat-loop-extension"]);
    let pid = site.run(&["start", "tunnel"])["results"][0]["pid"].as_u64().unwrap();

    let (mut direct, hi) =
        (Client::launch(site.command(&["mcp", "--profile", "tunnel"]), false).0, json!({"text": "hi"}));
    let params = direct.params(json!({"name": "echo__echo", "arguments": hi}));
    let pair = || {
        let tunnelled = median((0..CALLS).map(|_| time(&service, 1, "echo__echo", &hi, "hi")));
        (tunnelled, direct.latency(&params, CALLS, |result| result["content"][0]["text"] == "hi"))
    };
    let added = median(rounds(pair, 1e3).into_iter().map(|(tunnelled, direct)| tunnelled - direct));
    report.amount("Tunnel: added to a call's p50, ms", added, AtMost(2.0));

    let slow = |count| time(&service, count, "chat_loop_extension__reload", &json!({}), "ACCEPTED");
    let pairs: Vec<_> = (0..3).map(|_| (slow(10), slow(1))).collect();
    report.ratio("Tunnel: ten 1-second calls against one, s", &pairs, AtMost(1.2));
    Memory::of(pid).report(report, "Tunnel", 4.0);
}
