//! The way to a running server: the pipes of a private process, or the connection to a shared one.

use std::io;
use std::mem;
use std::os::fd::OwnedFd;
use std::time::Duration;

use super::framer::Framer;
use crate::control::frame::{self, Ending};
use crate::io::connection::Connection;
use crate::io::{Reader, Writer};
use crate::mcp::MAX_MESSAGE;
use crate::stream::Chunk;

/// How long the server gets to read what it was sent before its input closes.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Link {
    pub pid: u32,
    /// Whether no other window has spoken to the process.
    pub is_new: bool,
    /// Each is `None` once it is closed.
    reader: Option<Reader>,
    writer: Option<Writer>,
    shared: Option<Shared>,
}

struct Shared {
    framer: Framer,
    /// Leads to the client's standard error.
    stderr: Writer,
}

impl Link {
    pub fn private(pid: u32, stdin: OwnedFd, stdout: OwnedFd) -> io::Result<Self> {
        let (reader, writer) = (Some(Reader::new(stdout, MAX_MESSAGE)?), Some(Writer::new(stdin)?));
        Ok(Self { pid, is_new: true, reader, writer, shared: None })
    }

    pub fn shared(pid: u32, is_new: bool, connection: Connection, framer: Framer, stderr: Writer) -> Self {
        Self {
            pid,
            is_new,
            reader: Some(connection.reader),
            writer: Some(connection.writer),
            shared: Some(Shared { framer, stderr }),
        }
    }

    pub fn is_private(&self) -> bool {
        self.shared.is_none()
    }

    pub fn send(&mut self, lines: &[u8]) {
        match (&mut self.writer, &mut self.shared) {
            (Some(writer), Some(shared)) => shared.framer.encode(lines, writer.batch()),
            (Some(writer), None) => writer.batch().extend_from_slice(lines),
            (None, _) => {}
        }
    }

    /// Returns false if a private process has closed its input. The end of a shared one shows in its last frames.
    pub fn flush(&mut self) -> bool {
        self.writer.iter_mut().for_each(Writer::flush);
        self.writer.take_if(|writer| writer.is_broken()).is_none() || self.shared.is_some()
    }

    pub fn is_full(&self) -> bool {
        self.writer.as_ref().is_some_and(Writer::is_full)
    }

    /// The server's next lines. Returns `None` once, when it closes its output. Cancel safe.
    pub async fn receive(&mut self) -> Option<Chunk> {
        let Some(reader) = &mut self.reader else { return std::future::pending().await };
        let chunk = match &mut self.shared {
            Some(shared) => shared.receive(reader).await,
            None => reader.lines().await,
        };
        self.reader.take_if(|_| chunk.is_none());
        chunk
    }

    /// Lets a private process read to the end of its input. Returns false for a shared one, whose input stays open.
    pub fn close_input(&mut self) -> bool {
        if let Some(mut writer) = self.writer.take_if(|_| self.shared.is_none()) {
            writer.flush();
            tokio::spawn(writer.close(DRAIN_TIMEOUT));
        }
        self.shared.is_none()
    }

    /// Returns what a private process has left unread in its pipe, and how a shared one has ended.
    pub fn close(self) -> (Chunk, Option<Ending>) {
        self.writer.into_iter().for_each(Writer::abandon);
        let remainder = self.reader.filter(|_| self.shared.is_none()).as_mut().map(Reader::remainder);
        (Chunk::Lines(remainder.unwrap_or_default()), self.shared.and_then(|shared| shared.framer.ending))
    }
}

impl Shared {
    async fn receive(&mut self, reader: &mut Reader) -> Option<Chunk> {
        let Self { framer, stderr } = self;
        while framer.lines.is_empty() {
            if framer.ending.is_some() {
                return None;
            }
            framer.decode(&reader.frames(frame::complete_len).await?);
            let text = mem::take(&mut framer.stderr);
            if !text.is_empty() && !stderr.is_full() {
                stderr.batch().extend(text);
                stderr.flush();
            }
        }
        Some(Chunk::Lines(mem::take(&mut framer.lines).into()))
    }
}
