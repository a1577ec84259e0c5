//! Standard error, which for a supervised process is its log.

use std::fmt::Display;
use std::io::{self, Write};

/// Writes one line. Unlike `eprintln!`, this function does not panic when nobody reads the stream.
pub fn log(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
