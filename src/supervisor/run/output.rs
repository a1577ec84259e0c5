//! The streams of a plain process, all of which go to its log.

use std::io;
use std::os::fd::OwnedFd;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::io::{Descriptor, Reader, ReaderState};
use crate::process::Pipes;
use crate::server_log::{self, ServerLog};
use crate::stream::Chunk;

pub struct Output {
    /// Held open, because some programs exit at the end of their input.
    stdin: OwnedFd,
    streams: [Option<Reader>; 2],
    pub log: ServerLog,
}

/// The streams as a reload hands them over.
#[derive(Serialize, Deserialize)]
pub struct OutputState {
    stdin: Descriptor,
    streams: [Option<ReaderState>; 2],
    last_output: String,
}

impl Output {
    pub fn new(pipes: Pipes, log: ServerLog) -> io::Result<Self> {
        let reader = |fd| Reader::new(fd, server_log::MAX_LINE).map(Some);
        Ok(Self { stdin: pipes.stdin, streams: [reader(pipes.stdout)?, reader(pipes.stderr)?], log })
    }

    pub fn state(&mut self) -> OutputState {
        let streams = self.streams.each_ref().map(|stream| stream.as_ref().map(Reader::state));
        OutputState { stdin: Descriptor::of(&self.stdin), streams, last_output: self.log.tail() }
    }

    pub fn resume(state: OutputState, mut log: ServerLog) -> io::Result<Self> {
        log.remember(&state.last_output);
        let [stdout, stderr] = state.streams.map(|stream| stream.map(Reader::resume).transpose());
        Ok(Self { stdin: state.stdin.take()?, streams: [stdout?, stderr?], log })
    }

    /// Logs the next lines of either stream, and returns them. Cancel safe.
    pub async fn read(&mut self) -> Bytes {
        async fn next(stream: &mut Option<Reader>) -> Chunk {
            if let Some(reader) = stream
                && let Some(chunk) = reader.some_lines().await
            {
                return chunk;
            }
            *stream = None;
            std::future::pending().await
        }
        let [stdout, stderr] = &mut self.streams;
        let chunk = tokio::select! { chunk = next(stdout) => chunk, chunk = next(stderr) => chunk };
        self.log.write_chunk(chunk)
    }

    /// Logs what is left in the pipes, and returns the last lines of the log.
    pub fn finish(&mut self) -> String {
        for stream in self.streams.iter_mut().flatten() {
            self.log.write(&stream.remainder());
        }
        self.log.tail()
    }
}
