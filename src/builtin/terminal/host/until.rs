//! Watches a call's new output for the pattern `until`.

use std::collections::VecDeque;

use crate::builtin::terminal::output::Output;
use crate::pattern::Pattern;

/// How many characters that have been searched are searched again: for a match that spans two pieces of output, and
/// for lines on the screen, which may have been redrawn.
const OVERLAP: u64 = 16 << 10;

pub struct Until {
    pattern: Pattern,
    /// The offset at which the new output begins.
    from: u64,
    searched_to: u64,
    /// The typed lines whose echo may come next. An echo is no output of the program, and would often match.
    echo: VecDeque<String>,
    has_matched: bool,
}

impl Until {
    pub fn new(pattern: Pattern, from: u64, typed: &str) -> Self {
        let typed = typed.replace("\r\n", "\n");
        let lines = typed.split_inclusive(['\r', '\n']).filter(|line| line.ends_with(['\r', '\n']));
        let echo = lines.map(|line| line.trim().into()).collect();
        Self { pattern, from, searched_to: from, echo, has_matched: false }
    }

    /// `is_quiet` is whether the program has printed all that it will for now, so that no echo is still to come.
    pub fn matches(&mut self, output: &mut Output, is_quiet: bool) -> bool {
        if !self.has_matched && self.skip_echo(output, is_quiet) {
            let first = self.searched_to.saturating_sub(OVERLAP).max(self.from);
            let text = output.text_from(first);
            // The first character of an overlap only tells `^` and `\b` what comes before.
            let start = if first == self.from { 0 } else { text.ceil_char_boundary(1) };
            self.has_matched = !text.is_empty() && self.pattern.find(&text, start).is_some();
            self.searched_to = first + text.chars().count() as u64;
        }
        self.has_matched
    }

    /// Moves `from` past the echo so far. Returns whether the echo is over.
    fn skip_echo(&mut self, output: &mut Output, is_quiet: bool) -> bool {
        let text = if self.echo.is_empty() { String::new() } else { output.text_from(self.from) };
        for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            if !self.echo.pop_front().is_some_and(|typed| line.trim_end().ends_with(&typed)) {
                self.echo.clear();
                break;
            }
            self.from += line.chars().count() as u64;
        }
        self.echo.is_empty() || is_quiet
    }
}
