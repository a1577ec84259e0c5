//! A record: what one server has answered to the steps of one kind of client, and how it behaved meanwhile.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::step::{Kind, List, Step};
use crate::mcp::compose::METHOD_NOT_FOUND;
use crate::mcp::footprint::Footprint;
use crate::mcp::json::{self, Object};

/// A command such as `npx x@latest` changes with no file changing.
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// One stray message must not cost a server its lazy start for good.
const MAX_EAGER_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MAX_BYTES: usize = 8 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub habits: Habits,
    /// By the keys of their steps.
    answers: BTreeMap<String, Answer>,
}

/// What a server has been seen to do. Habits outlast the answers, since a lazy server has no chance to show them.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Habits {
    /// When it last showed that it must run from the start.
    pub seen_eager: Option<SystemTime>,
    pub asks_for_roots: bool,
    pub changes_lists: bool,
}

/// A line from the server, without the id of the request.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    before_id: String,
    after_id: String,
    pub digest: u64,
    pub is_error: bool,
    given: SystemTime,
}

/// A line that answers a step, with the parts of it that matter.
pub struct Reply<'a> {
    pub line: &'a [u8],
    /// A slice of the line.
    pub id: &'a str,
    pub outcome: Result<&'a str, &'a str>,
}

impl Reply<'_> {
    /// Equal for two outcomes with the same value. `None` for an error that may not come again.
    pub fn digest(&self, step: &Step) -> Option<u64> {
        let is_lasting = |error| {
            step.kind == Kind::Discover
                || Object::parse(error).and_then(|it| it.code()) == Some(METHOD_NOT_FOUND)
        };
        let text = self.outcome.map_or_else(|error| is_lasting(error).then_some(error), Some)?;
        let mut hasher = DefaultHasher::new();
        serde_json::from_str::<Value>(text).map_err(|_| text).hash(&mut hasher);
        Some(hasher.finish())
    }
}

impl Answer {
    pub fn new(reply: &Reply, digest: u64, given: SystemTime) -> Self {
        let id = json::span(reply.line, reply.id);
        let [before_id, after_id] =
            [&reply.line[..id.start], &reply.line[id.end..]].map(|part| String::from_utf8_lossy(part).into());
        Self { before_id, after_id, digest, is_error: reply.outcome.is_err(), given }
    }

    pub fn line(&self, id: &str) -> String {
        [&self.before_id, id, &self.after_id].concat()
    }

    /// How `newer` differs, as a unified diff.
    pub fn diff(&self, newer: &Self) -> String {
        let pretty =
            |answer: &Self| format!("{:#}\n", answer.line("0").trim().parse::<Value>().unwrap_or_default());
        diffy::create_patch(&pretty(self), &pretty(newer)).to_string()
    }

    pub fn next_cursor(&self) -> Option<String> {
        Some(Object::parse(self.line("0").trim())?.object("result")?.get("nextCursor")?.to_owned())
    }

    fn len(&self) -> usize {
        self.before_id.len() + self.after_id.len()
    }
}

impl Record {
    pub fn get(&self, step: &Step) -> Option<&Answer> {
        self.answers.get(&step.key())
    }

    /// Replaces the answer to `step`. An answer that the record has no room for is left out.
    pub fn set(&mut self, step: &Step, answer: Option<Answer>) {
        self.answers.remove(&step.key());
        let used: usize = self.answers.values().map(Answer::len).sum();
        self.answers.extend(answer.filter(|it| used + it.len() <= MAX_BYTES).map(|it| (step.key(), it)));
    }

    /// `None` if the record has no list of tools.
    pub fn footprint(&self) -> Option<Footprint> {
        let lines = Vec::from_iter(self.answers.values().map(|answer| answer.line("0")));
        let results = Vec::from_iter(lines.iter().map(|line| json::reply(line.trim()).1));
        // A client may have asked for the same page in two ways.
        let tools = BTreeSet::from_iter(results.iter().flat_map(|result| result.items("tools")));
        let instructions = results.iter().find_map(|result| result.string("instructions"));
        (!tools.is_empty()).then(|| Footprint::of(tools.into_iter(), instructions.as_deref()))
    }

    /// Returns whether the record had the list.
    pub fn forget(&mut self, list: List) -> bool {
        self.answers.extract_if(.., |key, _| key.starts_with(list.prefix())).count() > 0
    }

    /// Drops what is too old, or what a clock which has been set back puts in the future.
    pub fn expire(&mut self, now: SystemTime) {
        let is_within = |limit, time| now.duration_since(time).is_ok_and(|age| age < limit);
        self.answers.retain(|_, answer| is_within(MAX_AGE, answer.given));
        self.habits.seen_eager.take_if(|seen| !is_within(MAX_EAGER_AGE, *seen));
    }

    pub fn void(&mut self) {
        self.answers.clear();
    }
}
