//! The processes of one terminal session: a shell on a pseudo-terminal, and all that the shell starts.
//!
//! The process that holds a [`Pane`] has no other children, so the pane may reap and end every child.

use std::collections::HashSet;
use std::convert::Infallible;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::{Instant, sleep};

use super::child::exit_of;
use super::descendants::{Descendant, Descendants};
use super::timeouts::{KILL_TIMEOUT, POLL_INTERVAL};
use crate::os::{self, posix};
use crate::random;

const TAG_VARIABLE: &str = "CHAT_LOOP_SESSION_TAG";
/// More output than a terminal holds.
const MAX_UNREAD: usize = 128 << 10;

pub struct Pty {
    /// Registered for reading only. It would be reported as writable whenever the shell has read a character.
    pub master: AsyncFd<OwnedFd>,
    /// Held open, so that reading the master never fails.
    pub slave: OwnedFd,
}

impl Pty {
    pub fn open() -> io::Result<Self> {
        let (master, slave) = posix::open_pty()?;
        Ok(Self { master: posix::register(master, Interest::READABLE)?, slave })
    }

    /// Waits until the terminal takes more input.
    pub async fn wait_for_room(&self) -> io::Result<()> {
        posix::watch_for_room(self.master.get_ref().try_clone()?.into())?.writable().await.map(drop)
    }

    pub fn has_unread_input(&self) -> bool {
        posix::is_readable(self.slave.as_fd())
    }
}

/// Appends what can be read now, up to about `limit` bytes. Returns whether nothing is left to read.
pub fn read_available(fd: impl AsFd, buffer: &mut Vec<u8>, limit: usize) -> bool {
    // A terminal returns at most this much from one read.
    let mut piece = [0; 4096];
    while buffer.len() < limit {
        match rustix::io::read(&fd, &mut piece) {
            Ok(0) | Err(_) => return true,
            Ok(len) => buffer.extend_from_slice(&piece[..len]),
        }
    }
    false
}

pub struct Pane {
    /// Their root is the shell.
    descendants: Descendants,
    /// The value of [`TAG_VARIABLE`], where orphans are not adopted.
    tag: Option<String>,
}

impl Pane {
    /// Makes this process the one that answers for whatever its shells leave behind.
    pub fn claim_orphans() -> Self {
        os::set_name(c"chatloop-shell");
        let tag = (!os::CAN_ADOPT_ORPHANS).then(random::id);
        Self { descendants: Descendants::claim(tag.as_ref().map(|tag| format!("{TAG_VARIABLE}={tag}"))), tag }
    }

    /// Starts `command` in a POSIX session of its own, with `pty` as its terminal.
    pub fn launch(&mut self, mut command: Command, pty: &Pty) -> io::Result<()> {
        command.stdin(pty.slave.try_clone()?).stdout(pty.slave.try_clone()?).stderr(pty.slave.try_clone()?);
        command.envs(self.tag.iter().map(|tag| (TAG_VARIABLE, tag)));
        posix::on_own_terminal(&mut command);
        self.descendants.set_child(Pid::from_child(&command.spawn()?));
        Ok(())
    }

    /// Keeps track of the shell's descendants for as long as it is polled. Cancel safe.
    pub async fn follow(&mut self) -> Infallible {
        self.descendants.follow().await
    }

    pub fn signal_shell(&self, signal: Signal) {
        if let Some(shell) = self.descendants.child() {
            Descendant::Child(shell).signal(signal);
        }
    }

    pub fn reap_orphans(&self) {
        self.descendants.reap_adopted();
    }

    /// If the shell has exited, reaps it and returns its exit code as another shell would report it.
    pub fn reap(&mut self) -> Option<i32> {
        let exit = exit_of(self.descendants.child()?)?;
        self.descendants.reap_child();
        Some(exit.code().into())
    }

    /// Sends HUP and TERM to every process, and kills those that remain after `grace`. Returns whether all have exited.
    ///
    /// What they print to `pty` meanwhile is dropped. On macOS, a shell does not finish its exit until that is read.
    pub async fn end(&mut self, grace: Duration, pty: Option<&Pty>) -> bool {
        let kill_at = Instant::now() + grace;
        let mut warned = HashSet::new();
        while kill_at.elapsed() < KILL_TIMEOUT {
            if let Some(pty) = pty {
                read_available(&pty.master, &mut Vec::new(), MAX_UNREAD);
            }
            self.reap();
            let shell = self.descendants.child().map(Descendant::Child);
            let orphans = self.descendants.orphans();
            if shell.is_none() && !matches!(orphans, Ok(Some(_))) {
                return orphans.is_ok();
            }
            for process in orphans.into_iter().flatten().flatten().chain(shell) {
                let signals: &[_] = match Instant::now() >= kill_at {
                    true => &[Signal::KILL],
                    false if warned.insert(process) => &[Signal::HUP, Signal::TERM, Signal::CONT],
                    false => &[],
                };
                for &signal in signals {
                    self.descendants.signal_with_group(process, signal);
                }
            }
            sleep(POLL_INTERVAL).await;
        }
        false
    }
}
