//! The conversation with one shell: what to type, and what its output means.
//!
//! It is told of bytes, time and sights, and touches neither the terminal nor a process.

pub mod display;
mod fences;
mod framing;
pub mod job;
mod keyboard;
mod markers;
mod prompt;
pub mod silence;

use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use self::display::Display;
use self::framing::Setup;
use self::job::{Due, Job, JobResult, Kind};
use self::keyboard::{CTRL_C, Keyboard};
use self::markers::{Marker, Piece, Scanner};
use self::silence::{Activity, LaunchStep, Observation, Silence};
use super::driver::quote;
use super::launch::Launch;
use super::output::Output;
use super::protocol::{Limits, Reason};
use crate::fault::Code;

/// How long a shell that was not interrupted may take over a greeting.
const SYNC_TIMEOUT: Duration = Duration::from_secs(30);
/// How many characters of output an error quotes, for a failed launch and for a failed `cd`.
const LAUNCH_TAIL: u64 = 8000;
const CD_ERROR_TAIL: u64 = 1000;
const CURSOR_QUERY: &[u8] = b"\x1b[6n";
/// The keys that submit the prompt's line to the shell: Enter in both forms, and Ctrl-D.
const SUBMIT_KEYS: &[u8] = b"\r\n\x04";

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
    pub keyboard: Keyboard,
    pub action: Option<Action>,
    phase: Phase,
    scanner: Scanner,
    /// Whether a prompt has been printed that no command has used yet.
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
            action: None,
            phase: Phase::Ended,
            scanner: Scanner::new(&token),
            keyboard: Keyboard::new(token),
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

    /// How many bytes the terminal has yet to take.
    pub fn unread_input(&self) -> usize {
        self.keyboard.pending().len()
            + if let Phase::Typing { held, .. } = &self.phase { held.len() } else { 0 }
    }

    // Requests from callers, and keys from the user.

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

    /// Input from a caller. Says whether the shell's prompt took it as a command.
    pub fn send(&mut self, bytes: &[u8]) -> bool {
        let was_idle = self.is_idle();
        // It comes too late, and the shell's 130 would hide how the command really ended.
        self.input(if was_idle && bytes == [CTRL_C] { framing::WIPE.as_bytes() } else { bytes });
        was_idle && !self.is_idle()
    }

    pub fn input(&mut self, bytes: &[u8]) {
        let submits = bytes.iter().any(|byte| SUBMIT_KEYS.contains(byte));
        match &mut self.phase {
            _ if bytes.is_empty() => return,
            Phase::Ended | Phase::Syncing { .. } => return,
            // tmux tells a line editor where the cursor is. Nobody has typed.
            _ if bytes.starts_with(b"\x1b[") && bytes.ends_with(b"R") => return self.keyboard.push(bytes),
            Phase::Typing { held, .. } => return held.extend_from_slice(bytes),
            Phase::Idle { .. } if submits => self.follow(),
            Phase::Idle { keeps_output } => *keeps_output = false,
            Phase::Launching { setup_attempts, .. } if submits => *setup_attempts = 0,
            Phase::Launching { .. } | Phase::Running => {}
        }
        self.press(bytes);
    }

    /// Has no effect on a job that has ended or is being interrupted.
    pub fn interrupt(&mut self, reason: Reason) {
        if matches!(self.phase, Phase::Typing { .. } | Phase::Running) && self.job.interrupt.is_none() {
            self.job.interrupt(reason);
            self.press(&[CTRL_C]);
        }
    }

    // The shell's output.

    pub fn on_output(&mut self, bytes: &[u8]) {
        self.silence = Silence::begin();
        for piece in self.scanner.scan(bytes) {
            match piece {
                Piece::Bytes(bytes) => self.on_text(&bytes),
                Piece::Marker(number, marker) if number == self.keyboard.number() => self.on_marker(marker),
                // Ctrl-C came before the shell had taken the command's number.
                Piece::Marker(_, Marker::PromptBegins { .. })
                    if matches!(self.phase, Phase::Typing { .. }) && self.job.interrupt.is_some() =>
                {
                    self.sync(self.job.result_with(None), Setup::SameShell);
                }
                Piece::Marker(..) => {}
            }
        }
    }

    fn on_text(&mut self, mut bytes: &[u8]) {
        if !matches!(self.phase, Phase::Running) {
            // busybox asks this after its prompt, and takes some answers for a key that runs into our line.
            bytes = bytes.strip_suffix(CURSOR_QUERY).unwrap_or(bytes);
        }
        match self.phase {
            // The echo of our own lines.
            Phase::Typing { .. } | Phase::Syncing { .. } | Phase::Ended => return,
            Phase::Idle { keeps_output: false } => {}
            Phase::Idle { keeps_output: true } | Phase::Launching { .. } | Phase::Running => {
                self.output.push(bytes)
            }
        }
        self.display.show_output(bytes);
    }

    fn on_marker(&mut self, marker: Marker) {
        match (marker, &mut self.phase) {
            (Marker::SetupDone { dialect, cwd }, Phase::Launching { .. }) => {
                self.keyboard.set_dialect(dialect);
                self.action = Some(Action::Identify);
                self.enter_directory(cwd);
            }
            (Marker::SetupDone { dialect, cwd }, Phase::Syncing { then, .. }) => {
                let result = then.clone();
                self.keyboard.set_dialect(dialect);
                self.action = Some(Action::Identify);
                self.conclude(result, cwd);
            }
            // A line editor had the terminal when Ctrl-C came, so the key was no signal.
            (Marker::Ready, Phase::Typing { .. }) if self.job.interrupt.is_some() => self.press(&[CTRL_C]),
            // All before this has been read, so the terminal has room for the echo that it still owes.
            (Marker::Ready, Phase::Typing { rest, .. }) if rest.is_empty() => self.keyboard.push(b"#\n"),
            (Marker::Ready, Phase::Typing { rest, .. }) => self.keyboard.push(mem::take(rest).as_bytes()),
            (Marker::Begin, Phase::Typing { command, held, .. }) => {
                let held = mem::take(held);
                if !mem::take(&mut self.shows_prompt) {
                    self.display.show(b"$ ");
                }
                self.display.show_command(command);
                self.phase = Phase::Running;
                self.input(if self.job.interrupt.is_some() { &[CTRL_C] } else { &held });
            }
            // The key may still be on its way, and must not meet the next command.
            (Marker::End { code, .. }, Phase::Typing { .. } | Phase::Running) if self.job.after_ctrl_c => {
                self.sync(self.job.result_with(Some(code)), Setup::SameShell);
            }
            (Marker::End { code, cwd }, Phase::Running) => {
                self.conclude(self.job.result_with(Some(code)), cwd);
                // Until the prompt begins, what comes is output that the marker has overtaken.
                self.phase = Phase::Idle { keeps_output: true };
            }
            (Marker::Exiting { cwd }, Phase::Running | Phase::Idle { .. }) => {
                self.output.end_command();
                (self.job.exit_offset, self.launch.cwd) = (Some(self.output.end()), Some(cwd));
            }
            (Marker::PromptBegins { code }, Phase::Typing { .. } | Phase::Running) => match self.job.kind {
                Kind::Launch | Kind::Command => self.sync(self.job.result_with(Some(code)), Setup::SameShell),
                // Otherwise it is the prompt at which the line was typed.
                Kind::Typed if self.shows_prompt => self.finish(JobResult::Exited(code)),
                Kind::Typed => {}
            },
            (Marker::PromptBegins { .. }, Phase::Idle { keeps_output }) => *keeps_output = false,
            (Marker::PromptEnds, Phase::Idle { keeps_output }) => {
                (*keeps_output, self.shows_prompt) = (true, true)
            }
            (Marker::PromptEnds, Phase::Running) => self.shows_prompt = true,
            _ => {}
        }
    }

    // Silence: a job prints nothing, and the host probes its processes.

    /// When to look next. A command that nobody waits for costs nothing.
    pub fn next_probe(&self, is_awaited: bool) -> Option<Instant> {
        let is_launching = matches!(self.phase, Phase::Launching { .. }) && self.silence.waiting.is_none();
        let matters = is_awaited || is_launching || self.job.interrupt.is_some();
        (matters && self.job.result.is_none()).then_some(self.silence.next_probe)
    }

    pub fn on_probe(&mut self, activity: Activity) {
        let observation = self.silence.observe(activity, self.output.open_line());
        match self.phase {
            _ if activity == Activity::Working => {}
            Phase::Launching { setup_attempts, setup_sent_at } => {
                match observation.launch_step(setup_attempts, setup_sent_at) {
                    LaunchStep::Wait => {}
                    LaunchStep::AskCaller(waiting) => self.silence.waiting = Some(waiting),
                    LaunchStep::TypeSetup => self.attempt_setup(),
                    LaunchStep::Fail => self.fail_launch("did not answer as a POSIX shell"),
                }
            }
            Phase::Typing { .. } | Phase::Running => self.on_quiet_command(&observation),
            Phase::Idle { .. } | Phase::Syncing { .. } | Phase::Ended => {}
        }
    }

    fn on_quiet_command(&mut self, observation: &Observation) {
        if observation.activity == Activity::NewShellReads && self.job.kind != Kind::Launch {
            self.output.end_command();
            self.output.retract_suffix(&observation.line);
            self.sync(self.job.result_with(Some(0)), Setup::NewShell);
        } else if self.job.after_ctrl_c && observation.is_at_shell_prompt() {
            // No marker came with the prompt, so the command must have replaced the prompt that prints one.
            if observation.is_settled() {
                self.sync(self.job.result_with(None), Setup::SameShell);
            }
        } else if matches!(self.phase, Phase::Typing { .. }) {
            if observation.has_stalled() {
                self.interrupt(Reason::Lost);
            }
        } else if self.job.interrupt.is_none()
            && (self.display.has_answered_queries() || observation.is_settled())
        {
            self.silence.waiting = observation.waiting(self.output.modes().full_screen);
        }
    }

    // Timeouts, and the exit of the launched program.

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
                    self.send_setup(Setup::SameShell);
                }
            }
            Some((_, Due::Destroy(reason))) => {
                self.action = Some(Action::Destroy);
                self.end(JobResult::Destroyed { reason });
            }
        }
    }

    /// The program that was launched has exited.
    pub fn on_exit(&mut self, code: i32) {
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

    // Steps that type into the shell.

    fn press(&mut self, bytes: &[u8]) {
        if bytes.contains(&CTRL_C) {
            self.keyboard.clear();
        }
        self.keyboard.push(bytes);
        (self.job.after_ctrl_c, self.silence) = (bytes.ends_with(&[CTRL_C]), Silence::begin());
    }

    fn type_command(&mut self, command: String) {
        let rest = self.keyboard.type_command(&command);
        self.display.discard_query_replies();
        self.phase = Phase::Typing { command, rest, held: Vec::new() };
    }

    fn send_setup(&mut self, setup: Setup) {
        self.keyboard.type_setup(setup);
        self.silence = Silence::begin();
    }

    fn attempt_setup(&mut self) {
        if let Phase::Launching { setup_attempts, setup_sent_at } = &mut self.phase {
            (*setup_attempts, *setup_sent_at) = (*setup_attempts + 1, Instant::now());
            self.send_setup(Setup::NewShell);
        }
    }

    /// Has the shell prove that it is there and set up, before its job ends as `then`.
    fn sync(&mut self, then: JobResult, setup: Setup) {
        self.phase = Phase::Syncing { then, since: Instant::now() };
        self.send_setup(setup);
    }

    /// Takes a new shell, which is in `cwd`, to where it should be.
    fn enter_directory(&mut self, cwd: String) {
        self.discard_launch_output();
        match self.launch.cwd.as_deref().filter(|wanted| *wanted != cwd) {
            None => self.conclude(JobResult::Exited(0), cwd),
            Some(wanted) => {
                let directory =
                    match wanted.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                        Some(rest) => format!("\"$HOME\"{}", quote(rest)),
                        None => quote(wanted),
                    };
                self.type_command(format!("cd -- {directory}"));
            }
        }
    }

    // Steps that begin or end a job.

    fn begin(&mut self, kind: Kind, limits: Limits) {
        self.output.begin_command();
        (self.job, self.silence) = (Job::new(kind, limits), Silence::begin());
    }

    fn conclude(&mut self, result: JobResult, cwd: String) {
        let result = match (self.job.kind, result) {
            (Kind::Launch, JobResult::Exited(0)) => {
                self.discard_launch_output();
                self.display.clear();
                JobResult::Launched
            }
            (Kind::Launch, _) => {
                let wanted = self.launch.cwd.take().unwrap_or_default();
                let message = format!("the shell cannot enter {wanted} and is in {cwd}, so nothing was run");
                let fault = Code::InvalidArgument.fault(message, "Give `open` a `cwd` that exists.");
                let cd_error = self.output.tail(CD_ERROR_TAIL);
                self.discard_launch_output();
                JobResult::Failed(fault.with_stderr(cd_error))
            }
            (_, result) => result,
        };
        self.launch.cwd = Some(cwd).filter(|cwd| !cwd.is_empty());
        self.finish(result);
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

    pub fn end(&mut self, result: JobResult) {
        self.finish(result);
        self.phase = Phase::Ended;
        self.keyboard.clear();
        self.display.show(b"\r\n[The shell has ended. The next command from an agent starts another.]\r\n");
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

    /// Banners, and the echo of the greeting.
    fn discard_launch_output(&mut self) {
        self.output.end_command();
        self.output.retract(0);
    }
}
