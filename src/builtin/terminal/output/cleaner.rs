//! Turns the bytes that a command sends to its terminal into plain text, and summarises binary output.
//!
//! The cleaner works line by line, so an unterminated escape sequence loses at most one line.

use std::mem;

use super::line::{Line, Modes};

/// A line longer than this is processed in parts.
const MAX_RAW: usize = 64 << 10;
/// Binary output has ended after this many consecutive bytes of text.
const MIN_TEXT_AFTER_BINARY: usize = 1 << 10;

#[derive(Default)]
pub struct Cleaner {
    /// The part of the current line that has not been processed.
    raw: Vec<u8>,
    /// The parser of escape sequences. `None` at the beginning of a line.
    parser: Option<vte::Parser>,
    line: Line,
    binary: Option<Binary>,
}

#[derive(Default)]
struct Binary {
    size: usize,
    /// The bytes since the last one that cannot occur in text.
    maybe_text: Vec<u8>,
}

/// Whether a line break follows a run of bytes.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Partial,
    EndOfLine,
}

impl Cleaner {
    pub fn push(&mut self, bytes: &[u8]) {
        let mut from = 0;
        for at in memchr::memchr_iter(b'\n', bytes) {
            let mut begun = mem::take(&mut self.raw);
            let mut line = &bytes[from..at];
            if !begun.is_empty() {
                begun.extend_from_slice(line);
                line = &begun;
            }
            // The terminal's driver adds a carriage return before each line feed.
            self.process(line.strip_suffix(b"\r").unwrap_or(line), Extent::EndOfLine);
            from = at + 1;
        }
        self.raw.extend_from_slice(&bytes[from..]);
        if self.raw.len() > MAX_RAW {
            self.process_partial_line();
        }
    }

    /// Takes the text that can no longer change.
    pub fn take(&mut self) -> String {
        mem::take(&mut self.line.done)
    }

    /// The text of the current line, which a redraw can still change.
    pub fn unfinished(&mut self) -> &str {
        self.process_partial_line();
        &self.line.text
    }

    pub fn open_line(&mut self) -> String {
        self.process_partial_line();
        format!("{}{}", self.line.released, self.line.text)
    }

    pub fn modes(&self) -> Modes {
        self.line.modes
    }

    /// Makes the current line's text final without waiting for the line's end.
    pub fn flush(&mut self) {
        self.process_partial_line();
        self.end_binary();
        self.line.release();
    }

    pub fn finish(&mut self) {
        let rest = mem::take(&mut self.raw);
        self.process(&rest, Extent::Partial);
        self.end_binary();
        self.line.end("");
        self.parser = None;
        self.line.modes = Modes::default();
    }

    /// Processes the current line so far, except for a trailing carriage return or an incomplete UTF-8
    /// sequence, whose meaning depends on the next byte.
    fn process_partial_line(&mut self) {
        let mut raw = mem::take(&mut self.raw);
        let undecided = match raw.utf8_chunks().last().map(|chunk| chunk.invalid()) {
            Some([]) => usize::from(raw.ends_with(b"\r")),
            Some(end) if str::from_utf8(end).is_err_and(|error| error.error_len().is_none()) => end.len(),
            _ => 0,
        };
        self.raw = raw.split_off(raw.len() - undecided);
        self.process(&raw, Extent::Partial);
    }

    fn process(&mut self, bytes: &[u8], extent: Extent) {
        let is_plain = |byte: &u8| !matches!(byte, 0 | b'\x08' | b'\r' | b'\x0f' | b'\x1b');
        if extent == Extent::EndOfLine
            && self.parser.is_none()
            && self.binary.is_none()
            && bytes.iter().all(is_plain)
            && let Ok(text) = str::from_utf8(bytes)
        {
            self.line.done.extend([text, "\n"]);
        } else if self.binary.is_some() || bytes.contains(&0) || looks_binary(bytes) {
            self.count_binary(bytes, extent);
        } else {
            self.render(bytes, extent);
        }
    }

