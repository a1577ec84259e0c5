//! A call that waits for something to happen in the shell: when it has happened, and what the reply is.

use tokio::time::Instant;

use super::call::Call;
use super::report;
use crate::builtin::terminal::name::Name;
use crate::builtin::terminal::protocol::{Description, Opened, Reply, Report};
use crate::builtin::terminal::shell::Shell;
use crate::builtin::terminal::shell::job::{JobResult, Kind};
use crate::builtin::terminal::shell::silence::Waiting;
use crate::fault::Result;

pub struct Waiter {
    pub call: Call,
    pub kind: ReplyKind,
}

/// The reply that a waiter wants.
pub enum ReplyKind {
    Opened { reused: bool },
    Output(OutputRequest),
    Drawn,
    Description,
}

impl ReplyKind {
    /// Whether the reply can be sent before the call's deadline.
    pub fn is_ready(&self, shell: &Shell) -> bool {
        let Shell { job, silence, .. } = shell;
        // A shell is reported as destroyed only after the host has carried that action out.
        let has_ended = job.result.is_some() && shell.action.is_none();
        match self {
            Self::Opened { .. } => has_ended || job.kind != Kind::Launch || silence.waiting.is_some(),
            Self::Output(OutputRequest { from, limit, has_explicit_wait, .. }) => {
                let has_page = limit.is_some_and(|limit| shell.output.end() >= from + limit);
                let is_old_guess = silence.waiting == Some(Waiting::Probably) && silence.is_reported;
                has_ended || has_page || (silence.waiting.is_some() && !(is_old_guess && *has_explicit_wait))
            }
            Self::Drawn => shell.display.is_drawn(),
            Self::Description => true,
        }
    }

    /// Builds the reply, and records in `shell` what has now been reported.
    pub fn into_reply(self, session: &Name, shell: &mut Shell, last_use: Instant) -> Result<Reply> {
        Ok(match self {
            Self::Opened { reused } => Reply::Opened(opened(session, shell, reused)?),
            Self::Output(request) => Reply::Report(request.into_report(session, shell)?),
            Self::Drawn => Reply::Drawn,
            Self::Description => Reply::Described(description(session, shell, last_use)),
        })
    }
}

#[derive(Default)]
pub struct OutputRequest {
    pub from: u64,
    /// With a limit, the reply is one page of output. Without one, long output is cut to its head and tail.
    pub limit: Option<u64>,
    /// Whether the caller gave `waitMs`. If so, a guess that the job waits for input ends the call only if
    /// that guess has not been reported before.
    pub has_explicit_wait: bool,
    /// The sentences that begin the report's `note`.
    pub notes: Vec<String>,
}

impl OutputRequest {
    fn into_report(self, session: &Name, shell: &mut Shell) -> Result<Report> {
        shell.output.flush();
        shell.job.is_reported = shell.job.result.is_some();
        shell.silence.is_reported = shell.silence.waiting.is_some();
        let excerpt = match self.limit {
            Some(limit) => shell.output.page(self.from, limit),
            None => shell.output.summary(self.from),
        };
        report::report(session, shell, excerpt, self.notes)
    }
}

fn opened(session: &Name, shell: &mut Shell, reused: bool) -> Result<Opened> {
    let status = report::status(shell);
    let mut opened =
        Opened { session: session.clone(), reused, status, output: String::new(), note: String::new() };
    match &shell.job.result {
        Some(JobResult::Failed(fault)) if !(reused && shell.job.is_reported) => {
            shell.job.is_reported = true;
            return Err(fault.clone());
        }
        None if shell.job.kind == Kind::Launch => {
            opened.note = report::advice(shell).unwrap_or_default();
            opened.output = shell.output.progress();
        }
        _ => {}
    }
    Ok(opened)
}

fn description(session: &Name, shell: &Shell, last_use: Instant) -> Description {
    Description {
        session: session.clone(),
        driver: shell.launch.driver,
        target: shell.launch.target.clone(),
        launch_cmd: shell.launch.is_custom,
        status: report::status(shell),
        cwd: shell.launch.cwd.clone(),
        idle_seconds: last_use.elapsed().as_secs(),
    }
}
