//! Where a client keeps a file, as `known.toml` writes it.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use wildmatch::WildMatch;

use crate::{os, state_dir};

pub fn home() -> PathBuf {
    std::env::home_dir().unwrap_or("/".into())
}

/// A path that may begin with `~`, `${VARIABLE}`, `${VARIABLE:-default}`, `${applications}`, which is the system's
/// folder for the settings of desktop programs, or `${config}`, which is `~/.config` unless `XDG_CONFIG_HOME` moves it
/// on Linux. `*` stands for any part of one name. A relative path starts from a project.
#[derive(Deserialize)]
pub struct Location(String);

impl Location {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_in_project(&self) -> bool {
        !self.0.starts_with(['~', '/', '$'])
    }

    /// The one path that this location names, whether or not it exists. `None` if the location has a `*`, or
    /// needs a variable that is not set.
    pub fn fixed(&self) -> Option<PathBuf> {
        let (start, rest) = self.split(None).filter(|_| !self.0.contains('*'))?;
        Some(names(rest).fold(start, |path, name| path.join(name)))
    }

    /// The paths that exist at this location.
    pub fn existing(&self, project: Option<&Path>) -> Vec<PathBuf> {
        let Some((start, rest)) = self.split(project) else { return Vec::new() };
        let mut paths = names(rest).fold(vec![start], |folders, name| {
            folders.iter().flat_map(|folder| matching(folder, name)).collect()
        });
        paths.retain(|path| path.exists());
        paths.sort();
        paths
    }

    /// The folder that the location starts from, and the rest of the location.
    fn split(&self, project: Option<&Path>) -> Option<(PathBuf, &str)> {
        let in_home =
            |path: &str| Some(names(path.strip_prefix('~')?).fold(home(), |at, name| at.join(name)));
        let Some((variable, rest)) = self.0.strip_prefix("${").and_then(|rest| rest.split_once('}')) else {
            return match self.0.split_at(1) {
                ("~", rest) => Some((home(), rest)),
                ("/", rest) => Some(("/".into(), rest)),
                _ => Some((project?.to_owned(), &self.0)),
            };
        };
        let start = match variable.split_once(":-").unwrap_or((variable, "")) {
            ("applications", _) => os::application_config_dir(&home()),
            ("config", _) => os::dot_config_dir(&home()),
            (name, default) => {
                let chosen = std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
                chosen.or_else(|| in_home(default))?
            }
        };
        Some((start, rest))
    }
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

fn matching(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    if !pattern.contains('*') {
        return vec![folder.join(pattern)];
    }
    let pattern = WildMatch::new(pattern);
    state_dir::names_in(folder).filter(|name| pattern.matches(name)).map(|name| folder.join(name)).collect()
}