    fn render(&mut self, bytes: &[u8], extent: Extent) {
        if !bytes.is_empty() {
            let text = String::from_utf8_lossy(bytes);
            self.parser.get_or_insert_default().advance(&mut self.line, text.as_bytes());
        }
        if extent == Extent::EndOfLine {
            self.line.end("\n");
            self.parser = None;
        }
    }

    fn count_binary(&mut self, bytes: &[u8], extent: Extent) {
        let binary = self.binary.get_or_insert_default();
        let (junk, text) = bytes.split_at(bytes.len() - text_at_end(bytes));
        if !junk.is_empty() {
            binary.size += mem::take(&mut binary.maybe_text).len() + junk.len();
        }
        binary.maybe_text.extend_from_slice(text);
        if extent == Extent::EndOfLine {
            binary.maybe_text.push(b'\n');
        }
        if binary.maybe_text.len() >= MIN_TEXT_AFTER_BINARY {
            self.end_binary();
        }
    }

    fn end_binary(&mut self) {
        let Some(Binary { mut size, mut maybe_text }) = self.binary.take() else { return };
        // Binary data often ends in a few letters by chance, so a short unfinished tail counts as binary.
        if maybe_text.len() < 24 && !maybe_text.ends_with(b"\n") {
            size += mem::take(&mut maybe_text).len();
        }
        self.line.end(&format!("[binary output: {size} bytes]\n"));
        self.parser = None;
        for line in maybe_text.strip_prefix(b"\n").unwrap_or(&maybe_text).split_inclusive(|&b| b == b'\n') {
            match line.strip_suffix(b"\n") {
                Some(line) => self.render(line, Extent::EndOfLine),
                None => self.render(line, Extent::Partial),
            }
        }
    }
}

/// Whether much of `bytes` is invalid UTF-8. A few invalid bytes are more likely text in another encoding.
pub fn looks_binary(bytes: &[u8]) -> bool {
    let invalid: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    invalid >= 4 && invalid * 4 >= bytes.len()
}

/// The number of bytes at the end that could be text.
fn text_at_end(bytes: &[u8]) -> usize {
    let is_text = |byte: &u8| !byte.is_ascii_control() || b"\t\r\x1b".contains(byte);
    let last = bytes.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
    last.map_or(0, |chunk| chunk.valid().bytes().rev().take_while(is_text).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Cleans `written` as a terminal's driver would deliver it, in pieces, and reads the open line after
    /// each.
    fn cleaned(written: &[u8], piece: usize) -> String {
        let sent = written.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        let mut cleaner = Cleaner::default();
        for piece in sent.chunks(piece) {
            cleaner.push(piece);
            cleaner.open_line();
        }
        cleaner.finish();
        cleaner.take()
    }

    #[test]
    fn output_is_what_a_person_would_finally_see() {
        for (written, seen) in [
            (&b"\x1b[1;31mred\x1b[m\x0f\x1b[K \x1b]8;;x\x1b\\link\x1b]8;;\x07\n"[..], "red link\n"),
            (b"10%\r20%\r100%\r\ndone", "100%\ndone"),
            (b"working\r\x1b[K", ""),
            (b"/\x1b[1G\x1b[0K-\x1b[1G\x1b[0Kadded\n", "added\n"),
            (b"N\x08NA\x08A |\x08/\x08 \x08", "NA "),
            (b"dos\r\n\r\nend\r", "dos\r\n\r\nend\r"),
            (b"\x1b]0;never ended\nnext\n", "\nnext\n"),
            (b"caf\xe9 au lait\n\xe2\x82", "caf\u{fffd} au lait\n\u{fffd}"),
            (b"before\n\0\x01\n\xff\xfeafter\n", "before\n[binary output: 5 bytes]\nafter\n"),
        ] {
            for piece in [1, 3, 100] {
                assert_eq!(cleaned(written, piece), seen, "in pieces of {piece}");
            }
        }
    }
}
