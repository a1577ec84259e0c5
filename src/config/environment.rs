//! What a server is started with, once its entry has been resolved.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// It may hold secrets, so it has no `Debug`.
#[derive(Default)]
pub struct Environment {
    /// `None` for this very program.
    pub command: Option<PathBuf>,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub variables: BTreeMap<String, String>,
    /// Values that must not be repeated if the tool prints them.
    pub secrets: Vec<String>,
}
