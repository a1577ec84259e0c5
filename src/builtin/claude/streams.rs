//! The standard input and output of a front end.

use std::io;
use std::time::Duration;

use tokio::time::timeout;

use crate::fault::{Code, Fault, Result};
use crate::io::stdio::{self, StdioGuard};
use crate::io::{Reader, Writer};

/// How long the peer has to read the remaining output.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

fn unusable(error: io::Error) -> Fault {
    Code::IoError.fault(format!("stdio cannot be used: {error}"), "Connect it to the program that it serves.")
}

pub struct Streams {
    pub input: Reader,
    pub output: Writer,
    guard: StdioGuard,
}

impl Streams {
    pub fn open(max_line: usize) -> Result<Self> {
        let (input, output, guard) = stdio::borrow().map_err(unusable)?;
        let input = Reader::new(input, max_line).map_err(unusable)?;
        Ok(Self { input, output: Writer::new(output).map_err(unusable)?, guard })
    }

    /// Sends the buffered output. Fails if the peer has gone, or no longer reads.
    pub fn flush(&mut self) -> Result<()> {
        self.output.flush();
        match self.output.should_disconnect() {
            true => Err(unusable(io::Error::other("nobody reads standard output"))),
            false => Ok(()),
        }
    }

    pub async fn close(mut self) {
        self.output.close(DRAIN_TIMEOUT).await;
        let _ = timeout(DRAIN_TIMEOUT, self.guard.flush()).await;
    }
}
