//! The text of `events`: one line for each event or call.

use serde_json::{Map, Value};

use super::tone::Tone;
use super::values::{latency, local_time, plain, string};
use crate::visible;

/// `line` is a line of the event log or of the audit log. One that is damaged is shown as it is.
pub fn event(line: &str) -> String {
    let Ok(mut members) = serde_json::from_str::<Map<String, Value>>(line) else { return line.into() };
    members.remove("version");
    let mut take = |key| members.remove(key).unwrap_or_default();
    let time = local_time(humantime::parse_rfc3339(string(&take("time"))).ok());
    let (tool, event, outcome) = (take("tool"), take("event"), take("outcome"));
    let (word, rest) = if event.is_string() {
        let facts = members.iter().filter(|(_, value)| *value != "");
        (event, Vec::from_iter(facts.map(|(name, value)| format!("{name}: {}", plain(value)))).join(", "))
    } else {
        let name = Some(take("name")).filter(Value::is_string).unwrap_or(take("method"));
        (outcome, format!("{}, {}, {}", plain(&name), latency(&take("micros")), plain(&take("client"))))
    };
    let tone = match string(&word) {
        "OK" | "CANCELLED" => Tone::Plain,
        word if word == "crashed" || word.ends_with("failed") || word.ends_with("refused") => Tone::Bad,
        word if word.starts_with(char::is_uppercase) => Tone::Bad,
        _ => Tone::Plain,
    };
    let [tool, word, rest] = [plain(&tool), plain(&word), rest].map(|text| visible::one_line(&text));
    format!("{time}  {tool:10}  {}  {rest}", tone.style().apply_to(word)).trim_end().into()
}
