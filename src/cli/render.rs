//! Receipts go to standard output. Words for a person go to standard error, if that is a terminal.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::fault::{Fault, Result};
use crate::receipt::Answer;

pub fn print(answer: &Answer) -> ExitCode {
    let line = if io::stdout().is_terminal() { &harmless(&answer.line) } else { &answer.line };
    // A reader that has gone, such as `head`, changes nothing about what was done.
    let _ = writeln!(io::stdout(), "{line}");
    if io::stderr().is_terminal() { complain(answer) } else { answer.exit_code.into() }
}

pub fn complain(answer: &Answer) -> ExitCode {
    for complaint in &answer.complaints {
        let _ = writeln!(io::stderr(), "error: {}", harmless(complaint));
    }
    answer.exit_code.into()
}

/// Something that a person should know, of a command that has not failed.
pub fn note(text: &str) {
    if io::stderr().is_terminal() {
        let _ = writeln!(io::stderr(), "note: {}", harmless(text));
    }
}

/// The whole output of a command that prints a file in place of a receipt.
pub fn document(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Fault::io("write to", "standard output".as_ref(), error))
        }
        _ => Ok(()),
    }
}

/// Text from a tool, with the characters that would command a terminal written as JSON writes them.
pub fn harmless(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' | '\t' => c.to_string(),
        c if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        c => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// A line that says what a slow command waits for, and is gone when the command ends.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("the template is valid");
        Self(ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, message: &str) {
        self.0.set_message(harmless(message).replace('\n', " "));
        self.0.tick();
    }
}
