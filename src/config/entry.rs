//! The format of a registry entry, which says how one server is run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::origin::Origin;
use super::prefix::Prefix;
use super::ready::Ready;
use super::sandbox::Sandbox;
pub use super::values::{Span, Text};
use super::{prefix, toml_file};
use crate::fault::{Code, Result};
use crate::server_id::ServerId;

/// The `command` that means this program, wherever it is installed.
const THIS_PROGRAM: &str = "chatloop-tools";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    #[default]
    Manual,
    OnDemand,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Share {
    /// One process for every client
    #[default]
    All,
    /// One process for each directory that clients run in
    Project,
    /// One process for each client
    Client,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Drift {
    #[default]
    Refuse,
    Accept,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Retry {
    /// A tool that keeps crashing is no longer restarted.
    #[default]
    Limited,
    /// The tool is always restarted. This suits a tunnel, whose crashes have outside causes.
    Forever,
}

/// It may hold secrets, so it has no `Debug`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "How one tool is run: `registry/<id>.toml`. It has `command` or `url`, unless it \
    overrides a built-in tool.")]
#[schemars(extend("not" = {"required": ["command", "url"]}))]
pub struct Entry {
    #[schemars(extend("const" = toml_file::VERSION))]
    pub version: u32,
    /// The program to run, without a shell. `chatloop-tools` means this program itself.
    pub command: String,
    pub args: Vec<Text>,
    /// Whether `${…}` works in `args` too, where every user of the machine can read the result.
    pub expand_args: bool,
    /// In place of a command, the address of a remote server.
    pub url: Option<String>,
    /// HTTP headers for the remote server. A value may hold the same references as in `env`.
    pub headers: BTreeMap<String, Text>,
    /// PEM files, or folders of them, with more certificates to trust for the remote server.
    pub ca_certs: Vec<String>,
    /// Variables to set. A value may hold `${VAR}`, `${file:PATH}`, `${secret:NAME}` and `${cmd:COMMAND}`.
    pub env: BTreeMap<String, Text>,
    /// A file of `NAME=value` lines.
    pub env_file: Option<String>,
    /// Globs of the caller's variables that the tool inherits.
    pub pass_env: Vec<String>,
    /// Directories that are searched before the caller's PATH.
    pub path: Option<String>,
    /// The working directory: by default HOME, or the client's directory if the tool is not shared by all.
    pub cwd: Option<String>,
    pub enabled: bool,
    /// Whether the tool's first call starts it.
    pub start: Start,
    /// How long an on-demand tool runs with nothing to do.
    pub idle_stop: Span,
    pub share: Share,
    /// What happens when the tool differs from its snapshot.
    pub drift: Drift,
    /// How long the tool may take to become ready.
    pub start_timeout: Span,
    /// How long a stop waits between SIGTERM and SIGKILL.
    pub stop_timeout: Span,
    /// How long a call may go without a result or progress.
    pub call_timeout: Span,
    /// What the tool's listed names begin with; by default its id.
    pub prefix: Option<Prefix>,
    /// The tool is offered only to clients that run in this directory or below.
    pub project: Option<PathBuf>,
    /// The tool is not offered to clients that run in these directories or below.
    pub except_projects: BTreeSet<PathBuf>,
    /// The server's own names of the only tools that are listed.
    pub only_tools: Option<Vec<String>>,
    /// The server's own names of the tools that are not listed.
    pub except_tools: Vec<String>,
    /// The tools that are started before this one, and stopped after it.
    pub needs: Vec<ServerId>,
    /// Programs that must be on the tool's PATH, each with a hint on how to install it.
    pub requires: BTreeMap<String, String>,
    /// Whether the tool's HOME is `tools/<id>/home`.
    pub private_home: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// Whether each call says in its `_meta` where it comes from.
    pub tell_caller: bool,
    /// Makes the tool a plain process, which speaks no MCP, and says how to tell that it is ready.
    pub ready: Option<Ready>,
    pub retry: Retry,
    /// The SHA-256 that the command's file must have.
    pub sha256: Option<String>,
    /// The MCP tools that the server must offer, each with the hash of its input schema.
    pub schemas: BTreeMap<String, String>,
    /// A hash of the server as a client had it, by which `import` and `install` know it after an edit.
    pub imported: Option<String>,
    pub imported_from: BTreeSet<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Origin>,
}

/// Where a client had the server that a tool stands for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub client: Option<String>,
    pub file: String,
    pub name: String,
}

impl Default for Entry {
    fn default() -> Self {
        let seconds = |n| Span(Duration::from_secs(n));
        Self {
            version: 1,
            command: String::new(),
            args: Vec::new(),
            expand_args: false,
            url: None,
            headers: BTreeMap::new(),
            ca_certs: Vec::new(),
            env: BTreeMap::new(),
            env_file: None,
            pass_env: Vec::new(),
            path: None,
            cwd: None,
            enabled: true,
            start: Start::default(),
            idle_stop: seconds(15 * 60),
            share: Share::default(),
            drift: Drift::default(),
            start_timeout: seconds(60),
            stop_timeout: seconds(2),
            call_timeout: seconds(10 * 60),
            prefix: None,
            project: None,
            except_projects: BTreeSet::new(),
            only_tools: None,
            except_tools: Vec::new(),
            needs: Vec::new(),
            requires: BTreeMap::new(),
            private_home: false,
            sandbox: None,
            tell_caller: false,
            ready: None,
            retry: Retry::default(),
            sha256: None,
            schemas: BTreeMap::new(),
            imported: None,
            imported_from: BTreeSet::new(),
            from: None,
        }
    }
}

impl Entry {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let entry: Self = toml_file::parse(path, text)?;
        let invalid = |what, fix| Err(Code::InvalidConfig.fault(format!("{} {what}", path.display()), fix));
        match (entry.command.is_empty(), entry.url.is_none()) {
            (true, true) => {
                return invalid("has no `command` and no `url`", "Add a line such as `command = \"npx\"`.");
            }
            (false, false) => return invalid("has both `command` and `url`", "Keep one of them."),
            (false, true) if !entry.headers.is_empty() => {
                return invalid("has `headers` but no `url`", "A command takes `env`.");
            }
            (false, true) if !entry.ca_certs.is_empty() => {
                return invalid(
                    "has `ca_certs` but no `url`",
                    "A command takes its certificates from `env`.",
                );
            }
            _ => {}
        }
        if entry.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return invalid("has a name in `env` that no variable can have", "Write `NAME = \"value\"`.");
        }
        if entry.sandbox.is_some() && entry.runs_this_program() {
            return invalid("has `sandbox`, which is not for a remote or built-in tool", "Remove that.");
        }
        if entry.is_plain_process() && entry.share != Share::All {
            return invalid("has `ready`, so it serves no client of its own", "Remove `share`.");
        }
        Ok(entry)
    }

    /// Whether both entries would start the same process.
    pub fn runs_as(&self, other: &Self) -> bool {
        (&self.command, &self.args, &self.env, &self.pass_env)
            == (&other.command, &other.args, &other.env, &other.pass_env)
            && (&self.path, &self.cwd, self.share, &self.needs, self.stop_timeout)
                == (&other.path, &other.cwd, other.share, &other.needs, other.stop_timeout)
            && (self.private_home, &self.sandbox, &self.ready, &self.ca_certs)
                == (other.private_home, &other.sandbox, &other.ready, &other.ca_certs)
            && (&self.url, &self.headers, &self.env_file, self.expand_args)
                == (&other.url, &other.headers, &other.env_file, other.expand_args)
    }

    /// Whether the process is a built-in server, or the bridge to a remote one.
    pub fn runs_this_program(&self) -> bool {
        self.command == THIS_PROGRAM || self.url.is_some()
    }

    pub fn has_private_home(&self) -> bool {
        self.private_home || self.sandbox.is_some()
    }

    /// The values that may hold references.
    pub fn templates(&self) -> impl Iterator<Item = &str> {
        let args = self.args.iter().filter(|_| self.expand_args);
        let texts = args.chain(self.env.values()).chain(self.headers.values()).map(|text| &text.0);
        let grants = self.sandbox.iter().flat_map(|sandbox| sandbox.read.iter().chain(&sandbox.write));
        texts
            .chain([&self.url, &self.env_file, &self.cwd].into_iter().flatten())
            .chain(grants)
            .map(String::as_str)
    }

    /// Whether the entry is of a process that speaks no MCP.
    pub fn is_plain_process(&self) -> bool {
        self.ready.is_some()
    }

    pub fn prefix(&self, id: &ServerId) -> String {
        self.prefix.as_ref().map_or_else(|| prefix::default_for(id), |prefix| prefix.0.clone())
    }

    pub fn lists(&self, tool: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name == tool);
        self.only_tools.as_deref().is_none_or(is_in) && !is_in(&self.except_tools)
    }
}
