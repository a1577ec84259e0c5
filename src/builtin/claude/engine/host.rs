//! Writes the frames that go to the host, and tracks which of the engine's requests the host has yet to
//! answer.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::error::Error;
use crate::builtin::claude::streams::Streams;

const ID_PREFIX: &str = "rev-";

pub struct Host {
    pub streams: Streams,
    /// How long a request may go without an answer or an acknowledgement.
    pub time_limit: Duration,
    last_request: u64,
    /// When each unanswered request was sent, by its number.
    unanswered: BTreeMap<u64, Instant>,
}

impl Host {
    pub fn new(streams: Streams, time_limit: Duration) -> Self {
        Self { streams, time_limit, last_request: 0, unanswered: BTreeMap::new() }
    }

    fn send(&mut self, frame: &Value) {
        self.streams.output.line(&frame.to_string());
    }

    pub fn respond(&mut self, id: &Value, outcome: Result<Value, Error>) {
        self.send(&match outcome {
            Ok(result) => json!({"id": id, "result": result}),
            Err(error) => json!({"id": id, "error": error.frame()}),
        });
    }

    pub fn event(&mut self, run_id: &str, seq: u64, event: Value) {
        self.send(&json!({"method": "event", "params": {"runId": run_id, "seq": seq, "event": event}}));
    }

    /// Sends the request `host/CHANNEL`, and returns its number.
    pub fn request(&mut self, channel: &str, params: Value) -> u64 {
        self.last_request += 1;
        let number = self.last_request;
        self.unanswered.insert(number, Instant::now());
        let id = format!("{ID_PREFIX}{number}");
        let method = format!("host/{channel}");
        self.send(&json!({"id": id, "method": method, "params": params}));
        number
    }

    pub fn warn(&mut self, message: &str) {
        self.request("log", json!({"level": "warn", "component": "claude-engine", "message": message}));
    }

    /// Marks a request as answered, and returns its number.
    pub fn on_response(&mut self, id: &Value) -> Option<u64> {
        let number = id.as_str()?.strip_prefix(ID_PREFIX)?.parse().ok()?;
        self.unanswered.remove(&number);
        Some(number)
    }

    /// When the oldest unanswered request times out, and the host is taken for dead.
    pub fn deadline(&self) -> Option<Instant> {
        self.unanswered.first_key_value().map(|(_, sent)| *sent + self.time_limit)
    }
}
