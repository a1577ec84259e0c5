//! Everything that is settled before a process starts. A restart after a crash reuses the plan unchanged.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::config::borrowed::Borrowed;
use crate::config::entry::Entry;
use crate::config::environment::Environment;
use crate::server_id::ServerId;

/// It may hold secrets, so it has no `Debug`.
#[derive(Default, Serialize, Deserialize)]
pub struct LaunchPlan {
    pub entry: Entry,
    pub environment: Environment,
    pub borrowed: Borrowed,
    /// The client's directory, for a process that is not shared by all.
    #[serde(with = "crate::encoding")]
    pub root: Option<PathBuf>,
    /// The servers that must run first, each with the plan to start it by.
    pub needs: Vec<(ServerId, Arc<LaunchPlan>)>,
}

impl LaunchPlan {
    /// The directories that the process is given, and may name in what it lists.
    pub fn directories(&self) -> Vec<String> {
        let variables =
            ["HOME", "TMPDIR"].into_iter().filter_map(|name| self.environment.variables.get(name));
        let paths = self.root.iter().chain([&self.environment.cwd]).map(|path| path.to_string_lossy().into());
        paths.chain(variables.cloned()).filter(|path: &String| path.starts_with('/')).collect()
    }
}
