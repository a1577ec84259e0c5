//! What a server is started with, once its entry has been resolved.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// A server's command, directory and variables. They may hold secrets, so this type has no `Debug`.
#[derive(Default)]
pub struct Environment {
    /// `None` if the command is `chatloop-tools` itself.
    pub command: Option<PathBuf>,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub variables: BTreeMap<String, String>,
    /// Values that must be redacted if the server prints them.
    pub secrets: Vec<String>,
}
