//! What each server costs a model in tokens, and which of its tools have not been called.

use std::cmp::Reverse;

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::Serialize;

use crate::audit::tally::Tally;
use crate::catalog::Catalog;
use crate::control::window::{self, Order};
use crate::mcp::footprint::Footprint;
use crate::mcp::json;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Costs {
    /// The most costly first.
    costs: Vec<Cost>,
    /// The time of the oldest call in the audit log. Nothing is known of earlier calls.
    calls_since: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Cost {
    tool_id: ServerId,
    /// Whether a client has the server behind `run`, and not through the gateway.
    behind_run: bool,
    /// For the definitions of its tools and its instructions.
    estimated_tokens: usize,
    tool_count: usize,
    calls: usize,
    /// The server's own names for the tools that have had no call.
    never_called: Vec<String>,
}

/// A server, whether it is behind `run`, and its footprint under its own names.
pub struct Weighed(ServerId, bool, Footprint);

/// The servers that have tools: those of the gateway, and those that a client has open behind `run`.
pub async fn weigh(state: &StateDir, catalog: &Catalog, only: Option<&ServerId>) -> Vec<Weighed> {
    let is_meant = |id: &ServerId| only.is_none_or(|only| only == id);
    let registered = catalog.entries().filter(|server| is_meant(&server.id)).map(|server| {
        let listed = || catalog.tools.listed(server);
        let tokens =
            Footprint::of(listed().map(|tool| tool.definition.as_str()), server.instructions()).tokens;
        let tools = listed().filter_map(|tool| json::string(&tool.own_name)).map(String::from).collect();
        Weighed(server.id.clone(), false, Footprint { tokens, tools })
    });
    let behind_run = window::ids(state).into_iter().filter(is_meant).map(async |id| {
        let windows = window::order_all(state, &id, Order::Weigh).await;
        let footprints = windows.into_iter().filter_map(|window| window.report?.footprint);
        Some(Weighed(id, true, footprints.max_by_key(|footprint| footprint.tokens)?))
    });
    let behind_run = join_all(behind_run).await.into_iter().flatten();
    registered.chain(behind_run).filter(|Weighed(.., footprint)| !footprint.tools.is_empty()).collect()
}

impl Costs {
    pub fn new(servers: Vec<Weighed>, tally: &mut Tally) -> Self {
        tally.update();
        let cost = |Weighed(tool_id, behind_run, Footprint { tokens, tools })| Cost {
            behind_run,
            estimated_tokens: tokens,
            tool_count: tools.len(),
            calls: tools.iter().map(|tool| tally.calls(&tool_id, tool)).sum(),
            never_called: tools.into_iter().filter(|tool| tally.calls(&tool_id, tool) == 0).collect(),
            tool_id,
        };
        let mut costs = Vec::from_iter(servers.into_iter().map(cost));
        costs.sort_by_key(|cost| Reverse(cost.estimated_tokens));
        Self {
            costs,
            calls_since: tally.since.map(|time| humantime::format_rfc3339_seconds(time).to_string()),
        }
    }
}
