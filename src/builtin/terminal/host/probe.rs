//! Decides whether the foreground processes of a terminal are blocked reading it.
//!
//! Only an ancestor may be allowed to see a process's system call, which is why the shell's parent asks.
//! Where the system does not tell, as for `sudo`, the answer is [`Activity::Unknown`].

use std::os::fd::AsFd;

use rustix::process::Pid;
use rustix::termios::{OutputModes, tcgetattr, tcgetpgrp};

use crate::builtin::terminal::shell::silence::Activity;
use crate::os::{self, posix};
use crate::process::pane::Pty;

const SHELLS: [&str; 5] = ["bash", "zsh", "dash", "ash", "sh"];

/// Identifies a process together with the program that it runs: the stack's address changes with each `exec`.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pid: Pid,
    stack: Option<u64>,
}

impl Identity {
    /// The leader of the terminal's foreground process group.
    pub fn foreground(pty: &Pty) -> Option<Self> {
        let pid = tcgetpgrp(&pty.master).ok()?;
        Some(Self { pid, stack: os::stack_address(pid) })
    }

    pub fn is_foreground(&self, pty: &Pty) -> bool {
        tcgetpgrp(&pty.master) == Ok(self.pid)
    }
}

pub fn activity(pty: &Pty, shell: Option<&Identity>) -> Activity {
    let (Some(foreground), Ok(settings)) = (Identity::foreground(pty), tcgetattr(&pty.slave)) else {
        return Activity::Working;
    };
    if pty.has_unread_input() {
        return Activity::Working;
    }
    // A relay such as ssh turns output processing off. A relay that shares a connection leaves the reading to
    // another process, so in raw mode the absence of a reader proves nothing.
    let is_raw = !settings.output_modes.contains(OutputModes::OPOST);
    let Some(processes) = os::inspectable() else { return Activity::Unknown };
    let mut activity = if is_raw { Activity::Unknown } else { Activity::Working };
    for pid in processes.into_iter().filter(|&pid| posix::is_in_group(pid, foreground.pid)) {
        match os::reads_terminal(pid, pty.slave.as_fd()) {
            Some(false) => {}
            None => activity = Activity::Unknown,
            Some(true) if shell.is_none_or(|shell| shell.pid != pid) => return Activity::ProgramReads,
            Some(true) if shell == Some(&foreground) => return Activity::ShellReads,
            Some(true) => {
                return if is_shell(pid) { Activity::NewShellReads } else { Activity::ProgramReads };
            }
        }
    }
    activity
}

/// Whether the process is an interactive shell. A shell that interprets a script has the script as an
/// argument.
fn is_shell(pid: Pid) -> bool {
    os::name_and_arguments(pid).is_some_and(|(name, arguments)| {
        SHELLS.contains(&name.as_str()) && arguments.iter().all(|word| word.starts_with('-'))
    })
}
