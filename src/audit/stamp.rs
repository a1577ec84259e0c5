//! Writes records as the JSON lines of the audit log.
//!
//! A record's parts are JSON already, and are only joined: serialising each record would cost a tenth of the gateway's
//! peak throughput.

use std::fmt::Write;
use std::time::{Duration, Instant, SystemTime};

use super::record::{Outcome, Record};
use crate::mcp::json;

/// How a line begins: with the time and the process. The calls of one millisecond share that text.
pub struct Stamp {
    now: (Instant, SystemTime),
    process: String,
    text: String,
    made_for: Option<Instant>,
}

impl Stamp {
    pub fn new(project: Option<String>) -> Self {
        let process = format!(r#""pid":{},"project":{}"#, std::process::id(), json::text(&project));
        Self { now: (Instant::now(), SystemTime::now()), process, text: String::new(), made_for: None }
    }

    fn at(&mut self, ended: Instant) -> &str {
        if self.made_for.is_none_or(|earlier| ended - earlier >= Duration::from_millis(1)) {
            let time = humantime::format_rfc3339_millis(self.now.1 - (self.now.0 - ended));
            self.text = format!(r#"{{"version":1,"time":"{time}",{},"client":"#, self.process);
            self.made_for = Some(ended);
        }
        &self.text
    }

    pub fn write(&mut self, out: &mut String, records: &[Record]) {
        for Record { client, server, method, name, began, ended, outcome, .. } in records {
            out.extend([self.at(*ended), client]);
            match server {
                Some(server) => out.extend([r#","tool":""#, server.as_str(), r#"","method":""#]),
                None => out.push_str(r#","tool":null,"method":""#),
            }
            out.extend([method, r#"","name":"#, name.as_deref().unwrap_or("null"), r#","micros":"#]);
            out.push_str(itoa::Buffer::new().format((*ended - *began).as_micros() as u64));
            match outcome.code() {
                None if *outcome == Outcome::Ok => out.push_str(",\"outcome\":\"OK\"}\n"),
                None => _ = writeln!(out, r#","outcome":"{outcome}"}}"#),
                Some(code) => _ = writeln!(out, r#","outcome":"{outcome}","code":{code}}}"#),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn calls_that_end_together_each_keep_their_own_facts() {
        let ended = Instant::now();
        let record = |name: &str, micros, outcome| Record {
            client: json::text("me").into(),
            server: "files".parse().ok(),
            method: "tools/call",
            name: Some(json::text(name).into()),
            began: ended - Duration::from_micros(micros),
            ended,
            outcome,
            trace: None,
        };
        let mut text = String::new();
        Stamp::new(None).write(
            &mut text,
            &[
                record("read", 1, Outcome::Ok),
                record("read", 2, Outcome::Ok),
                record("write", 3, Outcome::Ok),
                record("write", 4, Outcome::Error(None)),
            ],
        );
        let facts = text.lines().map(|line| {
            let line: Value = serde_json::from_str(line).unwrap();
            json!([line["name"], line["micros"], line["outcome"]])
        });
        assert_eq!(
            facts.collect::<Value>(),
            json!([["read", 1, "OK"], ["read", 2, "OK"], ["write", 3, "OK"], ["write", 4, "ERROR"]])
        );
    }
}
