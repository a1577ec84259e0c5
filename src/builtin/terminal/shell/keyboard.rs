//! All that is typed into a shell: by a caller, by a person, and by us.

use tokio::time::Instant;

use super::framing::{self, Framed};
use super::silence::Silence;
use super::{Phase, Shell};
use crate::builtin::terminal::protocol::Reason;

pub const CTRL_C: u8 = 3;
/// Keys that hand the prompt's line to the shell: Enter in both forms, and Ctrl-D.
const ENTERS: &[u8] = b"\r\n\x04";

impl Shell {
    /// How many bytes the terminal has yet to take.
    pub fn unread_input(&self) -> usize {
        self.keyboard.len() + if let Phase::Typing { held, .. } = &self.phase { held.len() } else { 0 }
    }

    /// Input from a caller. Says whether the shell's prompt took it as a command.
    pub fn send(&mut self, bytes: &[u8]) -> bool {
        let was_idle = self.is_idle();
        // It comes too late, and the shell's 130 would hide how the command really ended.
        self.input(if was_idle && bytes == [CTRL_C] { framing::WIPE.as_bytes() } else { bytes });
        was_idle && !self.is_idle()
    }

    pub fn input(&mut self, bytes: &[u8]) {
        let enters = bytes.iter().any(|byte| ENTERS.contains(byte));
        match &mut self.phase {
            _ if bytes.is_empty() => return,
            Phase::Ended | Phase::Syncing { .. } => return,
            // tmux tells a line editor where the cursor is. Nobody has typed.
            _ if bytes.starts_with(b"\x1b[") && bytes.ends_with(b"R") => return self.keyboard.extend(bytes),
            Phase::Typing { held, .. } => return held.extend_from_slice(bytes),
            Phase::Idle { .. } if enters => self.follow(),
            Phase::Idle { keeps_output } => *keeps_output = false,
            Phase::Launching { setup_attempts, .. } if enters => *setup_attempts = 0,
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

    pub(super) fn press(&mut self, bytes: &[u8]) {
        if bytes.contains(&CTRL_C) {
            self.keyboard.clear();
        }
        self.keyboard.extend_from_slice(bytes);
        (self.job.after_ctrl_c, self.silence) = (bytes.ends_with(&[CTRL_C]), Silence::begin());
    }

    pub(super) fn type_command(&mut self, command: String) {
        self.number += 1;
        let Framed { line, rest } = framing::command(&command, self.number, self.dialect);
        self.keyboard.extend(line.bytes());
        self.display.discard_query_replies();
        self.phase = Phase::Typing { command, rest, held: Vec::new() };
    }

    pub(super) fn send_setup(&mut self, is_new: bool) {
        self.number += 1;
        self.keyboard.extend(framing::setup_script(&self.token, self.number, is_new).bytes());
        self.silence = Silence::begin();
    }

    pub(super) fn attempt_setup(&mut self) {
        if let Phase::Launching { setup_attempts, setup_sent_at } = &mut self.phase {
            (*setup_attempts, *setup_sent_at) = (*setup_attempts + 1, Instant::now());
            self.send_setup(true);
        }
    }
}
