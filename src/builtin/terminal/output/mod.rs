//! A session's output: cleaned, stored up to a limit, and cut to fit a result.

mod binary;
mod cleaner;
mod emulator;
mod grep;
mod returned;
mod screen;
mod transcript;

use std::ops::Range;
use std::path::PathBuf;

pub use self::binary::looks_binary;
use self::cleaner::Cleaner;
pub use self::emulator::Size;
use self::transcript::Transcript;
use super::keys::Modes;
use super::protocol::{Excerpt, Omitted};
use crate::pattern::Pattern;

/// The most characters in a result, unless its caller asks for more.
pub const PAGE: u64 = 30_000;
/// How many characters a long result keeps of its beginning.
pub const HEAD: u64 = PAGE / 3;
const PROGRESS_TAIL: u64 = 500;

pub struct Output {
    cleaner: Cleaner,
    transcript: Transcript,
    /// The offset at which the latest command's output begins.
    start: u64,
    /// The first characters of that output, which remain available after the transcript has dropped them.
    head: String,
    /// The offset up to which output has been returned to a caller.
    read_to: u64,
}

impl Output {
    pub fn new(folder: PathBuf) -> Self {
        let transcript = Transcript::new(folder);
        Self { cleaner: Cleaner::default(), transcript, start: 0, head: String::new(), read_to: 0 }
    }

    pub fn begin_command(&mut self) {
        self.end_command();
        self.start = self.end();
        self.head.clear();
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.cleaner.push(bytes);
        let text = self.cleaner.take();
        self.store(&text);
    }

    /// Stores the text that is still on the screen. If that text is redrawn later, it is stored again.
    pub fn flush(&mut self) {
        let text = self.cleaner.flush();
        self.store(&text);
    }

    pub fn end_command(&mut self) {
        let text = self.cleaner.finish();
        self.store(&text);
    }

    pub fn resize(&mut self, size: Size) {
        self.cleaner.resize(size);
    }

    fn store(&mut self, text: &str) {
        let room = (self.start + HEAD).saturating_sub(self.end());
        self.head.extend(text.chars().take(room as usize));
        self.transcript.append(text);
    }

    /// Removes the latest command's output from `offset` on, except what a caller has already received.
    pub fn retract(&mut self, offset: u64) {
        self.transcript.truncate(offset.max(self.start).max(self.read_to));
        self.head = self.head.chars().take((self.end() - self.start) as usize).collect();
    }

    pub fn retract_suffix(&mut self, suffix: &str) {
        let offset = self.end().saturating_sub(suffix.chars().count() as u64);
        if self.transcript.read(offset, self.end()) == suffix {
            self.retract(offset);
        }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.transcript.end()
    }

    pub fn read_to(&self) -> u64 {
        self.read_to
    }

    /// The range of output from before the latest command that no caller has received.
    pub fn skipped(&self) -> Range<u64> {
        self.read_to.max(self.transcript.valid_from())..self.start
    }

    pub fn modes(&self) -> Modes {
        self.cleaner.modes()
    }

    /// The text between the last line break and the cursor.
    pub fn open_line(&mut self) -> String {
        self.cleaner.open_line()
    }

    /// The text that [`Self::flush`] would store.
    fn unstored(&mut self) -> String {
        let (finished, unstored) = self.cleaner.peek();
        self.store(&finished);
        unstored
    }

    /// The offset at which the output would end after a [`Self::flush`].
    pub fn visible_end(&mut self) -> u64 {
        self.unstored().chars().count() as u64 + self.end()
    }

    /// The output from the offset `from` to [`Self::visible_end`].
    pub fn text_from(&mut self, from: u64) -> String {
        let unstored = self.unstored();
        let mut text = self.transcript.read(from, self.end());
        text.extend(unstored.chars().skip(from.saturating_sub(self.end()) as usize));
        text
    }

    /// The last `chars` characters of the latest command's output.
    pub fn tail(&mut self, chars: u64) -> String {
        let from = self.visible_end().saturating_sub(chars).max(self.start);
        self.text_from(from)
    }

    pub fn progress(&mut self) -> String {
        self.tail(PROGRESS_TAIL)
    }

    /// Returns up to `limit` consecutive characters, starting at `from` or at the oldest that are still
    /// stored.
    pub fn page(&mut self, from: u64, limit: u64) -> Excerpt {
        let first = from.max(self.transcript.valid_from()).min(self.end());
        let next_offset = (first + limit).min(self.end());
        self.read_to = self.read_to.max(next_offset);
        let output = self.transcript.read(first, next_offset);
        Excerpt { output, next_offset, more: next_offset < self.end(), ..self.loss(from) }
    }

    /// Returns all output from `from` on, or its head and its tail if it is longer than a page.
    pub fn summary(&mut self, from: u64) -> Excerpt {
        let end = self.end();
        let valid_from = self.transcript.valid_from();
        let has_head = from == self.start;
        let first = if has_head { from } else { from.max(valid_from) };
        if end.saturating_sub(first) <= PAGE && first >= valid_from {
            return self.page(from, PAGE);
        }
        self.read_to = end;
        let head = if has_head { self.head.clone() } else { self.transcript.read(first, first + HEAD) };
        let offset = first + HEAD;
        let tail_from = (end - (PAGE - HEAD)).max(valid_from);
        let chars = tail_from - offset;
        let tail = self.transcript.read(tail_from, end);
        let readable = offset.max(valid_from);
        let output =
            format!("{head}\n[… {chars} characters omitted: `read` from offset {readable} …]\n{tail}");
        let loss = self.loss(if has_head { offset } else { from });
        Excerpt { output, next_offset: end, omitted: Some(Omitted { offset, chars }), ..loss }
    }

    /// Returns the stored lines from `from` on that match, each after its offset.
    pub fn grep(&self, pattern: &Pattern, from: u64, limit: u64) -> Excerpt {
        let grep::Found { lines, count, next_offset } = grep::grep(&self.transcript, pattern, from, limit);
        let more = next_offset < self.end();
        Excerpt { output: lines, next_offset, more, matches: Some(count), ..self.loss(from) }
    }

    /// An empty excerpt that says how much output after `from` is no longer stored.
    fn loss(&self, from: u64) -> Excerpt {
        let valid_from = Some(self.transcript.valid_from()).filter(|&valid_from| valid_from > from);
        Excerpt {
            valid_from,
            lost_chars: valid_from.map(|valid_from| valid_from - from),
            ..Excerpt::default()
        }
    }
}
