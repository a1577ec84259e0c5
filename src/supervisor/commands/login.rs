//! The supervisor's part in `login`, and `logout`.

use std::rc::Rc;

use super::{lookup, pin};
use crate::catalog::snapshot;
use crate::config::caller::Caller;
use crate::fault::Result;
use crate::receipt::{Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::supervisor::observe;
use crate::supervisor::table::InstanceTable;
use crate::{login_lock, state_dir};

/// Checks that the server accepts the new tokens, and pins the server if it has no snapshot.
pub async fn confirm(table: &Rc<InstanceTable>, id: &ServerId, caller: &Caller) -> Result<ToolResult> {
    let mode = if snapshot::load(&table.state, id)?.is_none() { pin::Mode::Pin } else { pin::Mode::Diff };
    let result = pin::compare(table, id, mode, caller).await?;
    let drifted = format!("It differs from its snapshot: see `chatloop-tools diff {id}`.");
    let notes = Vec::from_iter((result.outcome == Outcome::Drifted).then_some(drifted));
    Ok(match result.outcome {
        Outcome::Unchanged | Outcome::Drifted | Outcome::Pinned => {
            ToolResult { outcome: Outcome::LoggedIn, diff: None, notes, ..result }
        }
        _ => result,
    })
}

pub async fn logout(table: &Rc<InstanceTable>, id: &ServerId) -> Result<ToolResult> {
    let before = lookup::existing(table, id)?;
    let path = table.state.login(id);
    let lock = if path.exists() { login_lock::take(&table.state, id).await.map(Some) } else { Ok(None) };
    let removed = lock.and_then(|_lock| state_dir::remove(&path));
    let removed = removed.and_then(|()| state_dir::remove(&table.state.challenge(id)));
    Ok(observe::after(table, &before, removed.map(|()| Outcome::LoggedOut)))
}
