//! The supervisor's own opening words with a server: which era it speaks, and what it
//! can do. No client's handshake ever reaches a server.

use std::pin::pin;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::relay::{Peer, Unanswered};
use crate::catalog::listing::ServerInfo;
use crate::mcp::compose::{self, UNSUPPORTED_REVISION};
use crate::mcp::json::{self, Object};
use crate::mcp::revision::{Era, IMPLEMENTATION, STATELESS, meta};

const READ_POLL: Duration = Duration::from_millis(10);

/// Fixed, because what a server lists may depend on it. A shared process gets no roots: a server may
/// take them in place of its own settings, and they would be one client's.
pub fn capabilities(has_root: bool) -> String {
    let roots = if has_root { r#","roots":{"listChanged":true}"# } else { "" };
    format!(r#"{{"elicitation":{{"form":{{}},"url":{{}}}},"sampling":{{}}{roots}}}"#)
}

/// Why a conversation failed, as words that follow the tool's name.
pub enum Failure {
    /// The probe may be to blame, so a process that is not probed may do better.
    Wedged,
    Ended,
    Refused(String),
}

impl From<Unanswered> for Failure {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Ended => Self::Ended,
            Unanswered::Error { method, error } => {
                let error: String = error.chars().take(500).collect();
                Self::Refused(format!("answered {method} with {error}"))
            }
        }
    }
}

/// Opens the conversation in the era `first`, and in the other one if the server will not have that.
pub async fn introduce(peer: &Peer, first: Era, time_limit: Duration) -> Result<ServerInfo, Failure> {
    let server = match first {
        Era::Stateless => probe(peer, time_limit).await?,
        Era::Handshake => match initialize(peer).await {
            Err(refusal @ Failure::Refused(_)) => {
                timeout(time_limit, discover(peer)).await.ok().and_then(Result::ok).ok_or(refusal)?
            }
            other => other?,
        },
    };
    peer.introduced(server.clone()).await;
    Ok(server)
}

async fn probe(peer: &Peer, time_limit: Duration) -> Result<ServerInfo, Failure> {
    let mut discovery = pin!(discover(peer));
    // A server that has not read the probe is not ignoring it: it is still starting.
    let ignored = async {
        sleep(READ_POLL).await;
        while !peer.has_read_all().await {
            sleep(READ_POLL).await;
        }
        sleep(time_limit).await;
    };
    tokio::select! {
        biased;
        discovered = &mut discovery => match discovered {
            Err(Failure::Refused(_)) => timeout(2 * time_limit, initialize(peer)).await.unwrap_or(Err(Failure::Wedged)),
            settled => settled,
        },
        // It may yet answer both. Then `initialize` decides, as it is what a server holds us to.
        () = ignored => match timeout(2 * time_limit, initialize(peer)).await.unwrap_or(Err(Failure::Wedged)) {
            Ok(server) => Ok(server),
            Err(failure) => timeout(READ_POLL, discovery).await.ok().and_then(Result::ok).ok_or(failure),
        },
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Introduction {
    #[serde(default)]
    capabilities: Value,
    instructions: Option<String>,
    #[serde(default)]
    supported_versions: Vec<String>,
}

impl Introduction {
    fn parse(method: &str, result: &str) -> Result<Self, Failure> {
        serde_json::from_str(result)
            .map_err(|error| Failure::Refused(format!("answered {method} wrongly: {error}")))
    }

    fn into_server(self, era: Era) -> ServerInfo {
        let instructions = self.instructions.filter(|text| !text.trim().is_empty());
        ServerInfo { era, capabilities: self.capabilities, instructions }
    }
}

async fn discover(peer: &Peer) -> Result<ServerInfo, Failure> {
    let ask = || peer.ask("server/discover", params(peer.has_root, Era::Stateless, ""));
    let result = match ask().await {
        // It names the revisions to try again with, as a server in the middle of an upgrade may.
        Err(Unanswered::Error { error, .. })
            if has_code(&error, UNSUPPORTED_REVISION) && supports_stateless(&error) =>
        {
            ask().await?
        }
        result => result?,
    };
    let introduction = Introduction::parse("server/discover", &result)?;
    if !introduction.supported_versions.iter().any(|version| version == STATELESS) {
        return Err(Failure::Refused(format!("does not speak MCP {STATELESS}")));
    }
    Ok(introduction.into_server(Era::Stateless))
}

async fn initialize(peer: &Peer) -> Result<ServerInfo, Failure> {
    let params = compose::hello(&capabilities(peer.has_root));
    let introduction = Introduction::parse("initialize", &peer.ask("initialize", params).await?)?;
    peer.tell(compose::notification("notifications/initialized", "{}")).await;
    Ok(introduction.into_server(Era::Handshake))
}

/// The params of a request of our own, around `members`.
pub fn params(has_root: bool, era: Era, members: &str) -> String {
    let introduction =
        || format!(r#""_meta":{{{}}}"#, meta::introduction(&capabilities(has_root), IMPLEMENTATION));
    let parts =
        [(!members.is_empty()).then(|| members.to_owned()), (era == Era::Stateless).then(introduction)];
    format!("{{{}}}", parts.into_iter().flatten().collect::<Vec<_>>().join(","))
}

pub fn has_code(error: &str, code: i32) -> bool {
    Object::parse(error).is_some_and(|error| error.code() == Some(code))
}

fn supports_stateless(error: &str) -> bool {
    let data = Object::parse(error).and_then(|error| error.object("data")).unwrap_or_default();
    data.items("supported").into_iter().any(|version| json::string(version).as_deref() == Some(STATELESS))
}
