//! What the gateway says of itself in a handshake. A gateway for one server speaks as that server.

use serde_json::json;

use super::audience::Audience;
use super::instructions;
use crate::catalog::Catalog;
use crate::mcp::json;
use crate::mcp::revision::{APPS, IMPLEMENTATION, LATEST_HANDSHAKE, STATELESS, TASKS};

/// The gateway declares every capability, because a server that has one may be added while the client runs.
const CAPABILITIES: &str = concat!(
    r#""tools":{"listChanged":true},"prompts":{"listChanged":true},"#,
    r#""resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}"#
);

/// The gateway's `serverInfo`, as JSON.
pub fn server_info(catalog: &Catalog) -> String {
    let Some(server) = catalog.only() else { return IMPLEMENTATION.into() };
    let told = server.info.as_ref().and_then(|info| info.implementation.clone());
    let mut told = told.filter(|told| told.is_object()).unwrap_or(json!({}));
    // A strict client refuses a handshake that lacks either of these.
    for (key, fallback) in [("name", server.id.as_str()), ("version", "unknown")] {
        if !told[key].is_string() {
            told[key] = fallback.into();
        }
    }
    told.to_string()
}

/// The gateway's capabilities and the servers' instructions, as members of a handshake's result.
pub fn description(catalog: &Catalog, audience: Audience, revision: &str) -> String {
    let mut members = format!(r#""capabilities":{{{CAPABILITIES}"#);
    if revision == LATEST_HANDSHAKE {
        members += r#","tasks":{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}"#;
    }
    let extensions = [(TASKS, revision == STATELESS), (APPS, audience.has_apps)];
    let extensions =
        Vec::from_iter(extensions.iter().filter(|(_, has)| *has).map(|(id, _)| format!(r#""{id}":{{}}"#)));
    if !extensions.is_empty() {
        members += &format!(r#","extensions":{{{}}}"#, extensions.join(","));
    }
    match instructions::merged(catalog, audience).as_str() {
        "" => members + "}",
        instructions => format!(r#"{members}}},"instructions":{}"#, json::text(instructions)),
    }
}
