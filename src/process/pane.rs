//! The processes of one terminal session: a shell on a pseudo-terminal of ours, and all that it starts.
//!
//! Whoever holds a [`Pane`] has no other children, so each child is the session's to reap and to end.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null_mut;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{
    Pid, Signal, WaitOptions, {self},
};
use tokio::io::unix::AsyncFd;
use tokio::time::{Instant, sleep};

use super::{KILL_TIMEOUT, RECHECK, os};

/// A terminal that does not block, and that the runtime can wait for.
pub fn watch(terminal: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::io::ioctl_fionbio(&terminal, true)?;
    // SAFETY: an `OwnedFd` is open and the same for as long as it is held.
    Ok(unsafe { AsyncFd::register(terminal) }?)
}

pub struct Pty {
    pub master: AsyncFd<OwnedFd>,
    /// Held open, so that reading the master never fails.
    pub slave: OwnedFd,
}

impl Pty {
    pub fn open() -> io::Result<Self> {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: the name, settings and size may be null, and on success both descriptors are new.
        let (master, slave) = unsafe {
            if libc::openpty(&raw mut master, &raw mut slave, null_mut(), null_mut(), null_mut()) != 0 {
                return Err(io::Error::last_os_error());
            }
            (OwnedFd::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
        };
        fcntl_setfd(&master, FdFlags::CLOEXEC)?;
        fcntl_setfd(&slave, FdFlags::CLOEXEC)?;
        Ok(Self { master: watch(master)?, slave })
    }

    /// Whether a read would return at once. Unlike `FIONREAD`, this counts what is still on its way.
    pub fn has_unread_input(&self) -> bool {
        let mut watched = libc::pollfd { fd: self.slave.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`.
        unsafe { libc::poll(&raw mut watched, 1, 0) == 1 && watched.revents & libc::POLLIN != 0 }
    }
}

/// rustix's `getpgid` does not allow for the kernel's threads, whose group is 0.
pub fn is_in_group(process: Pid, group: Pid) -> bool {
    // SAFETY: it takes any number.
    unsafe { libc::getpgid(process.as_raw_pid()) == group.as_raw_pid() }
}

pub struct Pane {
    /// Until it is reaped.
    shell: Option<Pid>,
}

impl Pane {
    /// Makes this process the one that inherits whatever its shells leave behind.
    pub fn adopt_orphans() -> Self {
        os::set_name(c"chatloop-shell");
        os::become_subreaper();
        Self { shell: None }
    }

    /// Starts `command` in a POSIX session of its own, with `pty` as its terminal.
    pub fn launch(&mut self, mut command: Command, pty: &Pty) -> io::Result<()> {
        command.stdin(pty.slave.try_clone()?).stdout(pty.slave.try_clone()?).stderr(pty.slave.try_clone()?);
        // SAFETY: only async-signal-safe calls are made between fork and exec.
        unsafe {
            command.pre_exec(|| {
                process::setsid()?;
                Ok(process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            });
        }
        self.shell = Some(Pid::from_child(&command.spawn()?));
        Ok(())
    }

    /// Reaps whatever has ended. If the shell is among it, returns its code as a shell would report that.
    pub fn reap(&mut self) -> Option<i32> {
        let mut code = None;
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if self.shell.take_if(|shell| *shell == pid).is_some() {
                code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
            }
        }
        code
    }

    /// Hangs up on every process, and kills what remains after `grace`. Says whether all have gone.
    pub async fn end(&mut self, grace: Duration) -> bool {
        let (kill_at, mut warned) = (Instant::now() + grace, HashSet::new());
        while kill_at.elapsed() < KILL_TIMEOUT {
            self.reap();
            let children: HashSet<_> = os::children().into_iter().chain(self.shell).collect();
            if children.is_empty() {
                return true;
            }
            for child in children {
                let signals: &[_] = match Instant::now() >= kill_at {
                    true => &[Signal::KILL],
                    false if warned.insert(child) => &[Signal::HUP, Signal::TERM, Signal::CONT],
                    false => &[],
                };
                for &signal in signals {
                    let _ = match is_in_group(child, child) {
                        true => process::kill_process_group(child, signal),
                        false => process::kill_process(child, signal),
                    };
                }
            }
            sleep(RECHECK).await;
        }
        false
    }
}
