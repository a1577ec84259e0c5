//! `add` and `remove`.

use std::fs;
use std::rc::Rc;

use futures_util::FutureExt;

use super::{lookup, stop};
use crate::catalog::drift::Offer;
use crate::catalog::listing::Listing;
use crate::catalog::{loader, snapshot};
use crate::config::caller::Caller;
use crate::config::entry::{Entry, Share, Start};
use crate::config::instance_id::InstanceId;
use crate::config::{builtin, store, template};
use crate::fault::{Code, Fault, Result};
use crate::grants::Refusal;
use crate::mcp_registry::preview;
use crate::receipt::{Evidence, Outcome, ToolResult};
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};
use crate::supervisor::lifecycle::{Purpose, Status, StopKind};
use crate::supervisor::observe;
use crate::supervisor::table::InstanceTable;

pub async fn add(
    table: &Rc<InstanceTable>,
    id: &ServerId,
    text: &str,
    caller: &Caller,
) -> Result<ToolResult> {
    let state = &table.state;
    check_free(state, id)?;
    // It does not wait for its turn, because only an `add` that has a process notices that its caller has given up.
    let work = table.ledger.turns.begin(id).now_or_never().ok_or_else(|| {
        Code::Busy.fault(format!("another command is still stopping {id}"), "Run this one again.")
    })?;
    let entry =
        Entry::parse(&state.entry(id), text).map_err(|fault| fault.with_code(Code::InvalidArgument))?;
    let before = observe::server(table, id);
    let had_folder = state.server_dir(id).exists();
    let instance = table.instance_for(id, &entry, caller);
    let offer = instance.inspect(table.lazy_plan(&instance.id, &entry, caller)).await;
    let offer = match offer {
        Err(fault) if fault.code != Code::LoginRequired => Err(fault),
        offer => work.check().and(offer),
    };
    match offer.and_then(|offer| write(state, id, text, &offer.listing)) {
        Ok(withheld) => {
            tracing::info!(tool = %id, "added");
            // The server is registered now, and what other commands do to it from here on is in their receipts.
            let added = observe::after(table, &before, Ok(Outcome::Added));
            let second = offer_with_roots(table, id, &entry, caller).await.filter(|_| work.check().is_ok());
            if let Some(second) = &second
                && let Ok(Some(mut pinned)) = snapshot::load(state, id)
            {
                pinned.server.varying = second.variation_from(&pinned);
                // Without it, a server that varies needs a `pin`.
                let _ = snapshot::save(state, id, &pinned);
            }
            let roots = second.filter(|it| it.listing.server.uses_roots()).map(|_| roots_advice(id));
            let limit = entry.project.iter().map(|at| format!("It is offered only in {}.", at.display()));
            let plan = entry.from.iter().flat_map(|_| preview(&entry));
            let notes = plan.chain(limit).chain(roots).chain(advice(id, &entry)).chain(withheld).collect();
            Ok(ToolResult { evidence: Evidence::McpToolsList, notes, ..added })
        }
        // `login` reads the entry, so the entry is written although there is no snapshot yet.
        Err(fault) if fault.code == Code::LoginRequired => {
            let written =
                check_free(state, id).and_then(|()| state_dir::write_atomically(&state.entry(id), text));
            Ok(ToolResult {
                notes: vec![fault.to_string()],
                ..observe::after(table, &before, written.map(|()| Outcome::NeedsLogin))
            })
        }
        Err(mut fault) => {
            if !had_folder && check_free(state, id).is_ok() && !table.is_active(id) {
                let _ = fs::remove_dir_all(state.server_dir(id));
            }
            if let Some(output) = &fault.stderr {
                let check = match entry.from {
                    Some(_) => "Check its inputs, and whether it needs an `--allow-` flag.",
                    None => "Check that the command, run by itself, is an MCP server on stdio.",
                };
                let fix = Refusal::advice(Refusal::all_in(output)).unwrap_or(check.into());
                fault.hint = format!("Nothing was written. {fix}");
            }
            Ok(observe::after(table, &before, Err(fault)))
        }
    }
}

fn check_free(state: &StateDir, id: &ServerId) -> Result<()> {
    let taken = store::ids(state);
    if !taken.contains(id) {
        return Ok(());
    }
    if builtin::entry(id).is_some() {
        let hint = format!(
            "Add yours under another id, such as `{}`, or use the built-in one: \
             `chatloop-tools enable {id} --on-demand`.",
            ServerId::free(id.as_str(), "", &taken)
        );
        return Err(Code::InvalidArgument.fault(format!("there is a built-in tool `{id}` already"), hint));
    }
    let hint = format!(
        "Choose another id, edit {}, or run `chatloop-tools remove {id}` first.",
        state.entry(id).display()
    );
    Err(Code::InvalidArgument.fault(format!("there is a tool `{id}` already"), hint))
}

