//! Reads one line of the audit log, which a gateway or a window of any version may have written.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::server_id::ServerId;

/// All that a line says of a call but its times. Most calls share it with many others.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kind {
    pub pid: u32,
    pub project: Option<String>,
    pub client: Option<String>,
    #[serde(rename = "tool")]
    pub server: Option<ServerId>,
    pub method: String,
    pub name: Option<String>,
    pub outcome: String,
    pub code: Option<i32>,
}

impl Kind {
    pub fn has_failed(&self) -> bool {
        !matches!(self.outcome.as_str(), "OK" | "CANCELLED")
    }
}

pub struct Line {
    pub ended: SystemTime,
    pub took: Duration,
    pub kind: Kind,
}

impl Line {
    /// `None` for a line that is damaged, or whose call ended before `oldest`.
    pub fn parse(text: &str, oldest: SystemTime) -> Option<Self> {
        #[derive(Deserialize)]
        struct Times<'a> {
            time: &'a str,
            micros: u64,
        }
        let Times { time, micros } = serde_json::from_str(text).ok()?;
        let ended = humantime::parse_rfc3339(time).ok().filter(|&ended| ended >= oldest)?;
        Some(Self { ended, took: Duration::from_micros(micros), kind: serde_json::from_str(text).ok()? })
    }
}
