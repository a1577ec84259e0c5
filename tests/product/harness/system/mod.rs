//! What the tests read of other processes. It shares no code with the product, whose view it is to check.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
pub use self::linux::*;
#[cfg(target_os = "macos")]
pub use self::macos::*;

/// Of a process that has not exited.
pub struct Stat {
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub started: u64,
    pub name: String,
    /// Whether the kernel is taking it apart.
    pub is_exiting: bool,
}

/// What a process runs. What the system does not show is empty.
#[derive(Default)]
pub struct Program {
    pub file: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// Each is `NAME=value`. macOS shows none for its own programs, such as `sh`.
    pub variables: Vec<OsString>,
}

impl Program {
    pub fn has_value(&self, value: &Path) -> bool {
        let suffix = format!("={}", value.display());
        self.variables.iter().any(|variable| variable.as_encoded_bytes().ends_with(suffix.as_bytes()))
    }
}
