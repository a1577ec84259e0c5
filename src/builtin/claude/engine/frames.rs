//! Sorts the host's lines into requests, responses, and frames that must be refused. This module does no I/O.

use serde_json::{Value, json};

use super::error::Error;
use crate::builtin::javascript;
use crate::mcp::salvage::Remains;
use crate::mcp::{MAX_MESSAGE, message};
use crate::stream::Chunk;

/// The id of an error that answers no request. Hosts count their requests from 1.
const NO_REQUEST: u64 = 0;

pub enum Frame {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    /// An answer to a request of the engine. `result` is null if the answer is an error.
    Response {
        id: Value,
        result: Value,
    },
    /// A line that is to be answered with `error`, under `id`.
    Invalid {
        id: Value,
        error: Error,
    },
}

pub fn parse(chunk: Chunk) -> Vec<Frame> {
    match chunk {
        Chunk::Lines(lines) => message::lines(&lines).filter_map(parse_line).collect(),
        Chunk::Overlong { head, tail } => {
            let why = format!("a line is longer than {} MiB", MAX_MESSAGE >> 20);
            vec![invalid(Remains::of_ends(&head, &tail), why)]
        }
    }
}

/// `None` for a frame that this version cannot classify, which a later host may send.
fn parse_line(line: &[u8]) -> Option<Frame> {
    let mut frame = match javascript::parse(line) {
        Ok(frame) => frame,
        Err(error) => return Some(invalid(Remains::of_line(line), format!("a line is not JSON: {error}"))),
    };
    let mut take = |key: &str| frame.get_mut(key).map(Value::take).unwrap_or_default();
    let id = take("id");
    match take("method") {
        Value::String(method) if method.starts_with("host/") => {
            let why = format!("{method:.80} is for an engine to send, and not for a host");
            Some(invalid(Remains::default(), why))
        }
        Value::String(method) if id.is_number() => {
            Some(Frame::Request { id, method, params: take("params") })
        }
        Value::String(_) => None,
        _ => Some(Frame::Response { id, result: take("result") }),
    }
}

/// A host waits for a run without limit, so a broken request whose id can be read is refused under that id.
fn invalid(remains: Remains, why: String) -> Frame {
    let id = remains.request_id().parse().unwrap_or(NO_REQUEST);
    let recovery = r#"Send one {"id","method","params"} on each line."#;
    Frame::Invalid { id: json!(id), error: Error::new("engine_protocol_bad_frame", why, recovery) }
}
