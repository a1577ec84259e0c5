//! The one thing that a shell is doing, or did last.

use std::time::Duration;

use rustix::process::Signal;
use tokio::time::Instant;

use crate::builtin::terminal::protocol::{Limits, Reason};
use crate::fault::Fault;

/// How long a shell has, after Ctrl-C, to prove that it is back.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(5);
/// A Ctrl-C that falls between two processes is lost, so there is a second one.
const REPEAT_AFTER: Duration = Duration::from_millis(2500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Starting the shell, and taking it to its directory.
    Launch,
    Command,
    /// A line that was entered at the prompt, by a person or through `send`.
    Typed,
}

#[derive(Clone, Debug)]
pub enum JobResult {
    Launched,
    Failed(Fault),
    Exited(i32),
    Interrupted {
        reason: Reason,
        code: Option<i32>,
    },
    Destroyed {
        reason: Reason,
    },
    /// A shell that said no farewell may be alive yet, behind a connection that broke.
    ShellEnded {
        code: i32,
        is_certain: bool,
    },
    Closed,
}

pub struct Interrupt {
    pub reason: Reason,
    at: Instant,
    is_repeated: bool,
}

/// What time alone calls for.
pub enum Due {
    Interrupt(Reason),
    RepeatCtrlC,
    Destroy(Reason),
}

pub struct Job {
    pub kind: Kind,
    began: Instant,
    limits: Limits,
    pub interrupt: Option<Interrupt>,
    /// Ctrl-C is the last thing that was typed.
    pub after_ctrl_c: bool,
    /// Where its output stood when the shell said that it exits.
    pub exit_offset: Option<u64>,
    pub result: Option<JobResult>,
    /// A caller has been given its ending.
    pub is_reported: bool,
}

impl Job {
    pub fn new(kind: Kind, limits: Limits) -> Self {
        Self {
            kind,
            began: Instant::now(),
            limits,
            interrupt: None,
            after_ctrl_c: false,
            exit_offset: None,
            result: None,
            is_reported: false,
        }
    }

    pub fn interrupt(&mut self, reason: Reason) {
        self.interrupt = Some(Interrupt { reason, at: Instant::now(), is_repeated: false });
    }

    pub fn record_repeat(&mut self) {
        self.interrupt.iter_mut().for_each(|interrupt| interrupt.is_repeated = true);
    }

    /// Its ending, now that the shell is back.
    pub fn result_with(&self, code: Option<i32>) -> JobResult {
        match &self.interrupt {
            Some(interrupt) => JobResult::Interrupted { reason: interrupt.reason, code },
            None => JobResult::Exited(code.unwrap_or(128 + Signal::INT.as_raw())),
        }
    }

    pub fn next(&self, silent_since: Instant) -> Option<(Instant, Due)> {
        match &self.interrupt {
            _ if self.result.is_some() => None,
            Some(Interrupt { at, is_repeated: false, .. }) => Some((*at + REPEAT_AFTER, Due::RepeatCtrlC)),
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
