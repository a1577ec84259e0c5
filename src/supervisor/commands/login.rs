//! The supervisor's part in `login`, and `logout`.

use super::pin;
use crate::catalog::snapshot;
use crate::config::caller::Caller;
use crate::fault::Result;
use crate::receipt::{Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::state_dir;
use crate::supervisor::fleet::Fleet;

/// Sees whether the server takes the new tokens, and pins it if it has never been.
pub async fn confirm(fleet: &Fleet, id: &ServerId, caller: &Caller) -> Result<ToolResult> {
    let result = pin::compare(fleet, id, snapshot::load(&fleet.state, id)?.is_none(), caller).await?;
    let drifted = format!("It differs from its snapshot: see `chatloop-tools diff {id}`.");
    let notes = Vec::from_iter((result.outcome == Outcome::Drifted).then_some(drifted));
    Ok(match result.outcome {
        Outcome::Unchanged | Outcome::Drifted | Outcome::Pinned => {
            ToolResult { outcome: Outcome::LoggedIn, diff: None, notes, ..result }
        }
        _ => result,
    })
}

pub fn logout(fleet: &Fleet, id: &ServerId) -> Result<ToolResult> {
    let before = super::observe_known(fleet, id)?;
    Ok(fleet.conclude(&before, state_dir::remove(&fleet.state.login(id)).map(|()| Outcome::LoggedOut)))
}
