//! The pieces of help text that several commands share.

pub const PROGRAM: &str = "chatloop-tools";

/// The "Example:" section of a command's help. Each of `lines` is a command line without the program's name.
pub fn example(lines: &str) -> String {
    lines.lines().fold("Example:".into(), |text, line| format!("{text}\n  {PROGRAM} {line}"))
}
