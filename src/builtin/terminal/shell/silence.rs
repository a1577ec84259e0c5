//! Interprets the silence of a shell: when to probe its processes, and what the probe's result and the last
//! line of output say about it.

use std::time::Duration;

use tokio::time::Instant;

use super::prompt;
use crate::pattern::Pattern;

/// The interval between probes equals the length of the silence so far, within these two bounds.
const MIN_PROBE_INTERVAL: Duration = Duration::from_millis(20);
const MAX_PROBE_INTERVAL: Duration = Duration::from_millis(300);
/// How long the last line must stay unchanged before anything is guessed from its text.
const SETTLE_TIME: Duration = Duration::from_millis(500);
/// After this much silence, a shell is assumed to show an unknown prompt or to have dropped a typed line.
const STALL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a shell on another machine may take to answer the setup script.
const REMOTE_SETUP_TIMEOUT: Duration = Duration::from_secs(10);
/// The setup script is typed again because a program that configures its terminal may discard earlier input.
const MAX_SETUP_ATTEMPTS: u8 = 3;

/// What the terminal's foreground processes are doing, according to the kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    Working,
    /// The shell that answered the setup script is reading the terminal.
    ShellReads,
    /// That shell has replaced itself, as with `exec bash`, and the new shell is reading the terminal.
    NewShellReads,
    /// A shell that the command has started is reading the terminal.
    OtherShellReads,
    ProgramReads,
    /// The kernel does not say, or the reader is a relay such as ssh, which reads all the time.
    Unknown,
}

/// What the host has found out about a silent terminal.
#[derive(Clone, Copy)]
pub struct Probe {
    pub activity: Activity,
    /// Whether the terminal takes whole lines without showing them, as for a password.
    pub hides_input: bool,
}

impl Probe {
    pub const WORKING: Self = Self { activity: Activity::Working, hides_input: false };
}

/// What a job that waits for input shows to ask for it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Prompt {
    /// Nothing, like a server that listens for keys while it works.
    #[default]
    None,
    /// An interpreter's prompt, or a full screen.
    Interpreter,
    Question,
    Secret,
}

/// How sure it is that a job waits for input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiting {
    /// The kernel says that a process is reading the terminal.
    Certainly,
    /// The output looks like a prompt.
    Probably,
}

/// The period since anything was last printed or typed.
pub struct Silence {
    pub since: Instant,
    pub next_probe: Instant,
    pub waiting: Option<Waiting>,
    pub prompt: Prompt,
    /// Whether a probe has found the job at work, so that its waiting is news although it has printed nothing.
    pub has_worked: bool,
    /// Whether a caller has been told that the job waits for input.
    pub is_reported: bool,
}

impl Silence {
    pub fn begin() -> Self {
        let since = Instant::now();
        Self {
            since,
            next_probe: since + MIN_PROBE_INTERVAL,
            waiting: None,
            prompt: Prompt::None,
            has_worked: false,
            is_reported: false,
        }
    }

    /// Discards the last probe's verdict and makes a probe due. Call for each new request, because a program
    /// can stop waiting without printing anything.
    pub fn recheck(&mut self) {
        self.waiting = None;
        self.next_probe = self.since + MIN_PROBE_INTERVAL;
    }

    /// Records a probe: discards the last verdict and schedules the next probe.
    pub fn observe(&mut self, probe: Probe, line: String, prompts: &[Pattern]) -> Observation {
        let is_listed = prompts.iter().any(|prompt| prompt.find(&line, 0).is_some());
        // The user's own patterns overrule the kernel, which cannot see a reader outside the session.
        let activity =
            if is_listed && probe.activity == Activity::Working { Activity::Unknown } else { probe.activity };
        self.has_worked |= activity == Activity::Working;
        let quiet = self.since.elapsed();
        self.next_probe = Instant::now() + quiet.clamp(MIN_PROBE_INTERVAL, MAX_PROBE_INTERVAL);
        self.waiting = None;
        Observation {
            activity,
            is_question: is_listed || prompt::is_question(&line),
            hides_input: probe.hides_input,
            line,
            quiet,
        }
    }
}

/// What is known of a silent shell at one probe.
pub struct Observation {
    pub activity: Activity,
    /// The unfinished last line of output.
    pub line: String,
    is_question: bool,
    hides_input: bool,
    quiet: Duration,
}

/// What to do about a launch that is silent.
#[derive(Debug, PartialEq)]
pub enum LaunchStep {
    Wait,
    /// Tell the caller that the launch waits for input, such as a password.
    AskCaller(Waiting),
    TypeSetup,
    Fail,
}

