//! What a shell's output means in each phase.

use std::mem;

use super::job::{Ending, Kind};
use super::markers::{Mark, Piece};
use super::silence::Silence;
use super::{CTRL_C, Need, Phase, Shell};
use crate::builtin::terminal::driver::quote;
use crate::fault::Code;

const COMPLAINT_TAIL: u64 = 1000;
const WHERE_IS_THE_CURSOR: &[u8] = b"\x1b[6n";

impl Shell {
    pub fn hear(&mut self, bytes: &[u8]) {
        self.silence = Silence::begin();
        for piece in self.scanner.scan(bytes) {
            match piece {
                Piece::Bytes(bytes) => self.hear_bytes(&bytes),
                Piece::Mark(number, mark) if number == self.number => self.hear_mark(mark),
                // Ctrl-C came before the shell had taken the command's number.
                Piece::Mark(_, Mark::PromptBegins { .. })
                    if matches!(self.phase, Phase::Typing { .. }) && self.job.interrupt.is_some() =>
                {
                    self.sync(self.job.ending_with(None), false);
                }
                Piece::Mark(..) => {}
            }
        }
    }

    pub(super) fn hear_bytes(&mut self, mut bytes: &[u8]) {
        if !matches!(self.phase, Phase::Running) {
            // busybox asks this after its prompt, and takes some answers for a key that runs into our line.
            bytes = bytes.strip_suffix(WHERE_IS_THE_CURSOR).unwrap_or(bytes);
        }
        match self.phase {
            // The echo of our own lines.
            Phase::Typing { .. } | Phase::Syncing { .. } | Phase::Ended => return,
            Phase::Idle { is_heard: false } => {}
            Phase::Idle { is_heard: true } | Phase::Launching { .. } | Phase::Running => {
                self.output.push(bytes)
            }
        }
        self.display.show_output(bytes);
    }

    fn hear_mark(&mut self, mark: Mark) {
        match (mark, &mut self.phase) {
            (Mark::Hello { dialect, cwd }, Phase::Launching { .. }) => {
                (self.dialect, self.need) = (dialect, Some(Need::Recognise));
                self.enter(cwd);
            }
            (Mark::Hello { dialect, cwd }, Phase::Syncing { then, .. }) => {
                let ending = then.clone();
                (self.dialect, self.need) = (dialect, Some(Need::Recognise));
                self.conclude(ending, cwd);
            }
            // A line editor had the terminal when Ctrl-C came, so the key was no signal.
            (Mark::Ready, Phase::Typing { .. }) if self.job.interrupt.is_some() => self.press(&[CTRL_C]),
            // All before this has been read, so the terminal has room for the echo that it still owes.
            (Mark::Ready, Phase::Typing { rest, .. }) if rest.is_empty() => self.keyboard.extend(b"#\n"),
            (Mark::Ready, Phase::Typing { rest, .. }) => self.keyboard.extend(mem::take(rest).bytes()),
            (Mark::Begin, Phase::Typing { command, held, .. }) => {
                let held = mem::take(held);
                if !mem::take(&mut self.shows_prompt) {
                    self.display.show(b"$ ");
                }
                self.display.show_command(command);
                self.phase = Phase::Running;
                self.input(if self.job.interrupt.is_some() { &[CTRL_C] } else { &held });
            }
            // The key may still be on its way, and must not meet the next command.
            (Mark::End { code, .. }, Phase::Typing { .. } | Phase::Running) if self.job.after_ctrl_c => {
                self.sync(self.job.ending_with(Some(code)), false);
            }
            (Mark::End { code, cwd }, Phase::Running) => {
                self.conclude(self.job.ending_with(Some(code)), cwd);
                // Until the prompt begins, what comes is output that the marker has overtaken.
                self.phase = Phase::Idle { is_heard: true };
            }
            (Mark::Farewell { cwd }, Phase::Running | Phase::Idle { .. }) => {
                self.output.end_command();
                (self.job.farewell, self.launch.cwd) = (Some(self.output.end()), Some(cwd));
            }
            (Mark::PromptBegins { code }, Phase::Typing { .. } | Phase::Running) => match self.job.kind {
                Kind::Launch | Kind::Command => self.sync(self.job.ending_with(Some(code)), false),
                // Otherwise it is the prompt at which the line was typed.
                Kind::Typed if self.shows_prompt => self.finish(Ending::Exited(code)),
                Kind::Typed => {}
            },
            (Mark::PromptBegins { .. }, Phase::Idle { is_heard }) => *is_heard = false,
            (Mark::PromptEnds, Phase::Idle { is_heard }) => (*is_heard, self.shows_prompt) = (true, true),
            (Mark::PromptEnds, Phase::Running) => self.shows_prompt = true,
            _ => {}
        }
    }

    /// Takes a new shell, which is in `cwd`, to where it should be.
    fn enter(&mut self, cwd: String) {
        self.forget_launch();
        match self.launch.cwd.as_deref().filter(|wanted| *wanted != cwd) {
            None => self.conclude(Ending::Exited(0), cwd),
            Some(wanted) => {
                let place =
                    match wanted.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                        Some(rest) => format!("\"$HOME\"{}", quote(rest)),
                        None => quote(wanted),
                    };
                self.type_command(format!("cd -- {place}"));
            }
        }
    }

    fn conclude(&mut self, ending: Ending, cwd: String) {
        let ending = match (self.job.kind, ending) {
            (Kind::Launch, Ending::Exited(0)) => {
                self.forget_launch();
                self.display.clear();
                Ending::Launched
            }
            (Kind::Launch, _) => {
                let wanted = self.launch.cwd.take().unwrap_or_default();
                let message = format!("the shell cannot enter {wanted} and is in {cwd}, so nothing was run");
                let fault = Code::InvalidArgument.fault(message, "Give `open` a `cwd` that exists.");
                let complaint = self.output.tail(COMPLAINT_TAIL);
                self.forget_launch();
                Ending::Failed(fault.with_stderr(complaint))
            }
            (_, ending) => ending,
        };
        self.launch.cwd = Some(cwd).filter(|cwd| !cwd.is_empty());
        self.finish(ending);
    }

    /// Banners, and the echo of the greeting.
    pub(super) fn forget_launch(&mut self) {
        self.output.end_command();
        self.output.retract(0);
    }
}
