//! Fences are status queries that show how much output tmux has processed. This module counts them, and keeps
//! their replies from reaching the shell.

use std::mem;

use memchr::memmem;

/// The query for the terminal's status. Its reply shows that tmux has processed all earlier output.
pub const FENCE: &[u8] = b"\x1b[5n";
const FENCE_REPLY: &[u8] = b"\x1b[0n";

#[derive(Default)]
pub struct Fences {
    /// The number of fences that tmux has not replied to yet.
    open: usize,
    /// Whether tmux's other replies, until the last fence's, are meant for a program that has ended.
    is_stale: bool,
    /// Input that is held back because it may be the start of a fence's reply.
    half_read: Vec<u8>,
}

impl Fences {
    pub fn add(&mut self) {
        self.open += 1;
    }

    pub fn open(&self) -> usize {
        self.open
    }

    /// Drops tmux's replies to other queries as well, for as long as a fence is open.
    pub fn discard_replies(&mut self) {
        self.is_stale = true;
    }

    /// Returns the part of the pane's input that is meant for the shell.
    pub fn filter_input(&mut self, input: &[u8]) -> Vec<u8> {
        let mut whole = [&mem::take(&mut self.half_read), input].concat();
        if self.open > 0
            && let Some(len) = (1..FENCE_REPLY.len()).find(|&len| whole.ends_with(&FENCE_REPLY[..len]))
        {
            self.half_read = whole.split_off(whole.len() - len);
        }
        let mut input = whole.as_slice();
        let mut kept = Vec::new();
        while self.open > 0 && !input.is_empty() {
            let at = memmem::find(input, FENCE_REPLY);
            let before = &input[..at.unwrap_or(input.len())];
            if !(self.is_stale && before.starts_with(b"\x1b")) {
                kept.extend_from_slice(before);
            }
            input = &input[at.map_or(input.len(), |at| at + FENCE_REPLY.len())..];
            self.open -= usize::from(at.is_some());
        }
        self.is_stale &= self.open > 0;
        if self.open == 0 {
            kept.extend(input.iter().chain(&mem::take(&mut self.half_read)));
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stale_answers_and_our_own_are_kept_from_the_shell_and_keys_are_not() {
        let mut fences = Fences { open: 2, is_stale: true, ..Fences::default() };
        assert_eq!(fences.filter_input(b"\x1b[?1;2c\x1b[0nkey\x1b["), b"key");
        assert_eq!(fences.open(), 1);
        assert_eq!(fences.filter_input(b"0n\x1b[A\x1b"), b"\x1b[A\x1b");
        assert_eq!(fences.open(), 0);
    }
}
