//! The end of one server's log, and its latest events.

use serde_json::{Value, json};

use crate::cli::log_view::{self, LogLine, LogReader};
use crate::log_tail::Tail;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

const MAX_LINES: usize = 300;
/// In bytes. A longer line loses its end.
const MAX_LINE_LEN: usize = 2000;
const MAX_EVENTS: usize = 20;

pub fn of(state: &StateDir, id: &ServerId) -> Value {
    let line = |LogLine { time, text }: LogLine| {
        let (text, rest) = text.split_at(text.floor_char_boundary(MAX_LINE_LEN));
        let time = time.map(|time| humantime::format_rfc3339_seconds(time).to_string());
        json!({"time": time, "text": text.to_owned() + if rest.is_empty() { "" } else { "…" }})
    };
    let lines = LogReader::default().read(log_view::files_of(state, id), MAX_LINES);
    let mut events = Vec::new();
    Tail::new(state.events()).read(|text| {
        events.extend(serde_json::from_str::<Value>(text).ok().filter(|event| event["tool"] == id.as_str()));
    });
    json!({
        "lines": Value::from_iter(lines.into_iter().map(line)),
        "events": Value::from_iter(events.into_iter().rev().take(MAX_EVENTS)),
    })
}
