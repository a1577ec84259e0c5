//! `enable` and `disable`.

use super::stop;
use crate::config::store;
use crate::fault::Result;
use crate::receipt::{Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::state_dir;
use crate::supervisor::fleet::Fleet;
use crate::supervisor::instance::Halt;

pub fn enable(fleet: &Fleet, id: &ServerId, on_demand: bool) -> Result<ToolResult> {
    let before = super::observe_known(fleet, id)?;
    let keys = [("enabled", true.into()), ("start", "on-demand".into())];
    let written = store::set(&fleet.state, id, if on_demand { &keys } else { &keys[..1] });
    let released =
        written.and_then(|()| if on_demand { state_dir::remove(&fleet.state.hold(id)) } else { Ok(()) });
    Ok(fleet.conclude(&before, released.map(|()| Outcome::Enabled)))
}

pub async fn disable(fleet: &Fleet, id: &ServerId) -> Result<ToolResult> {
    let before = super::observe_known(fleet, id)?;
    // Written first, so that no call starts it again.
    let written = store::set(&fleet.state, id, &[("enabled", false.into())]);
    let halted = stop::halt(fleet, id, Halt::Stop).await;
    Ok(fleet.conclude(&before, written.and(halted).map(|()| Outcome::Disabled)))
}
