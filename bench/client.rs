//! An MCP client that keeps time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

const INITIALIZE: &str =
    r#"{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}"#;
const INITIALIZED: &[u8] = b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n";

pub struct Client {
    pub child: Child,
    output: BufReader<ChildStdout>,
    stateless: bool,
    pub last_id: u64,
    /// The result of its first request.
    pub introduction: Value,
}

impl Client {
    /// Returns once it has the tool list, with the seconds that this took.
    pub fn launch(mut command: Command, stateless: bool) -> (Self, f64) {
        let began = Instant::now();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::with_capacity(1 << 16, child.stdout.take().unwrap());
        let mut client = Self { child, output, stateless, last_id: 0, introduction: Value::Null };
        match stateless {
            true => client.send("server/discover", &client.params(json!({}))),
            false => client.send("initialize", INITIALIZE),
        }
        client.introduction = client.receive().0;
        if !stateless {
            client.child.stdin.as_mut().unwrap().write_all(INITIALIZED).unwrap();
        }
        client.send("tools/list", &client.params(json!({})));
        let (list, listed) = client.receive();
        assert!(list["tools"][0].is_object(), "no tools in {list}");
        (client, (listed - began).as_secs_f64())
    }

    pub fn params(&self, members: Value) -> String {
        params(self.stateless, members)
    }

    pub fn send(&mut self, method: &str, params: &str) {
        self.last_id += 1;
        let line = format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"{method}\",\"params\":{params}}}\n",
            self.last_id
        );
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }

    /// The next reply, and when its last byte came.
    pub fn reply(&mut self) -> (Value, Instant) {
        loop {
            let mut line = String::new();
            self.output.read_line(&mut line).unwrap();
            let arrived = Instant::now();
            let message: Value = serde_json::from_str(&line).unwrap();
            if message.get("method").is_none() {
                return (message, arrived);
            }
        }
    }

    /// As [`Self::reply`], for its result.
    pub fn receive(&mut self) -> (Value, Instant) {
        let (mut reply, arrived) = self.reply();
        (reply["result"].take(), arrived)
    }

    /// The seconds of one call, whose result must pass `check`.
    pub fn time(&mut self, params: &str, check: impl Fn(&Value) -> bool) -> f64 {
        let sent = Instant::now();
        self.send("tools/call", params);
        let (result, arrived) = self.receive();
        assert!(check(&result), "wrong result: {:.300}", result.to_string());
        (arrived - sent).as_secs_f64()
    }

    /// The median seconds of `count` such calls, one after another.
    pub fn latency(&mut self, params: &str, count: usize, check: impl Fn(&Value) -> bool) -> f64 {
        super::report::median((0..count).map(|_| self.time(params, &check)))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.child.wait().unwrap();
    }
}

pub fn params(stateless: bool, mut params: Value) -> String {
    if stateless {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
        });
    }
    params.to_string()
}
