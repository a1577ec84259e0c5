//! What goes to the tmux pane, for a person and for `screen`. No result waits for it, nor does the shell.

use std::time::Duration;

use memchr::memmem;
use tokio::time::Instant;

use super::fences::{FENCE, Fences};
use crate::builtin::terminal::output::looks_binary;

/// Output is gathered for this long, which keeps tmux out of the way of a short command.
const DELAY: Duration = Duration::from_millis(10);
/// A flood, which nobody could read, is shown as glimpses this far apart.
const FLOOD_DELAY: Duration = Duration::from_millis(100);
const MAX_BACKLOG: usize = 192 << 10;
const FLOOD_TAIL: usize = 32 << 10;
/// Ends whatever stray bytes may have begun: a string sequence, or the other character set.
const RECOVER: &[u8] = b"\x1b\\\x0f";
const ESC: u8 = 0x1b;
/// The part of a command that is shown at the prompt.
const SHOWN_CHARS: usize = 2000;

#[derive(Default)]
pub struct Display {
    backlog: Vec<u8>,
    due: Option<Instant>,
    is_flooded: bool,
    fences: Fences,
    /// An escape sequence has been shown since the last fence.
    may_have_queried: bool,
}

impl Display {
    pub fn show(&mut self, bytes: &[u8]) {
        self.backlog.extend_from_slice(bytes);
        self.due.get_or_insert_with(|| Instant::now() + DELAY);
        if self.backlog.len() > MAX_BACKLOG {
            let cut = self.backlog.len() - FLOOD_TAIL;
            let cut = cut + memchr::memchr(b'\n', &self.backlog[cut..]).unwrap_or(0);
            let skipped_fences =
                memmem::find_iter(&self.backlog[..cut], FENCE).count().min(self.fences.open());
            let notice = [RECOVER, &FENCE.repeat(skipped_fences), "\r\n[… too fast to show …]\r".as_bytes()];
            self.backlog.splice(..cut, notice.concat());
            if !std::mem::replace(&mut self.is_flooded, true) {
                self.due = Some(Instant::now() + FLOOD_DELAY);
            }
        }
    }

    /// Random bytes would command the terminal, whose answers would then be typed into the program.
    pub fn show_output(&mut self, bytes: &[u8]) {
        if !bytes.contains(&ESC) {
            self.show(bytes);
        } else if looks_binary(bytes) {
            self.show(&Vec::from_iter(bytes.iter().copied().filter(|&byte| byte != ESC)));
        } else {
            self.may_have_queried = true;
            self.show(bytes);
        }
    }

    /// Whether tmux has answered all that a program may have asked it. If not, it will soon.
    pub fn has_answered_queries(&mut self) -> bool {
        if self.may_have_queried {
            self.fence();
        }
        self.is_drawn()
    }

    /// Stands in for the echo of the line that was really typed.
    pub fn show_command(&mut self, command: &str) {
        let harmless = |c: char| if c.is_control() && !"\n\t".contains(c) { '\u{fffd}' } else { c };
        let shown: String = command.trim_end().chars().take(SHOWN_CHARS).map(harmless).collect();
        let more = if command.chars().nth(SHOWN_CHARS).is_some() { " …" } else { "" };
        // The line editor's own end of bracketed paste was hidden with its echo.
        self.show(format!("{}{more}\r\n\x1b[?2004l", shown.replace('\n', "\r\n> ")).as_bytes());
    }

    /// Keeps tmux's answers to what has been printed so far from the command that comes next.
    pub fn discard_query_replies(&mut self) {
        self.show(RECOVER);
        self.fence();
        self.fences.discard_replies();
    }

    pub fn clear(&mut self) {
        self.show(b"\x1b[H\x1b[2J\x1b[3J");
    }

    /// After a full-screen program that had no chance to tidy up.
    pub fn leave_full_screen(&mut self) {
        self.show(b"\x1b[?1049l\x1b[?1l\x1b[?25h");
    }

    pub fn fence(&mut self) {
        self.show(FENCE);
        self.fences.add();
        self.may_have_queried = false;
    }

    pub fn is_drawn(&self) -> bool {
        self.fences.open() == 0
    }

    /// The part of tmux's input that is for the shell.
    pub fn filter_input(&mut self, input: &[u8]) -> Vec<u8> {
        self.fences.filter_input(input)
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn backlog(&self) -> &[u8] {
        &self.backlog
    }

    pub fn wrote(&mut self, len: usize) {
        self.backlog.drain(..len);
        self.is_flooded = false;
        if self.backlog.is_empty() {
            (self.backlog, self.due) = (Vec::new(), None);
        }
    }
}
