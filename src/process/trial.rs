//! Runs a program for the one line that it prints, and leaves nothing of it.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use bytes::Bytes;

use super::child::Child;
use super::timeouts::KILL_TIMEOUT;
use crate::io::{Reader, awake};
use crate::os::posix;

const MAX_LINE: usize = 64 << 10;

/// The line is empty if the program has exited without one.
pub async fn first_line(mut command: Command, limit: Duration) -> io::Result<Bytes> {
    let (output, programs_output) = io::pipe()?;
    let mut output = Reader::new(output.into(), MAX_LINE)?;
    command.stdout(programs_output).stderr(Stdio::null()).process_group(0);
    posix::as_supervised(&mut command, posix::inherited_file_limit());
    let child = Child::spawn(command)?;
    let line = awake::timeout(limit, output.line()).await;
    child.kill_group();
    awake::timeout(KILL_TIMEOUT, child.wait()).await;
    let silent = || io::Error::new(io::ErrorKind::TimedOut, format!("it has not answered in {limit:?}"));
    Ok(line.ok_or_else(silent)?.unwrap_or_default())
}
