//! What to make of a shell that has gone quiet: when to look at it, and what each sight means.

use std::time::Duration;

use tokio::time::Instant;

use super::job::{Ending, Kind};
use super::{Phase, Shell, prompt};
use crate::builtin::terminal::protocol::Reason;

/// Looks follow each other as far apart as the silence is long, within these bounds.
const FIRST_LOOK: Duration = Duration::from_millis(20);
const LONGEST_GAP: Duration = Duration::from_millis(300);
/// Nothing is judged by the look of a line that is younger.
const SETTLED: Duration = Duration::from_millis(500);
/// A shell with a prompt that we do not know, or one that has dropped a line, is quiet for this long.
const STALLED: Duration = Duration::from_secs(2);
/// How long a greeting may be on its way to another machine.
const FAR_ANSWER: Duration = Duration::from_secs(10);
/// A program that sets up its terminal may discard what was typed ahead.
const MAX_GREETINGS: u8 = 3;

/// What the kernel tells of the processes in front on the terminal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    Working,
    /// The shell that we greeted reads the terminal.
    ShellReads,
    /// It has replaced itself with another shell, as `exec bash` does, and that reads.
    NewShellReads,
    ProgramReads,
    /// It cannot tell, or what reads is a relay such as ssh, which always does.
    Unsure,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiting {
    Certainly,
    Probably,
}

/// The time since anything was printed or typed.
pub struct Silence {
    pub since: Instant,
    pub next_look: Instant,
    pub waiting: Option<Waiting>,
    /// A caller has been told that it waits.
    pub is_told: bool,
}

impl Silence {
    pub fn begin() -> Self {
        let since = Instant::now();
        Self { since, next_look: since + FIRST_LOOK, waiting: None, is_told: false }
    }

    /// A program can stop waiting without a sound, so a new caller gets a new look.
    pub fn doubt(&mut self) {
        (self.waiting, self.next_look) = (None, self.since + FIRST_LOOK);
    }
}

impl Shell {
    /// When to look next. A command that nobody waits for costs nothing.
    pub fn next_look(&self, is_awaited: bool) -> Option<Instant> {
        let is_launching = matches!(self.phase, Phase::Launching { .. }) && self.silence.waiting.is_none();
        let matters = is_awaited || is_launching || self.job.interrupt.is_some();
        (matters && self.job.ending.is_none()).then_some(self.silence.next_look)
    }

    pub fn saw(&mut self, sight: Sight) {
        let quiet = self.silence.since.elapsed();
        self.silence.next_look = Instant::now() + quiet.clamp(FIRST_LOOK, LONGEST_GAP);
        self.silence.waiting = None;
        let line = self.output.open_line();
        match self.phase {
            _ if sight == Sight::Working => {}
            Phase::Launching { .. } => self.saw_launch(sight, &line, quiet),
            Phase::Typing { .. } | Phase::Running => self.saw_command(sight, &line, quiet),
            Phase::Idle { .. } | Phase::Syncing { .. } | Phase::Ended => {}
        }
    }

    /// A greeting is never typed at a question, where it would be taken for a password.
    fn saw_launch(&mut self, sight: Sight, line: &str, quiet: Duration) {
        let Phase::Launching { greetings, greeted_at } = self.phase else { return };
        let time_limit = if sight == Sight::Unsure { FAR_ANSWER } else { STALLED };
        if prompt::is_question(line) {
            self.silence.waiting = waiting(sight, quiet >= SETTLED);
        } else if greetings == 0 {
            if prompt::is_prompt(line) || quiet >= STALLED {
                self.greet_newcomer();
            }
        } else if greeted_at.elapsed() >= time_limit && quiet >= SETTLED {
            match greetings < MAX_GREETINGS {
                true => self.greet_newcomer(),
                false => self.fail_launch("did not answer as a POSIX shell"),
            }
        }
    }

    fn saw_command(&mut self, sight: Sight, line: &str, quiet: Duration) {
        let is_at_prompt =
            sight == Sight::ShellReads || (sight == Sight::Unsure && prompt::is_shell_prompt(line));
        if sight == Sight::NewShellReads && self.job.kind != Kind::Launch {
            self.output.end_command();
            self.output.retract_suffix(line);
            self.sync(self.job.ending_with(Some(0)), true);
        } else if self.job.after_ctrl_c && is_at_prompt {
            // The command has replaced the prompt, which would have told us.
            if quiet >= SETTLED {
                self.sync(self.job.ending_with(None), false);
            }
        } else if matches!(self.phase, Phase::Typing { .. }) {
            if sight == Sight::ShellReads && quiet >= STALLED {
                self.interrupt(Reason::Lost);
            }
        } else if self.job.interrupt.is_none() && (self.display.has_answered() || quiet >= SETTLED) {
            let looks_so =
                self.output.modes().full_screen || prompt::is_prompt(line) || prompt::is_question(line);
            self.silence.waiting = waiting(sight, looks_so && quiet >= SETTLED);
        }
    }

    /// Has the shell prove that it is there and set up, before its job ends as `then`.
    pub(super) fn sync(&mut self, then: Ending, is_new: bool) {
        self.phase = Phase::Syncing { then, since: Instant::now() };
        self.greet(is_new);
    }
}

fn waiting(sight: Sight, looks_so: bool) -> Option<Waiting> {
    if sight == Sight::Unsure { looks_so.then_some(Waiting::Probably) } else { Some(Waiting::Certainly) }
}
