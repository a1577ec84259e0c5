//! Parses and checks the tools' arguments. The doc comments on the fields become the descriptions that a
//! model reads.

use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::driver::{Config, Driver};
use super::launch::checked_directory;
use super::protocol;
use super::settings::Settings;
use crate::fault::{Code, Result};
use crate::pattern::Pattern;

const MAX_TEXT: usize = 1 << 20;
const MAX_PAGE: u64 = 1_000_000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Run {
    command: String,
    /// Default: your own shell. A new name starts a local one
    pub session: Option<String>,
    /// Then return `running` and let it go on. Default 45000
    pub wait_ms: Option<u64>,
    /// Then interrupt it. Default: never
    timeout_ms: Option<u64>,
    /// Interrupt it after this long without output
    idle_timeout_ms: Option<u64>,
    /// Regex: return as soon as new output matches
    until: Option<String>,
    /// For this command only
    cwd: Option<String>,
    /// Let a shell that is in front or that this starts (sudo -i, nix-shell) take commands until `exit`
    nested: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Open {
    pub session: Option<String>,
    /// local, ssh, docker, k8s or teleport; any name with `launchCmd`
    #[schemars(with = "Option<String>")]
    pub driver: Option<Driver>,
    /// [user@]host, container, pod or node
    pub target: Option<String>,
    pub config: Option<Config>,
    pub cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Read {
    pub session: Option<String>,
    /// In characters. Default: where the last result ended
    offset: Option<u64>,
    /// Characters to return. Default 30000
    limit: Option<u64>,
    pub wait_ms: Option<u64>,
    /// Regex: wait until new output matches
    until: Option<String>,
    /// Regex: return the session's matching lines as OFFSET:LINE
    grep: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Send {
    pub session: Option<String>,
    /// Typed as is, with no Enter added
    text: Option<String>,
    /// Pressed after `text`: Enter, C-c, C-d, Escape, Tab, Up…
    keys: Option<Vec<String>>,
    pub wait_ms: Option<u64>,
    /// Regex: return as soon as new output matches
    until: Option<String>,
}

/// The arguments that say how long a call of `run`, `read` or `send` goes on after the user has answered its question.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    pub wait_ms: Option<u64>,
    until: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionOnly {
    pub session: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

pub fn parse<T: DeserializeOwned>(arguments: JsonObject) -> Result<T> {
    T::deserialize(&arguments).map_err(|error| {
        // serde does not name the argument at fault. It is the one whose removal changes or ends the error.
        let is_at_fault = |name: &&String| {
            let others: JsonObject =
                arguments.clone().into_iter().filter(|(other, _)| other != *name).collect();
            T::deserialize(others).err().is_none_or(|other| other.to_string() != error.to_string())
        };
        let what =
            arguments.keys().find(is_at_fault).map_or("the call".into(), |name| format!("`{name:.40}`"));
        let message = format!("{what} does not fit the schema: {:.300}", error.to_string());
        Code::InvalidArgument.fault(message, "Correct it. Nothing was done.")
    })
}

/// An empty pattern counts as none, since models often send that for what they mean to leave out.
fn pattern(name: &str, text: Option<&str>) -> Result<Option<Pattern>> {
    text.filter(|text| !text.is_empty()).map(str::parse).transpose().map_err(|cause| {
        let hint = r"Correct it: `\(` is a bracket, and there is no look-around or back-reference. Nothing was done.";
        Code::InvalidArgument.fault(format!("`{name}` is no usable regular expression: {cause}"), hint)
    })
}

fn check_size(what: &str, len: usize) -> Result<()> {
    let message = format!("{what} has {len} bytes, and the limit is {MAX_TEXT}, so nothing was typed");
    if len > MAX_TEXT { Err(Code::InvalidArgument.fault(message, "Send it in parts.")) } else { Ok(()) }
}

impl Waiting {
    pub fn until(&self) -> Result<Option<Pattern>> {
        pattern("until", self.until.as_deref())
    }
}

impl Run {
    pub fn request(self, settings: &Settings) -> Result<protocol::Request> {
        check_size("`command`", self.command.len())?;
        if self.command.contains('\0') {
            let message = "`command` holds a NUL character, which no shell can take, so nothing was run";
            return Err(Code::InvalidArgument.fault(message, r"Have the shell make it, as in `printf '\0'`."));
        }
        Ok(protocol::Request::Run(protocol::Run {
            command: self.command,
            limits: settings.limits(self.timeout_ms, self.idle_timeout_ms),
            cwd: self.cwd.filter(|cwd| !cwd.is_empty()).map(checked_directory).transpose()?,
            may_nest: self.nested == Some(true),
            until: pattern("until", self.until.as_deref())?,
        }))
    }
}

impl Read {
    pub fn request(self) -> Result<protocol::Request> {
        Ok(protocol::Request::Read(protocol::Read {
            offset: self.offset,
            limit: self.limit.map(|limit| limit.min(MAX_PAGE)),
            has_explicit_wait: self.wait_ms.is_some(),
            until: pattern("until", self.until.as_deref())?,
            grep: pattern("grep", self.grep.as_deref())?,
        }))
    }
}

impl Send {
    pub fn request(self) -> Result<protocol::Request> {
        let text = self.text.unwrap_or_default();
        let keys = self.keys.unwrap_or_default();
        if text.is_empty() && keys.is_empty() {
            return Err(
                Code::InvalidArgument.fault("there is nothing to send", "Give `text`, `keys` or both.")
            );
        }
        check_size("the input", text.len() + keys.iter().map(String::len).sum::<usize>())?;
        Ok(protocol::Request::Send { text, keys, until: pattern("until", self.until.as_deref())? })
    }
}
