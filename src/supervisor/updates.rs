//! Lists a stopped server that may have been updated, at the wish of a gateway. The outcome is that of any start.

use std::rc::Rc;

use super::reconcile::reconcile;
use super::table::InstanceTable;
use crate::catalog::snapshot;
use crate::catalog::sources::Sources;
use crate::config::caller::Caller;
use crate::config::entry::Drift;
use crate::config::store;
use crate::fault::Result;
use crate::server_id::ServerId;

/// Does nothing if the server runs, or if another gateway has just asked.
pub async fn look(table: &Rc<InstanceTable>, id: &ServerId, caller: &Caller) -> Result<()> {
    let state = &table.state;
    let entry = store::load_enabled(state, id)?;
    let Some(sources) = Sources::if_outdated(state, id, &entry, caller).filter(|_| !table.is_active(id))
    else {
        return Ok(());
    };
    sources.note_attempt(state, id)?;
    let instance = table.instance_for(id, &entry, caller);
    let offer = instance.inspect(table.lazy_plan(&instance.id, &entry, caller)).await?;
    match snapshot::load(state, id)? {
        Some(pinned) if entry.drift == Drift::Refuse && !offer.is_on_terms_of(&pinned) => Ok(()),
        _ => reconcile(state, &instance.id, &entry, offer),
    }
}
