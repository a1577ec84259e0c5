//! The state machine of one shell: it decides what to type, and interprets what the shell prints.
//!
//! The host feeds it output, input, timer ticks and the results of probes. It never touches the terminal or a
//! process: it leaves bytes in [`Keyboard`] and [`Display`], and requests in [`Action`].

pub mod display;
mod fences;
mod framing;
pub mod job;
mod keyboard;
mod markers;
mod nesting;
mod phase;
pub mod prompt;
pub mod silence;
pub mod stop;

use std::mem;
use std::path::PathBuf;

use tokio::time::Instant;

use self::display::Display;
use self::framing::{Command, Dialect, Setup};
pub use self::framing::{EDITOR_NOTICE, SHELL_VARIABLE, STOP_ROWS};
use self::job::{Due, Job, JobResult, Kind};
use self::keyboard::{CTRL_C, Keyboard};
use self::markers::{Marker, Piece, Scanner};
use self::nesting::{Nesting, Outer};
use self::phase::Phase;
use self::silence::{Activity, LaunchStep, Observation, Probe, Silence};
use self::stop::Stop;
use super::launch::{Launch, cd_command};
use super::output::Output;
use super::protocol::{Limits, Reason, Run};
use crate::pattern::Pattern;
use crate::random;

/// How many characters of output an error quotes, for a failed launch and for a failed `cd`.
const LAUNCH_TAIL: u64 = 8000;
const CD_ERROR_TAIL: u64 = 1000;
const CURSOR_QUERY: &[u8] = b"\x1b[6n";
/// The keys that submit the prompt's line to the shell: Enter in both forms, and Ctrl-D.
const SUBMIT_KEYS: &[u8] = b"\r\n\x04";

/// A request to the host, which alone can act on processes.
#[derive(Debug, PartialEq)]
pub enum Action {
    Launch,
    /// Record the terminal's foreground process as the session's shell.
    Identify,
    /// Tell the shell by a signal to abandon its command.
    Stop,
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
    pub nesting: Nesting,
    /// The user's patterns for a last line that waits for input.
    prompts: Vec<Pattern>,
    dialect: Dialect,
    phase: Phase,
    scanner: Scanner,
    /// Whether a prompt has been printed that no command has used yet.
    shows_prompt: bool,
}

