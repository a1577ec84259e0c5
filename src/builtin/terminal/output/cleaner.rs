//! Turns the bytes that a command sends to its terminal into the text that a person would have seen. It works line by
//! line, and sends each line to the [`Screen`] unless it is binary.

use std::mem;

use super::binary::{Binary, is_binary};
use super::emulator::Size;
use super::returned::Returned;
use super::screen::{LineEnd, Screen};
use crate::builtin::terminal::keys::Modes;

/// A line longer than this is processed in parts.
const MAX_RAW: usize = 64 << 10;

#[derive(Default)]
pub struct Cleaner {
    /// The part of the current line that has not been processed.
    raw: Vec<u8>,
    binary: Option<Binary>,
    screen: Screen,
    returned: Returned,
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
            match line.strip_suffix(b"\r") {
                Some(line) => self.process(line, Some(LineEnd::CrLf)),
                None => self.process(line, Some(LineEnd::Lf)),
            }
            from = at + 1;
        }
        self.raw.extend_from_slice(&bytes[from..]);
        if self.raw.len() > MAX_RAW {
            self.process_partial_line();
        }
    }

    pub fn resize(&mut self, size: Size) {
        self.screen.resize(size);
    }

    pub fn modes(&self) -> Modes {
        self.screen.modes()
    }

    /// The text between the last line break and the cursor.
    pub fn open_line(&mut self) -> String {
        self.process_partial_line();
        self.screen.open_line()
    }

    /// Takes the text that can no longer change.
    pub fn take(&mut self) -> String {
        self.returned.scroll(self.screen.take_scrolled())
    }

    /// As [`Self::take`], and second the text that [`Self::flush`] would add, which a redraw can still change.
    pub fn peek(&mut self) -> (String, String) {
        self.process_partial_line();
        (self.take(), self.returned.peek(&self.screen.visible(), self.screen.full_screen().as_deref()))
    }

    /// Takes all the text so far.
    pub fn flush(&mut self) -> String {
        self.process_partial_line();
        self.end_binary();
        self.take() + &self.returned.show(self.screen.visible(), self.screen.full_screen())
    }

    /// Takes the rest of a command's text, and begins anew.
    pub fn finish(&mut self) -> String {
        let rest = mem::take(&mut self.raw);
        self.process(&rest, None);
        self.end_binary();
        let (mut screen, mut returned) = (self.screen.finish(), mem::take(&mut self.returned));
        returned.scroll(screen.take_scrolled()) + &returned.show(screen.visible(), screen.full_screen())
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
        self.process(&raw, None);
    }

    fn process(&mut self, bytes: &[u8], end: Option<LineEnd>) {
        match str::from_utf8(bytes) {
            _ if self.binary.is_some() => return self.count_binary(bytes, end),
            Ok(text) if memchr::memchr(0, bytes).is_none() => self.screen.write(text),
            _ if is_binary(bytes) => return self.count_binary(bytes, end),
            _ => self.screen.write(&String::from_utf8_lossy(bytes)),
        }
        if let Some(end) = end {
            self.screen.end_line(end);
        }
    }

    fn count_binary(&mut self, bytes: &[u8], end: Option<LineEnd>) {
        let binary = self.binary.get_or_insert_default();
        binary.push(bytes);
        if end.is_some() {
            binary.end_line();
        }
        if binary.has_ended() {
            self.end_binary();
        }
    }

    fn end_binary(&mut self) {
        let Some(binary) = self.binary.take() else { return };
        for (index, line) in binary.summary().split('\n').enumerate() {
            if index > 0 {
                self.screen.end_line(LineEnd::CrLf);
            }
            self.screen.write(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// `written` as a terminal's driver delivers it.
    fn sent(written: &[u8]) -> Vec<u8> {
        written.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])
    }

    /// Cleans `written` in pieces, and looks at the screen after each.
    fn cleaned(written: &[u8], piece: usize) -> String {
        let mut cleaner = Cleaner::default();
        let mut text = String::new();
        for piece in sent(written).chunks(piece) {
            cleaner.push(piece);
            text += &cleaner.peek().0;
        }
        text + &cleaner.finish()
    }

    /// What a caller gets who asks after each of `steps`.
    fn returned<const N: usize>(steps: [&str; N]) -> [String; N] {
        let mut cleaner = Cleaner::default();
        steps.map(|step| {
            cleaner.push(&sent(step.as_bytes()));
            cleaner.flush()
        })
    }

    #[test]
    fn output_is_what_a_person_would_finally_see() {
        for (written, seen) in [
            (&b"\x1b[1;31mred\x1b[m\x0f\x1b[K \x1b]8;;x\x1b\\link\x1b]8;;\x07\n"[..], "red link\n"),
            (b"10%\r20%\r100%\r\ndone", "100%\ndone"),
            (b"working\r\x1b[K", ""),
            (b"working\r       \rdone\n", "done\n"),
            (b"/\x1b[1G\x1b[0K-\x1b[1G\x1b[0Kadded\n", "added\n"),
            (b"N\x08NA\x08A |\x08/\x08 \x08", "NA "),
            (b"hello world\x1b[11D\x1b[11C", "hello world"),
            (b"a\tb\rXYZ\n", "XYZ     b\n"),
            (b"head\na 1%\nb 1%\n\x1b[2Aa 100%\nb 100%\n", "head\na 100%\nb 100%\n"),
            (b"kept\n\x1b[H\x1b[J\x1b[3Jnext\x1bclast", "kept\nnext\nlast"),
            (b"before\n\x1b[?1049h\x1b[5;5Hmenu\x1b[?1049lafter\n", "before\nafter\n"),
            (b"before\x1b[?1049h\x1b[5;5Hmenu  \x1b[7;1Hkilled", "before\n    menu\n\nkilled\n"),
            (b"\r\x1b(0stray\n\x1b[?47h\x1b(0q\x1b[?47lkept\n", "stray\n kept\n"),
            (b"dos\r\n\r\nend\r", "dos\r\n\r\nend\r"),
            (b"\x1b]0;never ended\nnext\n", "\nnext\n"),
            (b"caf\xe9 au lait\n\xe2\x82", "caf\u{fffd} au lait\n\u{fffd}"),
            (b"./a\0./b c\0", "./a\0./b c\0"),
        ] {
            for piece in [1, 3, 100] {
                assert_eq!(cleaned(written, piece), seen, "in pieces of {piece}");
            }
        }
    }

    #[test]
    fn binary_output_is_counted() {
        let written = b"before\n\0\x01\n\xff\xfeafter\n";
        assert_eq!(cleaned(written, 100), "before\n[binary output: 5 bytes]\nafter\n");
    }

    #[test]
    fn a_line_that_is_redrawn_after_it_was_returned_comes_again_and_no_earlier_one() {
        assert_eq!(
            returned(["head\n1%", "\r1%", "\r50%", " of it\nb\n", "\x1b[1Ac\n", "\x1b[A\x1b[K", "d\n"]),
            ["head\n1%", "", "\n50%", " of it\nb\n", "c\n", "", "d\n"]
        );
        let lines = "line\n".repeat(80);
        assert_eq!(returned([&lines, "x\ry\n", &lines]), [&lines, "y\n", &lines]);
    }

    #[test]
    fn a_full_screen_comes_whole_whenever_it_has_changed() {
        assert_eq!(
            returned(["\x1b[?1049hone\ntwo", "\x1b[H", "O", "\x1b[?1049ldone\n"]),
            ["one\ntwo\n", "", "One\ntwo\n", "done\n"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn plain_lines_around_a_progress_bar_are_not_changed(
            pieces in prop::collection::vec(("[a \t\x01é界😀\u{301}]{0,6}", 0..300_usize, "\r?\n{1,3}"), 0..40),
            piece in 1..5000_usize,
        ) {
            let lines = String::from_iter(pieces.iter().map(|(text, times, end)| text.repeat(*times) + end));
            let written = format!("{lines}50%\r\x1b[K\n{lines}");
            prop_assert_eq!(cleaned(written.as_bytes(), piece), format!("{lines}\n{lines}"));
        }
    }
}
