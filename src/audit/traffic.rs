//! The calls of the last day, as far as the audit log goes back, and their statistics.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;

use super::line::{Kind, Line};
use crate::log_tail::Tail;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

const WINDOW: Duration = Duration::from_secs(24 * 60 * 60);
/// The most calls that are remembered. The log itself holds fewer.
const MAX_CALLS: usize = 200_000;

pub struct Call {
    pub ended: SystemTime,
    pub took: Duration,
    pub kind: Arc<Kind>,
}

pub struct Traffic {
    log: Tail,
    /// In the order of the log, where the lines of different processes may be out of order by a moment.
    calls: VecDeque<Call>,
    kinds: HashSet<Arc<Kind>>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "CallSummary")]
pub struct Summary {
    pub calls: usize,
    pub errors: usize,
    /// The median duration; null without calls.
    p50_micros: Option<u64>,
    p95_micros: Option<u64>,
}

impl Summary {
    pub fn of(calls: &[&Call]) -> Self {
        let mut micros = Vec::from_iter(calls.iter().map(|call| call.took.as_micros() as u64));
        let mut percentile = |percent: usize| {
            let rank = (micros.len() * percent).div_ceil(100).checked_sub(1)?;
            Some(*micros.select_nth_unstable(rank).1)
        };
        Self {
            calls: calls.len(),
            errors: calls.iter().filter(|call| call.kind.has_failed()).count(),
            p50_micros: percentile(50),
            p95_micros: percentile(95),
        }
    }
}

impl Traffic {
    pub fn new(state: &StateDir) -> Self {
        Self { log: Tail::new(state.audit()), calls: VecDeque::new(), kinds: HashSet::new() }
    }

    pub fn update(&mut self) {
        let oldest = SystemTime::now() - WINDOW;
        self.log.read(|text| {
            let Some(Line { ended, took, kind }) = Line::parse(text, oldest) else { return };
            let kind = self.kinds.get(&kind).cloned().unwrap_or_else(|| {
                let kind = Arc::new(kind);
                self.kinds.insert(kind.clone());
                kind
            });
            self.calls.push_back(Call { ended, took, kind });
            self.calls.drain(..self.calls.len().saturating_sub(MAX_CALLS));
        });
        self.calls.retain(|call| call.ended >= oldest);
        self.kinds.retain(|kind| Arc::strong_count(kind) > 1);
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter()
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.iter().map(Arc::as_ref)
    }

    pub fn by_server(&self) -> HashMap<&ServerId, Vec<&Call>> {
        let mut groups = HashMap::<_, Vec<_>>::new();
        for (server, call) in self.calls().filter_map(|call| Some((call.kind.server.as_ref()?, call))) {
            groups.entry(server).or_default().push(call);
        }
        groups
    }
}

/// Sums calls up for each of the last `count` periods of `seconds`, newest first. The periods are aligned with the
/// clock, so a call stays in its period as time passes.
pub fn over_time<'a>(calls: impl Iterator<Item = &'a Call>, seconds: u64, count: usize) -> Vec<Summary> {
    let period = |time: SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() / seconds
    };
    let (mut periods, now) = (vec![Vec::new(); count], period(SystemTime::now()));
    for call in calls {
        if let Some(calls) = periods.get_mut(now.saturating_sub(period(call.ended)) as usize) {
            calls.push(call);
        }
    }
    periods.iter().map(|calls| Summary::of(calls)).collect()
}