impl Shell {
    /// Begins to launch a shell. Its older output is stored in `folder`.
    pub fn new(launch: Launch, prompts: Vec<Pattern>, folder: PathBuf) -> Self {
        let token = hex::encode(random::bytes::<8>());
        let mut shell = Self {
            launch,
            job: Job::new(Kind::Launch, Limits::default()),
            output: Output::new(folder),
            display: Display::default(),
            silence: Silence::begin(),
            action: None,
            nesting: Nesting::default(),
            prompts,
            dialect: Dialect::default(),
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

    /// Whether the shell is launching, being interrupted or syncing. Unlike a command, these steps are
    /// bounded.
    pub fn is_in_transition(&self) -> bool {
        let is_bounded = self.job.kind == Kind::Launch || self.job.interrupt.is_some();
        self.job.result.is_none() && (is_bounded || self.is_syncing())
    }

    pub fn is_syncing(&self) -> bool {
        self.phase.is_syncing()
    }

    /// Whether the window must have [`STOP_ROWS`] rows.
    pub fn needs_small_window(&self) -> bool {
        self.job.stop == Stop::Window && self.job.interrupt.is_some() && matches!(self.phase, Phase::Running)
    }

    /// Whether the shell in front is the host's own child.
    fn is_child(&self) -> bool {
        self.launch.is_direct() && !self.nesting.is_nested()
    }

    fn new_shell_setup(&self) -> Setup {
        if self.is_child() { Setup::Child } else { Setup::Remote }
    }

    /// The number of input bytes that have not been written to the terminal yet.
    pub fn unread_input(&self) -> usize {
        self.keyboard.pending().len()
            + if let Phase::Typing { held, .. } = &self.phase { held.len() } else { 0 }
    }

    // Requests from callers, and keys from the user.

    /// Launches a shell, at the location and in the directory of the previous one if there was one.
    pub fn start(&mut self) {
        self.begin(Kind::Launch, Limits::default());
        self.phase = Phase::Launching { setup_attempts: 0, setup_sent_at: Instant::now() };
        self.action = Some(Action::Launch);
        if self.launch.is_direct() {
            self.attempt_setup();
        }
    }

    pub fn run(&mut self, Run { command: text, limits, cwd, may_nest, .. }: Run) {
        self.begin(Kind::Command, limits);
        self.job.stop = Stop::choose(&text, self.is_child(), self.dialect);
        self.job.may_nest = may_nest;
        self.type_command(Command { text, cwd, suspends_job_control: self.job.stop == Stop::SharedGroup });
    }

    /// Begins a job for a command that was entered at the prompt instead of through `run`.
    pub fn follow(&mut self) {
        self.begin(Kind::Typed, Limits::default());
        self.phase = Phase::Running;
    }

    /// Types a caller's input. Returns whether the shell's prompt took it as a command.
    pub fn send(&mut self, bytes: &[u8]) -> bool {
        let was_idle = self.is_idle();
        // A Ctrl-C after the command's end only clears the line. The shell's status 130 would hide the
        // command's own.
        self.input(if was_idle && bytes == [CTRL_C] { framing::WIPE.as_bytes() } else { bytes });
        was_idle && !self.is_idle()
    }

    /// Types input from a caller or from the tmux pane.
    pub fn input(&mut self, bytes: &[u8]) {
        let submits = bytes.iter().any(|byte| SUBMIT_KEYS.contains(byte));
        match &mut self.phase {
            _ if bytes.is_empty() => return,
            Phase::Ended | Phase::Syncing { .. } | Phase::Nesting { .. } => return,
            // This is tmux reporting the cursor's position to a line editor, and not a key.
            _ if bytes.starts_with(b"\x1b[") && bytes.ends_with(b"R") => return self.keyboard.push(bytes),
            Phase::Typing { held, .. } => return held.extend_from_slice(bytes),
            Phase::Idle { .. } if submits => self.follow(),
            Phase::Idle { keeps_output } => *keeps_output = false,
            Phase::Launching { setup_attempts, .. } if submits => *setup_attempts = 0,
            Phase::Launching { .. } | Phase::Running => {}
        }
        self.press(bytes);
    }

    /// Interrupts the job with Ctrl-C, unless it has ended or is already being interrupted.
    pub fn interrupt(&mut self, reason: Reason) {
        if self.phase.has_command() && self.job.interrupt.is_none() {
            self.job.interrupt(reason);
            if !self.needs_small_window() {
                self.job.record_ctrl_c();
                self.press_ctrl_c();
            }
        }
    }

    // The shell's output.

    pub fn on_output(&mut self, bytes: &[u8]) {
        self.silence = Silence::begin();
        for piece in self.scanner.scan(bytes) {
            match piece {
                Piece::Bytes(bytes) => self.on_text(&bytes),
                Piece::Marker(number, marker) if number == self.keyboard.address.number => {
                    self.on_marker(marker)
                }
                Piece::Marker(number, marker @ (Marker::End { .. } | Marker::PromptBegins { .. }))
                    if self.nesting.depth_of(number).is_some() =>
                {
                    self.on_nested_exit(number, marker);
                }
                // Ctrl-C arrived before the shell had read the command's number, so the marker has the old
                // one.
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
            // busybox sends this query after its prompt, and can mistake the reply for a key that corrupts
            // the next line. Keep the query from tmux.
            bytes = bytes.strip_suffix(CURSOR_QUERY).unwrap_or(bytes);
        }
        if self.phase.stores_output() {
            self.output.push(bytes);
        }
        if self.phase.shows_output() {
            self.display.show_output(bytes);
        }
    }

    fn on_marker(&mut self, marker: Marker) {
        match (marker, &mut self.phase) {
            (Marker::SetupDone { dialect, cwd }, Phase::Launching { .. }) => {
                self.dialect = dialect;
                self.action = Some(Action::Identify);
                self.enter_directory(cwd);
            }
            (Marker::SetupDone { dialect, cwd }, Phase::Syncing { then, .. }) => {
                let result = then.clone();
                self.dialect = dialect;
                self.action = Some(Action::Identify);
                self.conclude(result, cwd);
            }
            (Marker::SetupDone { dialect, cwd }, Phase::Nesting { .. }) => {
                self.dialect = dialect;
                self.action = Some(Action::Identify);
                self.display.show(b"\r\x1b[K");
                self.conclude(JobResult::Nested, cwd);
            }
            // A line editor had the terminal when Ctrl-C arrived, so the key raised no signal. Press it
            // again.
            (Marker::Ready, Phase::Typing { .. }) if self.job.interrupt.is_some() => self.press(&[CTRL_C]),
            // The shell has read the whole command, so the terminal has room for the echo that it held back.
            (Marker::Ready, Phase::Typing { rest, .. }) if rest.is_empty() => self.keyboard.push(b"#\n"),
            (Marker::Ready, Phase::Typing { rest, .. }) => self.keyboard.push(mem::take(rest).as_bytes()),
            (Marker::Begin, Phase::Typing { command, held, .. }) => {
                let held = mem::take(held);
                if !mem::take(&mut self.shows_prompt) {
                    self.display.show(b"$ ");
                }
                self.display.show_command(command);
                self.phase = Phase::Running;
                if self.job.interrupt.is_some() { self.press_ctrl_c() } else { self.input(&held) }
            }
            (Marker::NoDirectory, Phase::Running) => self.job.lacks_directory = true,
            // The Ctrl-C may still be in transit. Sync, so that it cannot hit the next command.
            (Marker::End { code, .. }, Phase::Typing { .. } | Phase::Running)
                if self.job.after_ctrl_c || self.job.interrupt.is_some() =>
            {
                self.sync(self.job.result_with(Some(code)), Setup::SameShell);
            }
            (Marker::End { code, cwd }, Phase::Running) => {
                self.conclude(self.job.result_with(Some(code)), cwd);
                // Until the prompt begins, further output is the command's, which the marker overtook.
                self.phase = Phase::Idle { keeps_output: true };
            }
            (Marker::Exiting { cwd }, Phase::Running | Phase::Idle { .. }) => {
                self.output.end_command();
                self.job.exit_offset = Some(self.output.end());
                self.launch.cwd = Some(cwd);
            }
            (Marker::PromptBegins { code }, Phase::Typing { .. } | Phase::Running) => match self.job.kind {
                Kind::Launch | Kind::Command => {
                    // A shell may say 1 for a line that Ctrl-C has cut short.
                    let code = if code == 1 && self.job.after_ctrl_c { 130 } else { code };
                    self.sync(self.job.result_with(Some(code)), Setup::SameShell);
                }
                // Only a second prompt ends the job. The first is the one at which the line was typed.
                Kind::Typed if self.shows_prompt => self.finish(JobResult::Exited(code)),
                Kind::Typed => {}
            },
            (Marker::PromptBegins { .. }, Phase::Idle { keeps_output }) => *keeps_output = false,
            (Marker::PromptEnds, Phase::Idle { keeps_output }) => {
                *keeps_output = true;
                self.shows_prompt = true;
            }
            (Marker::PromptEnds, Phase::Running) => self.shows_prompt = true,
            _ => {}
        }
    }

    /// Call when an outer shell prints a marker, which shows that the shells inside it have gone.
    fn on_nested_exit(&mut self, number: u64, marker: Marker) {
        let (Some(depth), Marker::End { code, .. } | Marker::PromptBegins { code }) =
            (self.nesting.depth_of(number), marker)
        else {
            return;
        };
        self.return_to(depth);
        if let Phase::Nesting { .. } = self.phase {
            self.job.has_failed_to_nest = true;
        } else {
            self.nesting.has_untold_exit = true;
        }
        // What was typed for the nested shell may have reached this one, and its command may have been cut short.
        let is_certain = self.job.exit_offset.is_some() || self.job.has_failed_to_nest;
        let result = match self.job.result.take() {
            Some(_) => JobResult::Exited(code),
            None if is_certain => self.job.result_with(Some(code)),
            None => JobResult::Interrupted { reason: Reason::Lost, code: Some(code) },
        };
        self.sync(result, Setup::SameShell);
    }

    /// Makes the shell at `depth` the one that takes commands.
    fn return_to(&mut self, depth: usize) {
        if let Some(Outer { address, dialect, cwd }) = self.nesting.return_to(depth) {
            (self.keyboard.address, self.dialect, self.launch.cwd) = (address, dialect, cwd);
        }
    }

    // Silence: a job prints nothing, and the host probes its processes.

    /// When the host should next probe the processes. A command that nobody waits for is not probed.
    pub fn next_probe(&self, is_awaited: bool) -> Option<Instant> {
        let is_launching = matches!(self.phase, Phase::Launching { .. }) && self.silence.waiting.is_none();
        let matters = is_awaited || is_launching || self.job.interrupt.is_some();
        (matters && self.job.result.is_none()).then_some(self.silence.next_probe)
    }

    /// `wants_nested` is whether a queued command is to run in a shell that the current one has started.
    pub fn on_probe(&mut self, probe: Probe, wants_nested: bool) {
        let observation = self.silence.observe(probe, self.output.open_line(), &self.prompts);
        self.silence.prompt = observation.prompt(self.output.modes().full_screen);
        match self.phase {
            _ if observation.activity == Activity::Working => {}
            Phase::Launching { setup_attempts, setup_sent_at } => {
                match observation.launch_step(setup_attempts, setup_sent_at) {
                    LaunchStep::Wait => {}
                    LaunchStep::AskCaller(waiting) => self.silence.waiting = Some(waiting),
                    LaunchStep::TypeSetup => self.attempt_setup(),
                    LaunchStep::Fail => self.fail_launch("did not answer as a POSIX shell"),
                }
            }
            Phase::Typing { .. } | Phase::Running => self.on_quiet_command(&observation, wants_nested),
            Phase::Idle { .. } | Phase::Syncing { .. } | Phase::Nesting { .. } | Phase::Ended => {}
        }
    }

    fn on_quiet_command(&mut self, observation: &Observation, wants_nested: bool) {
        if observation.activity == Activity::NewShellReads && self.job.kind != Kind::Launch {
            self.discard_prompt(&observation.line);
            self.sync(self.job.result_with(Some(0)), self.new_shell_setup());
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
            let may_nest = (wants_nested || self.job.may_nest)
                && !self.job.has_failed_to_nest
                && self.nesting.has_room();
            if may_nest && self.silence.waiting.is_some() && observation.is_at_nested_prompt() {
                self.discard_prompt(&observation.line);
                self.enter_nested_shell();
            }
        }
    }

    fn enter_nested_shell(&mut self) {
        self.nesting.enter(Outer {
            address: self.keyboard.address,
            dialect: self.dialect,
            cwd: self.launch.cwd.clone(),
        });
        self.keyboard.address.depth += 1;
        self.phase = Phase::Nesting { since: Instant::now() };
        self.send_setup(Setup::Remote);
    }

    // Timeouts, and the exit of the launched program.

    pub fn next_tick(&self) -> Option<Instant> {
        self.phase.next_due(&self.job, self.silence.since).map(|(at, _)| at)
    }

    pub fn tick(&mut self) {
        match self.phase.next_due(&self.job, self.silence.since).filter(|(at, _)| *at <= Instant::now()) {
            None => {}
            Some((_, Due::Interrupt(reason))) => self.interrupt(reason),
            Some((_, Due::GiveUpNesting)) => {
                self.return_to(self.keyboard.address.depth - 1);
                self.job.has_failed_to_nest = true;
                self.phase = Phase::Running;
                // The program may still be waiting for the end of a line that it could not parse.
                self.press(&[CTRL_C, b'\r']);
            }
            Some((_, Due::CtrlC)) => {
                self.job.record_ctrl_c();
                self.press_ctrl_c();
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

    /// Call when the launched program has exited.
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
                let is_certain = self.is_child() || self.job.exit_offset.is_some() || self.is_idle();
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
        self.job.after_ctrl_c = bytes.ends_with(&[CTRL_C]);
        self.silence = Silence::begin();
    }

    /// Presses Ctrl-C for an interruption.
    fn press_ctrl_c(&mut self) {
        if self.job.stop == Stop::Signal && matches!(self.phase, Phase::Running) {
            self.action = Some(Action::Stop);
        }
        self.press(&[CTRL_C]);
    }

    fn type_command(&mut self, command: Command) {
        let rest = self.keyboard.type_command(&command, self.dialect);
        self.display.discard_query_replies();
        self.phase = Phase::Typing { command: command.text, rest, held: Vec::new() };
    }

    fn send_setup(&mut self, setup: Setup) {
        self.keyboard.type_setup(setup);
        self.silence = Silence::begin();
    }

    fn attempt_setup(&mut self) {
        if let Phase::Launching { setup_attempts, setup_sent_at } = &mut self.phase {
            *setup_attempts += 1;
            *setup_sent_at = Instant::now();
            self.send_setup(self.new_shell_setup());
        }
    }

    /// Types the setup script, so that the shell proves that it still reads commands. The job then ends with
    /// the result `then`.
    fn sync(&mut self, then: JobResult, setup: Setup) {
        self.phase = Phase::Syncing { then, since: Instant::now() };
        self.send_setup(setup);
    }

    /// Moves a new shell, which started in `cwd`, to the directory that the launch asks for.
    fn enter_directory(&mut self, cwd: String) {
        self.discard_output();
        match self.launch.cwd.as_deref().filter(|wanted| *wanted != cwd) {
            None => self.conclude(JobResult::Exited(0), cwd),
            Some(wanted) => self.type_command(Command { text: cd_command(wanted), ..Command::default() }),
        }
    }

    // Steps that begin or end a job.

    fn begin(&mut self, kind: Kind, limits: Limits) {
        self.output.begin_command();
        self.job = Job::new(kind, limits);
        self.silence = Silence::begin();
    }

    /// Ends the job of a shell that has reported its directory. A launch fails here if its `cd` did.
    fn conclude(&mut self, result: JobResult, cwd: String) {
        let result = match (self.job.kind, result) {
            (Kind::Launch, JobResult::Exited(0)) => {
                self.discard_output();
                self.display.clear();
                JobResult::Launched
            }
            (Kind::Launch, _) => {
                let fault = self.launch.wrong_directory(&cwd).with_stderr(self.output.tail(CD_ERROR_TAIL));
                self.discard_output();
                JobResult::Failed(fault)
            }
            (_, result) => result,
        };
        self.launch.cwd = Some(cwd).filter(|cwd| !cwd.is_empty());
        self.finish(result);
    }

    /// Records the job's result, trims its output, and returns to the idle phase.
    fn finish(&mut self, result: JobResult) {
        if self.output.modes().full_screen {
            self.display.leave_full_screen();
        }
        self.output.end_command();
        if let Some(offset) = self.job.exit_offset {
            self.output.retract(offset);
        }
        if self.job.after_ctrl_c {
            // Remove the terminal's echo of each Ctrl-C, and the shell's line break after it.
            for echo in ["^C\n", "^C\n", "^C"] {
                self.output.retract_suffix(echo);
            }
        }
        self.job.result = Some(result);
        self.job.is_reported = false;
        self.silence.waiting = None;
        self.phase = Phase::Idle { keeps_output: false };
        self.shows_prompt = false;
    }

    /// Ends both the job and the shell.
    pub fn end(&mut self, result: JobResult) {
        self.nesting.has_untold_exit |= self.nesting.is_nested();
        self.return_to(0);
        self.finish(result);
        self.phase = Phase::Ended;
        self.keyboard.clear();
        self.display.show(b"\r\n[The shell has ended. The next command from an agent starts another.]\r\n");
    }

    pub fn fail_launch(&mut self, how: &str) {
        self.output.end_command();
        let printed = self.output.tail(LAUNCH_TAIL);
        self.discard_output();
        let lines: Vec<_> = printed.lines().filter(|line| !line.contains(framing::SIGNATURE)).collect();
        self.action = Some(Action::Destroy);
        self.end(JobResult::Failed(self.launch.failure(how).with_stderr(lines.join("\n"))));
    }

    /// Removes the prompt of a shell that has yet to be set up.
    fn discard_prompt(&mut self, prompt: &str) {
        self.output.end_command();
        self.output.retract_suffix(prompt);
    }

    /// Removes the job's output. That of a launch consists of banners and the echo of the setup script.
    fn discard_output(&mut self) {
        self.output.end_command();
        self.output.retract(0);
    }
}
