//! A call that waits for something to happen in the shell: when it has happened, and what the reply is.

use std::mem;

use tokio::time::Instant;

use super::call::Call;
use super::report;
use super::until::Until;
use crate::builtin::terminal::name::Name;
use crate::builtin::terminal::output::PAGE;
use crate::builtin::terminal::protocol::{Description, Opened, Reply, Report};
use crate::builtin::terminal::shell::Shell;
use crate::builtin::terminal::shell::job::{JobResult, Kind};
use crate::builtin::terminal::shell::silence::Prompt;
use crate::fault::Result;
use crate::pattern::Pattern;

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
    pub fn is_ready(&mut self, shell: &mut Shell) -> bool {
        match self {
            Self::Opened { .. } => {
                has_ended(shell) || shell.job.kind != Kind::Launch || shell.silence.waiting.is_some()
            }
            Self::Output(request) => request.is_ready(shell),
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

/// A shell is reported as destroyed only after the host has carried that action out.
fn has_ended(shell: &Shell) -> bool {
    shell.job.result.is_some() && shell.action.is_none()
}

/// Whether a program that waits for input, and has printed nothing new, ends a call.
#[derive(Clone, Copy, Default)]
pub enum Patience {
    /// It does. The call has typed something, and the program is ready for more.
    #[default]
    None,
    /// It does if the program shows a prompt, or has stopped working during the call. A server that only listens for
    /// keys will print more.
    UnlessPrompted,
    /// It does only if the program has stopped working.
    Full,
}

#[derive(Default)]
pub struct OutputRequest {
    pub from: u64,
    /// With a limit, the reply is one page of output. Without one, long output is cut to its head and tail.
    pub limit: Option<u64>,
    pub patience: Patience,
    pub until: Option<Until>,
    /// The pattern of the lines to return in place of the output, and the offset at which they are sought.
    pub grep: Option<(Pattern, u64)>,
    /// Whether the output that is awaited is a background job's, since the last command has been reported.
    pub is_for_background: bool,
    /// The sentences that begin the report's `note`.
    pub notes: Vec<String>,
}

impl OutputRequest {
    fn is_ready(&mut self, shell: &mut Shell) -> bool {
        if has_ended(shell) && (!self.is_for_background || shell.has_ended()) {
            return true;
        }
        let Shell { output, silence, .. } = shell;
        let is_waiting = silence.waiting.is_some();
        if let Some(until) = &mut self.until {
            // A server or an interpreter may print the pattern yet, but nothing follows a question until it is answered.
            let is_asked = is_waiting
                && !silence.is_reported
                && matches!(silence.prompt, Prompt::Question | Prompt::Secret);
            return until.matches(output, is_waiting) || is_asked;
        }
        let has_stopped = silence.has_worked && !silence.is_reported;
        let ends_call = match self.patience {
            Patience::None => true,
            Patience::UnlessPrompted => has_stopped || silence.prompt != Prompt::None,
            Patience::Full => has_stopped,
        };
        let has_page =
            self.grep.is_none() && self.limit.is_some_and(|limit| output.visible_end() >= self.from + limit);
        has_page || (is_waiting && (ends_call || output.visible_end() > self.from))
    }

    fn into_report(mut self, session: &Name, shell: &mut Shell) -> Result<Report> {
        shell.output.flush();
        shell.job.is_reported = shell.job.result.is_some();
        shell.silence.is_reported |= shell.silence.waiting.is_some();
        let matched = self.until.as_mut().map(|until| until.matches(&mut shell.output, true));
        let excerpt = match (self.grep, self.limit) {
            (Some((pattern, from)), limit) => shell.output.grep(&pattern, from, limit.unwrap_or(PAGE)),
            (None, Some(limit)) => shell.output.page(self.from, limit),
            (None, None) => shell.output.summary(self.from),
        };
        if shell.job.is_reported && mem::take(&mut shell.job.lacks_directory) {
            return Err(report::no_directory(shell).with_stderr(excerpt.output));
        }
        if mem::take(&mut shell.nesting.has_untold_exit) {
            self.notes.push(report::nested_exit(shell));
        }
        Ok(Report { matched, ..report::report(session, shell, excerpt, self.notes)? })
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
            opened.note = report::advice(session, shell).unwrap_or_default();
            opened.output = shell.output.progress();
        }
        _ => {}
    }
    Ok(opened)
}

fn description(session: &Name, shell: &Shell, last_use: Instant) -> Description {
    Description {
        session: session.clone(),
        driver: shell.launch.driver.clone(),
        target: shell.launch.target.clone(),
        launch_cmd: shell.launch.is_custom,
        status: report::status(shell),
        cwd: shell.launch.cwd.clone(),
        idle_seconds: last_use.elapsed().as_secs(),
    }
}
