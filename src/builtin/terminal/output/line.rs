//! Renders one line of output as the user would finally see it: without colours, and after its last redraw.

use std::mem;

use vte::{Params, Perform};

use crate::builtin::terminal::keys::ArrowMode;

/// A line longer than this is made final in parts.
const MAX_LINE: usize = 64 << 10;
/// How many bytes of a line's final part are kept, so that a prompt can still be recognised.
const MAX_RELEASED: usize = 256;

/// The terminal modes that the running program has set.
#[derive(Clone, Copy, Default)]
pub struct Modes {
    pub full_screen: bool,
    pub arrows: ArrowMode,
}

#[derive(Default)]
pub struct Line {
    /// Text that can no longer change.
    pub done: String,
    pub text: String,
    /// The tail of the part of this line that has already been moved to `done`.
    pub released: String,
    /// The number of carriage returns that nothing has followed yet. Before a line break or the end of the
    /// output, they are data.
    returns: usize,
    is_redrawn: bool,
    pub modes: Modes,
}

impl Line {
    pub fn release(&mut self) {
        self.done.push_str(&self.text);
        self.released.push_str(&mem::take(&mut self.text));
        self.released
            .drain(..self.released.floor_char_boundary(self.released.len().saturating_sub(MAX_RELEASED)));
    }

    pub fn end(&mut self, terminator: &str) {
        self.done.push_str(&self.text);
        if !self.is_redrawn {
            self.done.extend(std::iter::repeat_n('\r', self.returns));
        }
        self.done.push_str(terminator);
        self.text.clear();
        self.released.clear();
        self.returns = 0;
        self.is_redrawn = false;
    }

    fn redraw(&mut self) {
        self.text.clear();
        if !mem::take(&mut self.released).is_empty() {
            self.done.push('\n');
        }
        self.returns = 0;
        self.is_redrawn = true;
    }

    fn step_back(&mut self, columns: u16) {
        let kept = self.text.char_indices().rev().take(columns.into()).last();
        self.text.truncate(kept.map_or(0, |(at, _)| at));
    }
}

impl Perform for Line {
    fn print(&mut self, c: char) {
        if self.returns > 0 {
            self.redraw();
        }
        if self.text.len() >= MAX_LINE {
            self.release();
        }
        self.text.push(c);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.returns = (self.returns + 1).min(MAX_LINE),
            b'\x08' => self.step_back(1),
            // Ignore "shift in", which `tput sgr0` sends to end a colour.
            b'\x0f' => {}
            _ => self.print(byte.into()),
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        let mut numbers = params.iter().map(|param| param[0]);
        match (intermediates, action) {
            (b"?", 'h' | 'l') => {
                for mode in numbers {
                    match mode {
                        1 if action == 'h' => self.modes.arrows = ArrowMode::Application,
                        1 => self.modes.arrows = ArrowMode::Normal,
                        47 | 1047 | 1049 => self.modes.full_screen = action == 'h',
                        _ => {}
                    }
                }
            }
            (b"", _) => match (action, numbers.next().unwrap_or(0)) {
                ('G', 0 | 1) => {
                    self.returns = 1;
                    self.is_redrawn = true;
                }
                ('K', part) if part == 2 || self.returns > 0 => self.redraw(),
                ('D', columns) => self.step_back(columns.max(1)),
                ('H' | 'f', _) if !self.text.is_empty() => self.end("\n"),
                _ => {}
            },
            _ => {}
        }
    }
}
