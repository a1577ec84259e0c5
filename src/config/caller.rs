//! The process on whose behalf a server is started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::home;
use crate::random;

/// The command or gateway on whose behalf a server is started. It may hold secrets, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Caller {
    /// Random, and the same for the life of one client.
    pub client: String,
    pub cwd: OsString,
    pub env: BTreeMap<String, String>,
}

impl Caller {
    pub fn this_process() -> Self {
        let as_text =
            |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
        Self {
            client: random::id(),
            cwd: std::env::current_dir().ok().or_else(std::env::home_dir).unwrap_or("/".into()).into(),
            env: std::env::vars_os().filter_map(as_text).collect(),
        }
    }

    pub(super) fn home(&self) -> PathBuf {
        home::dir(&self.env)
    }

    /// Resolves a path from an entry. `~` is the caller's HOME, which is also the base of a relative path.
    pub(super) fn locate(&self, written: &str) -> PathBuf {
        home::locate(written, &self.env).components().collect()
    }
}
