//! What a shell's output means in each phase.

use std::mem;

use super::job::{JobResult, Kind};
use super::markers::{Marker, Piece};
use super::silence::Silence;
use super::{Action, CTRL_C, Phase, Shell};
use crate::builtin::terminal::driver::quote;
use crate::fault::Code;

const CD_ERROR_TAIL: u64 = 1000;
const CURSOR_QUERY: &[u8] = b"\x1b[6n";

impl Shell {
    pub fn on_output(&mut self, bytes: &[u8]) {
        self.silence = Silence::begin();
        for piece in self.scanner.scan(bytes) {
            match piece {
                Piece::Bytes(bytes) => self.on_text(&bytes),
                Piece::Marker(number, marker) if number == self.number => self.on_marker(marker),
                // Ctrl-C came before the shell had taken the command's number.
                Piece::Marker(_, Marker::PromptBegins { .. })
                    if matches!(self.phase, Phase::Typing { .. }) && self.job.interrupt.is_some() =>
                {
                    self.sync(self.job.result_with(None), false);
                }
                Piece::Marker(..) => {}
            }
        }
    }

    pub(super) fn on_text(&mut self, mut bytes: &[u8]) {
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
                (self.dialect, self.action) = (dialect, Some(Action::Identify));
                self.enter_directory(cwd);
            }
            (Marker::SetupDone { dialect, cwd }, Phase::Syncing { then, .. }) => {
                let result = then.clone();
                (self.dialect, self.action) = (dialect, Some(Action::Identify));
                self.conclude(result, cwd);
            }
            // A line editor had the terminal when Ctrl-C came, so the key was no signal.
            (Marker::Ready, Phase::Typing { .. }) if self.job.interrupt.is_some() => self.press(&[CTRL_C]),
            // All before this has been read, so the terminal has room for the echo that it still owes.
            (Marker::Ready, Phase::Typing { rest, .. }) if rest.is_empty() => self.keyboard.extend(b"#\n"),
            (Marker::Ready, Phase::Typing { rest, .. }) => self.keyboard.extend(mem::take(rest).bytes()),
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
                self.sync(self.job.result_with(Some(code)), false);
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
                Kind::Launch | Kind::Command => self.sync(self.job.result_with(Some(code)), false),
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

    /// Banners, and the echo of the greeting.
    pub(super) fn discard_launch_output(&mut self) {
        self.output.end_command();
        self.output.retract(0);
    }
}
