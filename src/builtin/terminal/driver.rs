//! Builds the command line that reaches a shell with each driver. This module runs nothing.
//!
//! A caller's value always becomes a whole argument, never part of a script. The only exception is
//! `launchCmd`, which is a script.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::{Code, Fault, Result};

/// Starts bash if there is one, and else sh. The remote login shell cannot be used, since it may be fish or
/// csh.
const DEFAULT_REMOTE_SHELL: &str = "export HISTFILE=; command -v bash >/dev/null && exec bash -l; exec sh -l";
/// Starts bash or sh in a container. It is not a login shell, whose profile would replace the image's PATH. Few
/// images set a locale, and without one a line editor garbles all text but ASCII.
const DEFAULT_CONTAINER_SHELL: &str =
    "export HISTFILE= LANG=\"${LANG:-C.UTF-8}\"; command -v bash >/dev/null && exec bash; exec sh";
/// ssh uses the first value that it gets for an option, so these defaults come after the caller's options.
const SSH_DEFAULTS: [&str; 6] = ["-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=15", "-e", "none"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Driver {
    #[default]
    Local,
    Ssh,
    Docker,
    K8s,
    Teleport,
    /// The caller's own name for where `launchCmd` leads.
    #[serde(untagged)]
    Other(String),
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(inline)]
pub struct Config {
    /// A POSIX shell, such as zsh or `bash -l`. Default: bash, else sh
    shell: Option<String>,
    /// Arguments for ssh
    #[schemars(with = "Option<Vec<String>>")]
    ssh_options: Option<Arguments>,
    /// Another program for docker, k8s or teleport, such as podman or oc
    runtime: Option<String>,
    /// k8s
    namespace: Option<String>,
    /// k8s
    container: Option<String>,
    /// k8s context or teleport cluster
    cluster: Option<String>,
    /// ssh, docker or teleport user
    login: Option<String>,
    /// Any command that opens a shell, in place of a driver
    launch_cmd: Option<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a list of arguments")]
enum Arguments {
    Listed(Vec<String>),
    Written(String),
}

pub fn invalid(message: String, hint: &str) -> Fault {
    Code::InvalidArgument.fault(message, hint)
}

impl Config {
    pub fn is_custom(&self) -> bool {
        self.launch_cmd.is_some()
    }

    pub fn argv(self, driver: &Driver, target: Option<&str>) -> Result<Vec<String>> {
        if let Some(script) = self.launch_cmd {
            return Ok(vec!["/bin/sh".into(), "-c".into(), script]);
        }
        if let Driver::Other(name) = driver {
            let hint = "Use local, ssh, docker, k8s or teleport, or give `config.launchCmd`.";
            return Err(invalid(format!("there is no driver {name:.40}"), hint));
        }
        self.check_settings_apply(driver)?;
        let shell = self.shell.as_deref().map(|shell| split("shell", shell)).transpose()?;
        if shell.as_ref().is_some_and(Vec::is_empty) {
            return Err(invalid("`config.shell` is empty".into(), "Name a shell, or leave it out."));
        }
        let target = match (driver, target) {
            (Driver::Local, None) => return Ok(local_shell(shell)),
            (Driver::Local, Some(_)) => {
                return Err(invalid("a local shell has no `target`".into(), "Name a `driver`, such as ssh."));
            }
            (_, target) => checked_target(driver, target)?,
        };
        let flag = |name: &str, value: &Option<String>| value.as_ref().map(|value| format!("{name}={value}"));
        let shell_or =
            |best: &str| shell.clone().unwrap_or_else(|| ["sh", "-c", best].map(String::from).into());
        // ssh and tsh pass their command to a login shell as one string.
        let as_text =
            || shell_or(DEFAULT_REMOTE_SHELL).iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        let mut argv: Vec<String> = Vec::new();
        match driver {
            Driver::Local | Driver::Other(_) => unreachable!("it has no target"),
            Driver::Ssh => {
                argv.extend(["ssh".into(), "-tt".into()]);
                argv.extend(self.login.into_iter().flat_map(|login| ["-l".into(), login]));
                argv.extend(match self.ssh_options {
                    Some(Arguments::Written(options)) => split("sshOptions", &options)?,
                    Some(Arguments::Listed(options)) => options,
                    None => Vec::new(),
                });
                argv.extend(SSH_DEFAULTS.map(String::from));
                argv.extend(["--".into(), target, as_text()]);
            }
            Driver::Docker => {
                argv.extend([self.runtime.unwrap_or("docker".into()), "exec".into(), "-it".into()]);
                argv.extend(flag("--user", &self.login).into_iter().chain([target]));
                argv.extend(shell_or(DEFAULT_CONTAINER_SHELL));
            }
            Driver::K8s => {
                argv.extend([self.runtime.unwrap_or("kubectl".into()), "exec".into(), "-it".into()]);
                argv.extend(flag("--context", &self.cluster));
                argv.extend(flag("--namespace", &self.namespace));
                argv.extend(flag("--container", &self.container).into_iter().chain([target, "--".into()]));
                argv.extend(shell_or(DEFAULT_CONTAINER_SHELL));
            }
            Driver::Teleport => {
                argv.extend([self.runtime.unwrap_or("tsh".into()), "ssh".into(), "-t".into()]);
                argv.extend(flag("--cluster", &self.cluster));
                argv.extend(flag("--login", &self.login).into_iter().chain([target, as_text()]));
            }
        }
        Ok(argv)
    }

    /// Refuses a setting that the driver does not use. Ignoring it could open the shell in the wrong place.
    fn check_settings_apply(&self, driver: &Driver) -> Result<()> {
        use Driver::{Docker, K8s, Ssh, Teleport};
        let settings: [(_, _, &[_]); 6] = [
            ("sshOptions", self.ssh_options.is_some(), &[Ssh]),
            ("runtime", self.runtime.is_some(), &[Docker, K8s, Teleport]),
            ("namespace", self.namespace.is_some(), &[K8s]),
            ("container", self.container.is_some(), &[K8s]),
            ("cluster", self.cluster.is_some(), &[K8s, Teleport]),
            ("login", self.login.is_some(), &[Ssh, Docker, Teleport]),
        ];
        match settings.iter().find(|(_, is_set, drivers)| *is_set && !drivers.contains(driver)) {
            Some((name, ..)) => Err(invalid(
                format!("`config.{name}` means nothing to the {driver} driver"),
                "Remove it, or correct `driver`.",
            )),
            None => Ok(()),
        }
    }
}

fn checked_target(driver: &Driver, target: Option<&str>) -> Result<String> {
    let hint = "Give a host, container, pod or node, as in `me@example.com`. Options go in `config`.";
    match target {
        None | Some("") => Err(invalid(format!("the {driver} driver needs a `target`"), hint)),
        Some(target) if target.starts_with('-') || target.contains(char::is_control) => {
            Err(invalid("`target` begins with `-` or holds a control character".into(), hint))
        }
        Some(target) => Ok(target.into()),
    }
}

/// The command line of a local shell. A shell given without arguments reads no start-up files, whose aliases,
/// questions and `exec tmux` are meant for a human.
fn local_shell(chosen: Option<Vec<String>>) -> Vec<String> {
    let best = || vec![if which::which("bash").is_ok() { "bash" } else { "sh" }.to_owned()];
    let mut argv = chosen.unwrap_or_else(best);
    match argv.as_slice() {
        [shell] if Path::new(shell).ends_with("bash") => argv.push("--norc".into()),
        [shell] if Path::new(shell).ends_with("zsh") => argv.push("-f".into()),
        _ => {}
    }
    argv
}

fn split(setting: &str, written: &str) -> Result<Vec<String>> {
    shlex::split(written).ok_or_else(|| invalid(format!("`config.{setting}` has an open quote"), "Close it."))
}

/// Quotes `word` so that any shell, including fish and csh, reads it as one word.
pub fn quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
