//! The phases of a shell, and what each means for its output and its timeouts.

use std::time::Duration;

use tokio::time::Instant;

use super::job::{Due, Job, JobResult};
use crate::builtin::terminal::protocol::Reason;

/// How long a shell that was not interrupted may take to answer the setup script again.
const SYNC_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a nested shell may take to answer the setup script.
const NESTING_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Phase {
    /// The program has started, and no shell has answered yet.
    Launching {
        setup_attempts: u8,
        setup_sent_at: Instant,
    },
    /// The shell is at its prompt. While `keeps_output` is set, output comes from a background job and is
    /// stored; otherwise it is the prompt or an echo.
    Idle {
        keeps_output: bool,
    },
    /// A command is being typed. `rest` holds its remaining lines, and input is `held` until it has begun.
    Typing {
        command: String,
        rest: String,
        held: Vec<u8>,
    },
    Running,
    /// The setup script has been typed again. When the shell answers it, the job ends with the result `then`.
    Syncing {
        then: JobResult,
        since: Instant,
    },
    /// The setup script has been typed into a shell that the command has started.
    Nesting {
        since: Instant,
    },
    Ended,
}

impl Phase {
    /// Whether the shell has a command, which may not have begun yet.
    pub fn has_command(&self) -> bool {
        matches!(self, Self::Typing { .. } | Self::Running)
    }

    /// Whether the setup script is being typed into a shell that has run a command or was started by one.
    pub fn is_syncing(&self) -> bool {
        matches!(self, Self::Syncing { .. } | Self::Nesting { .. })
    }

    /// Whether output is shown in the pane. It is not if it is the echo of the framing or of the setup script.
    pub fn shows_output(&self) -> bool {
        matches!(self, Self::Idle { .. }) || self.stores_output()
    }

    pub fn stores_output(&self) -> bool {
        matches!(self, Self::Idle { keeps_output: true } | Self::Launching { .. } | Self::Running)
    }

    /// The next timeout of this phase or of `job`, and the step that is due then.
    pub fn next_due(&self, job: &Job, silent_since: Instant) -> Option<(Instant, Due)> {
        match *self {
            Self::Syncing { since, .. } if job.interrupt.is_none() => {
                Some((since + SYNC_TIMEOUT, Due::Destroy(Reason::Lost)))
            }
            Self::Nesting { since } => Some((since + NESTING_TIMEOUT, Due::GiveUpNesting)),
            _ => job.next(silent_since),
        }
    }
}
