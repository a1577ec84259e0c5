//! The server as its client would have started it: the command, the directory and the environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use super::{name, secrets};
use crate::config::variables::{is_per_window, is_per_window_folder};
use crate::control::window::{COMMAND, DIRECTORY};
use crate::grants::Policy;
use crate::mcp::json;
use crate::package_runner::{Invocation, bare};
use crate::process::LaunchSpec;

/// From TERM to KILL.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);
pub const FILES: &str = "=files";
const SANDBOX: &str = "=sandbox";
const PROGRAM: &str = "=version of the program";
/// Programs that take the server, or its settings, from the project that they are started in.
const PROJECT_RUNNERS: [&str; 13] = [
    "npm", "pnpm", "yarn", "bun", "deno", "uv", "poetry", "pipenv", "bundle", "cargo", "go", "dotnet", "make",
];

/// It may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Launch {
    /// The program and its arguments.
    command: Vec<OsString>,
    /// The program's file, with only its folder resolved: Python finds a virtual environment by the link it is run as.
    file: PathBuf,
    cwd: PathBuf,
    env: Vec<(OsString, OsString)>,
    pub sandbox: Option<Policy>,
}

/// What decides how a server behaves, by the name of a variable or by one such as [`COMMAND`].
pub type Facts = BTreeMap<String, Vec<u8>>;

impl Launch {
    /// `command` in the directory and the environment of this process.
    pub fn here(command: &[OsString]) -> io::Result<Self> {
        let found = which::which(&command[0]).map_err(io::Error::other)?;
        let (folder, name) = found.parent().zip(found.file_name()).expect("a program lies in a folder");
        let file = fs::canonicalize(folder)?.join(name);
        Ok(Self {
            command: command.into(),
            file,
            cwd: env::current_dir()?,
            env: env::vars_os().collect(),
            sandbox: None,
        })
    }

    pub fn with_variables(&self, variables: &BTreeMap<String, String>) -> Self {
        let mut launch = self.clone();
        launch.env.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
        launch
    }

    pub fn spec(&self) -> LaunchSpec {
        self.sandbox.iter().fold(self.bare_spec(), LaunchSpec::confined)
    }

    fn bare_spec(&self) -> LaunchSpec {
        LaunchSpec {
            command: Some(self.command[0].clone()),
            args: self.command[1..].into(),
            cwd: self.cwd.clone().into(),
            env: self.env.clone(),
            reads_stdin: true,
            stop_timeout: STOP_TIMEOUT,
        }
    }

    /// The launch for all windows that agree on `facts`. It has nothing else of this window's.
    pub fn shared_spec(&self, facts: &Facts) -> LaunchSpec {
        let mut spec = LaunchSpec { command: Some(self.file.clone().into()), ..self.bare_spec() };
        spec.env.retain(|(name, _)| facts.contains_key(&*name.to_string_lossy()));
        if !facts.contains_key(DIRECTORY) {
            spec.cwd = env::home_dir().unwrap_or("/".into()).into();
        }
        self.sandbox.iter().fold(spec, LaunchSpec::confined)
    }

    /// Whether the launch may mean something else in another directory.
    pub fn depends_on_directory(&self) -> bool {
        let is_explicit = |path: &Path| path.starts_with(".") || path.starts_with("..");
        // As in `python -m server`.
        let exists = |path: &Path| path.exists() || path.with_extension("py").exists();
        let mut variables = self.env.iter().map(|(_, value)| Path::new(value));
        PROJECT_RUNNERS.iter().any(|runner| self.file.ends_with(runner))
            || self.paths().any(|path| is_explicit(path) || path.is_relative() && exists(path))
            || variables.any(is_explicit)
    }

    /// What may be a path in the arguments, also within a line for a shell or after a flag's `=`.
    fn paths(&self) -> impl Iterator<Item = &Path> {
        let arguments = self.command[1..].iter().filter_map(|argument| argument.to_str());
        let words =
            arguments.flat_map(|it| it.split([' ', '"', '\'']).filter(move |word| *word != it).chain([it]));
        words
            .map(|word| word.strip_prefix("--").and_then(|it| it.split_once('=')).map_or(word, |it| it.1))
            .map(Path::new)
    }

    pub fn facts(&self) -> Facts {
        let variables = self.env.iter().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
        let mut facts =
            Facts::from_iter(variables.filter(|(name, _)| !is_per_window(name)).map(|(name, value)| {
                let value =
                    if name == "PATH" { lasting_folders(value) } else { value.as_encoded_bytes().into() };
                (name, value)
            }));
        let words =
            [self.file.as_os_str()].into_iter().chain(self.command.iter().skip(1).map(OsString::as_os_str));
        facts.insert(COMMAND.into(), joined(words));
        facts.insert(DIRECTORY.into(), self.cwd.as_os_str().as_encoded_bytes().into());
        let script = Path::new(&self.command[name::position(&self.words())]);
        facts.insert(PROGRAM.into(), versions([&self.file, script]));
        facts.insert(FILES.into(), versions(self.paths()));
        facts.extend(self.sandbox.as_ref().map(|policy| (SANDBOX.into(), json::text(policy).into())));
        facts
    }

    /// Tells this server from others of the same name, and stays when its version or its arguments change.
    pub fn identity(&self) -> Vec<u8> {
        let words = self.words();
        let named = match (Invocation::of(&words), name::position(&words)) {
            (Some(invocation), _) => return bare(&invocation.packages[0]).into(),
            (None, 0) => &self.file,
            (None, position) => &self.cwd.join(&words[position]),
        };
        // What follows `python -m` is no file.
        let named = if named.exists() { named.as_os_str() } else { named.file_name().unwrap_or_default() };
        named.as_encoded_bytes().into()
    }

    /// What to keep out of the log.
    pub fn secrets(&self) -> Vec<String> {
        let variables =
            self.env.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()));
        secrets::of(self.words(), variables).into_iter().filter(|value| !Path::new(value).exists()).collect()
    }

    pub fn words(&self) -> Vec<String> {
        self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }
}

/// Changes whenever one of the files does.
fn versions<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    let files = paths.into_iter().filter_map(|path| path.metadata().ok()).filter(fs::Metadata::is_file);
    // Package managers give all files one time of modification, but cannot set the time of the last change.
    let version =
        |it: fs::Metadata| format!("{} {} {}.{}\n", it.ino(), it.len(), it.ctime(), it.ctime_nsec());
    files.map(version).collect::<String>().into()
}

/// PATH less what differs per window. Version managers give each shell a new link to the same folder.
fn lasting_folders(path: &OsStr) -> Vec<u8> {
    let lasts =
        |folder: &PathBuf| !folder.file_name().and_then(OsStr::to_str).is_some_and(is_per_window_folder);
    let resolve = |folder: PathBuf| fs::canonicalize(&folder).unwrap_or(folder);
    let folders = Vec::from_iter(env::split_paths(path).filter(lasts).map(resolve));
    joined(folders.iter().map(|folder| folder.as_os_str()))
}

fn joined<'a>(words: impl Iterator<Item = &'a OsStr>) -> Vec<u8> {
    Vec::from_iter(words.map(OsStr::as_encoded_bytes)).join(&0)
}
