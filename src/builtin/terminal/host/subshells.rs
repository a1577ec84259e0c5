//! Interrupts a command while a subshell runs a part of it, as for `(pytest; deploy)`.
//!
//! A subshell of bash keeps no traps, and goes on with its script if a program catches Ctrl-C. So it is ended. The shell
//! then no longer waits for that program, and the host does.

use rustix::process::{Pid, Signal};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

use super::probe::Identity;
use crate::os::{self, ProcessId, posix};
use crate::process::pane::Pty;

/// The interrupted programs of subshells that have been ended.
#[derive(Default)]
pub struct Stragglers(Vec<ProcessId>);

impl Stragglers {
    /// If a subshell of `shell` is in the foreground, ends it and does what Ctrl-C does. The key itself would come too
    /// late, when the shell is in the foreground again.
    pub fn interrupt(shell: &Identity, pty: &Pty) -> Option<Self> {
        let group = tcgetpgrp(&pty.master).ok()?;
        let members = os::inspectable()?.into_iter().filter(|&pid| posix::is_in_group(pid, group));
        let members: Vec<_> = members.filter_map(identify).collect();
        let subshells: Vec<_> = members.iter().filter(|member| shell.has_copy(member.pid)).collect();
        if subshells.is_empty() {
            return None;
        }
        let programs = subshells.iter().flat_map(|subshell| awaited_children(subshell.pid)).collect();
        let _ = tcflush(&pty.slave, QueueSelector::IFlush);
        // This is the one fatal signal about which a shell prints nothing.
        subshells.into_iter().for_each(|&subshell| os::signal(subshell, Signal::PIPE));
        members.iter().for_each(|&member| os::signal(member, Signal::INT));
        Some(Self(programs))
    }

    pub fn have_exited(&mut self) -> bool {
        self.0.retain(|id| identify(id.pid) == Some(*id));
        self.0.is_empty()
    }
}

/// A subshell's children, without its background jobs. It starts those with SIGINT ignored.
fn awaited_children(subshell: Pid) -> impl Iterator<Item = ProcessId> {
    let is_job = move |&child: &Pid| os::ignores(child, Signal::INT) && !os::ignores(subshell, Signal::INT);
    os::children_of(subshell).into_iter().filter(move |child| !is_job(child)).filter_map(identify)
}

fn identify(pid: Pid) -> Option<ProcessId> {
    Some(os::process(pid).ok()??.id)
}
