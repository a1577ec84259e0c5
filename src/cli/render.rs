//! Writes a command's output. Receipts go to standard output. Messages for a person go to standard error, if
//! that is a terminal.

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
