//! Asks Linux whether the processes in front on a terminal are blocked reading it.
//!
//! Only an ancestor may see a process's system call where Yama is on, which is why the shell's parent asks.
//! Where `/proc` does not tell, as of `sudo` or on another system, the answer is [`Sight::Unsure`].

use std::fs;

use rustix::process::Pid;
use rustix::termios::{OutputModes, tcgetattr, tcgetpgrp};

use super::reading::{Process, Reads};
use crate::builtin::terminal::shell::silence::Sight;
use crate::process::pane::{Pty, is_in_group};
use crate::state_dir::names_in;

const SHELLS: [&str; 5] = ["bash", "zsh", "dash", "ash", "sh"];

/// A process, and the program that it runs: its stack moves with each `exec`.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pid: Pid,
    stack: Option<String>,
}

impl Identity {
    /// The leader of the process group that has the terminal.
    pub fn in_front(pty: &Pty) -> Option<Self> {
        let pid = tcgetpgrp(&pty.master).ok()?;
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        let stack =
            stat.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(25)).map(String::from);
        Some(Self { pid, stack })
    }

    pub fn is_in_front(&self, pty: &Pty) -> bool {
        tcgetpgrp(&pty.master) == Ok(self.pid)
    }
}

pub fn look(pty: &Pty, shell: Option<&Identity>) -> Sight {
    let (Some(front), Ok(settings), Ok(terminal)) =
        (Identity::in_front(pty), tcgetattr(&pty.slave), rustix::fs::fstat(&pty.slave))
    else {
        return Sight::Working;
    };
    if pty.has_unread_input() {
        return Sight::Working;
    }
    // A relay passes output on untouched. One that shares a connection leaves the reading to another process.
    let is_raw = !settings.output_modes.contains(OutputModes::OPOST);
    let mut sight =
        if is_raw || front.stack.is_none() && !has_proc() { Sight::Unsure } else { Sight::Working };
    let everyone = names_in("/proc".as_ref()).filter_map(|name| Pid::from_raw(name.parse().ok()?));
    for pid in everyone.filter(|&pid| is_in_group(pid, front.pid)) {
        match (Process { pid, terminal: terminal.st_rdev as _ }).reads(is_raw) {
            Reads::No => {}
            Reads::Perhaps => sight = Sight::Unsure,
            Reads::Yes if shell.is_none_or(|shell| shell.pid != pid) => return Sight::ProgramReads,
            Reads::Yes if shell == Some(&front) => return Sight::ShellReads,
            Reads::Yes => return if is_shell(pid) { Sight::NewShellReads } else { Sight::ProgramReads },
        }
    }
    sight
}

fn has_proc() -> bool {
    fs::exists("/proc/self/syscall").unwrap_or(false)
}

/// As opposed to a script that a shell interprets, whose name it would have.
fn is_shell(pid: Pid) -> bool {
    let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
    let words = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let has_script = words.split_terminator('\0').skip(1).any(|word| !word.starts_with('-'));
    SHELLS.contains(&name.trim_end()) && !has_script
}
