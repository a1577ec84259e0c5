//! Parses the commands that a poll returns. Each is parsed separately, so a malformed one does not affect the
//! others.

use std::time::Duration;

use reqwest::header::HeaderValue;
use tokio::time::Instant;

use crate::mcp::json::{self, Object};

pub const MAIN_CHANNEL: &str = "main";
pub const LISTEN: &str = "subscriptions/listen";
pub const SESSION_HEADER: &str = "Mcp-Session-Id";
/// The longest that a command may take. It also applies to a command with no timeout, which could otherwise
/// occupy the tunnel forever.
const MAX_TIMEOUT: Duration = Duration::from_secs(60 * 60);
const MAX_ID: usize = 1024;

pub enum Payload {
    /// JSON on one line, not yet validated as JSON-RPC.
    Message(String),
    EndSession,
}

pub struct Command {
    pub id: String,
    pub shard_token: HeaderValue,
    pub channel: String,
    /// The session id that the tunnel gave the chat at `initialize`, if the chat sent it back.
    pub session: Option<String>,
    /// The deadline for both running the command and posting its reply.
    pub deadline: Instant,
    pub payload: Payload,
}

/// Parses the body of a poll whose headers arrived at `arrival`. Returns `None` if the body is not a list of
/// commands.
pub fn parse_all(body: &[u8], arrival: Instant) -> Option<Vec<Result<Command, String>>> {
    let items = match Object::parse(str::from_utf8(body).ok()?)?.get("commands")? {
        "null" => Vec::new(),
        list => json::array(list)?,
    };
    Some(items.into_iter().map(|text| Command::parse(text, arrival)).collect())
}

impl Command {
    /// Returns an error, for the log, if the command can be neither run nor answered.
    fn parse(text: &str, arrival: Instant) -> Result<Self, String> {
        let command = Object::parse(text).ok_or("a command is no object")?;
        let id = command.string("request_id").filter(|id| (1..=MAX_ID).contains(&id.len()));
        let id = id.ok_or("a command has no usable request_id")?.into_owned();
        let shard_token = command.string("shard_token").and_then(|token| HeaderValue::from_str(&token).ok());
        let shard_token =
            shard_token.ok_or_else(|| format!("the command {id:?} has no usable shard_token"))?;
        let payload = match command.get("command_type").map(|kind| (kind, json::string(kind))) {
            Some((_, Some(kind))) if kind == "session_termination" => Payload::EndSession,
            Some((written, kind)) if kind.as_deref() != Some("jsonrpc") => {
                return Err(format!(
                    "the command {id:?} is of the unknown type {:.100}",
                    json::on_one_line(written)
                ));
            }
            _ => Payload::Message(json::on_one_line(command.get("jsonrpc").unwrap_or("null"))),
        };
        let channel =
            command.string("channel").filter(|name| !name.is_empty()).unwrap_or(MAIN_CHANNEL.into());
        let timeout = command.string("response_timeout").and_then(|text| parse_timeout(&text));
        let deadline = arrival + timeout.map_or(MAX_TIMEOUT, |timeout| timeout.min(MAX_TIMEOUT));
        Ok(Self { id, shard_token, channel: channel.into(), session: session(&command), deadline, payload })
    }

    /// Whether it is a `subscriptions/listen`, which stays open and does no work.
    pub fn is_listen(&self) -> bool {
        let Payload::Message(line) = &self.payload else { return false };
        line.contains("listen")
            && Object::parse(line).is_some_and(|it| it.string("method").as_deref() == Some(LISTEN))
    }

    /// The number of bytes that the command counts against the tunnel's memory budget.
    pub fn size(&self) -> usize {
        match &self.payload {
            Payload::Message(line) => line.len(),
            Payload::EndSession => 0,
        }
    }
}

fn session(command: &Object) -> Option<String> {
    let headers = command.object("headers")?.members;
    let header = headers.iter().find(|header| header.name().eq_ignore_ascii_case(SESSION_HEADER))?;
    json::string(json::array(header.value)?.first()?).filter(|id| !id.is_empty()).map(Into::into)
}

/// Parses a whole number followed by one unit. Any other text counts as no timeout.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let nanos: u64 = match unit {
        "ns" => 1,
        "us" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    nanos.checked_mul(number.parse().ok()?).map(Duration::from_nanos)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_timeout_outside_the_grammar_is_none() {
        for text in
            ["", "s", "30", "4.5s", "-1s", "+1s", "1m30s", " 1s", "1s ", "1e3s", "30d", "9999999999999h"]
        {
            assert_eq!(parse_timeout(text), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn a_timeout_in_the_grammar_means_what_it_says(text in "[0-9]{1,6}(ns|us|ms|s|m|h)") {
            prop_assert_eq!(parse_timeout(&text), humantime::parse_duration(&text).ok());
        }

        #[test]
        fn a_command_is_read_whatever_its_neighbours_are(
            junk: Vec<Option<String>>,
            id in ".{1,20}",
            text: String,
        ) {
            let broken = junk.iter().map(|junk| json!({"request_id": junk, "headers": junk}));
            let mut commands: Vec<_> = broken.collect();
            commands.push(json!({"request_id": id, "shard_token": "t", "jsonrpc": {"a": [text]}}));
            let body = format!("{:#}", json!({"commands": commands}));
            let read = parse_all(body.as_bytes(), Instant::now()).unwrap().pop().unwrap().unwrap();
            let Payload::Message(line) = read.payload else { panic!("it is a message") };
            prop_assert!(read.id == id && !line.contains('\n'));
            prop_assert_eq!(line.parse::<serde_json::Value>().unwrap(), json!({"a": [text]}));
        }
    }
}
