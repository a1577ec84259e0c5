//! The command and the environment that the confined process will have.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::config::variables::SESSION_BUS;
use crate::fault::{Code, Result};
use crate::grants::Policy;
use crate::process::confined::Variables;

/// They name places of the user's session, which a server would try in vain.
const SESSION_VARIABLES: [&str; 9] = [
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
    SESSION_BUS,
    "SSH_AUTH_SOCK",
    "TMUX",
    "XAUTHORITY",
];

/// It may hold secrets, so it has no `Debug`.
pub struct Server {
    /// With its links: Python finds a virtual environment by the link that it is run as.
    pub file: PathBuf,
    /// The program as it was written.
    pub name: PathBuf,
    pub args: Vec<OsString>,
    pub env: Variables,
}

impl Server {
    pub fn new(command: Vec<OsString>, env: Variables) -> Result<Self> {
        let mut args = command.into_iter();
        let name = PathBuf::from(args.next().unwrap_or_default());
        let mut server = Self { file: PathBuf::new(), name, args: args.collect(), env };
        server.file = server.require(server.name.as_os_str())?;
        Ok(server)
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Looks for a program as the server would.
    pub fn find(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        which::which_in(program, self.variable("PATH"), std::env::current_dir().ok()?).ok()
    }

    pub fn require(&self, program: &OsStr) -> Result<PathBuf> {
        self.find(program).ok_or_else(|| {
            Code::StartFailed.fault(format!("`{}` was not found", program.display()), "Install it.")
        })
    }

    /// Puts folders before the others in PATH.
    pub fn search_first(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        let others = std::env::split_paths(self.variable("PATH").unwrap_or_default());
        if let Ok(path) = std::env::join_paths(folders.into_iter().chain(others)) {
            self.env.insert("PATH".into(), path);
        }
    }

    pub fn move_home(&mut self, policy: &Policy, temporary: &Path) {
        self.env.retain(|name, _| !SESSION_VARIABLES.iter().any(|known| name == known));
        self.env.extend([("HOME".into(), policy.home().into()), ("TMPDIR".into(), temporary.into())]);
        // `pip install --user` puts a program there, and Python looks for its packages in HOME.
        let user_base = policy.user_home.join(".local");
        if self.file.starts_with(user_base.join("bin")) {
            self.env.entry("PYTHONUSERBASE".into()).or_insert(user_base.into());
        }
    }
}
