//! Reads whole lines, or whole frames, in bounded memory. Every method is cancel safe.
//!
//! A peer that always has more to say must not keep the thread. So a reader returns a limited amount at a time, and lets
//! all other tasks run before it goes on with input that was waiting already.

use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::time::Duration;
use std::{io, mem};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::task::yield_now;
use tokio::time::{Sleep, sleep};

use super::descriptor::Descriptor;
use crate::mcp::salvage::END_LEN;
use crate::stream::{Chunk, MAX_IDLE_BUFFER};

const READ_SIZE: usize = 16 << 10;
/// A line that is no message costs time however short it is.
const LINES_PER_TURN: usize = 64;
/// A flood pauses after this many turns. A thread that never sleeps uses up the scheduler's favour, and then each call
/// that passes through it waits for a whole time slice.
const TURNS_PER_PAUSE: u8 = 8;
const PAUSE: Duration = Duration::from_millis(1);

pub struct Reader {
    /// Registered for reading only, also when it is a socket. Interest in writing would wake this
    /// process each time that the peer reads.
    source: Receiver,
    buffer: BytesMut,
    max_line: usize,
    /// How much of the buffer is known to hold no line break.
    scanned: usize,
    /// The head of the overlong line that is being skipped.
    skipping: Option<Bytes>,
    has_used_turn: bool,
    /// How many turns in a row have left input waiting.
    full_turns: u8,
    pause: Option<Pin<Box<Sleep>>>,
}

/// A reader as a reload hands it over.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReaderState {
    fd: Descriptor,
    #[serde(with = "crate::encoding")]
    buffer: Bytes,
    max_line: usize,
    #[serde(with = "crate::encoding")]
    skipping: Option<Bytes>,
}

