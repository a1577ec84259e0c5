//! `stop`, and the stopping that `shutdown` does.

use std::rc::Rc;

use futures_util::future::join_all;

use crate::config::entry::Start;
use crate::config::store;
use crate::fault::Result;
use crate::receipt::{Evidence, Outcome, State, ToolResult};
use crate::server_id::ServerId;
use crate::state_dir;
use crate::supervisor::fleet::Fleet;
use crate::supervisor::instance::Halt;

pub async fn one(fleet: &Fleet, id: &ServerId, forget: bool) -> Result<ToolResult> {
    let before = super::observe_known(fleet, id)?;
    let held = match store::load(&fleet.state, id) {
        Ok(entry) if entry.start == Start::OnDemand => {
            state_dir::write_atomically(&fleet.state.hold(id), "{\"version\":1}\n")
        }
        _ => Ok(()),
    };
    let halted = halt(fleet, id, if forget { Halt::Forget } else { Halt::Stop }).await;
    let mut result = conclude(fleet, &before, halted.and(held));
    if forget && before.after == State::Unknown {
        result.evidence = Evidence::MarkerForgotten;
    }
    Ok(result)
}

/// Stops every tool, each before those that it needs. Tunnels go first, so that no call comes in meanwhile.
pub async fn all(fleet: &Fleet) -> Vec<ToolResult> {
    let found = fleet.ids().into_iter().map(|id| fleet.observe(&id));
    let mut left: Vec<_> = found.filter(|before| before.after != State::Disabled).collect();
    let mut results = Vec::new();
    while !left.is_empty() {
        let plans = left.iter().flat_map(|tool| fleet.instances(&tool.tool_id)).filter_map(|i| i.view().plan);
        let needed: Vec<_> = plans.flat_map(|plan| plan.entry.needs.clone()).collect();
        let is_free = |tool: &ToolResult| !needed.contains(&tool.tool_id);
        let has_tunnels = left.iter().any(|tool| is_free(tool) && runs_plain(fleet, &tool.tool_id));
        let is_next =
            |tool: &mut ToolResult| is_free(tool) && (!has_tunnels || runs_plain(fleet, &tool.tool_id));
        let mut wave: Vec<_> = left.extract_if(.., is_next).collect();
        // Edits between their starts can leave two running tools needing each other.
        if wave.is_empty() {
            wave.append(&mut left);
        }
        let stop = async |before: ToolResult| {
            conclude(fleet, &before, halt(fleet, &before.tool_id, Halt::Stop).await)
        };
        results.extend(join_all(wave.into_iter().map(stop)).await);
    }
    results
}

fn runs_plain(fleet: &Fleet, id: &ServerId) -> bool {
    fleet
        .instances(id)
        .iter()
        .filter_map(|instance| instance.view().plan)
        .any(|plan| plan.entry.ready.is_some())
}

pub async fn when_closing(fleet: Rc<Fleet>) {
    let _ = fleet.closing.subscribe().wait_for(|&closing| closing).await;
    all(&fleet).await;
}

pub(super) async fn halt(fleet: &Fleet, id: &ServerId, halt: Halt) -> Result<()> {
    fleet.armed.borrow_mut().remove(id);
    join_all(fleet.instances(id).iter().map(|instance| instance.halt(halt))).await.into_iter().collect()
}

fn conclude(fleet: &Fleet, before: &ToolResult, halted: Result<()>) -> ToolResult {
    if !before.after.is_active() {
        return fleet.conclude(before, halted.map(|()| Outcome::AlreadyStopped));
    }
    let mut result = fleet.conclude(before, halted.map(|()| Outcome::Stopped));
    if result.after <= State::Stopped {
        result.evidence = Evidence::ProcessTreeGone;
    }
    result
}
