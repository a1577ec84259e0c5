//! What a keeper is to run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::confined;
use crate::grants::Policy;

/// From TERM to KILL.
const SHORT_STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// A program with its arguments, directory and variables. It may hold secrets, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchSpec {
    /// `None` for `chatloop-tools` itself.
    pub command: Option<OsString>,
    pub args: Vec<OsString>,
    pub cwd: OsString,
    /// Of two variables with one name, the later one counts.
    pub env: Vec<(OsString, OsString)>,
    /// Whether the program exits at the end of its input, so that it is worth waiting for that before TERM.
    pub reads_stdin: bool,
    /// From TERM to KILL.
    pub stop_timeout: Duration,
}

impl LaunchSpec {
    /// A program that reads its input, and is given little time to stop.
    pub fn new(
        command: Option<PathBuf>,
        args: Vec<String>,
        cwd: PathBuf,
        env: BTreeMap<String, String>,
    ) -> Self {
        Self {
            command: command.map(Into::into),
            args: args.into_iter().map(Into::into).collect(),
            cwd: cwd.into(),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            reads_stdin: true,
            stop_timeout: SHORT_STOP_TIMEOUT,
        }
    }

    /// The same launch, in a sandbox. The program must not be this one.
    pub fn confined(self, policy: &Policy) -> Self {
        let args = [confined::ROLE.into()].into_iter().chain(self.command).chain(self.args).collect();
        Self { command: None, args, env: confined::pack(policy, self.env), ..self }
    }

    /// What [`Self::confined`] was given.
    pub fn policy(&self) -> Option<Policy> {
        confined::policy_in(&self.env).filter(|_| self.command.is_none())
    }

    /// Adds a variable by which the program's descendants can be found, and returns it as `NAME=value`.
    pub(super) fn tag(&mut self, name: &str, value: &str) -> String {
        self.env.push((name.into(), value.into()));
        format!("{name}={value}")
    }
}
