//! A shell's current or latest job: its kind, its time limits and its result.

use std::time::Duration;

use rustix::process::Signal;
use tokio::time::Instant;

use super::stop::Stop;
use crate::builtin::terminal::protocol::{Limits, Reason};
use crate::fault::Fault;

/// How long a shell has, after Ctrl-C, to prove that it reads commands again.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a change of the window's size gets to reach a remote shell. It may take another way than the keys do.
const RESIZE_TIME: Duration = Duration::from_millis(200);
/// When Ctrl-C is pressed a second time. A Ctrl-C that falls between two processes is lost.
const REPEAT_AFTER: Duration = Duration::from_millis(2500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Starting the shell, and moving it to its directory.
    Launch,
    Command,
    /// A line that was entered at the prompt, by the user or through `send`.
    Typed,
}

#[derive(Clone, Debug)]
pub enum JobResult {
    Launched,
    /// The command has started a shell, which now takes the commands.
    Nested,
    Failed(Fault),
    Exited(i32),
    Interrupted {
        reason: Reason,
        code: Option<i32>,
    },
    Destroyed {
        reason: Reason,
    },
    /// The launched program has exited. If the shell did not announce its exit, it may still be alive behind
    /// a broken connection, and `is_certain` is false.
    ShellEnded {
        code: i32,
        is_certain: bool,
    },
    Closed,
}

pub struct Interrupt {
    pub reason: Reason,
    at: Instant,
    /// How often Ctrl-C has been pressed.
    presses: u8,
}

/// The step that a job needs when one of its timeouts passes.
pub enum Due {
    Interrupt(Reason),
    CtrlC,
    GiveUpNesting,
    Destroy(Reason),
}

pub struct Job {
    pub kind: Kind,
    began: Instant,
    limits: Limits,
    pub stop: Stop,
    /// Whether a shell that the command starts is to take the later commands.
    pub may_nest: bool,
    /// Whether such a shell has failed to answer the setup script.
    pub has_failed_to_nest: bool,
    /// Whether the shell could not enter the command's directory.
    pub lacks_directory: bool,
    pub interrupt: Option<Interrupt>,
    /// Whether the last key typed was Ctrl-C.
    pub after_ctrl_c: bool,
    /// The offset of the output at which the shell announced that it exits.
    pub exit_offset: Option<u64>,
    pub result: Option<JobResult>,
    /// Whether a caller has received the result.
    pub is_reported: bool,
}

impl Job {
    pub fn new(kind: Kind, limits: Limits) -> Self {
        Self {
            kind,
            began: Instant::now(),
            limits,
            stop: Stop::default(),
            may_nest: false,
            has_failed_to_nest: false,
            lacks_directory: false,
            interrupt: None,
            after_ctrl_c: false,
            exit_offset: None,
            result: None,
            is_reported: false,
        }
    }

    pub fn interrupt(&mut self, reason: Reason) {
        self.interrupt = Some(Interrupt { reason, at: Instant::now(), presses: 0 });
    }

    pub fn record_ctrl_c(&mut self) {
        if let Some(interrupt) = &mut self.interrupt {
            interrupt.presses += 1;
        }
    }

    /// The job's result, for a shell that has returned to its prompt with the status `code`.
    pub fn result_with(&self, code: Option<i32>) -> JobResult {
        match &self.interrupt {
            Some(interrupt) => JobResult::Interrupted { reason: interrupt.reason, code },
            None => JobResult::Exited(code.unwrap_or(128 + Signal::INT.as_raw())),
        }
    }

    /// The job's next timeout, and the step that is due then.
    pub fn next(&self, silent_since: Instant) -> Option<(Instant, Due)> {
        match &self.interrupt {
            _ if self.result.is_some() => None,
            Some(Interrupt { at, presses: 0, .. }) => Some((*at + RESIZE_TIME, Due::CtrlC)),
            Some(Interrupt { at, presses: 1, .. }) => Some((*at + REPEAT_AFTER, Due::CtrlC)),
            Some(Interrupt { at, reason, .. }) => Some((*at + INTERRUPT_TIMEOUT, Due::Destroy(*reason))),
            None => {
                let wall_clock = self.limits.wall_clock.map(|limit| (self.began + limit, Reason::Timeout));
                let silence = self.limits.silence.map(|limit| (silent_since + limit, Reason::IdleTimeout));
                let (at, reason) = wall_clock.into_iter().chain(silence).min_by_key(|(at, _)| *at)?;
                Some((at, Due::Interrupt(reason)))
            }
        }
    }
}
