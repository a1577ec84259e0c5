//! Compares what a server offers with its snapshot, and acts as the entry's `drift` setting says.

use super::instance_id::InstanceId;
use crate::catalog::listing::Listing;
use crate::catalog::snapshot;
use crate::config::entry::{Drift, Entry, Share};
use crate::config::store;
use crate::fault::{Code, Fault, Result};
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// `planned` is the entry that the server was started from. It is used if the entry's file can no longer be read.
pub fn reconcile(state: &StateDir, instance: &InstanceId, planned: &Entry, live: Listing) -> Result<()> {
    let outcome = compare(state, instance, planned, live);
    // The marker is for `doctor`, which may run when this supervisor has gone.
    let _ = match &outcome {
        Err(fault) if fault.code == Code::SchemaDrift => {
            state_dir::write_atomically(&state.drift(&instance.server), "{\"version\":1}\n")
        }
        _ => state_dir::remove(&state.drift(&instance.server)),
    };
    outcome
}

fn compare(state: &StateDir, instance: &InstanceId, planned: &Entry, live: Listing) -> Result<()> {
    let id = &instance.server;
    check_schemas(id, planned, &live)?;
    let Some(pinned) = snapshot::load(state, id)? else {
        tracing::info!(tool = %id, sha256 = live.sha256(), "pinned");
        return snapshot::save(state, id, &live);
    };
    let Some(diff) = live.diff(Some(&pinned)) else {
        // One client's or project's resources are not for the others to see.
        let resources =
            if instance.share() == Share::All { live.resources } else { pinned.resources.clone() };
        // What is pinned has not changed, so a full disk here need not stop the server.
        let _ = snapshot::save(state, id, &Listing { server: live.server, resources, ..pinned });
        return Ok(());
    };
    let drift = store::load(state, id).map_or(planned.drift, |entry| entry.drift);
    let [added, removed, changed] = [&diff.added, &diff.removed, &diff.changed].map(|names| names.join(" "));
    if drift == Drift::Accept {
        tracing::info!(tool = %id, added, removed, changed, sha256 = live.sha256(), "drift_accepted");
        return snapshot::save(state, id, &live);
    }
    tracing::info!(tool = %id, added, removed, changed, "drift_refused");
    Err(Fault::drifted(id, &diff.summary()))
}

pub fn check_schemas(id: &ServerId, entry: &Entry, live: &Listing) -> Result<()> {
    if entry.schemas.is_empty() || entry.schemas == live.schemas() {
        return Ok(());
    }
    tracing::info!(tool = %id, offered = ?live.schemas(), "schemas_refused");
    Err(Code::SchemaDrift.fault(
        format!("{id} does not offer the tools and input schemas that its entry's `schemas` names"),
        "The event log has those that it offers. To run it all the same, put `schemas = {}` in its entry.",
    ))
}
