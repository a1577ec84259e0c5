//! Reads each server's calls of the last day from the audit log, as far as the log goes back.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use crate::log_tail::Tail;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

const WINDOW: Duration = Duration::from_secs(24 * 60 * 60);
/// The most calls that are remembered for one server. The log itself holds fewer.
const MAX_CALLS: usize = 200_000;

#[derive(Deserialize)]
struct Record<'a> {
    time: &'a str,
    #[serde(rename = "tool")]
    server: ServerId,
    micros: u64,
    outcome: &'a str,
}

struct Call {
    ended: SystemTime,
    took: Duration,
    has_failed: bool,
}

pub struct Traffic {
    log: Tail,
    calls: HashMap<ServerId, VecDeque<Call>>,
}

#[derive(Default)]
pub struct Summary {
    pub calls: usize,
    pub errors: usize,
    /// The median, and the 95th percentile.
    pub latency: Option<[Duration; 2]>,
}

impl Traffic {
    pub fn new(state: &StateDir) -> Self {
        Self { log: Tail::new(state.audit()), calls: HashMap::new() }
    }

    pub fn update(&mut self) {
        self.log.read(|line| {
            let Ok(Record { time, server, micros, outcome }) = serde_json::from_str(line) else { return };
            let Ok(ended) = humantime::parse_rfc3339(time) else { return };
            let calls = self.calls.entry(server).or_default();
            let has_failed = !matches!(outcome, "OK" | "CANCELLED");
            calls.push_back(Call { ended, took: Duration::from_micros(micros), has_failed });
            calls.drain(..calls.len().saturating_sub(MAX_CALLS));
        });
        let oldest = SystemTime::now() - WINDOW;
        for calls in self.calls.values_mut() {
            calls.retain(|call| call.ended >= oldest);
        }
    }

    fn of(&self, id: &ServerId) -> impl Iterator<Item = &Call> {
        self.calls.get(id).into_iter().flatten()
    }

    pub fn summary(&self, id: &ServerId) -> Summary {
        let mut times: Vec<_> = self.of(id).map(|call| call.took).collect();
        times.sort_unstable();
        Summary {
            calls: times.len(),
            errors: self.of(id).filter(|call| call.has_failed).count(),
            latency: (!times.is_empty())
                .then(|| [50, 95].map(|percent| times[(times.len() - 1) * percent / 100])),
        }
    }

    /// The number of calls in each of the last `seconds` seconds, newest first.
    pub fn per_second(&self, id: &ServerId, seconds: usize) -> Vec<u64> {
        let second =
            |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
        let mut counts = vec![0; seconds];
        let now = second(SystemTime::now());
        for call in self.of(id) {
            if let Some(count) = counts.get_mut(now.saturating_sub(second(call.ended)) as usize) {
                *count += 1;
            }
        }
        counts
    }
}
