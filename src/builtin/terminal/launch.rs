//! Describes a session's shell to its host: what to run, in which directory, and what to advise if that
//! fails.

use serde::{Deserialize, Serialize};

use super::driver::{Config, Driver, invalid, quote};
use crate::fault::{Code, Fault, Result};

const MAX_PATH: usize = 4096;

/// How to start a session's shell. The arguments may hold secrets, so the type has no `Debug` and is not
/// stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub driver: Driver,
    pub target: Option<String>,
    /// Whether the command came from `launchCmd`, in which case the shell's location is unknown.
    pub is_custom: bool,
    #[serde(rename = "words")]
    pub argv: Vec<String>,
    /// The local directory in which `argv` is run.
    pub origin: String,
    /// The shell's directory: the one to enter after a launch, and later the last one that the shell
    /// reported.
    pub cwd: Option<String>,
}

pub fn checked_directory(cwd: String) -> Result<String> {
    if cwd.is_empty() || cwd.len() > MAX_PATH || cwd.contains('\0') {
        let message = format!("`cwd` is empty, is longer than {MAX_PATH} bytes, or holds a NUL character");
        return Err(invalid(message, "Give a directory."));
    }
    Ok(cwd)
}

/// The command that enters a directory.
pub fn cd_command(wanted: &str) -> String {
    match wanted.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("cd -- \"$HOME\"{}", quote(rest)),
        None => format!("cd -- {}", quote(wanted)),
    }
}

impl Launch {
    pub fn new(driver: Driver, target: Option<String>, config: Config, origin: String) -> Result<Self> {
        let is_custom = config.is_custom();
        let argv = config.argv(&driver, target.as_deref())?;
        if argv.iter().any(|word| word.contains('\0')) {
            return Err(invalid("`target` or `config` holds a NUL character".into(), "Remove it."));
        }
        Ok(Self { driver, target, is_custom, argv, origin, cwd: None })
    }

    pub fn starting_in(self, cwd: Option<String>) -> Result<Self> {
        Ok(Self { cwd: cwd.map(checked_directory).transpose()?, ..self })
    }

    /// Whether the program that is started is itself the shell.
    pub fn is_direct(&self) -> bool {
        self.driver == Driver::Local && !self.is_custom
    }

    /// Names the shell's directory for a message.
    pub fn directory(&self) -> &str {
        self.cwd.as_deref().unwrap_or("its default directory")
    }

    /// The `note` for the first command in a shell that replaces another.
    pub fn replacement_note(&self) -> String {
        let directory = self.directory();
        format!("This is a new shell in {directory}: the variables and functions of the last one were lost.")
    }

    /// Names the location of the shell for a message, such as `ssh host`.
    pub fn location(&self) -> String {
        match &self.target {
            _ if self.is_custom => "launchCmd".into(),
            Some(target) => format!("{} {target}", self.driver),
            None => self.driver.to_string(),
        }
    }

    /// The error for a shell that has started in `cwd`, and cannot enter the directory that was asked for.
    pub fn wrong_directory(&self, cwd: &str) -> Fault {
        let message =
            format!("the shell cannot enter {} and is in {cwd}, so nothing was run", self.directory());
        invalid(message, "Give `open` a `cwd` that exists.")
    }

    /// The error for a launch that reaches no shell. `how` says what its program did instead.
    pub fn failure(&self, how: &str) -> Fault {
        let message = format!("no shell was reached ({}): `{}` {how}", self.location(), self.argv[0]);
        Code::StartFailed.fault(message, self.hint())
    }

    fn hint(&self) -> &'static str {
        let for_custom =
            "Check that `launchCmd` ends in an interactive POSIX shell on a terminal (`-it`, `-tt`).";
        match self.driver {
            _ if self.is_custom => for_custom,
            Driver::Other(_) => for_custom,
            Driver::Local => "Check that `config.shell` is installed, and is bash, zsh, dash or the like.",
            Driver::Ssh => {
                "Check that ssh is installed, and the host, port, user and key; \
                 `config.sshOptions` takes ssh's flags."
            }
            Driver::Docker => "Check that docker is installed, and with `docker ps` that the container runs.",
            Driver::K8s => {
                "Check that kubectl is installed, and with `kubectl get pods` \
                 the pod, `namespace` and `cluster`."
            }
            Driver::Teleport => {
                "Check that tsh is installed, run `tsh login`, and look for the node in `tsh ls`."
            }
        }
    }
}
