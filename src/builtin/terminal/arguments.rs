//! Parses and checks the tools' arguments. The doc comments on the fields become the descriptions that a
//! model reads.

use std::time::Duration;

use rmcp::model::JsonObject;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::driver::{Config, Driver};
use super::protocol::{self, Limits};
use crate::fault::{Code, Result};

/// Even with the time that an interruption takes, the default wait stays under the minute after which clients
/// give up.
const DEFAULT_WAIT: Duration = Duration::from_secs(45);
/// The longest wait. The `call_timeout` of the terminal's entry is longer.
const MAX_WAIT: Duration = Duration::from_secs(60 * 60);
/// One year, which can be added to an `Instant` without overflow.
const MAX_TIMEOUT_MS: u64 = 365 * 24 * 60 * 60 * 1000;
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
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Open {
    pub session: Option<String>,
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

pub fn wait(ms: Option<u64>) -> Duration {
    ms.map_or(DEFAULT_WAIT, Duration::from_millis).min(MAX_WAIT)
}

fn check_size(what: &str, len: usize) -> Result<()> {
    let message = format!("{what} has {len} bytes, and the limit is {MAX_TEXT}, so nothing was typed");
    if len > MAX_TEXT { Err(Code::InvalidArgument.fault(message, "Send it in parts.")) } else { Ok(()) }
}

impl Run {
    pub fn request(self) -> Result<protocol::Request> {
        check_size("`command`", self.command.len())?;
        if self.command.contains('\0') {
            let message = "`command` holds a NUL character, which no shell can take, so nothing was run";
            return Err(Code::InvalidArgument.fault(message, r"Have the shell make it, as in `printf '\0'`."));
        }
        let limit =
            |ms: Option<u64>| ms.filter(|&ms| ms > 0).map(|ms| Duration::from_millis(ms.min(MAX_TIMEOUT_MS)));
        let limits = Limits { wall_clock: limit(self.timeout_ms), silence: limit(self.idle_timeout_ms) };
        Ok(protocol::Request::Run(protocol::Run { command: self.command, limits }))
    }
}

impl Read {
    pub fn request(self) -> protocol::Request {
        let offset = self.offset;
        let limit = self.limit.map(|limit| limit.min(MAX_PAGE));
        protocol::Request::Read(protocol::Read { offset, limit, has_explicit_wait: self.wait_ms.is_some() })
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
        Ok(protocol::Request::Send { text, keys })
    }
}
