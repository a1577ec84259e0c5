//! Decides whether the foreground processes of a terminal are blocked reading it.
//!
//! Only an ancestor may be allowed to see a process's system call, which is why the shell's parent asks.
//! Where the system does not tell, as for `sudo`, the answer is [`Activity::Unknown`].

use std::os::fd::AsFd;

use rustix::process::Pid;
use rustix::termios::{LocalModes, OutputModes, tcgetattr, tcgetpgrp};

use crate::builtin::terminal::shell::silence::{Activity, Probe};
use crate::os::{self, posix};
use crate::process::pane::Pty;

const SHELLS: [&str; 5] = ["bash", "zsh", "dash", "ash", "sh"];

/// Identifies a process together with the program that it runs: the stack's address changes with each `exec`.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub pid: Pid,
    stack: Option<u64>,
}

impl Identity {
    /// The leader of the terminal's foreground process group.
    pub fn foreground(pty: &Pty) -> Option<Self> {
        let pid = tcgetpgrp(&pty.master).ok()?;
        Some(Self { pid, stack: os::stack_address(pid) })
    }

    /// Whether the process is a fork of this one that runs no other program.
    pub fn has_copy(&self, pid: Pid) -> bool {
        pid != self.pid && self.stack.is_some() && os::stack_address(pid) == self.stack
    }

    pub fn is_foreground(&self, pty: &Pty) -> bool {
        tcgetpgrp(&pty.master) == Ok(self.pid)
    }
}

pub fn probe(pty: &Pty, shell: Option<&Identity>) -> Probe {
    let (Some(foreground), Ok(settings)) = (Identity::foreground(pty), tcgetattr(&pty.slave)) else {
        return Probe::WORKING;
    };
    if pty.has_unread_input() {
        return Probe::WORKING;
    }
    // A relay such as ssh turns output processing off. A relay that shares a connection leaves the reading to
    // another process, so in raw mode the absence of a reader proves nothing.
    let is_raw = !settings.output_modes.contains(OutputModes::OPOST);
    let without_reader = if is_raw { Activity::Unknown } else { Activity::Working };
    let hides_input = settings.local_modes & (LocalModes::ICANON | LocalModes::ECHO) == LocalModes::ICANON;
    Probe { activity: activity(pty, &foreground, shell).unwrap_or(without_reader), hides_input }
}

/// `None` if it is certain that no process reads the terminal.
fn activity(pty: &Pty, foreground: &Identity, shell: Option<&Identity>) -> Option<Activity> {
    let Some(processes) = os::inspectable() else { return Some(Activity::Unknown) };
    let mut activity = None;
    for pid in possible_readers(processes, foreground.pid) {
        let is_own_shell = shell.is_some_and(|shell| shell.pid == pid);
        match os::reads_terminal(pid, pty.slave.as_fd()) {
            Some(false) => {}
            None => activity = Some(Activity::Unknown),
            Some(true) if is_own_shell && shell == Some(foreground) => return Some(Activity::ShellReads),
            Some(true) if !is_shell(pid) => return Some(Activity::ProgramReads),
            Some(true) if is_own_shell => return Some(Activity::NewShellReads),
            Some(true) => return Some(Activity::OtherShellReads),
        }
    }
    activity
}

/// The foreground process group, and the descendants of its members that have left the terminal's session, as under
/// `su -c` or `setsid`. Job control does not keep those from reading.
fn possible_readers(processes: Vec<Pid>, group: Pid) -> Vec<Pid> {
    let members: Vec<_> = processes.into_iter().filter(|&pid| posix::is_in_group(pid, group)).collect();
    let session = |pid| os::process(pid).ok().flatten().map(|process| process.session);
    let own_session = members.first().and_then(|&member| session(member));
    let mut readers = members;
    let mut next = 0;
    while let Some(&parent) = readers.get(next) {
        readers.extend(os::children_of(parent).into_iter().filter(|&child| session(child) != own_session));
        next += 1;
    }
    readers
}

/// Whether the process is an interactive shell. A shell that interprets a script has the script as an
/// argument.
fn is_shell(pid: Pid) -> bool {
    os::name_and_arguments(pid).is_some_and(|(name, arguments)| {
        SHELLS.contains(&name.as_str()) && arguments.iter().all(|word| word.starts_with('-'))
    })
}
