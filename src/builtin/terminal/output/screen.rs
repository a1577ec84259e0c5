//! The screen on which a person would see a command's output.
//!
//! Most output only appends lines, and its screen is a string. The first function that moves the cursor or erases
//! text hands that string to an [`Emulator`].

use std::mem;

use avt::Parser;
use avt::ansi::{DecMode, EdScope, ElScope, Function, ParserState};

use super::emulator::{Emulator, Size};
use crate::builtin::terminal::keys::Modes;

/// The most bytes on a screen that is a string.
const MAX_PLAIN: usize = 64 << 10;
/// The emulator is dropped after this many bytes of lines that did not need it.
const PLAIN_AGAIN: usize = 64 << 10;
/// How many bytes of the open line are examined for a prompt.
const MAX_PROMPT: usize = 1 << 10;
const MAX_RETURNS: usize = 1 << 10;

/// What ends a line. The terminal's driver turns a line feed into both characters, unless it is in raw mode.
#[derive(Clone, Copy, PartialEq)]
pub enum LineEnd {
    CrLf,
    Lf,
}

#[derive(Default)]
pub struct Screen {
    size: Size,
    modes: Modes,
    parser: Box<Parser>,
    /// The text while there is no emulator, and before it the text that has scrolled off and has not been taken.
    text: String,
    emulator: Option<Box<Emulator>>,
    /// The number of carriage returns that nothing has followed yet. At the end of a line that was not redrawn, they
    /// are data.
    returns: usize,
    is_redrawn: bool,
    /// The number of bytes since the last function that needed the emulator.
    plain_len: usize,
}

impl Screen {
    pub fn resize(&mut self, size: Size) {
        self.size = size;
        if let Some(emulator) = &mut self.emulator {
            emulator.resize(size);
        }
    }

    pub fn modes(&self) -> Modes {
        let full_screen = self.emulator.as_ref().is_some_and(|emulator| emulator.is_full_screen());
        Modes { full_screen, ..self.modes }
    }

    /// Writes a line without its end, or a part of one.
    pub fn write(&mut self, mut text: &str) {
        while let Some(first) = text.chars().next() {
            let plain_len = if self.parser.state == ParserState::Ground { plain_len(text) } else { 0 };
            let (head, rest) = text.split_at(plain_len.max(first.len_utf8()));
            if plain_len > 0 {
                self.print(head);
            } else if let Some(function) = { self.parser.feed(head).next() } {
                self.apply(function);
            }
            text = rest;
        }
    }

    pub fn end_line(&mut self, end: LineEnd) {
        // An escape sequence that is never ended loses the rest of its line, and no more.
        if self.parser.state != ParserState::Ground {
            *self.parser = Parser::new();
        }
        let has_return = end == LineEnd::CrLf || self.returns > 0;
        self.keep_returns();
        self.is_redrawn = false;
        self.plain_len += 1;
        let Some(emulator) = &mut self.emulator else { return self.text.push('\n') };
        emulator.apply(if has_return { Function::Nel } else { Function::Lf });
        if self.plain_len >= PLAIN_AGAIN && !emulator.is_full_screen() {
            self.plain_len = 0;
            let visible = emulator.visible();
            if visible.ends_with('\n') {
                self.text.extend([emulator.take_scrolled(), visible]);
                self.emulator = None;
            }
        }
    }

    /// Ends the output. Returns the screen as it was left, and leaves a blank one in its place.
    pub fn finish(&mut self) -> Self {
        self.keep_returns();
        mem::replace(self, Self { size: self.size, ..Self::default() })
    }

    fn keep_returns(&mut self) {
        let returns = mem::take(&mut self.returns);
        if returns > 0 && !self.is_redrawn {
            self.print(&"\r".repeat(returns));
        }
    }

    fn print(&mut self, text: &str) {
        self.return_carriage();
        self.plain_len += text.len();
        match &mut self.emulator {
            Some(emulator) => emulator.print(text),
            None => self.text.push_str(text),
        }
    }

