//! Writes without waiting. Bytes that the peer has no room for go to a backlog, which a background task writes.

use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{io, mem};

use rustix::io::Errno;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::Sender;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::stream::{BUDGET, MAX_IDLE_BUFFER};

/// A peer that is over its budget and reads nothing for this long has stalled.
const MAX_STALL: Duration = Duration::from_secs(60);
/// The largest buffer that a writer holds on to between flushes.
const OWN_BUFFER: usize = 64 << 10;

/// One larger buffer that all writers share. A new buffer for each large message would cost a page fault for each page.
static SPARE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Sink {
    /// The background task takes the descriptor for as long as the peer is behind.
    fd: Mutex<Option<OwnedFd>>,
    backlog: AtomicUsize,
    broken: AtomicBool,
    stalled: AtomicBool,
}

/// A batch, and how much of it has been written.
type Queued = (Vec<u8>, usize);

pub struct Writer {
    sink: Arc<Sink>,
    batch: Vec<u8>,
    queue: mpsc::UnboundedSender<Queued>,
    writer: JoinHandle<()>,
}

impl Writer {
    pub fn new(fd: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        let sink = Arc::new(Sink {
            fd: Mutex::new(Some(fd)),
            backlog: 0.into(),
            broken: false.into(),
            stalled: false.into(),
        });
        let (queue, queued) = mpsc::unbounded_channel();
        let writer = tokio::spawn(sink.clone().write_backlog(queued));
        Ok(Self { sink, batch: Vec::new(), queue, writer })
    }

    /// The bytes that the next [`Self::flush`] sends.
    pub fn batch(&mut self) -> &mut Vec<u8> {
        if self.batch.capacity() == 0 {
            self.batch = mem::take(&mut locked(&SPARE));
        }
        &mut self.batch
    }

    pub fn line(&mut self, line: &str) {
        self.batch().extend_from_slice(line.as_bytes());
        self.batch.push(b'\n');
    }

    fn waiting(&self) -> usize {
        self.batch.len() + self.sink.backlog.load(Relaxed)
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

    /// Whether the peer has read all that was sent. Only Linux can tell; other systems assume that it has.
    pub fn is_consumed(&self) -> bool {
        self.waiting() == 0
            && locked(&self.sink.fd)
                .as_ref()
                .is_none_or(|fd| rustix::io::ioctl_fionread(fd).unwrap_or(0) == 0)
    }

    pub fn flush(&mut self) {
        if self.batch.is_empty() {
            return;
        }
        let has_no_backlog = self.sink.backlog.load(Relaxed) == 0;
        let write = |fd| rustix::io::write(fd, &self.batch);
        let written = match locked(&self.sink.fd).as_ref().filter(|_| has_no_backlog).map(write) {
            Some(Ok(written)) => written,
            Some(Err(Errno::AGAIN | Errno::INTR)) | None => 0,
            Some(Err(_)) => {
                self.sink.broken.store(true, Relaxed);
                self.batch.len()
            }
        };
        if written == self.batch.len() {
            return if self.batch.capacity() <= OWN_BUFFER {
                self.batch.clear()
            } else {
                spare(mem::take(&mut self.batch))
            };
        }
        // A queued batch must take no more memory than the budget counts for it.
        if !has_no_backlog {
            self.batch.shrink_to_fit();
        }
        self.sink.backlog.fetch_add(self.batch.len() - written, Relaxed);
        let _ = self.queue.send((mem::take(&mut self.batch), written));
    }

    /// Sends what is left and closes, giving the peer `time_limit` to read it.
    pub async fn close(mut self, time_limit: Duration) {
        self.flush();
        let Self { mut writer, .. } = { self };
        let _ = tokio::time::timeout(time_limit, &mut writer).await;
        writer.abort();
    }

    /// Closes at once and drops what is left.
    pub fn abandon(self) {
        self.writer.abort();
    }
}

fn spare(mut buffer: Vec<u8>) {
    if buffer.capacity() <= MAX_IDLE_BUFFER {
        buffer.clear();
        *locked(&SPARE) = buffer;
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

impl Sink {
    async fn write_backlog(self: Arc<Self>, mut queued: mpsc::UnboundedReceiver<Queued>) {
        while let Some((batch, written)) = queued.recv().await {
            if self.broken.load(Relaxed) || self.write_all(&batch[written..]).await.is_err() {
                self.broken.store(true, Relaxed);
            }
            self.backlog.fetch_sub(batch.len() - written, Relaxed);
            spare(batch);
        }
    }

    async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        // Registered only now: a permanent interest in writing would wake this process whenever the peer reads.
        let fd = locked(&self.fd).take().ok_or(io::ErrorKind::BrokenPipe)?;
        let mut sender = Sender::from_owned_fd_unchecked(fd)?;
        while !bytes.is_empty() {
            let written = tokio::time::timeout(MAX_STALL, sender.write(bytes)).await;
            self.stalled.store(written.is_err() && self.backlog.load(Relaxed) >= BUDGET, Relaxed);
            bytes = &bytes[written.unwrap_or(Ok(0))?..];
        }
        *locked(&self.fd) = Some(sender.into_nonblocking_fd()?);
        Ok(())
    }
}
