//! Decides whether the foreground processes of a terminal are blocked reading it.
//!
//! Only an ancestor may be allowed to see a process's system call, which is why the shell's parent asks. Where the
//! system does not tell, as for `sudo`, the answer is [`Sight::Unsure`].

use std::os::fd::AsFd;

use rustix::process::Pid;
use rustix::termios::{OutputModes, tcgetattr, tcgetpgrp};

use crate::builtin::terminal::shell::silence::Sight;
use crate::os::{self, posix};
use crate::process::pane::Pty;

const SHELLS: [&str; 5] = ["bash", "zsh", "dash", "ash", "sh"];

/// A process, and the program that it runs: its stack moves with each `exec`.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pid: Pid,
    stack: Option<u64>,
}

impl Identity {
    /// The leader of the process group that has the terminal.
    pub fn in_front(pty: &Pty) -> Option<Self> {
        let pid = tcgetpgrp(&pty.master).ok()?;
        Some(Self { pid, stack: os::stack_address(pid) })
    }

    pub fn is_in_front(&self, pty: &Pty) -> bool {
        tcgetpgrp(&pty.master) == Ok(self.pid)
    }
}

pub fn look(pty: &Pty, shell: Option<&Identity>) -> Sight {
    let (Some(front), Ok(settings)) = (Identity::in_front(pty), tcgetattr(&pty.slave)) else {
        return Sight::Working;
    };
    if pty.has_unread_input() {
        return Sight::Working;
    }
    // A relay passes output on untouched. One that shares a connection leaves the reading to another process.
    let is_raw = !settings.output_modes.contains(OutputModes::OPOST);
    let mut sight = if is_raw || front.stack.is_none() && !os::can_see_system_calls() {
        Sight::Unsure
    } else {
        Sight::Working
    };
    for pid in os::all_pids().filter(|&pid| posix::is_in_group(pid, front.pid)) {
        match os::reads_terminal(pid, pty.slave.as_fd()) {
            Some(false) => {}
            None => sight = Sight::Unsure,
            Some(true) if shell.is_none_or(|shell| shell.pid != pid) => return Sight::ProgramReads,
            Some(true) if shell == Some(&front) => return Sight::ShellReads,
            Some(true) => return if is_shell(pid) { Sight::NewShellReads } else { Sight::ProgramReads },
        }
    }
    sight
}

/// Whether the process is an interactive shell. A shell that interprets a script has the script as an argument.
fn is_shell(pid: Pid) -> bool {
    os::name_and_arguments(pid).is_some_and(|(name, arguments)| {
        SHELLS.contains(&name.as_str()) && arguments.iter().all(|word| word.starts_with('-'))
    })
}
