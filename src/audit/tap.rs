//! The queue through which the records of traced calls reach an exporter on another thread.
//!
//! Nothing here names the exporter, so the smaller programs link no HTTP client.

use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::time::Duration;

use super::record::Record;

/// The most records in one export.
const BATCH: usize = 512;
/// When this many batches are waiting, further ones are dropped.
const MAX_WAITING: usize = 16;
/// How long a process that ends waits for its last exports.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Tap {
    batches: SyncSender<Vec<Record>>,
    ended: Receiver<()>,
}

/// The exporter's end. Dropping it tells the tap that all has been exported.
pub struct Outlet {
    batches: Receiver<Vec<Record>>,
    _is_open: Sender<()>,
}

impl Tap {
    pub fn open() -> (Self, Outlet) {
        let ((sender, receiver), (is_open, ended)) = (sync_channel(MAX_WAITING), channel());
        (Self { batches: sender, ended }, Outlet { batches: receiver, _is_open: is_open })
    }

    /// Never waits.
    pub(super) fn send(&self, records: Vec<Record>) {
        let mut traced = records.into_iter().filter(|record| record.trace.is_some()).peekable();
        while traced.peek().is_some() && self.batches.try_send(traced.by_ref().take(BATCH).collect()).is_ok()
        {
        }
    }

    pub(super) fn close(self) {
        drop(self.batches);
        let _ = self.ended.recv_timeout(EXIT_TIMEOUT);
    }
}

impl Outlet {
    /// Waits for a batch. `None` once the tap is closed and the queue is empty.
    pub fn next_batch(&self) -> Option<Vec<Record>> {
        self.batches.recv().ok()
    }
}
