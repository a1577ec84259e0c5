//! What a run tells its front, and what the front can tell it.

use serde_json::Value;
use tokio::sync::watch;

use super::question::{Answer, Question};
use crate::builtin::claude::driver::message::{TextKind, Tokens, ToolCall, ToolResult};
use crate::fault::Fault;
use crate::process::Exit;

/// In the order of a run. Only `Ended` is certain to come, once and last.
#[derive(Debug)]
pub enum Event {
    /// A process was started for this run. It may outlive it.
    Spawned {
        pid: u32,
        exit: watch::Receiver<Option<Exit>>,
    },
    /// The prompt has been sent.
    Began {
        pid: u32,
        is_resumed: bool,
    },
    /// Words as they come. None comes twice, even when the CLI has to ask the API again.
    Delta(TextKind, String),
    /// The same words once they are complete, for a front that does not stream.
    Block(TextKind, String),
    ToolStart(ToolCall),
    /// One for every `ToolStart`.
    ToolEnd(ToolCall, ToolResult),
    /// The model has finished a message, which took these tokens.
    MessageEnd(Tokens),
    /// The run waits for [`RunCommand::Answer`].
    Asked(Question),
    /// The question with this id needs no answer any more.
    Withdrawn(String),
    /// In words, why a request to the API is being repeated.
    Retrying(String),
    Compacted,
    /// The CLI is at work on something that has no event of its own.
    Activity,
    Ended(Box<Outcome>),
}

#[derive(Debug)]
pub enum RunCommand {
    Answer { question: String, answer: Answer },
    Cancel,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Status {
    Done,
    #[default]
    Cancelled,
    Failed(Fault),
}

/// Whether a run's prompt went to a process. If it did not, nothing was done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Delivery {
    #[default]
    NotSent,
    Sent,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub status: Status,
    pub delivery: Delivery,
    /// The last message, if the run is done.
    pub text: String,
    /// It fits the run's schema.
    pub output: Option<Value>,
    pub usage: Option<Usage>,
    /// The calls for which Claude got no permission.
    pub denied: Vec<ToolCall>,
    /// Of the process, if it ended before the run did.
    pub exit: Option<Exit>,
}

impl From<Status> for Outcome {
    fn from(status: Status) -> Self {
        Self { status, ..Self::default() }
    }
}

/// Of one run alone.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// In US dollars, as the CLI reckons it.
    pub cost: f64,
    /// The size of the conversation at its last message.
    pub context_tokens: u64,
    pub turns: u64,
}
