//! `diff` and `pin`.

use std::rc::Rc;

use super::lookup;
use crate::catalog::snapshot;
use crate::config::caller::Caller;
use crate::config::entry::Entry;
use crate::config::store;
use crate::fault::{Code, Result};
use crate::receipt::{Diff, Evidence, Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::supervisor::observe;
use crate::supervisor::reconcile::check_schemas;
use crate::supervisor::table::InstanceTable;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Diff,
    Pin,
}

/// Compares what a server offers now with its snapshot.
pub async fn compare(
    table: &Rc<InstanceTable>,
    id: &ServerId,
    mode: Mode,
    caller: &Caller,
) -> Result<ToolResult> {
    let entry = lookup::fail_if_unknown_or_disabled(store::load(&table.state, id))?;
    let before = observe::server(table, id);
    let diff = match inspect(table, id, entry, mode, caller).await {
        Ok(diff) => diff,
        Err(fault) => return Ok(observe::after(table, &before, Err(fault))),
    };
    let outcome = match (&diff, mode) {
        (None, _) => Outcome::Unchanged,
        (Some(_), Mode::Diff) => Outcome::Drifted,
        (Some(_), Mode::Pin) => Outcome::Pinned,
    };
    let diff = Some(diff.unwrap_or_default());
    Ok(ToolResult { evidence: Evidence::McpToolsList, diff, ..observe::after(table, &before, Ok(outcome)) })
}

async fn inspect(
    table: &Rc<InstanceTable>,
    id: &ServerId,
    entry: Result<Entry>,
    mode: Mode,
    caller: &Caller,
) -> Result<Option<Diff>> {
    let entry = entry?;
    if entry.is_plain_process() {
        let message = format!("{id} is a plain process, which offers nothing to pin");
        return Err(Code::InvalidArgument.fault(message, "Name an MCP server."));
    }
    let instance = table.instance_for(id, &entry, caller);
    let live = instance.inspect(table.lazy_plan(&instance.id, &entry, caller)).await?;
    let diff = live.diff(snapshot::load(&table.state, id)?.as_ref());
    if mode == Mode::Pin {
        check_schemas(id, &entry, &live)?;
        snapshot::save(&table.state, id, &live)?;
        tracing::info!(tool = %id, sha256 = live.sha256(), "pinned");
        instance.pinned().await;
    }
    if mode == Mode::Pin || diff.is_none() {
        crate::state_dir::remove(&table.state.drift(id))?;
    }
    Ok(diff)
}