    fn apply(&mut self, function: Function) {
        use Function::{Cr, Decrst, Decset, Ed, El, G1d4, Gzd4, Osc, Print, Sgr, Si, So, Xtwinops};
        let is_plain = self.emulator.is_none();
        match &function {
            Cr => self.returns = (self.returns + 1).min(MAX_RETURNS),
            Print(text) => self.print(text),
            Sgr(_) | Osc(_) | Xtwinops(_) | Ed(EdScope::SavedLines) => {}
            // A stray switch to the line-drawing characters would garble all later lines.
            Si | So | Gzd4(_) | G1d4(_) if !self.modes().full_screen => {}
            // On a plain screen nothing follows the cursor.
            El(ElScope::ToRight) | Ed(EdScope::Below) if is_plain && self.returns == 0 => {}
            Decset(modes) | Decrst(modes) => {
                let is_set = matches!(function, Decset(_));
                // A line editor changes modes, and its carriage returns are no data.
                self.is_redrawn = true;
                let mut affects_text = false;
                for mode in modes.as_slice() {
                    match mode {
                        DecMode::CursorKeys => self.modes.application_arrows = is_set,
                        DecMode::BracketedPaste => self.modes.bracketed_paste = is_set,
                        DecMode::TextCursorEnable => {}
                        _ => affects_text = true,
                    }
                }
                if affects_text {
                    self.emulate(function);
                }
            }
            _ => self.emulate(function),
        }
    }

    fn return_carriage(&mut self) {
        if mem::take(&mut self.returns) > 0 {
            self.emulate(Function::Cr);
        }
    }

    fn emulate(&mut self, function: Function) {
        self.return_carriage();
        self.is_redrawn = true;
        self.plain_len = 0;
        let start =
            || Emulator::new(self.size, &self.text.split_off(first_visible(&self.text, self.size))).into();
        self.emulator.get_or_insert_with(start).apply(function);
    }

    /// Takes the text that has scrolled off the screen, and so can no longer change.
    pub fn take_scrolled(&mut self) -> String {
        match &mut self.emulator {
            Some(emulator) => mem::take(&mut self.text) + &emulator.take_scrolled(),
            None => match first_visible(&self.text, self.size) {
                0 => String::new(),
                at => {
                    let visible = self.text.split_off(at);
                    mem::replace(&mut self.text, visible)
                }
            },
        }
    }

    /// The text that follows what [`Self::take_scrolled`] has just returned.
    pub fn visible(&self) -> String {
        self.emulator.as_ref().map_or_else(|| self.text.clone(), |emulator| emulator.visible())
    }

    pub fn full_screen(&self) -> Option<String> {
        self.emulator.as_ref()?.full_screen()
    }

    /// The text between the last line break and the cursor.
    pub fn open_line(&self) -> String {
        let Some(emulator) = &self.emulator else {
            let line = self.text.rsplit('\n').next().unwrap_or_default();
            return line[line.ceil_char_boundary(line.len().saturating_sub(MAX_PROMPT))..].into();
        };
        emulator.open_line()
    }
}

/// The length of the text before the first backspace, carriage return, escape, or the "shift in" that ends a colour.
fn plain_len(text: &str) -> usize {
    let len = memchr::memchr3(b'\x08', b'\r', b'\x1b', text.as_bytes()).unwrap_or(text.len());
    memchr::memchr(b'\x0f', &text.as_bytes()[..len]).unwrap_or(len)
}

/// Where the last lines of `text` begin, of which there are as many as the screen has rows.
fn first_visible(text: &str, size: Size) -> usize {
    let line_break = memchr::memrchr_iter(b'\n', text.as_bytes()).nth(size.rows.saturating_sub(1).into());
    line_break.map_or(0, |at| at + 1).max(text.ceil_char_boundary(text.len().saturating_sub(MAX_PLAIN)))
}
