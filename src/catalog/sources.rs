//! What a server was run from when it last listed its tools. That tells, with no process, whether it has been updated.
//!
//! The file is a cache: without it, the server counts as unchanged.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::stamp::{Stamp, stamp};
use crate::config::entry::{Drift, Entry};
use crate::config::environment::Environment;
use crate::mcp::json;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// A remote server, or one that a package runner fetches, changes with no trace on this machine.
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// Other files among the arguments are data, which change in ordinary use.
const PROGRAM_TYPES: [&str; 11] = ["js", "mjs", "cjs", "ts", "py", "rb", "php", "pl", "sh", "jar", "dll"];

#[derive(Serialize, Deserialize)]
pub struct Sources {
    version: u32,
    /// A hash of the keys of the entry that say what is run.
    launch: String,
    /// The program and its scripts.
    files: BTreeMap<PathBuf, Stamp>,
}

impl Sources {
    pub fn of(entry: &Entry, environment: &Environment) -> Self {
        let is_program = |path: &PathBuf| {
            let has_type =
                path.extension().is_some_and(|ending| PROGRAM_TYPES.iter().any(|it| ending == *it));
            path.metadata().is_ok_and(|file| file.is_file() && (has_type || file.mode() & 0o111 != 0))
        };
        let scripts =
            environment.args.iter().map(|argument| environment.cwd.join(argument)).filter(is_program);
        let files =
            environment.command.clone().into_iter().chain(scripts).filter(|path| path.to_str().is_some());
        let files = files.map(|path| (path.clone(), stamp(&path))).collect();
        Self { version: 1, launch: launch(entry), files }
    }

    pub fn save(&self, state: &StateDir, id: &ServerId) {
        let _ = state_dir::write_atomically(&state.sources(id), &json::text(self));
    }

    /// `None` if the file at `path` is missing or cannot be read.
    pub fn load(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// Whether the server may offer something else than its snapshot has. Age counts only if the entry accepts what
    /// the server would then offer.
    pub fn may_be_outdated(&self, state: &StateDir, id: &ServerId, entry: &Entry) -> bool {
        let age = || state.sources(id).metadata().ok()?.modified().ok()?.elapsed().ok();
        self.launch != launch(entry)
            || self.files.iter().any(|(path, known)| stamp(path) != *known)
            || entry.drift == Drift::Accept
                && (state.drift(id).exists() || age().is_some_and(|age| age > MAX_AGE))
    }
}

fn launch(entry: &Entry) -> String {
    let args = Vec::from_iter(entry.args.iter().map(|argument| &argument.0));
    let env = Vec::from_iter(entry.env.iter().map(|(name, value)| (name, &value.0)));
    hex::encode(Sha256::digest(json::text(&(&entry.command, args, env, &entry.url))))
}