impl Observation {
    pub fn is_settled(&self) -> bool {
        self.quiet >= SETTLE_TIME
    }

    pub fn is_at_shell_prompt(&self) -> bool {
        self.activity == Activity::ShellReads
            || (self.activity == Activity::Unknown && prompt::is_shell_prompt(&self.line))
    }

    /// Whether the shell has been reading for so long that it must have dropped the line that was typed.
    pub fn has_stalled(&self) -> bool {
        self.activity == Activity::ShellReads && self.quiet >= STALL_TIMEOUT
    }

    /// Whether a job that is not [`Activity::Working`] waits for input.
    pub fn waiting(&self, is_full_screen: bool) -> Option<Waiting> {
        if self.activity != Activity::Unknown {
            return Some(Waiting::Certainly);
        }
        let looks_like_prompt = is_full_screen || self.is_question || prompt::is_prompt(&self.line);
        (looks_like_prompt && self.is_settled()).then_some(Waiting::Probably)
    }

    pub fn prompt(&self, is_full_screen: bool) -> Prompt {
        if is_full_screen {
            Prompt::Interpreter
        } else if self.hides_input || prompt::asks_for_secret(&self.line) {
            Prompt::Secret
        } else if self.is_question {
            Prompt::Question
        } else if self.line.trim().is_empty() {
            Prompt::None
        } else {
            Prompt::Interpreter
        }
    }

    /// Whether what waits for input is a shell that the command has started.
    pub fn is_at_nested_prompt(&self) -> bool {
        match self.activity {
            _ if self.is_question || self.hides_input => false,
            Activity::OtherShellReads => true,
            Activity::ProgramReads | Activity::Unknown => prompt::is_shell_prompt(&self.line),
            Activity::Working | Activity::ShellReads | Activity::NewShellReads => false,
        }
    }

    /// Decides the next step of a launch whose setup script was typed `attempts` times, last at `sent_at`.
    pub fn launch_step(&self, attempts: u8, sent_at: Instant) -> LaunchStep {
        // The setup script is never typed at a question, where it could be taken for a password.
        if self.is_question {
            return match self.activity {
                Activity::Unknown if self.is_settled() => LaunchStep::AskCaller(Waiting::Probably),
                Activity::Unknown => LaunchStep::Wait,
                _ => LaunchStep::AskCaller(Waiting::Certainly),
            };
        }
        let is_due = if attempts == 0 {
            prompt::is_prompt(&self.line) || self.quiet >= STALL_TIMEOUT
        } else {
            let limit = if self.activity == Activity::Unknown { REMOTE_SETUP_TIMEOUT } else { STALL_TIMEOUT };
            sent_at.elapsed() >= limit && self.is_settled()
        };
        if !is_due {
            LaunchStep::Wait
        } else if attempts < MAX_SETUP_ATTEMPTS {
            LaunchStep::TypeSetup
        } else {
            LaunchStep::Fail
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(line: &str, quiet: Duration, attempts: u8) -> LaunchStep {
        let mut silence = Silence { since: Instant::now() - quiet, ..Silence::begin() };
        let observation =
            silence.observe(Probe { activity: Activity::Unknown, hides_input: false }, line.into(), &[]);
        observation.launch_step(attempts, Instant::now() - quiet)
    }

    #[test]
    fn the_setup_script_is_never_typed_at_a_question() {
        for attempts in 0..=MAX_SETUP_ATTEMPTS {
            assert_eq!(step("Password: ", Duration::ZERO, attempts), LaunchStep::Wait);
            let late = step("Password: ", REMOTE_SETUP_TIMEOUT, attempts);
            assert_eq!(late, LaunchStep::AskCaller(Waiting::Probably));
        }
    }

    #[test]
    fn the_setup_script_is_typed_at_a_prompt_or_after_a_stall_and_only_a_few_times() {
        assert_eq!(step("host$ ", Duration::ZERO, 0), LaunchStep::TypeSetup);
        assert_eq!(step("Welcome", Duration::ZERO, 0), LaunchStep::Wait);
        assert_eq!(step("Welcome", STALL_TIMEOUT, 0), LaunchStep::TypeSetup);
        assert_eq!(step("host$ ", REMOTE_SETUP_TIMEOUT, 1), LaunchStep::TypeSetup);
        assert_eq!(step("host$ ", REMOTE_SETUP_TIMEOUT, MAX_SETUP_ATTEMPTS), LaunchStep::Fail);
    }
}