impl Reader {
    pub fn new(fd: OwnedFd, max_line: usize) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        let source = Receiver::from_owned_fd_unchecked(fd)?;
        Ok(Self {
            source,
            buffer: BytesMut::new(),
            max_line,
            scanned: 0,
            skipping: None,
            has_used_turn: false,
            full_turns: 0,
            pause: None,
        })
    }

    pub fn state(&self) -> ReaderState {
        let buffer = Bytes::copy_from_slice(&self.buffer);
        ReaderState {
            fd: Descriptor::of(&self.source),
            buffer,
            max_line: self.max_line,
            skipping: self.skipping.clone(),
        }
    }

    pub fn resume(ReaderState { fd, buffer, max_line, skipping }: ReaderState) -> io::Result<Self> {
        Ok(Self { buffer: buffer.into(), skipping, ..Self::new(fd.take()?, max_line)? })
    }

    pub fn source(&self) -> &Receiver {
        &self.source
    }

    /// All the whole lines that have arrived; `None` at the end of input.
    pub async fn lines(&mut self) -> Option<Chunk> {
        self.up_to(memchr::memrchr).await
    }

    /// As [`Self::lines`], but only a few, for a thread that has other peers to serve.
    pub async fn some_lines(&mut self) -> Option<Chunk> {
        if self.full_turns == TURNS_PER_PAUSE {
            self.pause.get_or_insert_with(|| Box::pin(sleep(PAUSE))).await;
            (self.full_turns, self.pause) = (0, None);
        }
        self.give_way().await;
        let lines = self.up_to(|end, text| memchr::memchr_iter(end, text).take(LINES_PER_TURN).last()).await;
        self.has_used_turn |= !self.buffer.is_empty();
        self.full_turns = if self.has_used_turn { self.full_turns + 1 } else { 0 };
        lines
    }

    /// The next line alone; `None` if it is overlong or there is none.
    pub async fn line(&mut self) -> Option<Bytes> {
        match self.up_to(memchr::memchr).await? {
            Chunk::Lines(line) => Some(line),
            Chunk::Overlong { .. } => None,
        }
    }

    /// All the whole frames that have arrived, as `whole` measures them in bytes.
    pub async fn frames(&mut self, whole: fn(&[u8]) -> usize) -> Option<Bytes> {
        loop {
            match whole(&self.buffer) {
                0 if self.fill(usize::MAX).await => {}
                0 => return None,
                len => return Some(self.take(len)),
            }
        }
    }

    /// The bytes that an exited process left unread. Does not wait for the end of file, because other processes may
    /// hold the pipe open.
    pub fn remainder(&mut self) -> Bytes {
        let mut rest = vec![0; rustix::io::ioctl_fionread(&self.source).unwrap_or(0) as usize];
        let len = rustix::io::read(self.source.as_fd(), &mut rest).unwrap_or(0);
        self.buffer.extend_from_slice(&rest[..len]);
        self.take(self.buffer.len())
    }

    async fn up_to(&mut self, find: fn(u8, &[u8]) -> Option<usize>) -> Option<Chunk> {
        loop {
            let find = if self.skipping.is_some() { memchr::memchr } else { find };
            if let Some(at) = find(b'\n', &self.buffer[self.scanned..]) {
                return Some(self.batch(self.scanned + at + 1));
            }
            if self.skipping.is_none() && self.buffer.len() > self.max_line {
                self.skipping = Some(Bytes::copy_from_slice(&self.buffer[..END_LEN]));
            }
            if self.skipping.is_some() {
                self.buffer.advance(self.buffer.len().saturating_sub(END_LEN));
            }
            self.scanned = self.buffer.len();
            if !self.fill(self.max_line + 1 - self.buffer.len()).await {
                return (!self.buffer.is_empty()).then(|| self.batch(self.buffer.len()));
            }
        }
    }

    fn batch(&mut self, len: usize) -> Chunk {
        let lines = self.take(len);
        match self.skipping.take() {
            None => Chunk::Lines(lines),
            Some(head) => {
                self.buffer = BytesMut::from(&self.buffer[..]);
                Chunk::Overlong { head, tail: lines.slice(len.saturating_sub(END_LEN)..) }
            }
        }
    }

    fn take(&mut self, len: usize) -> Bytes {
        let taken = self.buffer.split_to(len).freeze();
        if len > MAX_IDLE_BUFFER {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        self.scanned = 0;
        taken
    }

    async fn give_way(&mut self) {
        if mem::take(&mut self.has_used_turn) {
            yield_now().await;
        }
    }

    /// Reads once. A read that fails ends the input, as the end of file does.
    async fn fill(&mut self, at_most: usize) -> bool {
        self.give_way().await;
        // Move back to the start of the allocation while the buffer is empty. Later, that might mean copying half of a
        // large message.
        if self.buffer.is_empty() {
            let _ = self.buffer.try_reclaim(self.buffer.capacity() + 1);
        }
        if self.buffer.capacity() - self.buffer.len() < READ_SIZE / 4 {
            self.buffer.reserve(READ_SIZE);
        }
        let room = at_most.min(self.buffer.capacity() - self.buffer.len());
        let len = self.source.read_buf(&mut (&mut self.buffer).limit(room)).await.unwrap_or(0);
        self.has_used_turn = len == room;
        if len < room {
            // A short read has emptied the pipe. Clearing tokio's readiness saves a read that would only return
            // `EAGAIN`.
            let _ = self.source.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
        len > 0
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::sync::Arc;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[tokio::test]
    async fn a_flood_is_read_in_turns_with_other_tasks() {
        let (source, mut flood) = io::pipe().unwrap();
        flood.write_all(&b"x\n".repeat(10 * LINES_PER_TURN)).unwrap();
        let mut reader = Reader::new(source.into(), 1 << 20).unwrap();
        let turns = Arc::new(AtomicUsize::new(0));
        let others_turns = turns.clone();
        tokio::spawn(async move {
            loop {
                others_turns.fetch_add(1, Relaxed);
                yield_now().await;
            }
        });
        let read = async move {
            for _ in 0..10 {
                let Some(Chunk::Lines(lines)) = reader.some_lines().await else { panic!("no lines") };
                assert_eq!(lines.len(), 2 * LINES_PER_TURN);
            }
            assert!(turns.load(Relaxed) >= 9);
        };
        tokio::spawn(read).await.unwrap();
    }

    #[tokio::test]
    async fn only_a_flood_pauses() {
        let (source, mut peer) = io::pipe().unwrap();
        let mut reader = Reader::new(source.into(), 1 << 20).unwrap();
        for (turns, pauses) in [(TURNS_PER_PAUSE, 0), (TURNS_PER_PAUSE, 0), (3 * TURNS_PER_PAUSE, 2)] {
            peer.write_all(&b"x\n".repeat(usize::from(turns) * LINES_PER_TURN)).unwrap();
            let mut seen = 0;
            for _ in 0..turns {
                seen += usize::from(reader.full_turns == TURNS_PER_PAUSE);
                reader.some_lines().await.unwrap();
            }
            assert_eq!(seen, pauses);
        }
    }
}
