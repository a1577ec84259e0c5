//! Asks the person at the terminal.

use std::io::{self, IsTerminal, Read, Write};

use crate::fault::{Code, Result};
use crate::visible::one_line;

const MAX_VALUE: usize = 64 << 10;

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The answer without its surrounding spaces; `None` at the end of the input.
pub fn line(question: &str) -> Option<String> {
    let _ = write!(io::stderr(), "{} ", one_line(question));
    Some(io::stdin().lines().next()?.ok()?.trim().into())
}

/// Yes or no; `None` at the end of the input. `default` is what an empty answer means.
pub fn decide(question: &str, default: bool) -> Option<bool> {
    let answer = line(&format!("{question} {}", if default { "[Y/n]" } else { "[y/N]" }))?;
    Some(matches!((answer.to_lowercase().as_str(), default), ("y" | "yes", _) | ("", true)))
}

/// As [`decide`], where no answer means no.
pub fn confirm(question: &str, default: bool) -> bool {
    decide(question, default) == Some(true)
}

/// Fails unless `--yes` was given or the person agrees.
pub fn require_approval(is_given: bool, question: &str) -> Result<()> {
    if is_given || can_ask() && confirm(question, false) {
        return Ok(());
    }
    let hint = "To approve it, add `--yes`, or answer `y` in a terminal.";
    Err(Code::ConfirmationRequired.fault("it was not approved, so nothing is changed", hint))
}

/// Asks for a value that is not shown as it is typed. Without a terminal, takes all of standard input but its last line
/// breaks. `None` if the value is empty.
pub fn hidden(label: &str) -> Result<Option<String>> {
    let read = if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("{} (hidden): ", one_line(label)))
    } else {
        io::read_to_string(io::stdin().take(MAX_VALUE as u64 + 1))
    };
    let invalid = |why: String, hint| Code::InvalidArgument.fault(why, hint);
    let text =
        read.map_err(|error| invalid(format!("the value cannot be read: {error}"), "Give UTF-8 text."))?;
    if text.len() > MAX_VALUE {
        let why = format!("the value is larger than {} KiB", MAX_VALUE >> 10);
        return Err(invalid(why, "Check that it is the right input."));
    }
    if text.contains('\0') {
        return Err(invalid(
            "the value has a NUL byte, which no variable can hold".into(),
            "Give UTF-8 text.",
        ));
    }
    let value = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    Ok((!value.is_empty()).then(|| value.into()))
}
