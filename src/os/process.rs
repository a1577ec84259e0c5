//! What every system says about a process.

use std::io;

use rustix::process::{Pid, WaitId, WaitIdOptions, WaitIdStatus, waitid};

/// Names one process for good, which a pid does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProcessId {
    pub pid: Pid,
    /// No process that started later has a smaller number. An `exec` keeps it.
    pub birth: u64,
}

#[derive(Clone, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub name: String,
    /// `None` for what lies outside this container, as with `group` and `session`.
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub session: Option<Pid>,
    /// The `birth` of the parent that the process had at its fork or last `exec`, even if that parent has gone.
    /// `None` on a system where two processes can have one `birth`.
    pub parent_birth: Option<u64>,
}

/// What there is to report of a child, without waiting for it or reaping it. Fails for any process but a child that is
/// yet to be reaped.
pub fn peek_at(child: Pid) -> io::Result<Option<WaitIdStatus>> {
    Ok(waitid(WaitId::Pid(child), WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT)?)
}
