//! `diff` and `pin`.

use crate::catalog::snapshot;
use crate::config::caller::Caller;
use crate::config::entry::Entry;
use crate::config::store;
use crate::fault::{Code, Result};
use crate::receipt::{Diff, Evidence, Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::supervisor::fleet::Fleet;
use crate::supervisor::reconcile::check_schemas;

pub async fn compare(fleet: &Fleet, id: &ServerId, accept: bool, caller: &Caller) -> Result<ToolResult> {
    let entry = super::named(store::load(&fleet.state, id))?;
    let before = fleet.observe(id);
    let diff = match look(fleet, id, entry, accept, caller).await {
        Ok(diff) => diff,
        Err(fault) => return Ok(fleet.conclude(&before, Err(fault))),
    };
    let outcome = match (&diff, accept) {
        (None, _) => Outcome::Unchanged,
        (Some(_), false) => Outcome::Drifted,
        (Some(_), true) => Outcome::Pinned,
    };
    let diff = Some(diff.unwrap_or_default());
    Ok(ToolResult { evidence: Evidence::McpToolsList, diff, ..fleet.conclude(&before, Ok(outcome)) })
}

async fn look(
    fleet: &Fleet,
    id: &ServerId,
    entry: Result<Entry>,
    accept: bool,
    caller: &Caller,
) -> Result<Option<Diff>> {
    let entry = entry?;
    if entry.ready.is_some() {
        let message = format!("{id} is a plain process, which offers nothing to pin");
        return Err(Code::InvalidArgument.fault(message, "Name an MCP server."));
    }
    let instance = fleet.instance_for(id, &entry, caller);
    let live = instance.inspect(fleet.plan(&instance.name, &entry, caller)).await?;
    let diff = live.diff(snapshot::load(&fleet.state, id)?.as_ref());
    if accept {
        check_schemas(id, &entry, &live)?;
        snapshot::save(&fleet.state, id, &live)?;
        tracing::info!(tool = %id, sha256 = live.sha256(), "pinned");
        instance.pinned().await;
    }
    if accept || diff.is_none() {
        crate::state_dir::remove(&fleet.state.drift(id))?;
    }
    Ok(diff)
}
