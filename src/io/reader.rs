//! Reads whole lines, or whole frames, in bounded memory. Every method is cancel safe.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use crate::mcp::salvage::END_LEN;
use crate::stream::{Chunk, MAX_IDLE_BUFFER};

const READ_SIZE: usize = 16 << 10;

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
}

impl Reader {
    pub fn new(fd: OwnedFd, max_line: usize) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        let source = Receiver::from_owned_fd_unchecked(fd)?;
        Ok(Self { source, buffer: BytesMut::new(), max_line, scanned: 0, skipping: None })
    }

    pub fn source(&self) -> &Receiver {
        &self.source
    }

    /// All the whole lines that have arrived; `None` at the end of input.
    pub async fn lines(&mut self) -> Option<Chunk> {
        self.up_to(memchr::memrchr).await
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
    pub fn remainder(mut self) -> Bytes {
        let mut rest = vec![0; rustix::io::ioctl_fionread(&self.source).unwrap_or(0) as usize];
        let len = rustix::io::read(self.source.as_fd(), &mut rest).unwrap_or(0);
        self.buffer.extend_from_slice(&rest[..len]);
        self.buffer.freeze()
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

    /// Reads once. A read that fails ends the input, as the end of file does.
    async fn fill(&mut self, at_most: usize) -> bool {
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
        if len < room {
            // A short read has emptied the pipe. Clearing tokio's readiness saves a read that would only return
            // `EAGAIN`.
            let _ = self.source.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
        len > 0
    }
}
