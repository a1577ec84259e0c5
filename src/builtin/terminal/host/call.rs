//! A call that has not been answered yet: its deadline, and when it is due to receive progress.

use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use crate::builtin::terminal::protocol::Reply;

/// The least time between two progress replies while there is new output.
const MIN_PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
/// The longest time between two progress replies. Progress is what keeps a client from giving up.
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
