//! The events that a run sends to its front end, and the commands that the front end can send back.

use serde_json::Value;
use tokio::sync::watch;

use super::effects::Effects;
use super::question::{Answer, Question};
use crate::builtin::claude::driver::message::{TextKind, Tokens, ToolCall, ToolResult};
use crate::fault::Fault;
use crate::process::Exit;

/// The variants are in the order in which a run sends them. Only `Ended` is certain to come; it comes once,
/// and last.
#[derive(Debug)]
pub enum Event {
    /// A process was started for this run. The process may outlive the run.
    Spawned {
        pid: u32,
        exit: watch::Receiver<Option<Exit>>,
    },
    /// The prompt has been sent.
    Began {
        pid: u32,
        is_resumed: bool,
    },
    /// Text as it streams in. No text comes twice, even when the CLI has to ask the API again.
    Delta(TextKind, String),
    /// The text of the deltas again as one complete block, for a front end that does not stream.
    Block(TextKind, String),
    ToolStart(ToolCall),
    /// Every `ToolStart` is followed by one `ToolEnd`.
    ToolEnd(ToolCall, ToolResult),
    /// The model has finished a message, which took these tokens.
    MessageEnd(Tokens),
    /// The run waits for [`RunCommand::Answer`].
    Asked(Question),
    /// The question with this id needs no answer any more.
    Withdrawn(String),
    /// A request to the API is being repeated, for the reason in this message.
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
    /// The structured answer, validated against the run's schema.
    pub output: Option<Value>,
    pub usage: Option<Usage>,
    /// The calls for which Claude got no permission.
    pub denied: Vec<ToolCall>,
    pub effects: Effects,
    /// What the caller should know about how the run was set up.
    pub note: Option<String>,
    /// How the process ended, if it ended before the run did.
    pub exit: Option<Exit>,
}

impl From<Status> for Outcome {
    fn from(status: Status) -> Self {
        Self { status, ..Self::default() }
    }
}

/// The usage of one run, not of its whole conversation.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// The cost in US dollars, as the CLI calculates it.
    pub cost: f64,
    /// The size of the conversation at its last message.
    pub context_tokens: u64,
    pub turns: u64,
}
