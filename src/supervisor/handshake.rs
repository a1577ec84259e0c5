//! The supervisor's handshake with a server, which finds out the server's era and capabilities.
//!
//! No client's handshake ever reaches a server.

use std::pin::pin;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::time::sleep;

use super::mux_driver::{MuxHandle, RequestError};
use crate::catalog::listing::ServerInfo;
use crate::io::awake::{self, timeout};
use crate::mcp::compose::UNSUPPORTED_REVISION;
use crate::mcp::json::{self, Object};
use crate::mcp::revision::{Era, STATELESS, meta};

const READ_POLL: Duration = Duration::from_millis(10);
/// A larger `serverInfo` is not kept, since a gateway repeats it in each of its own stateless results.
const MAX_SERVER_INFO: usize = 256 << 10;

/// Why a handshake or a listing has failed.
pub enum Failure {
    /// The probe may be the cause, so a new process that is not probed may do better.
    Unresponsive,
    Ended,
    /// With words that follow the server's name, as in "repeats a cursor of tools/list".
    Refused(String),
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Ended => Self::Ended,
            RequestError::Server { method, error } => {
                let error: String = error.chars().take(500).collect();
                Self::Refused(format!("answered {method} with {error}"))
            }
        }
    }
}

/// Tries the era `first`, and then the other era if the server refuses.
pub async fn perform(mux: &MuxHandle, first: Era, probe_timeout: Duration) -> Result<ServerInfo, Failure> {
    let info = match first {
        Era::Stateless => probe(mux, probe_timeout).await?,
        Era::Handshake => match initialize(mux).await {
            Err(refusal @ Failure::Refused(_)) => {
                timeout(probe_timeout, discover(mux)).await.and_then(Result::ok).ok_or(refusal)?
            }
            other => other?,
        },
    };
    mux.on_handshake(&info);
    Ok(info)
}

async fn probe(mux: &MuxHandle, probe_timeout: Duration) -> Result<ServerInfo, Failure> {
    let mut discovery = pin!(discover(mux));
    // A server that has not read the probe is not ignoring it: it is still starting.
    let ignored = async {
        sleep(READ_POLL).await;
        while !mux.is_input_consumed() {
            sleep(READ_POLL).await;
        }
        awake::sleep(probe_timeout).await;
    };
    let fall_back =
        async { timeout(2 * probe_timeout, initialize(mux)).await.unwrap_or(Err(Failure::Unresponsive)) };
    tokio::select! {
        biased;
        discovered = &mut discovery => match discovered {
            Err(Failure::Refused(_)) => fall_back.await,
            settled => settled,
        },
        // The server may yet answer both requests. Then `initialize` decides, because it binds the session.
        () = ignored => match fall_back.await {
            Ok(info) => Ok(info),
            Err(failure) => timeout(READ_POLL, discovery).await.and_then(Result::ok).ok_or(failure),
        },
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HandshakeResult {
    #[serde(default)]
    capabilities: Value,
    instructions: Option<String>,
    #[serde(default)]
    supported_versions: Vec<String>,
    #[serde(default)]
    server_info: Value,
    #[serde(default, rename = "_meta")]
    meta: Value,
}

impl HandshakeResult {
    fn parse(method: &str, result: &str) -> Result<Self, Failure> {
        serde_json::from_str(result)
            .map_err(|error| Failure::Refused(format!("answered {method} wrongly: {error}")))
    }

    fn into_info(self, era: Era) -> ServerInfo {
        let instructions = self.instructions.filter(|text| !text.trim().is_empty());
        let told = [&self.server_info, &self.meta[meta::SERVER]].into_iter().find(|told| told.is_object());
        let implementation = told.filter(|told| told.to_string().len() <= MAX_SERVER_INFO).cloned();
        ServerInfo {
            era,
            capabilities: self.capabilities,
            instructions,
            implementation,
            ..ServerInfo::default()
        }
    }
}

async fn discover(mux: &MuxHandle) -> Result<ServerInfo, Failure> {
    let ask = || mux.request(Era::Stateless, "server/discover", "");
    let result = match ask().await {
        // A server in the middle of an upgrade may refuse a revision that it also names as supported.
        Err(RequestError::Server { error, .. })
            if has_code(&error, UNSUPPORTED_REVISION) && supports_stateless(&error) =>
        {
            ask().await?
        }
        result => result?,
    };
    let result = HandshakeResult::parse("server/discover", &result)?;
    if !result.supported_versions.iter().any(|version| version == STATELESS) {
        return Err(Failure::Refused(format!("does not speak MCP {STATELESS}")));
    }
    Ok(result.into_info(Era::Stateless))
}

async fn initialize(mux: &MuxHandle) -> Result<ServerInfo, Failure> {
    let result = mux.request(Era::Handshake, "initialize", "").await?;
    Ok(HandshakeResult::parse("initialize", &result)?.into_info(Era::Handshake))
}

pub fn has_code(error: &str, code: i32) -> bool {
    Object::parse(error).is_some_and(|error| error.code() == Some(code))
}

fn supports_stateless(error: &str) -> bool {
    let data = Object::parse(error).and_then(|error| error.object("data")).unwrap_or_default();
    data.items("supported").into_iter().any(|version| json::string(version).as_deref() == Some(STATELESS))
}
