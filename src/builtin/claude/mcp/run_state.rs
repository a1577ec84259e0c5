//! What is known of one run: what never changes, and the state that its events have led to.

use crate::builtin::claude::driver::message::TextKind;
use crate::builtin::claude::runs::event::{Event, Outcome};
use crate::builtin::claude::runs::question::Question;
use crate::builtin::claude::session::SessionId;

/// How many bytes of the latest text are kept for a run that is not done.
const TAIL_LEN: usize = 4 << 10;

#[derive(Clone)]
pub struct RunInfo {
    pub id: String,
    pub session: SessionId,
    pub name: Option<String>,
    pub prompt_start: String,
}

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
    pub fn apply(&mut self, event: Event) -> bool {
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

    pub fn forget(&mut self, question: &str) {
        self.is_question_sent &= self.questions.first().is_some_and(|first| first.id != question);
        self.questions.retain(|open| open.id != question);
    }
}
