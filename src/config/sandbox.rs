//! The `[sandbox]` table of an entry, which the flags of `run` also make.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::grants::Network;

/// With it, the tool may read system files and its own program and script, and use a private HOME and TMPDIR. It may do
/// nothing else but what is granted here.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// Files and folders that it may read. A path may hold `~`, `${project}` and `${VAR}`.
    pub read: Vec<String>,
    /// Files and folders that it may read and change.
    pub write: Vec<String>,
    /// The hosts that it may reach, such as `"api.github.com"` and `"*.example.org:8443"`; or `true` for all.
    pub network: Network,
}
