//! Lists a stopped server that may have been updated, at the wish of a gateway. The outcome is that of any start.

use std::rc::Rc;
use std::time::Duration;

use super::ledger::Subject;
use super::reconcile::reconcile;
use super::table::InstanceTable;
use crate::catalog::snapshot;
use crate::catalog::sources::Sources;
use crate::config::caller::Caller;
use crate::config::entry::Drift;
use crate::config::store;
use crate::fault::Result;
use crate::io::awake;
use crate::process::blocking;
use crate::server_id::ServerId;

/// A server whose files cannot be looked at in this time counts as unchanged.
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

/// Does nothing if the server runs, or if another gateway has just asked.
pub async fn look(table: &Rc<InstanceTable>, id: &ServerId, caller: &Caller) -> Result<()> {
    let state = &table.state;
    if !claim_if_outdated(table, id, caller).await? {
        return Ok(());
    }
    let work = table.ledger.turns.begin(id).await;
    let entry = store::load_enabled(state, id)?;
    if table.is_active(id) || !table.starts_on_call(id, &entry) {
        return Ok(());
    }
    let instance = table.instance_for(id, &entry, caller);
    let offer = instance.inspect(table.lazy_plan(&instance.id, &entry, caller)).await?;
    work.check()?;
    match snapshot::load(state, id)? {
        Some(pinned) if entry.drift == Drift::Refuse && !offer.is_on_terms_of(&pinned) => Ok(()),
        _ => reconcile(state, &instance.id, &entry, offer),
    }
}

/// Whether the server is to be listed. If so, that is noted, and the next gateway to ask is told no.
async fn claim_if_outdated(table: &Rc<InstanceTable>, id: &ServerId, caller: &Caller) -> Result<bool> {
    let _turn = table.ledger.turns.take(Subject::Update(id.clone())).await;
    let work = table.ledger.turns.begin(id).await;
    let (state, server, caller) = (table.state.clone(), id.clone(), caller.clone());
    // The server's files may be on a network disk that does not answer.
    let check =
        move || Ok(Sources::if_outdated(&state, &server, &store::load_enabled(&state, &server)?, &caller));
    let checked = awake::timeout(CHECK_TIMEOUT, blocking::run(check)).await.transpose()?;
    let Some(sources) = checked.flatten().filter(|_| !table.is_active(id)) else {
        return Ok(false);
    };
    work.check()?;
    sources.note_attempt(&table.state, id).map(|()| true)
}
