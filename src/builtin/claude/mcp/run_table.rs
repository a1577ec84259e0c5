//! The runs that calls can ask about. A run outlives the call that began it, so a task of its own applies the
//! run's events to a [`RunState`], which any number of calls can watch.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use crate::builtin::claude::driver::message::TextKind;
use crate::builtin::claude::runs::event::{Event, Outcome};
use crate::builtin::claude::runs::question::{Answer, Question};
use crate::builtin::claude::runs::{Run, RunHandle};
use crate::builtin::claude::session::SessionId;
use crate::fault::{Code, Result};

const MAX_ENDED: usize = 256;
/// How many bytes of the latest text are kept for a run that is not done.
const TAIL_LEN: usize = 4 << 10;
/// How long a question waits for a call to take it to the user, and for the answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct RunState {
    pub tail: String,
    /// What Claude is doing when it is not writing.
    pub activity: Option<String>,
    pub questions: Vec<Question>,
    /// Whether the first of `questions` has gone to a client.
    pub is_question_sent: bool,
    pub outcome: Option<Outcome>,
    pub pid: Option<u32>,
    pub is_resumed: Option<bool>,
}

impl RunState {
    /// Returns whether `event` has changed the state.
    fn apply(&mut self, event: Event) -> bool {
        match event {
            Event::Began { pid, is_resumed } => {
                self.pid = Some(pid);
                self.is_resumed = Some(is_resumed);
            }
            Event::Delta(TextKind::Text, words) => {
                self.tail += &words;
                self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len().saturating_sub(TAIL_LEN)));
                self.activity = None;
            }
            Event::Delta(TextKind::Thinking, _) => self.activity = Some("thinking".into()),
            Event::ToolStart(call) => self.activity = Some(format!("using {}", call.name)),
            Event::Retrying(why) => self.activity = Some(why),
            Event::Asked(question) => self.questions.push(question),
            Event::Withdrawn(id) => self.forget(&id),
            Event::Ended(outcome) => {
                self.outcome = Some(*outcome);
                self.activity = None;
                self.questions.clear();
            }
            _ => return false,
        }
        true
    }

    fn forget(&mut self, question: &str) {
        self.is_question_sent &= self.questions.first().is_some_and(|first| first.id != question);
        self.questions.retain(|open| open.id != question);
    }
}

#[derive(Clone)]
pub struct TrackedRun {
    pub id: String,
    pub session: SessionId,
    pub name: Option<String>,
    pub prompt_start: String,
    pub state: watch::Sender<RunState>,
    pub handle: RunHandle,
}

impl TrackedRun {
    pub fn has_ended(&self) -> bool {
        self.state.borrow().outcome.is_some()
    }

    /// Answers a question. The question leaves the state before the run confirms the answer, so that nobody
    /// is asked it again.
    pub fn answer(&self, question: String, answer: Answer) {
        self.state.send_modify(|state| state.forget(&question));
        self.handle.answer(question, answer);
    }

    async fn track(self, mut run: Run, can_ask: bool) {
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
    }
}

/// The open runs and the latest ended ones, the oldest first.
#[derive(Default)]
pub struct RunTable(VecDeque<TrackedRun>);

impl RunTable {
    /// `can_ask` is whether the client that began the run can put a question to its user.
    pub fn add(
        &mut self,
        run: Run,
        session: SessionId,
        name: Option<String>,
        prompt_start: String,
        can_ask: bool,
    ) -> TrackedRun {
        let state = watch::Sender::new(RunState::default());
        let id = format!("run-{:012x}", fastrand::u64(..1 << 48));
        let tracked = TrackedRun { id, session, name, prompt_start, state, handle: run.handle.clone() };
        tokio::spawn(tracked.clone().track(run, can_ask));
        let mut excess = self.0.iter().filter(|run| run.has_ended()).count().saturating_sub(MAX_ENDED);
        self.0.retain(|run| {
            let is_evicted = excess > 0 && run.has_ended();
            excess -= usize::from(is_evicted);
            !is_evicted
        });
        self.0.push_back(tracked.clone());
        tracked
    }

    pub fn get(&self, id: &str) -> Result<TrackedRun> {
        self.0.iter().find(|run| run.id == id).cloned().ok_or_else(|| {
            let hint =
                "`list` shows the runs. A restart forgets them, but their conversations can be continued.";
            Code::InvalidArgument.fault(format!("there is no run `{id:.40}`"), hint)
        })
    }

    /// All open runs and the last `ended` others, the newest first.
    pub fn listed(&self, ended: usize) -> Vec<&TrackedRun> {
        let (ended_runs, open): (Vec<_>, Vec<_>) = self.0.iter().rev().partition(|run| run.has_ended());
        open.into_iter().chain(ended_runs.into_iter().take(ended)).collect()
    }
}
