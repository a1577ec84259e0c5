//! The settings that the user has chosen, by flag or in the registry entry. No caller can change them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use humantime::parse_duration;

use super::mode::Mode;
use crate::config::caller::Caller;
use crate::fault::{Code, Fault, Result};
use crate::mcp::origin::DEPTH_VARIABLE;
use crate::state_dir::StateDir;

/// Variables that describe a Claude process above this one. They would mislead the CLI that this process
/// starts.
const INHERITED_FROM_CLAUDE: [&str; 5] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_PROJECT_DIR",
];

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "How Claude runs")]
pub struct Flags {
    /// The Claude Code executable [default: $CLAUDE_PATH, $CLAUDE_CLI_PATH, then `claude` on PATH]
    #[arg(long, value_name = "FILE")]
    pub claude_path: Option<PathBuf>,
    /// The model, where a caller names none [default: the CLI's own]
    #[arg(long)]
    pub model: Option<String>,
    /// Further environment variables for the CLI
    #[arg(long, value_name = "K=v,K2=v")]
    env: Vec<String>,
    /// What Claude may do unasked. A caller can choose less, never more
    #[arg(long, value_name = "MODE", default_value_t)]
    pub permission_mode: Mode,
    /// Load the hooks, MCP servers, skills and CLAUDE.md of this directory and those below it
    #[arg(long, value_name = "DIR")]
    trust: Vec<PathBuf>,
    /// A tool that Claude may never use, such as WebFetch or 'Bash(git push *)'
    #[arg(long, value_name = "TOOL")]
    pub deny_tool: Vec<String>,
    /// The most requests to the model in one run
    #[arg(long, value_name = "N")]
    pub max_turns: Option<NonZeroU32>,
    /// End a run when the model has been silent for this long
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = positive_time)]
    pub idle_timeout: Duration,
    /// How long to wait in all for a failing API request to succeed [default: 10s, or 1m under a rate limit]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub retry_for: Option<Duration>,
    /// How long a conversation's process waits for the next prompt
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = time)]
    pub keep_warm: Duration,
    /// How many runs work at once, and how many idle processes are kept
    #[arg(long, value_name = "N", default_value = "8")]
    pub max_runs: NonZeroU32,
    /// How many agents deep a chain of delegation may go
    #[arg(long, value_name = "N", default_value = "3")]
    pub max_depth: NonZeroU32,
}

pub const MAX_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

fn time(text: &str) -> Result<Duration, String> {
    let time = parse_duration(text).map_err(|error| format!("{error}; write it as 90s or 10m"))?;
    if time <= MAX_TIME { Ok(time) } else { Err("the most is 30days".into()) }
}

fn positive_time(text: &str) -> Result<Duration, String> {
    Some(time(text)?).filter(|time| !time.is_zero()).ok_or("it must be more than zero".into())
}

/// The flags, and what is derived from them. The environment may hold secrets, so this type has no `Debug`.
#[derive(Clone)]
pub struct Setup {
    pub flags: Flags,
    /// The environment of the CLI.
    pub env: BTreeMap<String, String>,
    /// How many agents stand above this process.
    pub depth: u32,
    /// The folder for locks and named conversations.
    pub folder: PathBuf,
}

