//! Notices that a process has forked, through kqueue. An event names no child, and the kernel refuses to follow
//! children by itself (`kern_event.c`). `posix_spawn` counts as a fork, and a watch outlasts an `exec` (`kern_exec.c`).

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

use rustix::process::Pid;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

const AT_ONCE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 0 };

/// A kqueue, which is readable while it has events. No child inherits it.
pub struct Forks(AsyncFd<OwnedFd>);

impl Forks {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call has no preconditions, and on success the descriptor is new.
        let queue = match unsafe { libc::kqueue() } {
            -1 => return Err(io::Error::last_os_error()),
            fd => unsafe { OwnedFd::from_raw_fd(fd) },
        };
        // SAFETY: an `OwnedFd` is open and the same for as long as it is held.
        Ok(Self(unsafe { AsyncFd::register_with_interest(queue, Interest::READABLE) }?))
    }

    /// The kernel drops a watch only when it has reported the exit, so exits are asked for too.
    pub fn watch(&mut self, pid: Pid) {
        let change = event(pid.as_raw_pid() as usize);
        // SAFETY: the pointer is to one change, and no event is asked for. It fails for a process that has gone.
        unsafe { libc::kevent(self.0.as_raw_fd(), &change, 1, null_mut(), 0, &AT_ONCE) };
    }

    pub async fn next(&mut self) {
        loop {
            let mut ready = self.0.readable().await.expect("the runtime outlives its tasks");
            let (mut happened, mut has_forked) = (event(0), false);
            // SAFETY: the pointer is to room for one event.
            while unsafe { libc::kevent(self.0.as_raw_fd(), null(), 0, &mut happened, 1, &AT_ONCE) } == 1 {
                has_forked |= happened.fflags & libc::NOTE_FORK != 0;
            }
            ready.clear_ready();
            if has_forked {
                return;
            }
        }
    }
}

fn event(pid: usize) -> libc::kevent {
    libc::kevent {
        ident: pid,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD | libc::EV_CLEAR,
        fflags: libc::NOTE_FORK | libc::NOTE_EXIT,
        data: 0,
        udata: null_mut(),
    }
}
