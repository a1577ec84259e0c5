//! The checks that a client's request must pass before it is routed. The HTTP transport applies some of them too.

use serde_json::json;

use super::translation;
use crate::fault::{Code, Fault, Result};
use crate::mcp::compose;
use crate::mcp::json::Object;
use crate::mcp::revision::{self, meta};

pub const MAX_BATCH: usize = 1024;

/// Why a request is not served.
pub enum Refusal {
    Fault(Fault),
    /// A JSON-RPC error that the specification prescribes, or that a server has sent.
    Error(String),
}

impl Refusal {
    pub fn as_error(&self) -> String {
        match self {
            Self::Fault(fault) => compose::fault_as_error(fault),
            Self::Error(error) => error.clone(),
        }
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub fn invalid(message: impl Into<String>) -> Fault {
    Code::InvalidArgument.fault(message, "Correct the request.")
}

/// Whether a request is of the stateless era. Fails for a stateless request with a faulty `_meta`.
pub fn is_stateless(method: &str, meta: &Object) -> Result<bool, Refusal> {
    let missing = |key| invalid(format!("`_meta` has no valid `{key}`")).into();
    match meta.string(meta::VERSION).as_deref() {
        Some(revision::STATELESS)
            if meta.get(meta::CAPABILITIES).is_some_and(|text| text.starts_with('{')) =>
        {
            Ok(true)
        }
        Some(revision::STATELESS) => Err(missing(meta::CAPABILITIES)),
        Some(requested) if !revision::ALL.contains(&requested) => Err(unsupported(requested)),
        _ if method == "server/discover" => Err(missing(meta::VERSION)),
        _ => Ok(false),
    }
}

/// Fails unless a stateless request with this `_meta` declares the tasks extension.
pub fn check_tasks_extension(meta: &Object) -> Result<(), Refusal> {
    if meta.object(meta::CAPABILITIES).is_some_and(|declared| translation::declares_tasks(&declared)) {
        return Ok(());
    }
    let data = json!({"requiredCapabilities": {"extensions": {revision::TASKS: {}}}});
    Err(Refusal::Error(compose::error_with(
        compose::MISSING_CAPABILITY,
        "The tasks extension is not declared",
        data,
    )))
}

pub fn batch_rule() -> String {
    format!("only MCP {} has batches, of 1 to {MAX_BATCH} messages", revision::WITH_BATCHES)
}

pub fn unsupported(requested: &str) -> Refusal {
    let data = json!({"supported": revision::ALL, "requested": requested});
    Refusal::Error(compose::error_with(compose::UNSUPPORTED_REVISION, "Unsupported protocol version", data))
}

/// The string member that decides where a request goes, as it is written.
///
/// Parsers disagree on which of two equal keys counts, and some ignore case. The server must not be able to read
/// another value than the one that the gateway routed by.
pub fn routing_key<'a>(params: &Object<'a>, key: &str) -> Result<&'a str> {
    let mut alike = params.members.iter().filter(|member| member.name().eq_ignore_ascii_case(key));
    match (alike.next(), alike.next()) {
        (_, Some(_)) => Err(invalid(format!("`{key}` is given twice"))),
        (Some(member), None) if member.name() == key && member.value.starts_with('"') => Ok(member.value),
        _ => Err(invalid(format!("`{key}` is missing or is no string"))),
    }
}
