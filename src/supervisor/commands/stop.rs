//! `stop`, and the stopping that `shutdown` does.

use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::join_all;

use super::lookup;
use crate::config::entry::Start;
use crate::config::store;
use crate::fault::Result;
use crate::receipt::{Evidence, Outcome, State, ToolResult};
use crate::server_id::ServerId;
use crate::state_dir;
use crate::supervisor::lifecycle::StopKind;
use crate::supervisor::observe;
use crate::supervisor::plan::LaunchPlan;
use crate::supervisor::table::InstanceTable;

/// Also puts an on-demand server on hold, so that the next call does not start it again.
pub async fn one(table: &Rc<InstanceTable>, id: &ServerId, kind: StopKind) -> Result<ToolResult> {
    let _turn = table.ledger.turns.take_server(id).await;
    let before = lookup::existing(table, id)?;
    let held = match store::load(&table.state, id) {
        Ok(entry) if entry.start == Start::OnDemand => state_dir::set_flag(&table.state.hold(id)),
        _ => Ok(()),
    };
    let mut result = result_of(table, &before, end(table, id, kind).await);
    if let Err(fault) = held
        && result.starts_on_call
    {
        result.notes.push(format!("It is not on hold, so a call may start it again: {fault}"));
    }
    if kind == StopKind::Forget && before.after == State::Unknown {
        result.evidence = Evidence::MarkerForgotten;
    }
    Ok(result)
}

/// Ends the server's processes, and the commands that wait for one. The caller has the server's turn.
pub(super) async fn end(table: &Rc<InstanceTable>, id: &ServerId, kind: StopKind) -> Result<()> {
    table.ledger.turns.interrupt(id);
    table.stop(id, kind).await
}

/// Stops every server before the servers that it needs. Plain processes, such as tunnels, go first, so that no call
/// comes in meanwhile.
pub async fn all(table: &Rc<InstanceTable>) -> Vec<ToolResult> {
    let found = table.servers().into_iter().map(|id| observe::server(table, &id));
    let mut left = Vec::from_iter(found.filter(|before| before.after != State::Disabled));
    let needed = needs_of(table, &left);
    let stop = async |found: ToolResult| {
        let _turn = table.ledger.turns.take_server(&found.tool_id).await;
        // Another command or a call may have acted since. But a server that ended with its dependent was stopped by us.
        let is_released = needed.contains(&found.tool_id) && found.after.is_active();
        let before = if is_released { found } else { lookup::existing(table, &found.tool_id).ok()? };
        Some(result_of(table, &before, end(table, &before.tool_id, StopKind::Stop).await))
    };
    let mut results = Vec::new();
    while !left.is_empty() {
        results.extend(
            join_all(take_next_wave(table, &mut left).into_iter().map(&stop)).await.into_iter().flatten(),
        );
    }
    if table.is_closing() {
        table.shared.stop(None).await;
    }
    results
}

/// Takes the servers that can be stopped together now.
fn take_next_wave(table: &Rc<InstanceTable>, left: &mut Vec<ToolResult>) -> Vec<ToolResult> {
    let needed = needs_of(table, left);
    let is_free = |server: &ToolResult| !needed.contains(&server.tool_id);
    let is_plain =
        |server: &ToolResult| plans(table, server).iter().any(|plan| plan.entry.is_plain_process());
    let has_plain = left.iter().any(|server| is_free(server) && is_plain(server));
    let wave =
        Vec::from_iter(left.extract_if(.., |server| is_free(server) && (!has_plain || is_plain(server))));
    // Edits between their starts can leave two running servers needing each other.
    if wave.is_empty() { std::mem::take(left) } else { wave }
}

fn plans(table: &Rc<InstanceTable>, server: &ToolResult) -> Vec<Arc<LaunchPlan>> {
    table.instances_of(&server.tool_id).iter().filter_map(|instance| instance.status().plan).collect()
}

fn needs_of(table: &Rc<InstanceTable>, servers: &[ToolResult]) -> Vec<ServerId> {
    servers.iter().flat_map(|server| plans(table, server)).flat_map(|plan| plan.entry.needs.clone()).collect()
}

fn result_of(table: &Rc<InstanceTable>, before: &ToolResult, stopped: Result<()>) -> ToolResult {
    if !before.after.is_active() {
        return observe::after(table, before, stopped.map(|()| Outcome::AlreadyStopped));
    }
    let mut result = observe::after(table, before, stopped.map(|()| Outcome::Stopped));
    if matches!(result.after, State::Stopped | State::Disabled) {
        result.evidence = Evidence::ProcessTreeGone;
    }
    result
}
