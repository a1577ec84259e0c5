//! The conversation with one shell: what to type, and what its output means.
//!
//! It is told of bytes, time and sights, and touches neither the terminal nor a process.

pub mod display;
mod fences;
mod framing;
pub mod job;
mod keyboard;
mod markers;
mod on_output;
mod prompt;
pub mod silence;

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use self::display::Display;
use self::framing::Dialect;
use self::job::{Due, Job, JobResult, Kind};
use self::keyboard::CTRL_C;
use self::markers::Scanner;
use self::silence::Silence;
use super::launch::Launch;
use super::output::Output;
use super::protocol::{Limits, Reason};
use crate::fault::Code;

/// How long a shell that was not interrupted may take over a greeting.
const SYNC_TIMEOUT: Duration = Duration::from_secs(30);
const LAUNCH_TAIL: u64 = 8000;

enum Phase {
    /// The program has started, and no shell has answered yet.
    Launching {
        setup_attempts: u8,
        setup_sent_at: Instant,
    },
    /// At the prompt. What `keeps_output` there comes from a background job, and is kept.
    Idle {
        keeps_output: bool,
    },
    /// A command is on its way. Input is `held` until it has begun.
    Typing {
        command: String,
        rest: String,
        held: Vec<u8>,
    },
    Running,
    /// The shell has been greeted again.
    Syncing {
        then: JobResult,
        since: Instant,
    },
    Ended,
}

/// What only the holder of the processes can do.
#[derive(Debug, PartialEq)]
pub enum Action {
    Launch,
    /// The process in front on the terminal is our shell.
    Identify,
    Destroy,
}

pub struct Shell {
    pub launch: Launch,
    pub job: Job,
    pub output: Output,
    pub display: Display,
    pub silence: Silence,
    /// What has yet to be typed.
    pub keyboard: Vec<u8>,
    pub action: Option<Action>,
    phase: Phase,
    token: String,
    scanner: Scanner,
    /// Of the latest command or greeting. Markers with another number are old news.
    number: u64,
    dialect: Dialect,
    shows_prompt: bool,
}

impl Shell {
    /// `folder` is where its output may be stored.
    pub fn new(launch: Launch, folder: PathBuf) -> Self {
        let token = hex::encode(&uuid::Uuid::new_v4().as_bytes()[8..]);
        let mut shell = Self {
            launch,
            job: Job::new(Kind::Launch, Limits::default()),
            output: Output::new(folder),
            display: Display::default(),
            silence: Silence::begin(),
            keyboard: Vec::new(),
            action: None,
            phase: Phase::Ended,
            scanner: Scanner::new(&token),
            token,
            number: 0,
            dialect: Dialect::default(),
            shows_prompt: false,
        };
        shell.start();
        shell
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Idle { .. })
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended)
    }

    /// It is within a bounded step of ours, rather than within someone's command.
    pub fn is_in_transition(&self) -> bool {
        let is_ours = self.job.kind == Kind::Launch || self.job.interrupt.is_some();
        self.job.result.is_none() && (is_ours || matches!(self.phase, Phase::Syncing { .. }))
    }

    /// Starts a shell where the last one was.
    pub fn start(&mut self) {
        self.begin(Kind::Launch, Limits::default());
        self.phase = Phase::Launching { setup_attempts: 0, setup_sent_at: Instant::now() };
        self.action = Some(Action::Launch);
        if self.launch.is_direct() {
            self.attempt_setup();
        }
    }

    pub fn run(&mut self, command: String, limits: Limits) {
        self.begin(Kind::Command, limits);
        self.type_command(command);
    }

    /// Something that we did not start has the terminal.
    pub fn follow(&mut self) {
        self.begin(Kind::Typed, Limits::default());
        self.phase = Phase::Running;
    }

    fn next_due(&self) -> Option<(Instant, Due)> {
        match self.phase {
            Phase::Syncing { since, .. } if self.job.interrupt.is_none() => {
                Some((since + SYNC_TIMEOUT, Due::Destroy(Reason::Lost)))
            }
            _ => self.job.next(self.silence.since),
        }
    }

    pub fn next_tick(&self) -> Option<Instant> {
        self.next_due().map(|(at, _)| at)
    }

    pub fn tick(&mut self) {
        match self.next_due().filter(|(at, _)| *at <= Instant::now()) {
            None => {}
            Some((_, Due::Interrupt(reason))) => self.interrupt(reason),
            Some((_, Due::RepeatCtrlC)) => {
                self.job.record_repeat();
                self.press(&[CTRL_C]);
                if matches!(self.phase, Phase::Syncing { .. }) {
                    self.send_setup(false);
                }
            }
            Some((_, Due::Destroy(reason))) => {
                self.action = Some(Action::Destroy);
                self.end(JobResult::Destroyed { reason });
            }
        }
    }

    /// The program that was launched has exited.
    pub fn exited(&mut self, code: i32) {
        let held = self.scanner.take_held();
        self.on_text(&held);
        match (&self.job.interrupt, self.job.kind) {
            _ if self.has_ended() => {}
            (_, Kind::Launch) if self.job.result.is_none() => {
                self.fail_launch(&format!("exited with code {code}"))
            }
            (Some(interrupt), _) if self.job.result.is_none() => {
                self.end(JobResult::Destroyed { reason: interrupt.reason });
            }
            _ => {
                let is_certain = self.launch.is_direct() || self.job.exit_offset.is_some() || self.is_idle();
                self.end(JobResult::ShellEnded { code, is_certain });
            }
        }
    }

    pub fn fail_launch(&mut self, how: &str) {
        self.output.end_command();
        let printed = self.output.tail(LAUNCH_TAIL);
        self.discard_launch_output();
        let lines: Vec<_> = printed.lines().filter(|line| !line.contains(framing::SIGNATURE)).collect();
        let message =
            format!("no shell was reached ({}): `{}` {how}", self.launch.location(), self.launch.argv[0]);
        self.action = Some(Action::Destroy);
        self.end(JobResult::Failed(
            Code::StartFailed.fault(message, self.launch.hint()).with_stderr(lines.join("\n")),
        ));
    }

    pub fn end(&mut self, result: JobResult) {
        self.finish(result);
        self.phase = Phase::Ended;
        self.keyboard.clear();
        self.display.show(b"\r\n[The shell has ended. The next command from an agent starts another.]\r\n");
    }

    fn begin(&mut self, kind: Kind, limits: Limits) {
        self.output.begin_command();
        (self.job, self.silence) = (Job::new(kind, limits), Silence::begin());
    }

    fn finish(&mut self, result: JobResult) {
        if self.output.modes().full_screen {
            self.display.leave_full_screen();
        }
        self.output.end_command();
        if let Some(offset) = self.job.exit_offset {
            self.output.retract(offset);
        }
        if self.job.after_ctrl_c {
            // The terminal's echo of the key, and the shell's line break after it.
            ["^C\n", "^C\n", "^C"].into_iter().for_each(|echo| self.output.retract_suffix(echo));
        }
        (self.job.result, self.job.is_reported, self.silence.waiting) = (Some(result), false, None);
        (self.phase, self.shows_prompt) = (Phase::Idle { keeps_output: false }, false);
    }
}
