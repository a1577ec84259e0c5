//! A call that has yet to be answered, and what it waits for.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use crate::builtin::terminal::protocol::{Reply, Run};

/// New output is told this often at most.
const MIN_PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
/// Progress is told this often at least, since that is what keeps a client from giving up.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub struct Call {
    pub id: u64,
    pub deadline: Instant,
    replies: UnboundedSender<Reply>,
    pub arrived: Instant,
    progress_at: Instant,
}

impl Call {
    pub fn new(id: u64, wait: Duration, replies: UnboundedSender<Reply>) -> Self {
        let now = Instant::now();
        Self { id, deadline: now + wait, replies, arrived: now, progress_at: now }
    }

    pub fn is_abandoned(&self) -> bool {
        self.replies.is_closed()
    }

    pub fn next_progress(&self, last_output: Instant) -> Instant {
        self.progress_at + if last_output > self.progress_at { MIN_PROGRESS_INTERVAL } else { HEARTBEAT }
    }

    pub fn progress(&mut self, tail: String) {
        self.progress_at = Instant::now();
        let _ = self.replies.send(Reply::Progress(tail));
    }

    pub fn answer(self, reply: Reply) {
        let _ = self.replies.send(reply);
    }
}

/// A command that waits for its turn.
pub struct Queued {
    pub call: Call,
    pub run: Run,
}

pub struct Waiter {
    pub call: Call,
    pub kind: ReplyKind,
}

pub enum ReplyKind {
    Opened { reused: bool },
    Output(OutputRequest),
    Drawn,
    Description,
}

#[derive(Default)]
pub struct OutputRequest {
    pub from: u64,
    /// With this the output is one page; without, its head and tail.
    pub limit: Option<u64>,
    /// A guess that the job waits for input has been told before, and is no reason to return.
    pub has_explicit_wait: bool,
    pub notes: Vec<String>,
}
