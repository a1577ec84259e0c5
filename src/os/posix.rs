//! Safe wrappers for the POSIX calls that the standard library and rustix leave `unsafe`.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

static INHERITED_FILE_LIMIT: OnceLock<Option<u64>> = OnceLock::new();

/// The limit on open files as it was before [`raise_file_limit`].
pub fn inherited_file_limit() -> Option<u64> {
    *INHERITED_FILE_LIMIT.get_or_init(|| process::getrlimit(Resource::Nofile).current)
}

/// For a process that had raised its limit before it turned into this program.
pub fn set_inherited_file_limit(limit: Option<u64>) {
    let _ = INHERITED_FILE_LIMIT.set(limit);
}

/// Raises the limit on open files as far as is allowed, to make room for many clients.
pub fn raise_file_limit() {
    inherited_file_limit();
    let limit = process::getrlimit(Resource::Nofile);
    // macOS may refuse "unlimited", which is its usual maximum. Its manual says to ask for OPEN_MAX instead.
    let most = limit.maximum.or(limit.current.map(|current| current.max(10_240)));
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: most, ..limit });
}

/// Replaces this process with `command`, which inherits `fds`. If that fails, the process is as it was.
pub fn exec_keeping(command: &mut Command, fds: &[RawFd]) -> io::Error {
    let set_flags = |flags: libc::c_int| {
        for &fd in fds {
            // SAFETY: `fcntl` accepts any number, and the flags are restored before any other code can see them.
            unsafe { libc::fcntl(fd, libc::F_SETFD, flags) };
        }
    };
    set_flags(0);
    let error = command.exec();
    set_flags(libc::FD_CLOEXEC);
    // SAFETY: this restores what Rust programs start with, and what `exec` has reset.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    error
}

/// Takes ownership of a descriptor that the parent process has left open. `None` if there is no such descriptor.
pub fn inherit(fd: RawFd) -> Option<OwnedFd> {
    // SAFETY: `fcntl` accepts any number. A descriptor without close-on-exec was not opened by Rust, so it was
    // inherited and has no other owner in this process.
    unsafe {
        let is_inherited =
            libc::fcntl(fd, libc::F_GETFD) == 0 && libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) == 0;
        is_inherited.then(|| OwnedFd::from_raw_fd(fd))
    }
}

/// Keeps from the next program every descriptor that this process was started with, but for the standard streams.
pub fn close_inherited_on_exec() {
    close_fds::set_fds_cloexec(3, &[]);
}

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only fills that in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.as_raw(), null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// This process's group. The number is 0 for a group that lies outside the process's container.
pub fn own_group() -> i32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::getpgrp() }
}

/// rustix's `getpgid` does not allow for the kernel's threads, whose group is 0.
pub fn is_in_group(process: Pid, group: Pid) -> bool {
    // SAFETY: the call accepts any number.
    unsafe { libc::getpgid(process.as_raw_pid()) == group.as_raw_pid() }
}

/// Makes `command` start in a POSIX session of its own.
pub fn in_new_session(command: &mut Command) {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(process::setsid().map(drop)?)) };
}

/// Makes `command` start in a POSIX session of its own, whose controlling terminal is its standard input.
pub fn on_own_terminal(command: &mut Command) {
    in_new_session(command);
    // SAFETY: `ioctl` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(process::ioctl_tiocsctty(rustix::stdio::stdin())?)) };
}

/// Makes `command` fork once more and keep only its standard streams. The child that the caller sees exits at once,
/// so the program is nobody's child.
pub fn as_daemon(command: &mut Command) {
    in_new_session(command);
    // SAFETY: only async-signal-safe calls are made between fork and exec.
    unsafe {
        command.pre_exec(|| {
            match libc::fork() {
                -1 => return Err(io::Error::last_os_error()),
                0 => close_fds::set_fds_cloexec(3, &[]),
                _ => libc::_exit(0),
            }
            Ok(())
        });
    }
}

/// Makes `command` start with default signal handling. A signal that our starter ignored (`nohup`, `&`) would
/// otherwise stay ignored.
pub fn with_default_signals(command: &mut Command) {
    // SAFETY: `signal` is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            for number in 1..32 {
                libc::signal(number, libc::SIG_DFL);
            }
            Ok(())
        });
    }
}

/// Makes `command` start with `max_files`, and die with its parent where the system offers that.
pub fn as_supervised(command: &mut Command, max_files: Option<u64>) {
    let limit = Rlimit { current: max_files, ..process::getrlimit(Resource::Nofile) };
    // SAFETY: only async-signal-safe calls are made between fork and exec.
    unsafe {
        command.pre_exec(move || {
            super::on_parent_death(Signal::KILL);
            Ok(process::setrlimit(Resource::Nofile, limit)?)
        });
    }
}

/// Opens a pseudo-terminal, and returns its master and its slave.
pub fn open_pty() -> io::Result<(OwnedFd, OwnedFd)> {
    let mut master = 0;
    let mut slave = 0;
    // SAFETY: the name, settings and size may be null, and on success both descriptors are new.
    let (master, slave) = unsafe {
        if libc::openpty(&raw mut master, &raw mut slave, null_mut(), null_mut(), null_mut()) != 0 {
            return Err(io::Error::last_os_error());
        }
        (OwnedFd::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
    };
    fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    fcntl_setfd(&slave, FdFlags::CLOEXEC)?;
    Ok((master, slave))
}

/// Makes a terminal non-blocking, and registers it with the runtime.
pub fn register(terminal: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::io::ioctl_fionbio(&terminal, true)?;
    // SAFETY: an `OwnedFd` is open and the same for as long as it is held.
    Ok(unsafe { AsyncFd::register_with_interest(terminal, interest) }?)
}

/// Registers a descriptor with the runtime, for writing only.
pub fn watch_for_room(fd: Arc<OwnedFd>) -> io::Result<AsyncFd<Arc<OwnedFd>>> {
    // SAFETY: an `OwnedFd` is open and the same for as long as it is held.
    Ok(unsafe { AsyncFd::register_with_interest(fd, Interest::WRITABLE) }?)
}

/// Whether a read would return at once. Unlike `FIONREAD`, this counts input that a terminal is still processing.
pub fn is_readable(fd: BorrowedFd) -> bool {
    poll(fd, libc::POLLIN) & libc::POLLIN != 0
}

/// Whether nobody is left to read what is written to a pipe or socket.
pub fn is_hung_up(fd: BorrowedFd) -> bool {
    poll(fd, libc::POLLOUT) & (libc::POLLHUP | libc::POLLERR) != 0
}

fn poll(fd: BorrowedFd, events: libc::c_short) -> libc::c_short {
    let mut watched = libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`.
    unsafe { libc::poll(&raw mut watched, 1, 0) };
    watched.revents
}
