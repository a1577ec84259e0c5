//! Appends to `events.jsonl`, which the supervisor and the windows share. An event is one flat JSON object.

use std::time::SystemTime;

use serde_json::Value;

use crate::log_file::LogFile;
use crate::state_dir::StateDir;

const MAX_FILE_LEN: u64 = 2 << 20;

/// `event` is an object. It gains the version of the format, and the time.
pub fn append(state: &StateDir, mut event: Value) {
    event["version"] = 1.into();
    event["time"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
    LogFile::new(state.events(), MAX_FILE_LEN).append(format!("{event}\n").as_bytes());
}
