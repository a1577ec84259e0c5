//! The two steps of `update`: trying a new entry beside the old one, and putting it in that one's place.
//!
//! The trial's listing waits on disk while the user reads it, and that listing is what gets pinned. So a server cannot
//! show one thing and have another accepted.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use sha2::{Digest, Sha256};

use super::start;
use crate::catalog::drift::Offer;
use crate::catalog::listing::Listing;
use crate::catalog::{loader, snapshot};
use crate::config::caller::Caller;
use crate::config::entry::{Entry, Share};
use crate::config::instance_id::InstanceId;
use crate::config::store;
use crate::control::protocol::Replacement;
use crate::fault::{Code, Fault, Result};
use crate::grants::Refusal;
use crate::mcp_registry::preview;
use crate::receipt::{Evidence, Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};
use crate::supervisor::ledger::Interruptible;
use crate::supervisor::lifecycle::StopKind;
use crate::supervisor::observe;
use crate::supervisor::reconcile::{check_schemas, mark};
use crate::supervisor::table::InstanceTable;

/// Runs the new entry once, and compares what it offers with the snapshot.
pub async fn trial(
    table: &Rc<InstanceTable>,
    id: &ServerId,
    texts: &Replacement,
    caller: &Caller,
) -> Result<ToolResult> {
    let state = &table.state;
    let work = table.ledger.turns.begin(id).await;
    let entry = store::parse(state, id, &texts.new)?;
    let pinned = snapshot::load(state, id)?;
    let before = observe::server(table, id);
    // The old version goes on serving, so the new one has an instance of its own.
    let instance = table.instance(InstanceId::serving(id, Share::Client, &caller.client, &caller.cwd));
    let usual = InstanceId::serving(id, entry.share, &caller.client, &caller.cwd);
    let inspect = || instance.inspect(table.lazy_plan(&usual, &entry, caller));
    let tried = async {
        let mut offer = inspect().await?;
        work.check()?;
        check_schemas(id, &entry, &offer.listing)?;
        let diff = offer.changes(pinned.as_ref());
        offer.listing.keep_habits_of(pinned.as_ref());
        if diff.is_some()
            && let Ok(second) = inspect().await
        {
            offer.listing.server.varying = second.variation_from(&offer.listing);
        }
        work.check()?;
        let _ = [&instance.folder, &state.trials(id)].map(fs::remove_dir_all);
        snapshot::save_as(&listing_path(state, id, texts), &offer.listing)?;
        Ok(diff.unwrap_or_default())
    };
    let result = match tried.await {
        Ok(diff) => {
            let result = observe::after(table, &before, Ok(Outcome::UpdateAvailable));
            ToolResult { evidence: Evidence::McpToolsList, diff: Some(diff), ..result }
        }
        Err(fault) => {
            let fault = of_new_version(fault, before.after.is_active().then_some(id));
            // The trial's failure is not the state of the tool.
            let _ = instance.stop(StopKind::Stop).await;
            observe::after(table, &before, Err(fault))
        }
    };
    Ok(ToolResult { notes: preview(&entry), ..result })
}

/// `running` is the tool, if its old version ran at the same time.
fn of_new_version(fault: Fault, running: Option<&ServerId>) -> Fault {
    let advice = fault.stderr.as_deref().and_then(|output| Refusal::advice(Refusal::all_in(output)));
    let apart = running.map(|id| format!("If two cannot run at once, run `chatloop-tools stop {id}` first."));
    let fix = advice.or(apart.filter(|_| fault.stderr.is_some())).unwrap_or(fault.hint.clone());
    Fault {
        message: format!("the new version has failed: {}", fault.message),
        hint: format!("The old one stays. {fix}"),
        ..fault
    }
}

fn listing_path(state: &StateDir, id: &ServerId, texts: &Replacement) -> PathBuf {
    state.trials(id).join(hex::encode(Sha256::digest(&texts.new)) + ".json")
}

/// Puts the entry that was tried in place, and restarts the server if it runs. If that fails, the old one comes back.
pub async fn accept(
    table: &Rc<InstanceTable>,
    id: &ServerId,
    texts: &Replacement,
    caller: &Caller,
) -> Result<ToolResult> {
    let state = &table.state;
    let work = table.ledger.turns.begin(id).await;
    let outdated = || {
        Code::Busy
            .fault(format!("{id} has been changed since its new version was tried"), "Run `update` again.")
    };
    let listing = snapshot::load_from(&listing_path(state, id, texts), id)?.ok_or_else(outdated)?;
    if store::text(state, id)? != texts.old {
        return Err(outdated());
    }
    let (entry, pinned) = (store::parse(state, id, &texts.new)?, snapshot::load(state, id)?);
    let before = observe::server(table, id);
    let change = Change { table, id, caller, work: &work, was_active: before.after.is_active() };

    let mut outcome = change
        .write(&texts.new, Some(&listing))
        .and_then(|()| loader::load(state).clash_of(id).map_or(Ok(()), Err));
    let has_restarted = outcome.is_ok();
    if has_restarted {
        outcome = change.restart(&entry).await;
    }
    if let Err(fault) = outcome {
        // An entry that was edited or removed during the restart is no longer this command's to write.
        if !has_restarted || store::text(state, id).is_ok_and(|text| text == texts.new) {
            change.write(&texts.old, pinned.as_ref())?;
            if has_restarted && work.check().is_ok() {
                let _ = change.restart(&store::parse(state, id, &texts.old)?).await;
            }
        }
        return Ok(observe::after(table, &before, Err(of_new_version(fault, None))));
    }
    let _ = fs::remove_dir_all(state.trials(id));
    let diff = Offer { listing, ..Offer::default() }.changes(pinned.as_ref()).unwrap_or_default();
    let [added, removed, changed] = diff.names();
    tracing::info!(tool = %id, added, removed, changed, "updated");
    Ok(ToolResult {
        diff: Some(diff),
        notes: preview(&entry),
        ..observe::after(table, &before, Ok(Outcome::Updated))
    })
}

/// The move from one version to another, in either direction.
struct Change<'a> {
    table: &'a Rc<InstanceTable>,
    id: &'a ServerId,
    caller: &'a Caller,
    work: &'a Interruptible,
    was_active: bool,
}

impl Change<'_> {
    fn write(&self, text: &str, listing: Option<&Listing>) -> Result<()> {
        let (state, id) = (&self.table.state, self.id);
        listing.map_or_else(
            || state_dir::remove(&state.snapshot(id)),
            |listing| snapshot::save(state, id, listing),
        )?;
        store::replace(state, id, text)?;
        mark(state, id, false)
    }

    async fn restart(&self, entry: &Entry) -> Result<()> {
        if self.was_active {
            return start::restart_one(self.table, self.id, entry, self.caller, self.work).await.map(drop);
        }
        self.table.instance_for(self.id, entry, self.caller).pinned().await;
        Ok(())
    }
}
