//! A child process, known by its pid alone. The child is reaped only here, so until then no stranger can have that pid.

use std::io;
use std::process::Command;

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use tokio::runtime::Handle;
use tokio::signal::unix::{self, SignalKind};

use super::orphans;

/// A child that is dropped goes on, and is reaped in the background.
pub struct Child {
    pid: Pid,
    /// Set once the child has been reaped.
    has_succeeded: Option<bool>,
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        Self::of(|| Ok(Pid::from_child(&command.spawn()?)))
    }

    /// A child that the program before this one has started in this process.
    pub fn resume(pid: u32) -> io::Result<Self> {
        let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidData)?;
        // This fails for any process but a child that is yet to be reaped.
        process::waitid(
            WaitId::Pid(pid),
            WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
        )?;
        Self::of(|| Ok(pid))
    }

    fn of(pid: impl FnOnce() -> io::Result<Pid>) -> io::Result<Self> {
        // If our starter ignored SIGCHLD, the kernel would reap the child for us until the signal is caught.
        drop(unix::signal(SignalKind::child())?);
        let pid = pid()?;
        orphans::add_own_child(pid);
        Ok(Self { pid, has_succeeded: None })
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    /// Kills a child that leads a process group, and the rest of that group.
    pub fn kill_group(&self) {
        if self.has_succeeded.is_none() {
            let _ = process::kill_process_group(self.pid, Signal::KILL);
        }
    }

    pub fn signal(&self, signal: Signal) {
        if self.has_succeeded.is_none() {
            let _ = process::kill_process(self.pid, signal);
        }
    }

    /// Waits for the child's end, and returns whether it has exited successfully. Cancel safe.
    pub async fn wait(&mut self) -> bool {
        match self.has_succeeded {
            Some(has_succeeded) => has_succeeded,
            None => *self.has_succeeded.insert(reap(self.pid).await),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let (None, Ok(runtime)) = (self.has_succeeded, Handle::try_current()) {
            runtime.spawn(reap(self.pid));
        }
    }
}

async fn reap(child: Pid) -> bool {
    let mut any_ended = unix::signal(SignalKind::child()).expect("it was caught when the child started");
    loop {
        let Some(ended) = process::waitpid(Some(child), WaitOptions::NOHANG).transpose() else {
            any_ended.recv().await;
            continue;
        };
        orphans::remove_own_child(child);
        return ended.is_ok_and(|(_, status)| status.exit_status() == Some(0));
    }
}
