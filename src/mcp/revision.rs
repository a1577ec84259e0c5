//! The revisions of MCP, and the two eras that they fall into.

use serde::{Deserialize, Serialize};

pub const STATELESS: &str = "2026-07-28";
pub const LATEST_HANDSHAKE: &str = "2025-11-25";
/// The only revision with JSON-RPC batches.
pub const WITH_BATCHES: &str = "2025-03-26";
/// Newest first.
pub const ALL: [&str; 5] = [STATELESS, LATEST_HANDSHAKE, "2025-06-18", WITH_BATCHES, "2024-11-05"];

/// The ids of the extensions that the gateway routes.
pub const APPS: &str = "io.modelcontextprotocol/ui";
pub const TASKS: &str = "io.modelcontextprotocol/tasks";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Era {
    /// Up to 2025-11-25: `initialize` opens a session, and a server may send requests.
    #[default]
    Handshake,
    /// From 2026-07-28: every request identifies its client, and a server asks for input in a result.
    Stateless,
}

/// The keys of `_meta` that take the place of the handshake.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

    /// The members that every stateless request carries in its `_meta`.
    pub fn introduction(capabilities: &str, client: &str) -> String {
        format!(r#""{VERSION}":"{}","{CAPABILITIES}":{capabilities},"{CLIENT}":{client}"#, super::STATELESS)
    }
}

/// How this program names itself to clients and servers.
pub const IMPLEMENTATION: &str =
    concat!(r#"{"name":"chatloop-tools","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
