//! Writes a command's output. Receipts go to standard output. Messages for a person go to standard error, if
//! that is a terminal. The layout of human-readable output, such as tables, is also here.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::fault::{Fault, Result};
use crate::receipt::Answer;
use crate::visible;

pub fn print_receipt(answer: &Answer) -> ExitCode {
    let line = if io::stdout().is_terminal() { &visible::escape(&answer.line) } else { &answer.line };
    // A failed write is ignored: a reader that has exited, such as `head`, changes nothing about what was
    // done.
    let _ = writeln!(io::stdout(), "{line}");
    if io::stderr().is_terminal() { print_errors(answer) } else { answer.exit_code.into() }
}

pub fn print_errors(answer: &Answer) -> ExitCode {
    for complaint in &answer.complaints {
        let _ = writeln!(io::stderr(), "error: {}", visible::escape(complaint));
    }
    answer.exit_code.into()
}

/// Tells a person something about a command that has not failed.
pub fn print_note(text: &str) {
    print_aside(&format!("note: {text}"));
}

/// Prints lines that only a person needs.
pub fn print_aside(text: &str) {
    if io::stderr().is_terminal() {
        let _ = writeln!(io::stderr(), "{}", visible::escape(text));
    }
}

/// Prints the whole output of a command that produces a file in place of a receipt.
pub fn print_document(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Fault::io("write to", "standard output".as_ref(), error))
        }
        _ => Ok(()),
    }
}

/// A spinner with a message that says what a slow command is waiting for. Dropping it clears the line.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
        Self(ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, message: &str) {
        self.0.set_message(visible::one_line(message));
        self.0.tick();
    }
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// The length of the longest cell in each column, in characters.
pub fn column_widths<const N: usize>(rows: &[[&str; N]]) -> [usize; N] {
    std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0))
}

/// One line for each row, with two spaces between the columns and no padding at the end.
pub fn table<const N: usize>(rows: &[[&str; N]], alignments: [Align; N]) -> Vec<String> {
    let widths = column_widths(rows);
    let pad = |cell: &str, column: usize| match alignments[column] {
        Align::Left if column == N - 1 => cell.to_owned(),
        Align::Left => format!("{cell:<0$}", widths[column]),
        Align::Right => format!("{cell:>0$}", widths[column]),
    };
    let line = |row: &[&str; N]| Vec::from_iter((0..N).map(|column| pad(row[column], column))).join("  ");
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_pads_by_characters_and_not_at_the_end_of_a_line() {
        let rows = [["né", "1", "a"], ["name", "100", "long"]];
        assert_eq!(
            table(&rows, [Align::Left, Align::Right, Align::Left]),
            ["né      1  a", "name  100  long"]
        );
    }
}