/// Writes the snapshot and the entry, or neither. Returns a note for each item that will not be listed or reached.
fn write(state: &StateDir, id: &ServerId, text: &str, listing: &Listing) -> Result<Vec<String>> {
    check_free(state, id)?;
    // The entry is written last, because the server is registered as soon as that file exists.
    snapshot::save(state, id, listing)?;
    let written = state_dir::write_atomically(&state.entry(id), text).and_then(|()| {
        let catalog = loader::load(state);
        let notes =
            catalog.problems_of(id).iter().map(Fault::to_string).chain(catalog.view_advice(id)).collect();
        catalog.clash_of(id).map_or(Ok(notes), Err)
    });
    if written.is_err() {
        remove_files(state, id)?;
    }
    written
}

/// A process that all clients share is offered no roots, so it takes a second process to see whether the server wants them.
async fn offer_with_roots(
    table: &Rc<InstanceTable>,
    id: &ServerId,
    entry: &Entry,
    caller: &Caller,
) -> Option<Offer> {
    if entry.share != Share::All || entry.url.is_some() {
        return None;
    }
    let instance = table.instance(InstanceId::serving(id, Share::Client, &caller.client, &caller.cwd));
    let offer = instance.inspect(table.lazy_plan(&instance.id, entry, caller)).await;
    if !instance.observe().state.is_active() {
        let _ = fs::remove_dir_all(&instance.folder);
    }
    offer.ok()
}

fn roots_advice(id: &ServerId) -> String {
    format!(
        "It asks its client for roots, and gets none while all clients share it, so it may deny access to a project or \
         put files elsewhere. To run it once for each project, run `chatloop-tools remove {id}` and add it again with \
         `--share project`."
    )
}

fn advice(id: &ServerId, entry: &Entry) -> Option<String> {
    if entry.start == Start::Manual {
        return Some(format!(
            "Run `chatloop-tools start {id}` to use it. It stays down after a reboot; to have a call start it, \
             run `chatloop-tools enable {id} --on-demand`."
        ));
    }
    let reads_variable = |value: &str| template::variables(value).next().is_some();
    entry.env.values().chain(entry.headers.values()).any(|value| reads_variable(&value.0)).then(|| {
        "A desktop client passes almost no variables, so `${VAR}` may be missing when its call starts this tool. \
         `${secret:NAME}` and `${file:PATH}` need none."
            .into()
    })
}

fn remove_files(state: &StateDir, id: &ServerId) -> Result<()> {
    [state.entry(id), state.snapshot(id), state.hold(id), state.login(id)]
        .iter()
        .try_for_each(|path| state_dir::remove(path))
}

pub async fn remove(table: &Rc<InstanceTable>, id: &ServerId) -> Result<ToolResult> {
    let state = &table.state;
    let _turn = table.ledger.turns.take_server(id).await;
    let before = lookup::existing(table, id)?;
    if is_only_being_added(table, id) {
        return Err(store::unknown(state, id));
    }
    if builtin::entry(id).is_some() {
        let hint = format!(
            "Run `chatloop-tools disable {id}`, or delete {} to drop your settings.",
            state.entry(id).display()
        );
        return Err(Code::InvalidArgument.fault(format!("{id} is built in"), hint));
    }
    // The entry is deleted first, so that no call starts the server again. The other files are deleted once no
    // process can write them.
    if let Err(fault) = state_dir::remove(&state.entry(id)) {
        return Ok(observe::after(table, &before, Err(fault)));
    }
    let removed = stop::end(table, id, StopKind::Stop).await.and_then(|()| remove_files(state, id));
    if removed.is_ok() {
        tracing::info!(tool = %id, "removed");
        remove_folder(state, id);
    }
    let mut result = observe::after(table, &before, removed.map(|()| Outcome::Removed));
    let home = state.private_home(id);
    result.notes.extend(home.exists().then(|| format!("Its private HOME is kept: {}", home.display())));
    Ok(result)
}

fn is_only_being_added(table: &Rc<InstanceTable>, id: &ServerId) -> bool {
    let is_inspection =
        |status: Status| !status.state.is_active() || status.purpose == Some(Purpose::Inspect);
    store::try_ids(&table.state).is_some_and(|ids| !ids.contains(id))
        && table.instances_of(id).iter().all(|it| is_inspection(it.observe()))
}

/// Deletes all but the server's private HOME, which may hold the user's work.
fn remove_folder(state: &StateDir, id: &ServerId) {
    let folder = state.server_dir(id);
    for path in state_dir::names_in(&folder)
        .map(|name| folder.join(name))
        .filter(|path| *path != state.private_home(id))
    {
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    }
    let _ = fs::remove_dir(folder);
}
