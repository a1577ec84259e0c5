//! The audit log: who called what, how long the call took and how it ended. It never holds arguments or results.
//!
//! A call only adds a record to a list. A background thread writes the list to `audit.jsonl`, which all gateways share.
//! While traces are on, that thread then hands the records to a [`Tap`].

pub mod line;
pub mod record;
mod stamp;
pub mod tally;
mod tap;
pub mod trace;
pub mod traffic;

use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use uuid::Uuid;

use self::record::Record;
use self::stamp::Stamp;
pub use self::tap::{Outlet, Tap};
use self::trace::Ids;
use crate::log_file::LogFile;

const CAP: u64 = 8 << 20;
/// Records are written after this long, or once there are this many.
const DELAY: Duration = Duration::from_millis(200);
const BATCH: usize = 512;
/// When this many records are waiting, the caller writes them itself, and so waits for the disk.
const MAX_WAITING: usize = 128 * BATCH;

struct Shared {
    sinks: Mutex<(LogFile, Option<Tap>)>,
    waiting: Mutex<Vec<Record>>,
    filled: Condvar,
}

/// The writer of the audit log. Dropping it writes the records that are still waiting.
pub struct Audit {
    shared: Arc<Shared>,
    writer: Once,
    is_tracing: bool,
}

/// The directory in which this process serves its client.
pub fn project() -> Option<String> {
    Some(std::env::current_dir().ok()?.to_string_lossy().into())
}

impl Audit {
    pub fn new(path: PathBuf, tap: Option<Tap>) -> Self {
        Self {
            is_tracing: tap.is_some(),
            shared: Shared {
                sinks: (LogFile::new(path, CAP), tap).into(),
                waiting: Mutex::default(),
                filled: Condvar::new(),
            }
            .into(),
            writer: Once::new(),
        }
    }

    /// New ids for the trace of a call; `None` while traces are off.
    pub fn trace_ids(&self) -> Option<Ids> {
        self.is_tracing.then(|| {
            // Each half of such a UUID has a bit that is always set.
            let (server_span, client_span) = Uuid::new_v4().as_u64_pair();
            Ids { trace: Uuid::new_v4().as_u128(), server_span, client_span }
        })
    }

    pub fn add(&self, record: Record) {
        let mut waiting = self.shared.waiting.lock();
        waiting.push(record);
        let count = waiting.len();
        drop(waiting);
        if count >= MAX_WAITING {
            self.shared.write();
        } else if count == 1 || count == BATCH {
            self.writer.call_once(|| {
                let shared = self.shared.clone();
                // If the thread cannot be spawned, `MAX_WAITING` and `drop` still get every record written.
                let _ = std::thread::Builder::new().spawn(move || shared.keep_writing());
            });
            self.shared.filled.notify_one();
        }
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        self.shared.write();
        if let Some(tap) = self.shared.sinks.lock().1.take() {
            tap.close();
        }
    }
}

impl Shared {
    fn keep_writing(&self) {
        loop {
            let mut waiting = self.waiting.lock();
            self.filled.wait_while(&mut waiting, |waiting| waiting.is_empty());
            self.filled.wait_while_for(&mut waiting, |waiting| waiting.len() < BATCH, DELAY);
            drop(waiting);
            self.write();
        }
    }

    fn write(&self) {
        // The lock is held throughout, so that the final write waits for a write that is under way.
        let (log, tap) = &mut *self.sinks.lock();
        let records = std::mem::take(&mut *self.waiting.lock());
        let (mut stamp, mut text) = (Stamp::new(project()), String::new());
        for chunk in records.chunks(BATCH / 4) {
            stamp.write(&mut text, chunk);
            log.append(text.as_bytes());
            text.clear();
        }
        if let Some(tap) = tap {
            tap.send(records);
        }
    }
}
