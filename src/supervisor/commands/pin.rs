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
use crate::supervisor::ledger::Interruptible;
use crate::supervisor::observe;
use crate::supervisor::reconcile::{check_schemas, mark};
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
    let work = table.ledger.turns.begin(id).await;
    let entry = lookup::fail_if_unknown_or_disabled(store::load(&table.state, id))?;
    let before = observe::server(table, id);
    let diff = match inspect(table, id, entry, mode, caller, &work).await {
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
    work: &Interruptible,
) -> Result<Option<Diff>> {
    let entry = entry?;
    if entry.is_plain_process() {
        let message = format!("{id} is a plain process, which offers nothing to pin");
        return Err(Code::InvalidArgument.fault(message, "Name an MCP server."));
    }
    let instance = table.instance_for(id, &entry, caller);
    let inspect = || instance.inspect(table.lazy_plan(&instance.id, &entry, caller));
    let offer = inspect().await;
    let mut offer = work.check().and(offer)?;
    let pinned = snapshot::load(&table.state, id)?;
    let changes = offer.changes(pinned.as_ref());
    if mode == Mode::Diff {
        let comparable = pinned.as_ref().filter(|pinned| offer.is_on_terms_of(pinned));
        if comparable.is_some() || changes.is_none() {
            mark(&table.state, id, comparable.is_some_and(|pinned| offer.judge(pinned).is_err()))?;
        }
        return Ok(changes);
    }
    let live = &mut offer.listing;
    check_schemas(id, &entry, live)?;
    live.keep_habits_of(pinned.as_ref());
    // A text that has changed may change with each process, and then the next start would fail again.
    if (pinned.is_none() || changes.is_some_and(|it| !it.changed.is_empty()))
        && !instance.observe().state.is_active()
        && let Ok(second) = inspect().await
    {
        live.server.varying = second.variation_from(live);
    }
    work.check()?;
    // Another command may have pinned the server during the second inspection.
    let diff = live.diff(snapshot::load(&table.state, id)?.as_ref());
    snapshot::save(&table.state, id, live)?;
    let [added, removed, changed] = diff.clone().unwrap_or_default().names();
    tracing::info!(tool = %id, added, removed, changed, sha256 = live.sha256(), "pinned");
    instance.pinned().await;
    mark(&table.state, id, false)?;
    Ok(diff)
}
