//! This process's standard streams, as descriptors that can be polled.
//!
//! A pipe or socket is used as it is, with no thread between it and its user. A file or terminal
//! cannot be polled, or not without changing it for the shell, so a thread copies it through a pipe.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread;

use rustix::fs::{self, FileType, OFlags};
use tokio::task::JoinHandle;

/// Restores the flags of stdin and stdout when dropped. Other processes may share those streams, and expect them to
/// block.
pub struct StdioGuard {
    flags: [OFlags; 2],
    copier: Option<JoinHandle<io::Result<()>>>,
}

/// Returns the input, the output, and the guard that restores both.
pub fn borrow() -> io::Result<(OwnedFd, OwnedFd, StdioGuard)> {
    let stdin = io::stdin();
    let stdout = io::stdout();
    let flags = [fs::fcntl_getfl(&stdin)?, fs::fcntl_getfl(&stdout)?];
    let input = match pollable(stdin.as_fd())? {
        Some(input) => input,
        None => {
            let (input, mut copy) = io::pipe()?;
            thread::spawn(move || io::copy(&mut io::stdin(), &mut copy));
            input.into()
        }
    };
    let (output, copier) = match pollable(stdout.as_fd())? {
        Some(output) => (output, None),
        None => {
            let (mut copy, output) = io::pipe()?;
            let copy = move || io::copy(&mut copy, &mut io::stdout()).and_then(|_| io::stdout().flush());
            (output.into(), Some(tokio::task::spawn_blocking(copy)))
        }
    };
    Ok((input, output, StdioGuard { flags, copier }))
}

impl StdioGuard {
    /// Waits until all output has been copied to stdout. Call this after closing the output.
    pub async fn flush(&mut self) -> io::Result<()> {
        if let Some(copier) = self.copier.take() { copier.await? } else { Ok(()) }
    }
}

impl Drop for StdioGuard {
    fn drop(&mut self) {
        let _ = fs::fcntl_setfl(io::stdin(), self.flags[0]);
        let _ = fs::fcntl_setfl(io::stdout(), self.flags[1]);
    }
}

fn pollable(stream: BorrowedFd) -> io::Result<Option<OwnedFd>> {
    let kind = FileType::from_raw_mode(fs::fstat(stream)?.st_mode);
    matches!(kind, FileType::Fifo | FileType::Socket).then(|| stream.try_clone_to_owned()).transpose()
}
