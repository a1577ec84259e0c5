//! A child process, known by its pid alone. The child is reaped only here, so until then no stranger can have that pid.

use std::io;
use std::process::Command;

use rustix::process::{self, Pid, Signal};
use tokio::runtime::Handle;
use tokio::signal::unix::{self, SignalKind};

use super::orphans;
use super::protocol::Exit;
use crate::os;

/// How a child has ended, without reaping it. `None` while it runs.
pub(super) fn exit_of(child: Pid) -> Option<Exit> {
    let status = os::peek_at(child).ok()??;
    // macOS also reports a child that has only been stopped.
    status.terminating_signal().map(Exit::Signal).or(status.exit_status().map(Exit::Status))
}

/// A child that is dropped goes on, and is reaped in the background. Until then, its pid, group and session are its own.
pub struct Child {
    pid: Pid,
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        Self::of(|| Ok(Pid::from_child(&command.spawn()?)))
    }

    /// A child that the program before this one has started in this process.
    pub fn resume(pid: u32) -> io::Result<Self> {
        let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidData)?;
        os::peek_at(pid)?;
        Self::of(|| Ok(pid))
    }

    fn of(pid: impl FnOnce() -> io::Result<Pid>) -> io::Result<Self> {
        // If our starter ignored SIGCHLD, the kernel would reap the child for us until the signal is caught.
        drop(unix::signal(SignalKind::child())?);
        let pid = pid()?;
        orphans::add_own_child(pid);
        Ok(Self { pid })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Kills a child that leads a process group, and the rest of that group.
    pub fn kill_group(&self) {
        let _ = process::kill_process_group(self.pid, Signal::KILL);
    }

    pub fn signal(&self, signal: Signal) {
        let _ = process::kill_process(self.pid, signal);
    }

    /// Waits for the child's end. Cancel safe.
    pub async fn wait(&self) -> Exit {
        wait(self.pid).await
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let pid = self.pid;
        if orphans::reap(pid) {
            orphans::remove_own_child(pid);
        } else if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move {
                wait(pid).await;
                drop(Self { pid });
            });
        }
    }
}

async fn wait(child: Pid) -> Exit {
    let mut any_ended = unix::signal(SignalKind::child()).expect("it was caught when the child started");
    loop {
        if let Some(exit) = exit_of(child) {
            return exit;
        }
        any_ended.recv().await;
    }
}
