//! A client that declares roots, sampling, elicitation, tasks and Apps, and keeps each line that it is sent.

use std::ops::Range;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::processes::Known;
use crate::harness::{Client, Era, assert_mentions, eventually};

pub const APP_TYPE: &str = "text/html;profile=mcp-app";

pub struct Conversation {
    client: Client,
    root: String,
    polls: usize,
    /// What the merged gateway puts before the server's names; empty on any other connection.
    prefix: &'static str,
    /// The indices of the responses that only a process of the client's own can give.
    pub private: Range<usize>,
    /// Whether the server's process ran before the first call.
    pub started_early: bool,
    pub responses: Vec<String>,
    /// The server's own requests and notifications.
    pub unasked: Vec<String>,
}

impl Conversation {
    /// Opens it and reads each list that the server declares. Like the real ones, a stateless client falls back
    /// on the handshake.
    pub fn open(command: Command, era: Era, root: &str) -> Self {
        let mut this = Self {
            client: Client::spawn(command),
            root: format!("file://{root}"),
            polls: 0,
            prefix: "",
            private: 0..0,
            started_early: true,
            responses: Vec::new(),
            unasked: Vec::new(),
        };
        let declared = this.introduce(era)["result"]["capabilities"].take();
        for list in ["tools", "prompts", "resources", "resources/templates"] {
            if declared.get(list.trim_end_matches("/templates")).is_some() {
                this.request(&format!("{list}/list"), json!({}));
            }
        }
        // A server may ask again if a call comes before it has read the roots, which a person's call never does.
        if this.unasked.iter().any(|line| line.contains("roots/list")) {
            this.exchange("ping".into(), "ping", json!({}));
        }
        this
    }

    pub fn with_prefix(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }

    /// Runs `work` only if the server's process is this client's own, with its environment and its changing roots.
    pub fn if_private(&mut self, work: impl FnOnce(&mut Self)) {
        if self.prefix.is_empty() {
            let start = self.responses.len();
            work(self);
            self.private = start..self.responses.len();
        }
    }

    /// Calls a tool as a view does, which knows no prefix.
    #[track_caller]
    pub fn call_from_view(&mut self, tool: &str, expected: &str) {
        let prefix = std::mem::take(&mut self.prefix);
        self.call(tool, json!({}), expected);
        self.prefix = prefix;
    }

    fn introduce(&mut self, era: Era) -> Value {
        let info = json!({"name": "test", "version": "1"});
        let capabilities = json!({
            "roots": {"listChanged": true},
            "sampling": {},
            "elicitation": {"form": {}, "url": {}},
            "tasks": {"list": {}, "cancel": {}},
            "extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": [APP_TYPE]}},
        });
        if era == Era::Stateless {
            self.client.meta = Some(json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientCapabilities": capabilities,
                "io.modelcontextprotocol/clientInfo": info,
            }));
            let discovered = self.request("server/discover", json!({}));
            if discovered.get("result").is_some() {
                return discovered;
            }
            self.client.meta = None;
        }
        let params =
            json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": info});
        let initialized = self.request("initialize", params);
        self.client.notify("initialized", json!({}));
        initialized
    }

    pub fn era(&self) -> Era {
        if self.client.meta.is_some() { Era::Stateless } else { Era::Handshake }
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let line = self.exchange(self.responses.len().into(), method, params);
        let response = serde_json::from_str(&line).unwrap();
        self.responses.push(line);
        response
    }

    /// The response must be a success, and mention `expected`.
    #[track_caller]
    pub fn expect(&mut self, method: &str, params: Value, expected: &str) -> Value {
        let mut response = self.request(method, params);
        assert!(response["result"].is_object() && response["result"]["isError"] != true, "{response}");
        assert_mentions(&response, &[expected]);
        response["result"].take()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value, expected: &str) {
        self.expect("tools/call", json!({"name": tool, "arguments": arguments}), expected);
    }

    #[track_caller]
    pub fn call_fails(&mut self, tool: &str, arguments: Value, expected: &str) {
        let response = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(response["error"].is_object() || response["result"]["isError"] == true, "{response}");
        assert_mentions(response, &[expected]);
    }

    /// Calls a tool, off the record, until it mentions `expected`.
    #[track_caller]
    pub fn poll(&mut self, tool: &str, expected: &str) {
        eventually(&format!("{tool} says {expected}"), || {
            let params = json!({"name": tool, "arguments": {}});
            self.polls += 1;
            self.exchange(format!("poll {}", self.polls).into(), "tools/call", params).contains(expected)
        });
    }

    /// Waits until a request or notification of the server has mentioned `part`.
    #[track_caller]
    pub fn hear(&mut self, part: &str) {
        while !self.unasked.iter().any(|line| line.contains(part)) {
            assert_eq!(self.read(), None, "a response to no request");
        }
    }

    pub fn change_root(&mut self, root: &str) {
        self.root = format!("file://{root}");
        self.client.notify("roots/list_changed", json!({}));
    }

    /// Sends the signal, or else closes the server's input, and returns the exit code.
    #[track_caller]
    pub fn end(&mut self, signal: Option<Signal>) -> Option<i32> {
        let Some(signal) = signal else { return self.client.close() };
        Known::child(&self.client.child).signal(signal);
        self.client.exit_code()
    }

    #[track_caller]
    fn exchange(&mut self, id: Value, method: &str, mut params: Value) -> String {
        for pointer in ["/name", "/ref/name"] {
            if let Some(Value::String(name)) = params.pointer_mut(pointer) {
                name.insert_str(0, self.prefix);
            }
        }
        self.client.send_as(id.clone(), method, params);
        loop {
            if let Some(line) = self.read() {
                assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["id"], id, "{line:.300}");
                return line;
            }
        }
    }

    /// Returns the next line if it is a response. Any other is kept, and answered if it is a request.
    #[track_caller]
    fn read(&mut self) -> Option<String> {
        let line = self.client.line();
        let message: Value = serde_json::from_str(&line).unwrap();
        let answer = match message["method"].as_str() {
            None => return Some(line),
            Some("roots/list") => Some(json!({"roots": [{"uri": self.root}]})),
            Some("elicitation/create") => Some(json!({"action": "accept", "content": {"name": "Filled in"}})),
            Some("sampling/createMessage") => Some(
                json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": "Sampled"}}),
            ),
            Some(_) => None,
        };
        answer.into_iter().for_each(|answer| self.client.answer(&message, answer));
        self.unasked.push(line);
        None
    }
}
