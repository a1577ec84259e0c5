//! What a server is started with, once its entry has been resolved.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::grants::Policy;

/// A server's command, directory and variables. They may hold secrets, so this type has no `Debug`.
#[derive(Default, Serialize, Deserialize)]
pub struct Environment {
    /// `None` if the command is `chatloop-tools` itself.
    #[serde(with = "crate::encoding")]
    pub command: Option<PathBuf>,
    pub args: Vec<String>,
    #[serde(with = "crate::encoding")]
    pub cwd: PathBuf,
    pub variables: BTreeMap<String, String>,
    /// Values that must be redacted if the server prints them.
    pub secrets: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Policy>,
}
