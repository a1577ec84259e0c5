//! Runs prompts for every front end: a [`Job`] goes in, and a [`Run`] of events comes out.
//!
//! ```text
//! front end ──Job──▶ pool (queue) ──▶ conversation (process) ──▶ turn (state machine) ──Event──▶ front end
//! ```
//!
//! This module knows no front end's protocol. The channels between the stages need no bound: all stages are
//! on one thread, and each takes a message as soon as it comes, since no front end ever waits for its peer.

mod conversation;
pub mod effects;
pub mod event;
pub mod faults;
mod job;
mod messages;
mod pool;
pub mod question;
mod queue;
mod retries;
mod spare;
mod text_stream;
mod turn;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

pub use self::job::{Job, MAX_PROMPT, choose_conversation};
use self::pool::PoolMessage;
pub use self::pool::{Run, RunHandle};
use super::setup::Setup;
use crate::fault::{Code, Fault, Result};

#[derive(Clone)]
pub struct Runs {
    pub setup: Arc<Setup>,
    pool: mpsc::UnboundedSender<PoolMessage>,
}

impl Runs {
    pub fn new(setup: Setup) -> Self {
        Self::with_spares(setup, Vec::new())
    }

    /// Keeps a process waiting for the next new conversation in or below each of `directories`.
    pub fn with_spares(setup: Setup, directories: Vec<PathBuf>) -> Self {
        let setup = Arc::new(setup);
        Self { pool: pool::spawn(setup.clone(), directories), setup }
    }

    /// Queues `job`, without waiting for it to start. An error means that the prompt was not sent.
    pub async fn submit(&self, job: Job) -> Result<Run> {
        job.check(&self.setup.flags)?;
        let (reply, admitted) = oneshot::channel();
        let _ = self.pool.send(PoolMessage::Submit(job.into(), reply));
        admitted.await.map_err(|_| closing())?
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
