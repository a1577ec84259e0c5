//! What the HTTP transport costs, beside stdio.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;
use std::sync::Barrier;
use std::time::Instant;

use serde_json::{Value, json};

use super::calls::{latency, rounds};
use super::client::{self, Client};
use super::memory;
use super::report::Target::AtMost;
use super::report::{Report, median};
use super::site::Site;

const CLIENTS: usize = 500;
const CALLS_EACH: usize = 20;

/// A client on one connection that stays open.
struct Connection {
    stream: BufReader<TcpStream>,
    head: String,
    stateless: bool,
}

impl Connection {
    fn open(address: &str, token: &str, stateless: bool) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut head = format!("POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n");
        head += "accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n";
        if stateless {
            head += "mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: e__echo\r\n";
        }
        let mut connection = Self { stream: BufReader::new(stream), head, stateless };
        if !stateless {
            connection.exchange(&connection.request("initialize", json!({"protocolVersion": "2025-11-25"})));
        }
        connection
    }

    fn request(&self, method: &str, params: Value) -> String {
        let params = client::params(self.stateless, params);
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        format!("{}content-length: {}\r\n\r\n{body}", self.head, body.len())
    }

    fn exchange(&mut self, request: &str) -> Vec<u8> {
        self.stream.get_mut().write_all(request.as_bytes()).unwrap();
        let mut body = Vec::new();
        for line in self.stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
            match line.split_once(": ") {
                Some(("content-length", len)) => body.resize(len.parse().unwrap(), 0),
                Some(("mcp-session-id", _)) => self.head += &format!("{line}\r\n"),
                _ => {}
            }
        }
        self.stream.read_exact(&mut body).unwrap();
        body
    }

    /// The seconds that each of `count` calls took; `None` for one that did not echo `text`.
    fn echo(&mut self, text: &str, count: usize) -> Vec<Option<f64>> {
        let request = self.request("tools/call", json!({"name": "e__echo", "arguments": {"text": text}}));
        let time = |_| {
            let sent = Instant::now();
            let (body, took) = (self.exchange(&request), sent.elapsed());
            (serde_json::from_slice::<Value>(&body).ok()?["result"]["content"][0]["text"] == text)
                .then_some(took.as_secs_f64())
        };
        (0..count).map(time).collect()
    }
}

pub fn measure(program: &Path, report: &mut Report) {
    for (era, stateless) in [("handshake", false), ("stateless", true)] {
        let (site, bench) = (Site::new(program), std::env::current_exe().unwrap());
        site.run(&["add", "e", "--", bench.to_str().unwrap(), "echo", era]);
        site.run(&["start", "e"]);
        let mut gateway = site.command(&["mcp", "--http", "0"]).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(gateway.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let said: Value = serde_json::from_str(&said).unwrap();
        let token = std::fs::read_to_string(said["tokenFile"].as_str().unwrap()).unwrap();
        let open = || {
            Connection::open(
                said["url"].as_str().unwrap().split('/').nth(2).unwrap(),
                token.trim(),
                stateless,
            )
        };

        let (mut http, mut stdio) = (open(), Client::launch(site.command(&["mcp"]), stateless).0);
        let mut over_http = || median(http.echo("hi", 2000).into_iter().map(Option::unwrap));
        let p50 = rounds(|| (over_http(), latency(&mut stdio, "e__echo", "hi", 2000)), 1e6);
        report.ratio(&format!("HTTP against stdio, {era}: call p50, µs"), &p50, AtMost(3.0));

        let all_connected = Barrier::new(CLIENTS);
        let errors_of = |number: usize| {
            let mut client = open();
            all_connected.wait();
            client.echo(&number.to_string(), CALLS_EACH).iter().filter(|took| took.is_none()).count()
        };
        let errors: usize = std::thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|number| scope.spawn(move || errors_of(number))).collect();
            clients.into_iter().map(|client| client.join().unwrap_or(CALLS_EACH)).sum()
        });
        report.amount(&format!("{CLIENTS} HTTP clients at once, {era}: errors"), errors as f64, AtMost(0.0));
        report.amount(
            "… and the gateway's peak resident, MB",
            memory::peak_resident(gateway.id().into()),
            AtMost(60.0),
        );
        gateway.kill().unwrap();
        gateway.wait().unwrap();
    }
}
