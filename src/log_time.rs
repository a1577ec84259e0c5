//! The lines of a server's log that say when the lines after them were written.
//!
//! A time before each line would have to be put into every line of a flood. So the server's lines stay as they are,
//! and there is at most one mark a second.

use std::time::SystemTime;

const OPENING: &str = "[chatloop-tools ";

pub fn mark(time: SystemTime) -> String {
    format!("{OPENING}{}]\n", humantime::format_rfc3339_seconds(time))
}

/// `None` for a line that is no mark.
pub fn parse(line: &str) -> Option<SystemTime> {
    humantime::parse_rfc3339(line.strip_prefix(OPENING)?.strip_suffix(']')?).ok()
}
