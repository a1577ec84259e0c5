//! `enable` and `disable`.

use std::rc::Rc;

use super::{lookup, stop};
use crate::config::store;
use crate::fault::Result;
use crate::receipt::{Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::state_dir;
use crate::supervisor::lifecycle::StopKind;
use crate::supervisor::observe;
use crate::supervisor::table::InstanceTable;

pub fn enable(table: &Rc<InstanceTable>, id: &ServerId, on_demand: bool) -> Result<ToolResult> {
    let before = lookup::existing(table, id)?;
    let keys = [("enabled", true.into()), ("start", "on-demand".into())];
    let written = store::set(&table.state, id, if on_demand { &keys } else { &keys[..1] });
    let released =
        written.and_then(|()| if on_demand { state_dir::remove(&table.state.hold(id)) } else { Ok(()) });
    Ok(observe::after(table, &before, released.map(|()| Outcome::Enabled)))
}

pub async fn disable(table: &Rc<InstanceTable>, id: &ServerId) -> Result<ToolResult> {
    let _turn = table.ledger.turns.take_server(id).await;
    let before = lookup::existing(table, id)?;
    // The entry is written first, so that no call starts the server again and a failure changes nothing.
    if let Err(fault) = store::set(&table.state, id, &[("enabled", false.into())]) {
        return Ok(observe::after(table, &before, Err(fault)));
    }
    let stopped = stop::end(table, id, StopKind::Stop).await;
    let mut result = observe::after(table, &before, stopped.map(|()| Outcome::Disabled));
    result.notes.extend(result.enabled.then(|| format!("{id} has been enabled again since.")));
    Ok(result)
}
