//! The runs that calls can ask about. A run outlives the call that began it, so a task of its own applies the
//! run's events to a [`RunState`], which any number of calls can watch.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tokio::time::timeout;

use super::archive::{Archive, Record};
use super::results;
use super::run_state::{RunInfo, RunState};
use crate::builtin::claude::runs::event::Event;
use crate::builtin::claude::runs::question::Answer;
use crate::builtin::claude::runs::{Run, RunHandle};
use crate::fault::{Code, Result};

const MAX_ENDED: usize = 256;
/// How long a question waits for a call to take it to the user, and for the answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Clone)]
pub struct TrackedRun {
    pub info: RunInfo,
    pub state: watch::Sender<RunState>,
    pub handle: RunHandle,
}

impl TrackedRun {
    pub fn has_ended(&self) -> bool {
        self.state.borrow().outcome.is_some()
    }

    pub async fn ended(&self) {
        let _ = self.state.subscribe().wait_for(|state| state.outcome.is_some()).await;
    }

    pub fn result(&self) -> Value {
        results::full(&self.info, &self.state.borrow())
    }

    fn brief(&self) -> Value {
        results::brief(&self.info, &self.state.borrow())
    }

    /// Answers a question. The question leaves the state before the run confirms the answer, so that nobody
    /// is asked it again.
    pub fn answer(&self, question: String, answer: Answer) {
        self.state.send_modify(|state| state.forget(&question));
        self.handle.answer(question, answer);
    }

    async fn track(self, mut run: Run, can_ask: bool, archive: Archive) {
        // Calls run on this thread, so none sees the run's end before it is stored.
        let store = || archive.put(&self.info.id, &Record::new(self.brief(), self.result()));
        store();
        while !self.has_ended() {
            let first_question = self.state.borrow().questions.first().map(|question| question.id.clone());
            let event = match first_question {
                Some(question) => timeout(ANSWER_TIMEOUT, run.next()).await.map_err(|_| question),
                None => Ok(run.next().await),
            };
            match event {
                Ok(Event::Asked(question)) if !can_ask => self.answer(question.id, Answer::NobodyToAsk),
                Ok(event) => {
                    self.state.send_if_modified(|state| state.apply(event));
                }
                // A client that cancels its call while it is being asked never sends the call again, so the
                // run is cancelled.
                Err(_) if self.state.borrow().is_question_sent => self.handle.cancel(),
                Err(question) => self.answer(question, Answer::NobodyToAsk),
            }
        }
        store();
        tokio::task::spawn_blocking(move || archive.prune());
    }
}

pub enum Found {
    Tracked(TrackedRun),
    /// The result of a run that ended long ago, or in an earlier process.
    Archived(Value),
}

pub struct RunTable {
    /// The open runs and the latest ended ones, the oldest first.
    runs: VecDeque<TrackedRun>,
    archive: Archive,
}

impl RunTable {
    pub fn new(archive: Archive) -> Self {
        Self { runs: VecDeque::new(), archive }
    }

    /// `can_ask` is whether the client that began the run can put a question to its user.
    pub fn add(&mut self, run: Run, name: Option<String>, prompt_start: String, can_ask: bool) -> TrackedRun {
        let id = format!("run-{:012x}", fastrand::u64(..1 << 48));
        let info = RunInfo { id, session: run.session, name, prompt_start };
        let tracked = TrackedRun { info, state: watch::Sender::default(), handle: run.handle.clone() };
        tokio::spawn(tracked.clone().track(run, can_ask, self.archive.clone()));
        let mut excess = self.runs.iter().filter(|run| run.has_ended()).count().saturating_sub(MAX_ENDED);
        self.runs.retain(|run| {
            let is_evicted = excess > 0 && run.has_ended();
            excess -= usize::from(is_evicted);
            !is_evicted
        });
        self.runs.push_back(tracked.clone());
        tracked
    }

    pub fn get(&self, id: &str) -> Result<Found> {
        let tracked = self.runs.iter().find(|run| run.info.id == id).cloned().map(Found::Tracked);
        tracked.or_else(|| Some(Found::Archived(self.archive.get(id)?.full))).ok_or_else(|| {
            Code::InvalidArgument
                .fault(format!("there is no run `{id:.40}`"), "`list` shows the latest runs.")
        })
    }

    /// All open runs and the last `ended` others, the newest first.
    pub fn listed(&self, ended: usize) -> Vec<Value> {
        let (ended_runs, open): (Vec<_>, Vec<_>) = self.runs.iter().rev().partition(|run| run.has_ended());
        let is_earlier = |brief: &Value| self.runs.iter().all(|run| brief["runId"] != run.info.id);
        let earlier = self.archive.all().map(|record| record.brief).filter(is_earlier);
        let ended = ended_runs.into_iter().map(TrackedRun::brief).chain(earlier).take(ended);
        open.into_iter().map(TrackedRun::brief).chain(ended).collect()
    }

    /// Waits until every run has ended and is stored.
    pub async fn drain(&self) {
        for run in &self.runs {
            run.ended().await;
        }
    }
}
