//! The core that all fronts share: a prompt goes in as a [`Job`], and comes out as a [`Run`] of events.
//!
//! ```text
//! front ──Job──▶ pool (queue) ──▶ conversation (process) ──▶ turn (state machine) ──Event──▶ front
//! ```
//!
//! It knows no front's protocol. The channels between these have no bound of their own: all are on one
//! thread, and each reader takes what comes at once, since no front ever waits for its peer.

mod conversation;
pub mod event;
pub mod faults;
mod messages;
mod pool;
pub mod question;
mod queue;
mod retries;
mod text_stream;
mod turn;

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use self::event::{Event, RunCommand, Status};
use self::pool::PoolMessage;
use self::question::Answer;
use super::driver::launch::{History, Options};
use super::session::SessionId;
use super::setup::Setup;
use crate::fault::{Code, Fault, Result};

pub const MAX_PROMPT: usize = 10 << 20;

pub struct Job {
    pub session: SessionId,
    pub history: History,
    pub prompt: String,
    pub options: Options,
    /// How long the process then waits for another prompt.
    pub keep_warm: Duration,
}

/// The conversation for a caller that may name one to resume, and may want that one forked.
pub fn conversation(resume: Option<SessionId>, fork: bool) -> Result<(SessionId, History)> {
    match (resume, fork) {
        (None, false) => Ok((SessionId::random(), History::IfAny)),
        (Some(session), false) => Ok((session, History::Required)),
        (Some(original), true) => Ok((SessionId::random(), History::CopyOf(original))),
        (None, true) => Err(Code::InvalidArgument
            .fault("there is no conversation to fork", "Give its `sessionId` as `resume`.")),
    }
}

#[derive(Clone)]
pub struct Runs {
    pub setup: Arc<Setup>,
    pool: mpsc::UnboundedSender<PoolMessage>,
}

impl Runs {
    pub fn new(setup: Setup) -> Self {
        let setup = Arc::new(setup);
        Self { pool: pool::spawn(setup.clone()), setup }
    }

    /// Returns at once. An error means that nothing was sent.
    pub async fn submit(&self, job: Job) -> Result<Run> {
        self.check(&job)?;
        let (reply, admitted) = oneshot::channel();
        let _ = self.pool.send(PoolMessage::Submit(job.into(), reply));
        admitted.await.map_err(|_| closing())?
    }

    fn check(&self, Job { prompt, options, .. }: &Job) -> Result<()> {
        let (ceiling, max_depth) = (self.setup.flags.permission_mode, self.setup.flags.max_depth);
        if prompt.trim().is_empty() {
            return Err(Code::InvalidArgument.fault("the prompt is empty", "Say what Claude is to do."));
        }
        if prompt.len() > MAX_PROMPT {
            let message = format!("the prompt is larger than {} MiB", MAX_PROMPT >> 20);
            return Err(Code::PromptTooLarge.fault(message, "Put the material in a file, and name that."));
        }
        if !options.mode.is_within(ceiling) {
            return Err(Code::Denied.fault(
                format!(
                    "the permission mode `{}` allows more than `{ceiling}`, which the user has set",
                    options.mode
                ),
                "Leave it out. Only the user can raise the limit, with `--permission-mode`.",
            ));
        }
        if options.depth >= max_depth.get() {
            let message =
                "this call comes from an agent that is too deep in a chain of agents to start another";
            return Err(Code::TooDeep.fault(message, "Do the work without delegating it."));
        }
        Ok(())
    }

    /// Cancels every run, and returns when no process is left.
    pub async fn close(&self) {
        let (closer, closed) = oneshot::channel();
        let _ = self.pool.send(PoolMessage::Close(closer));
        let _ = closed.await;
    }
}

fn closing() -> Fault {
    Code::ToolUnavailable.fault("the Claude engine is shutting down", "Start it again.")
}

/// Dropping it cancels the run.
pub struct Run {
    events: mpsc::UnboundedReceiver<Event>,
    pub handle: RunHandle,
}

impl Run {
    /// Cancel safe.
    pub async fn next(&mut self) -> Event {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    pub fn poll_next(&mut self, context: &mut Context) -> Poll<Event> {
        let ended = || Event::Ended(Box::new(Status::Cancelled.into()));
        self.events.poll_recv(context).map(|event| event.unwrap_or_else(ended))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.handle.cancel();
    }
}

/// Gives a run orders. One that has ended ignores them.
#[derive(Clone)]
pub struct RunHandle {
    run: u64,
    pool: mpsc::UnboundedSender<PoolMessage>,
}

impl RunHandle {
    pub fn cancel(&self) {
        let _ = self.pool.send(PoolMessage::Command(self.run, RunCommand::Cancel));
    }

    pub fn answer(&self, question: String, answer: Answer) {
        let _ = self.pool.send(PoolMessage::Command(self.run, RunCommand::Answer { question, answer }));
    }
}
