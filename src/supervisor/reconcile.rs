//! Compares what a server offers with its snapshot, and acts as the entry's `drift` setting says.

use std::collections::BTreeSet;

use crate::catalog::drift::Offer;
use crate::catalog::listing::{Listing, ServerInfo};
use crate::catalog::snapshot;
use crate::config::entry::{Drift, Entry};
use crate::config::instance_id::InstanceId;
use crate::config::store;
use crate::fault::{Code, Fault, Result};
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// How many names a snapshot remembers of late items, and of early ones.
const MAX_REMEMBERED: usize = 4096;

/// `planned` is the entry that the server was started from. It is used if the entry's file can no longer be read.
///
/// Only a difference is `SCHEMA_DRIFT`. Any other failure has its own code, and says nothing about drift either way.
pub fn reconcile(state: &StateDir, instance: &InstanceId, planned: &Entry, offer: Offer) -> Result<()> {
    let outcome = compare(state, &instance.server, planned, offer);
    if outcome.as_ref().err().is_none_or(|fault| fault.code == Code::SchemaDrift) {
        let _ = mark(state, &instance.server, outcome.is_err());
    }
    outcome
}

/// The marker is for `doctor`, which may run when this supervisor has gone.
pub fn mark(state: &StateDir, id: &ServerId, has_drifted: bool) -> Result<()> {
    match has_drifted {
        true => state_dir::set_flag(&state.drift(id)),
        false => state_dir::remove(&state.drift(id)),
    }
}

fn compare(state: &StateDir, id: &ServerId, planned: &Entry, offer: Offer) -> Result<()> {
    let live = &offer.listing;
    check_schemas(id, planned, live)?;
    let Some(pinned) = snapshot::load(state, id)? else {
        snapshot::save(state, id, live)?;
        tracing::info!(tool = %id, sha256 = live.sha256(), "pinned");
        return Ok(());
    };
    let is_accepting = || store::load(state, id).map_or(planned.drift, |entry| entry.drift) == Drift::Accept;
    let withheld = match live.diff(Some(&pinned)) {
        None => BTreeSet::new(),
        Some(diff) if is_accepting() => {
            let [added, removed, changed] = diff.names();
            let sha256 = live.sha256();
            snapshot::save(state, id, &Listing { resources: pinned.resources, ..offer.listing })?;
            tracing::info!(tool = %id, added, removed, changed, sha256, "drift_accepted");
            return Ok(());
        }
        Some(_) => offer.judge(&pinned).map_err(|diff| {
            let [added, removed, changed] = diff.names();
            tracing::info!(tool = %id, added, removed, changed, "drift_refused");
            Fault::drifted(id, &diff.summary())
        })?,
    };
    if !withheld.is_subset(&pinned.server.late) {
        tracing::info!(tool = %id, added = Vec::from_iter(withheld.iter().cloned()).join(" "), "drift_withheld");
    }
    let ServerInfo { instructions, mut late, mut early, varying, .. } = pinned.server;
    for (known, more) in [(&mut late, &withheld), (&mut early, &live.server.early)] {
        known.extend(more.iter().take(MAX_REMEMBERED.saturating_sub(known.len())).cloned());
    }
    let server = ServerInfo { instructions, late, early, varying, ..offer.listing.server };
    // What is pinned has not changed, so a full disk here need not stop the server.
    let _ = snapshot::save(state, id, &Listing { server, ..pinned });
    Ok(())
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

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_snapshot_that_cannot_be_read_is_no_drift_and_leaves_the_marker_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let state = StateDir::at(folder.path()).unwrap();
        let id: ServerId = "t".parse().unwrap();
        let check = |instructions: &str| {
            let mut offer = Offer::default();
            offer.listing.server.instructions = Some(instructions.into());
            let outcome = reconcile(&state, &InstanceId::shared(&id), &Entry::default(), offer);
            (outcome.err().map(|fault| fault.code), state.drift(&id).exists())
        };
        let (snapshot, aside) = (state.snapshot(&id), folder.path().join("aside"));
        assert_eq!(check("first"), (None, false));
        for (offered, code) in [("first", None), ("second", Some(Code::SchemaDrift))] {
            assert_eq!(check(offered), (code, code.is_some()));
            fs::rename(&snapshot, &aside).unwrap();
            // Opening a link to itself fails, as any open does when descriptors have run out.
            symlink(&snapshot, &snapshot).unwrap();
            assert_eq!(check(offered), (Some(Code::IoError), code.is_some()));
            fs::remove_file(&snapshot).and_then(|()| fs::write(&snapshot, "{")).unwrap();
            assert_eq!(check(offered), (Some(Code::InvalidConfig), code.is_some()));
            fs::rename(&aside, &snapshot).unwrap();
        }
    }
}
