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
mod job;
mod messages;
mod pool;
pub mod question;
mod queue;
mod retries;
mod text_stream;
mod turn;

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
        let setup = Arc::new(setup);
        Self { pool: pool::spawn(setup.clone()), setup }
    }

    /// Returns at once. An error means that nothing was sent.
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
