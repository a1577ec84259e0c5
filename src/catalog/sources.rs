//! What a server was run from when it last listed its tools. That tells, with no process, whether it has been updated.
//!
//! The file is a cache: without it, the server counts as unchanged.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::stamp::{Stamp, stamp};
use crate::config::borrowed::Borrowed;
use crate::config::caller::Caller;
use crate::config::entry::{Drift, Entry, Start};
use crate::config::environment::Environment;
use crate::fault::Result;
use crate::mcp::json;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// A remote server, or one that a package runner fetches, changes with no trace on this machine.
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// The time from a listing that has failed to the next attempt.
const RETRY_PAUSE: Duration = Duration::from_secs(10 * 60);
/// Other files among the arguments are data, which change in ordinary use.
const PROGRAM_TYPES: [&str; 11] = ["js", "mjs", "cjs", "ts", "py", "rb", "php", "pl", "sh", "jar", "dll"];

#[derive(Serialize, Deserialize)]
pub struct Sources {
    version: u32,
    /// A hash of the keys of the entry that say what is run.
    launch: String,
    /// The program and its scripts.
    files: BTreeMap<PathBuf, Stamp>,
    /// The names of the variables that came from the caller. Without them the server may list less.
    borrowed: Vec<String>,
    listed: SystemTime,
    attempted: Option<SystemTime>,
}

impl Sources {
    pub fn of(entry: &Entry, environment: &Environment, borrowed: &Borrowed) -> Self {
        let is_program = |path: &PathBuf| {
            let has_type =
                path.extension().is_some_and(|ending| PROGRAM_TYPES.iter().any(|it| ending == *it));
            path.metadata().is_ok_and(|file| file.is_file() && (has_type || file.mode() & 0o111 != 0))
        };
        let scripts =
            environment.args.iter().map(|argument| environment.cwd.join(argument)).filter(is_program);
        let files =
            environment.command.clone().into_iter().chain(scripts).filter(|path| path.to_str().is_some());
        Self {
            version: 1,
            launch: launch(entry),
            files: files.map(|path| (path.clone(), stamp(&path))).collect(),
            borrowed: borrowed.names().cloned().collect(),
            listed: SystemTime::now(),
            attempted: None,
        }
    }

    pub fn save(&self, state: &StateDir, id: &ServerId) -> Result<()> {
        state_dir::write_atomically(&state.sources(id), &json::text(self))
    }

    /// The sources of a server that `caller` may start, if it may offer something else than its snapshot has. Age counts
    /// only if the entry accepts what the server would then offer.
    pub fn if_outdated(state: &StateDir, id: &ServerId, entry: &Entry, caller: &Caller) -> Option<Self> {
        let sources: Self = serde_json::from_slice(&fs::read(state.sources(id)).ok()?).ok()?;
        let is_older = |time: SystemTime, age| !time.elapsed().is_ok_and(|elapsed| elapsed <= age);
        let is_outdated = sources.launch != launch(entry)
            || sources.files.iter().any(|(path, known)| stamp(path) != *known)
            || entry.drift == Drift::Accept
                && (is_older(sources.listed, MAX_AGE) || state.drift(id).exists());
        let is_due = is_outdated
            && sources.attempted.is_none_or(|attempted| is_older(attempted, RETRY_PAUSE))
            && sources.borrowed.iter().all(|name| caller.env.get(name).is_some_and(|it| !it.is_empty()))
            && entry.start == Start::OnDemand
            && !state.hold(id).exists();
        is_due.then_some(sources)
    }

    /// Keeps others from looking at the server too. A listing that succeeds replaces the file.
    pub fn note_attempt(self, state: &StateDir, id: &ServerId) -> Result<()> {
        Self { attempted: Some(SystemTime::now()), ..self }.save(state, id)
    }
}

fn launch(entry: &Entry) -> String {
    let args = Vec::from_iter(entry.args.iter().map(|argument| &argument.0));
    let env = Vec::from_iter(entry.env.iter().map(|(name, value)| (name, &value.0)));
    hex::encode(Sha256::digest(json::text(&(&entry.command, args, env, &entry.url))))
}
