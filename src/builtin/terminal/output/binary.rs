//! Recognises binary output, and counts it until text follows.

use std::mem;

use memchr::memmem;

/// Binary output has ended after this many consecutive bytes of text.
const MIN_TEXT_AFTER: usize = 1 << 10;
/// Binary data often ends in a few letters by chance, so an unfinished tail shorter than this counts as binary.
const MIN_UNFINISHED_TEXT: usize = 24;

/// Whether a line is binary data. A NUL between names, as `find -print0` prints them, does not make it so.
pub fn is_binary(line: &[u8]) -> bool {
    let junk = || invalid_len(line) + line.iter().filter(|&&byte| byte != 0 && !is_text(byte)).count();
    looks_binary(line)
        || (line.contains(&0) && (memmem::find(line, &[0; 4]).is_some() || junk() * 16 > line.len()))
}

/// Whether much of `bytes` is invalid UTF-8. A few invalid bytes are more likely text in another encoding.
pub fn looks_binary(bytes: &[u8]) -> bool {
    let invalid = invalid_len(bytes);
    invalid >= 4 && invalid * 4 >= bytes.len()
}

fn invalid_len(bytes: &[u8]) -> usize {
    bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum()
}

fn is_text(byte: u8) -> bool {
    !byte.is_ascii_control() || b"\t\r\x1b".contains(&byte)
}

/// A stretch of binary output.
#[derive(Default)]
pub struct Binary {
    size: usize,
    /// The bytes since the last one that cannot occur in text.
    maybe_text: Vec<u8>,
}

impl Binary {
    /// Adds a line without its end, or a part of one.
    pub fn push(&mut self, bytes: &[u8]) {
        let last = bytes.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
        let text_len =
            last.map_or(0, |chunk| chunk.valid().bytes().rev().take_while(|&byte| is_text(byte)).count());
        let (junk, text) = bytes.split_at(bytes.len() - text_len);
        if !junk.is_empty() {
            self.size += mem::take(&mut self.maybe_text).len() + junk.len();
        }
        self.maybe_text.extend_from_slice(text);
    }

    pub fn end_line(&mut self) {
        self.maybe_text.push(b'\n');
    }

    pub fn has_ended(&self) -> bool {
        self.maybe_text.len() >= MIN_TEXT_AFTER
    }

    /// A line that stands for the binary data, and the text that followed the data.
    pub fn summary(mut self) -> String {
        if self.maybe_text.len() < MIN_UNFINISHED_TEXT && !self.maybe_text.ends_with(b"\n") {
            self.size += mem::take(&mut self.maybe_text).len();
        }
        let text = String::from_utf8_lossy(self.maybe_text.strip_prefix(b"\n").unwrap_or(&self.maybe_text));
        format!("[binary output: {} bytes]\n{text}", self.size)
    }
}
