//! Finds the home directory in a given environment, and resolves the paths that users write in settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The value of `HOME` in `env`, or else this process's home directory.
pub fn dir(env: &BTreeMap<String, String>) -> PathBuf {
    env.get("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or("/".into())
}

/// Resolves a path from a settings file. `~` is the home directory, which is also the base of a relative path.
pub fn locate(written: &str, env: &BTreeMap<String, String>) -> PathBuf {
    let path = Path::new(written);
    dir(env).join(path.strip_prefix("~").unwrap_or(path))
}
