//! A terminal emulator whose rows read back as lines of text.
//!
//! An emulator knows only cells, so it would turn a tab into spaces, drop control characters, and forget the
//! spaces at a line's end. Text that is written to a blank row is therefore stored *verbatim*: each of its
//! characters gets a cell, from which it is read back as it was written.

use std::mem;

use avt::ansi::{EdScope, ElScope, Function};
use avt::{Charset, Observation, Observer, Row, ScreenKind, Terminal};

/// Stands for a space that was written verbatim, as opposed to a blank cell. No line holds this character.
const SPACE: char = '\n';
/// Fills the cells from a verbatim tab to the next tab stop. No line holds this character.
const FILLER: char = '\x1b';
const TAB_STOP: usize = 8;

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
}

impl Size {
    /// A new pane's size. It is wide, so that programs that fit their output to the terminal cut little of it.
    pub const DEFAULT: Self = Self { columns: 200, rows: 50 };
}

impl Default for Size {
    fn default() -> Self {
        Self::DEFAULT
    }
}

pub struct Emulator {
    terminal: Terminal,
    scrolled: Lines,
    /// The column and row of the cursor on the primary screen, which a full-screen program leaves alone.
    cursor: (usize, usize),
    is_verbatim: bool,
    /// Whether the last function moved the cursor to the top left corner.
    is_home: bool,
}

impl Emulator {
    /// An emulator to which `text` has been written.
    pub fn new(size: Size, text: &str) -> Self {
        let terminal = Terminal::new(size.columns.max(1).into(), size.rows.max(1).into());
        let mut emulator = Self {
            terminal: terminal.expect("the size is not zero"),
            scrolled: Lines::default(),
            cursor: (0, 0),
            is_verbatim: true,
            is_home: false,
        };
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                emulator.apply(Function::Nel);
            }
            emulator.print(line);
        }
        emulator
    }

    pub fn resize(&mut self, size: Size) {
        self.terminal.resize_with(size.columns.into(), size.rows.into(), &mut self.scrolled);
        self.note_cursor();
    }

    /// Prints text that has no line break and no escape sequence.
    pub fn print(&mut self, text: &str) {
        self.is_home = false;
        if !self.is_verbatim {
            self.terminal
                .feed_with(text.chars().filter(|&c| c == '\t' || !c.is_control()), &mut self.scrolled);
            return self.note_cursor();
        }
        for piece in text.split_inclusive('\t') {
            self.execute(Function::Print(piece.replace(' ', SPACE.encode_utf8(&mut [0; 4])).into()));
            if piece.ends_with('\t') {
                let stop = self.cursor.0.next_multiple_of(TAB_STOP).min(self.terminal.size().0);
                self.execute(Function::Print(String::from_iter(vec![FILLER; stop - self.cursor.0]).into()));
            }
        }
    }

    pub fn apply(&mut self, function: Function) {
        let was_home = mem::replace(&mut self.is_home, matches!(function, Function::Cup(0 | 1, 0 | 1)));
        let was_full_screen = self.is_full_screen();
        match function {
            Function::El(ElScope::ToRight) if self.is_verbatim => return,
            // Clearing the whole screen scrolls its text off, as in tmux, so that `clear` loses no output.
            Function::Ed(EdScope::Below) if was_home => self.execute(Function::Ed(EdScope::All)),
            Function::Ris => {
                self.execute(Function::Ed(EdScope::All));
                self.execute(Function::Ris);
            }
            function => self.execute(function),
        }
        if was_full_screen && !self.is_full_screen() {
            self.terminal.execute([Function::Gzd4(Charset::Ascii), Function::Si]);
        }
        self.is_verbatim = !self.is_full_screen() && self.cursor.0 == 0 && is_blank(self.cursor_row());
    }

    fn execute(&mut self, function: Function) {
        self.terminal.execute_with(function, &mut self.scrolled);
        self.note_cursor();
    }

    fn note_cursor(&mut self) {
        if !self.is_full_screen() {
            let cursor = self.terminal.cursor();
            self.cursor = (cursor.col, cursor.row);
        }
    }

    fn cursor_row(&self) -> &Row {
        self.terminal.screen().row(self.terminal.cursor().row).expect("the cursor is on the screen")
    }

    pub fn is_full_screen(&self) -> bool {
        self.terminal.active_screen_kind() == ScreenKind::Alternate
    }

    /// Takes the text that has scrolled off the screen.
    pub fn take_scrolled(&mut self) -> String {
        mem::take(&mut self.scrolled.text)
    }

    /// The text of the primary screen, as far as it is written on or as far as the cursor.
    pub fn visible(&self) -> String {
        let (column, row) = self.cursor;
        let rows: Vec<_> = self.terminal.primary_screen().visible_rows().collect();
        let last = rows.iter().rposition(|row| !is_blank(row)).unwrap_or(0).max(row).min(rows.len() - 1);
        let mut lines = Lines { text: String::new(), ..self.scrolled };
        for row in &rows[..last] {
            lines.push(row);
        }
        lines.push_cells(rows[last], used(rows[last]).max(if last == row { column } else { 0 }));
        lines.text
    }

    /// The text of the cursor's row, up to the cursor.
    pub fn open_line(&self) -> String {
        let mut lines = Lines::default();
        lines.push_cells(self.cursor_row(), self.terminal.cursor().col);
        lines.text
    }

    /// What a full-screen program shows, without the blanks around it.
    pub fn full_screen(&self) -> Option<String> {
        let line = |row: &Row| row.text().trim_end().to_owned() + "\n";
        let text = || String::from_iter(self.terminal.screen().visible_rows().map(line));
        self.is_full_screen().then(|| text().trim_matches('\n').to_owned())
    }
}

/// The number of a row's cells up to the last that is not blank.
fn used(row: &Row) -> usize {
    row.cells().iter().rposition(|cell| cell.char() != ' ').map_or(0, |last| last + 1)
}

fn is_blank(row: &Row) -> bool {
    row.cells().iter().all(|cell| cell.char() == ' ')
}

/// Joins rows into lines.
#[derive(Default)]
struct Lines {
    text: String,
    /// Whether the last row wrapped after a blank cell. That is no space if a wide character did not fit in it.
    has_gap: bool,
}

impl Lines {
    fn push(&mut self, row: &Row) {
        if !row.wraps_to_next() {
            self.push_cells(row, used(row));
            return self.text.push('\n');
        }
        let has_gap = row.cells().last().is_some_and(|cell| cell.char() == ' ' && cell.width() == 1);
        self.push_cells(row, row.len() - usize::from(has_gap));
        self.has_gap = has_gap;
    }

    fn push_cells(&mut self, row: &Row, count: usize) {
        if mem::take(&mut self.has_gap) && row.cells()[0].width() == 1 {
            self.text.push(' ');
        }
        let mut follows_tab = false;
        for c in row.cells().iter().take(count).filter(|cell| cell.width() > 0).map(|cell| cell.char()) {
            follows_tab = c == '\t' || (c == FILLER && follows_tab);
            match c {
                FILLER if follows_tab => {}
                FILLER | SPACE => self.text.push(' '),
                c => self.text.push(c),
            }
        }
    }
}

impl Observer for Lines {
    type Output = ();

    fn evicted(&mut self, _: &mut Observation<'_>, row: &Row) {
        self.push(row);
    }

    fn end(&mut self, _: &mut Observation<'_>) {}
}
