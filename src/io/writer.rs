//! Writes without waiting. Bytes that the peer has no room for go to a backlog, which a background task writes.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;
use std::{io, mem};

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, yield_now};

use super::awake;
use super::backlog::{BLOCK, Backlog};
use super::descriptor::Descriptor;
use crate::os::{self, posix};
use crate::stream::{BUDGET, MAX_IDLE_BUFFER};

/// A peer that is over its budget and reads nothing for this long has stalled.
const MAX_STALL: Duration = Duration::from_secs(60);

/// One buffer larger than a block that all writers share. A new buffer for each large message would cost a page fault
/// for each page.
static SPARE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Sink {
    fd: Arc<OwnedFd>,
    backlog: Mutex<Backlog>,
    /// The length of the backlog.
    behind: AtomicUsize,
    broken: AtomicBool,
    stalled: AtomicBool,
    on_stall: Arc<Notify>,
}

pub struct Writer {
    sink: Arc<Sink>,
    batch: Vec<u8>,
    /// The task of the latest backlog, which ends with that backlog.
    task: Option<JoinHandle<()>>,
}

/// A writer as a reload hands it over.
#[derive(Clone, Serialize, Deserialize)]
pub struct WriterState {
    fd: Descriptor,
    #[serde(with = "crate::encoding")]
    unsent: Bytes,
}

impl Writer {
    pub fn new(fd: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        let sink = Arc::new(Sink {
            fd: fd.into(),
            backlog: Mutex::default(),
            behind: 0.into(),
            broken: false.into(),
            stalled: false.into(),
            on_stall: Arc::default(),
        });
        Ok(Self { sink, batch: Vec::new(), task: None })
    }

    pub fn state(&self) -> WriterState {
        let mut unsent = self.sink.backlog.lock().to_vec();
        unsent.extend_from_slice(&self.batch);
        WriterState { fd: Descriptor::of(&self.sink.fd), unsent: unsent.into() }
    }

    pub fn resume(WriterState { fd, unsent }: WriterState) -> io::Result<Self> {
        let mut writer = Self { batch: unsent.into(), ..Self::new(fd.take()?)? };
        writer.flush();
        Ok(writer)
    }

    /// The bytes that the next [`Self::flush`] sends.
    pub fn batch(&mut self) -> &mut Vec<u8> {
        if self.batch.capacity() == 0 {
            self.batch = mem::take(&mut SPARE.lock());
        }
        &mut self.batch
    }

    pub fn line(&mut self, line: &str) {
        self.batch().extend_from_slice(line.as_bytes());
        self.batch.push(b'\n');
    }

    fn waiting(&self) -> usize {
        self.batch.len() + self.sink.behind.load(Relaxed)
    }

    /// Whether the peer has had no room for some of what was flushed.
    pub fn is_behind(&self) -> bool {
        self.sink.behind.load(Relaxed) > 0
    }

    /// Whether the sender should hold back what it can.
    pub fn is_full(&self) -> bool {
        self.waiting() >= BUDGET
    }

    pub fn is_broken(&self) -> bool {
        self.sink.broken.load(Relaxed)
    }

    /// Whether the peer is gone, or so far behind that it must be dropped.
    pub fn should_disconnect(&self) -> bool {
        self.is_broken() || self.sink.stalled.load(Relaxed) || self.waiting() > 3 * BUDGET
    }

    /// Resolves when the peer has stalled. Its owner may have no other cause to look at this writer again.
    pub fn stalled(&self) -> impl Future<Output = ()> + use<> {
        self.sink.on_stall.clone().notified_owned()
    }

    /// Whether the peer has read all that was sent through a pipe.
    pub fn is_consumed(&self) -> bool {
        self.waiting() == 0 && os::unread_bytes(self.sink.fd.as_fd()).unwrap_or(0) == 0
    }

    pub fn flush(&mut self) {
        if self.batch.is_empty() {
            return;
        }
        let has_no_backlog = !self.is_behind();
        let write = || rustix::io::write(&self.sink.fd, &self.batch);
        let written = match has_no_backlog.then(write) {
            Some(Ok(written)) => written,
            Some(Err(Errno::AGAIN | Errno::INTR)) | None => 0,
            Some(Err(_)) => {
                self.sink.broken.store(true, Relaxed);
                self.batch.len()
            }
        };
        if written == self.batch.len() {
            return if self.batch.capacity() <= BLOCK {
                self.batch.clear()
            } else {
                spare(mem::take(&mut self.batch))
            };
        }
        self.sink.behind.fetch_add(self.batch.len() - written, Relaxed);
        self.sink.backlog.lock().push(&mut self.batch, written);
        if has_no_backlog {
            self.task = Some(tokio::spawn(self.sink.clone().catch_up()));
        }
    }

    /// Sends what is left and closes, giving the peer `time_limit` to read it.
    pub async fn close(mut self, time_limit: Duration) {
        self.flush();
        if let Some(task) = &mut self.task {
            awake::timeout(time_limit, task).await;
        }
        self.abandon();
    }

    /// Closes at once and drops what is left.
    pub fn abandon(self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}

fn spare(mut buffer: Vec<u8>) {
    if (BLOCK + 1..=MAX_IDLE_BUFFER).contains(&buffer.capacity()) {
        buffer.clear();
        *SPARE.lock() = buffer;
    }
}

impl Sink {
    async fn catch_up(self: Arc<Self>) {
        if self.write_backlog().await.is_err() {
            self.broken.store(true, Relaxed);
        }
        *self.backlog.lock() = Backlog::default();
        self.behind.store(0, Relaxed);
    }

    async fn write_backlog(&self) -> io::Result<()> {
        // Registered only now: a permanent interest in writing would wake this process whenever the peer reads.
        let fd = posix::watch_for_room(self.fd.clone())?;
        loop {
            let room = awake::timeout(MAX_STALL, fd.writable()).await;
            let has_stalled = room.is_none() && self.behind.load(Relaxed) >= BUDGET;
            self.stalled.store(has_stalled, Relaxed);
            if has_stalled {
                self.on_stall.notify_one();
            }
            let Some(mut room) = room.transpose()? else { continue };
            match self.write_block()? {
                true if self.behind.load(Relaxed) == 0 => return Ok(()),
                true => yield_now().await,
                false => room.clear_ready(),
            }
        }
    }

    /// Returns whether the peer has had room for all that was left of the first block.
    fn write_block(&self) -> io::Result<bool> {
        let mut backlog = self.backlog.lock();
        let written = match rustix::io::retry_on_intr(|| rustix::io::write(&self.fd, backlog.front())) {
            Err(Errno::AGAIN) => 0,
            written => written?,
        };
        self.behind.fetch_sub(written, Relaxed);
        Ok(backlog.advance(written).map(spare).is_some())
    }
}