impl Setup {
    pub fn new(flags: Flags) -> Result<Self> {
        for path in &flags.trust {
            flag_directory("--trust", path)?;
        }
        let mut env = Caller::this_process().env;
        let depth = env.get(DEPTH_VARIABLE).and_then(|depth| depth.parse().ok()).unwrap_or(0);
        env.retain(|name, _| !INHERITED_FROM_CLAUDE.contains(&name.as_str()));
        // When a background command ends, the CLI starts a turn that no caller has asked for or listens to.
        env.entry("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS".into()).or_insert("1".into());
        for list in &flags.env {
            env.extend(variables(list)?);
        }
        Ok(Self { flags, env, depth, folder: StateDir::open()?.server_dir(&"claude".parse()?) })
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The folder of the CLI's own settings and transcripts.
    pub fn cli_folder(&self) -> Option<PathBuf> {
        let in_home = || Some(Path::new(self.variable("HOME")?).join(".claude"));
        self.variable("CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(in_home)
    }

    pub fn executable(&self) -> Result<PathBuf> {
        let from_variable = |name| self.variable(name).map(|path| (PathBuf::from(path), name));
        let (program, source) = (self.flags.claude_path.clone().map(|path| (path, "--claude-path")))
            .or_else(|| from_variable("CLAUDE_PATH"))
            .or_else(|| from_variable("CLAUDE_CLI_PATH"))
            .unwrap_or(("claude".into(), "PATH"));
        let here = std::env::current_dir().unwrap_or_default();
        which::which_in(with_home(&program), self.variable("PATH"), here).map_err(|_| {
            Code::NotInstalled.fault(
                format!("the Claude Code executable `{}` was not found by {source}", program.display()),
                "Install it with `npm install -g @anthropic-ai/claude-code`, or give its full path in \
                 --claude-path or CLAUDE_PATH.",
            )
        })
    }

    /// Whether the user lets the settings of `directory` run commands. `directory` must have its links
    /// resolved.
    pub fn trusts(&self, directory: &Path) -> bool {
        let mut trusted = self.flags.trust.iter().filter_map(|path| with_home(path).canonicalize().ok());
        trusted.any(|trusted| directory.starts_with(trusted))
    }
}

/// Expands a leading `~`, which no shell has done for a path from a registry entry or a call.
pub fn with_home(path: &Path) -> PathBuf {
    let expanded = path.strip_prefix("~").ok().zip(std::env::home_dir());
    expanded.map_or(path.to_owned(), |(rest, home)| home.join(rest))
}

/// The directory that a flag names, with its links resolved.
pub fn flag_directory(flag: &str, path: &Path) -> Result<PathBuf> {
    with_home(path).canonicalize().ok().filter(|path| path.is_dir()).ok_or_else(|| {
        let message = format!("`{flag}` names {}, which is not a directory", path.display());
        Code::InvalidArgument.fault(message, "Create it, or correct the path.")
    })
}

/// The directory to work in, with its links resolved. A relative `chosen` starts at `base`.
pub fn working_directory(base: &Path, chosen: Option<&Path>) -> Result<PathBuf> {
    let path = chosen.map_or(base.to_owned(), |chosen| base.join(with_home(chosen)));
    path.canonicalize().ok().filter(|path| path.is_dir()).ok_or_else(|| {
        let message = format!("Claude is to work in {}, which is not a directory", path.display());
        Code::InvalidArgument.fault(message, "Create it, or give another `cwd`.")
    })
}

/// Reads `K=v,K2=v`. A part without `=` belongs to the value before it, as in `NO_PROXY=a,b`.
fn variables(list: &str) -> Result<Vec<(String, String)>> {
    let mut variables: Vec<(String, String)> = Vec::new();
    for part in list.split(',').filter(|part| !part.is_empty()) {
        let assignment = part.split_once('=').map(|(name, value)| (name.trim(), value));
        match (assignment.filter(|(name, _)| !name.is_empty()), variables.last_mut()) {
            (Some((name, value)), _) => variables.push((name.into(), value.into())),
            (None, Some((_, value))) => value.extend([",", part]),
            (None, None) => return Err(missing_name()),
        }
    }
    Ok(variables)
}

fn missing_name() -> Fault {
    Code::InvalidArgument.fault("`--env` does not begin with NAME=", r#"Write it as "K=v,K2=v"."#)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn variables_are_read_as_they_were_written(
            written in prop::collection::vec(("[A-Z_]{1,5}", "[a-z =é]{0,5}(,[a-z.]{1,3})?"), 0..5),
        ) {
            let list: Vec<_> = written.iter().map(|(name, value)| format!("{name}={value}")).collect();
            prop_assert_eq!(super::variables(&list.join(",")).unwrap(), written);
        }
    }
}
