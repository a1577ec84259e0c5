//! Reads the members of a receipt, and writes numbers, times and names as people do.

use std::time::{Duration, SystemTime};

use jiff::ZonedDateTime;
use serde_json::Value;

/// Empty if `value` is no string.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty if `value` is no array.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Any value without the punctuation of JSON, and `-` for null.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(", "),
        other => other.to_string(),
    }
}

/// `ALREADY_RUNNING` as `already running`.
pub fn words(value: &Value) -> String {
    string(value).to_lowercase().replace('_', " ")
}

/// As in `1 tool` and `2 tools`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// The one pid of a server, or how many it has.
pub fn pids(pids: &[Value]) -> String {
    match pids {
        [] => "-".into(),
        [pid] => pid.to_string(),
        several => format!("{} of them", several.len()),
    }
}

pub fn megabytes(bytes: &Value) -> String {
    bytes.as_f64().map_or("-".into(), |bytes| format!("{:.1} MB", bytes / 1e6))
}

pub fn latency(micros: &Value) -> String {
    micros.as_u64().map_or("-".into(), |micros| format!("{:.1?}", Duration::from_micros(micros)))
}

/// In its two greatest units, as in `3h12m`.
pub fn age(seconds: &Value) -> String {
    let in_full = |seconds| humantime::format_duration(Duration::from_secs(seconds)).to_string();
    seconds.as_u64().map_or("-".into(), |seconds| in_full(seconds).split(' ').take(2).collect())
}

/// As many spaces as a time has characters, if there is none.
pub fn local_time(time: Option<SystemTime>) -> String {
    let zoned = time.and_then(|time| ZonedDateTime::try_from(time).ok());
    format!("{:19}", zoned.map(|zoned| zoned.strftime("%F %T").to_string()).unwrap_or_default())
}
