//! Buffers the copy of the output that goes to the tmux pane, for the user and for `screen`. Neither a result
//! nor the shell ever waits for the pane.

use std::time::Duration;

use memchr::memmem;
use tokio::time::Instant;

use super::fences::{FENCE, Fences};
use crate::builtin::terminal::output::looks_binary;

/// How long output is buffered, so that tmux does not compete with a short command.
const DELAY: Duration = Duration::from_millis(10);
/// During a flood that nobody could read, only the tail of the output is shown, at this interval.
const FLOOD_DELAY: Duration = Duration::from_millis(100);
const MAX_BACKLOG: usize = 192 << 10;
const FLOOD_TAIL: usize = 32 << 10;
/// Resets what stray bytes may have begun: a string sequence, or the alternate character set.
const RECOVER: &[u8] = b"\x1b\\\x0f";
const ESC: u8 = 0x1b;
/// How many characters of a command are shown at the prompt.
const SHOWN_CHARS: usize = 2000;

#[derive(Default)]
pub struct Display {
    backlog: Vec<u8>,
    due: Option<Instant>,
    is_flooded: bool,
    fences: Fences,
    /// Whether an escape sequence, which may be a query to the terminal, has been shown since the last fence.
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

    /// Shows a program's output. Escapes are removed from binary output, because they could form queries
    /// whose replies tmux would type into the program.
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

    /// Whether tmux has replied to every query that a program may have sent. Sends a fence if that is not
    /// known yet.
    pub fn has_answered_queries(&mut self) -> bool {
        if self.may_have_queried {
            self.fence();
        }
        self.is_drawn()
    }

    /// Shows a command in place of the echo of its framed line.
    pub fn show_command(&mut self, command: &str) {
        let harmless = |c: char| if c.is_control() && !"\n\t".contains(c) { '\u{fffd}' } else { c };
        let shown: String = command.trim_end().chars().take(SHOWN_CHARS).map(harmless).collect();
        let more = if command.chars().nth(SHOWN_CHARS).is_some() { " …" } else { "" };
        // End bracketed paste here: the line editor's own sequence for that was hidden with the echo.
        self.show(format!("{}{more}\r\n\x1b[?2004l", shown.replace('\n', "\r\n> ")).as_bytes());
    }

    /// Keeps tmux's replies to earlier queries from being typed into the next command.
    pub fn discard_query_replies(&mut self) {
        self.show(RECOVER);
        self.fence();
        self.fences.discard_replies();
    }

    pub fn clear(&mut self) {
        self.show(b"\x1b[H\x1b[2J\x1b[3J");
    }

    /// Restores the pane after a full-screen program that ended without doing so.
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

    /// Returns the part of the pane's input that is meant for the shell.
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
            self.backlog = Vec::new();
            self.due = None;
        }
    }
}
