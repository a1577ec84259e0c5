//! What to make of a shell that has gone quiet: when to look at it, and what each sight means.

use std::time::Duration;

use tokio::time::Instant;

use super::job::{JobResult, Kind};
use super::{Phase, Shell, prompt};
use crate::builtin::terminal::protocol::Reason;

/// Looks follow each other as far apart as the silence is long, within these bounds.
const MIN_PROBE_INTERVAL: Duration = Duration::from_millis(20);
const MAX_PROBE_INTERVAL: Duration = Duration::from_millis(300);
/// Nothing is judged by the look of a line that is younger.
const SETTLE_TIME: Duration = Duration::from_millis(500);
/// A shell with a prompt that we do not know, or one that has dropped a line, is quiet for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a greeting may be on its way to another machine.
const REMOTE_SETUP_TIMEOUT: Duration = Duration::from_secs(10);
/// A program that sets up its terminal may discard what was typed ahead.
const MAX_SETUP_ATTEMPTS: u8 = 3;

/// What the kernel tells of the processes in front on the terminal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Working,
    /// The shell that we greeted reads the terminal.
    ShellReads,
    /// It has replaced itself with another shell, as `exec bash` does, and that reads.
    NewShellReads,
    ProgramReads,
    /// It cannot tell, or what reads is a relay such as ssh, which always does.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiting {
    Certainly,
    Probably,
}

/// The time since anything was printed or typed.
pub struct Silence {
    pub since: Instant,
    pub next_probe: Instant,
    pub waiting: Option<Waiting>,
    /// A caller has been told that it waits.
    pub is_reported: bool,
}

impl Silence {
    pub fn begin() -> Self {
        let since = Instant::now();
        Self { since, next_probe: since + MIN_PROBE_INTERVAL, waiting: None, is_reported: false }
    }

    /// A program can stop waiting without a sound, so a new caller gets a new look.
    pub fn recheck(&mut self) {
        (self.waiting, self.next_probe) = (None, self.since + MIN_PROBE_INTERVAL);
    }
}

impl Shell {
    /// When to look next. A command that nobody waits for costs nothing.
    pub fn next_probe(&self, is_awaited: bool) -> Option<Instant> {
        let is_launching = matches!(self.phase, Phase::Launching { .. }) && self.silence.waiting.is_none();
        let matters = is_awaited || is_launching || self.job.interrupt.is_some();
        (matters && self.job.result.is_none()).then_some(self.silence.next_probe)
    }

    pub fn on_probe(&mut self, activity: Activity) {
        let quiet = self.silence.since.elapsed();
        self.silence.next_probe = Instant::now() + quiet.clamp(MIN_PROBE_INTERVAL, MAX_PROBE_INTERVAL);
        self.silence.waiting = None;
        let line = self.output.open_line();
        match self.phase {
            _ if activity == Activity::Working => {}
            Phase::Launching { .. } => self.on_quiet_launch(activity, &line, quiet),
            Phase::Typing { .. } | Phase::Running => self.on_quiet_command(activity, &line, quiet),
            Phase::Idle { .. } | Phase::Syncing { .. } | Phase::Ended => {}
        }
    }

    /// A greeting is never typed at a question, where it would be taken for a password.
    fn on_quiet_launch(&mut self, activity: Activity, line: &str, quiet: Duration) {
        let Phase::Launching { setup_attempts, setup_sent_at } = self.phase else { return };
        let time_limit = if activity == Activity::Unknown { REMOTE_SETUP_TIMEOUT } else { STALL_TIMEOUT };
        if prompt::is_question(line) {
            self.silence.waiting = waiting(activity, quiet >= SETTLE_TIME);
        } else if setup_attempts == 0 {
            if prompt::is_prompt(line) || quiet >= STALL_TIMEOUT {
                self.attempt_setup();
            }
        } else if setup_sent_at.elapsed() >= time_limit && quiet >= SETTLE_TIME {
            match setup_attempts < MAX_SETUP_ATTEMPTS {
                true => self.attempt_setup(),
                false => self.fail_launch("did not answer as a POSIX shell"),
            }
        }
    }

    fn on_quiet_command(&mut self, activity: Activity, line: &str, quiet: Duration) {
        let is_at_prompt = activity == Activity::ShellReads
            || (activity == Activity::Unknown && prompt::is_shell_prompt(line));
        if activity == Activity::NewShellReads && self.job.kind != Kind::Launch {
            self.output.end_command();
            self.output.retract_suffix(line);
            self.sync(self.job.result_with(Some(0)), true);
        } else if self.job.after_ctrl_c && is_at_prompt {
            // The command has replaced the prompt, which would have told us.
            if quiet >= SETTLE_TIME {
                self.sync(self.job.result_with(None), false);
            }
        } else if matches!(self.phase, Phase::Typing { .. }) {
            if activity == Activity::ShellReads && quiet >= STALL_TIMEOUT {
                self.interrupt(Reason::Lost);
            }
        } else if self.job.interrupt.is_none()
            && (self.display.has_answered_queries() || quiet >= SETTLE_TIME)
        {
            let looks_like_prompt =
                self.output.modes().full_screen || prompt::is_prompt(line) || prompt::is_question(line);
            self.silence.waiting = waiting(activity, looks_like_prompt && quiet >= SETTLE_TIME);
        }
    }

    /// Has the shell prove that it is there and set up, before its job ends as `then`.
    pub(super) fn sync(&mut self, then: JobResult, is_new: bool) {
        self.phase = Phase::Syncing { then, since: Instant::now() };
        self.send_setup(is_new);
    }
}

fn waiting(activity: Activity, looks_like_prompt: bool) -> Option<Waiting> {
    if activity == Activity::Unknown {
        looks_like_prompt.then_some(Waiting::Probably)
    } else {
        Some(Waiting::Certainly)
    }
}
