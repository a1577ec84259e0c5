//! `doctor`: reports what is ready or missing, each problem with its fix. The command starts nothing.

use super::setup;
use crate::catalog::item::Item;
use crate::catalog::{Catalog, loader, names};
use crate::cli::diagnosis::{Check, Diagnosis};
use crate::cli::sandbox_checks;
use crate::cli::server_status::{self, ServerState, ServerStatus};
use crate::config::caller::Caller;
use crate::config::entry::Drift;
use crate::config::{prefix, resolve, store};
use crate::control::client::{self, Client, Found};
use crate::control::upgrade;
use crate::control::window::{self, Window};
use crate::control::window_summary;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::receipt::Answer;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::{secret_store, telemetry};

pub async fn run(request_id: Option<&str>) -> Answer {
    let checks = match StateDir::open() {
        Ok(state) => check_all(&state).await,
        Err(fault) => vec![Check::new("stateDir", Err(fault))],
    };
    let diagnosis = Diagnosis::new("doctor", request_id, checks);
    diagnosis.answer(&diagnosis)
}

async fn check_all(state: &StateDir) -> Vec<Check> {
    let (supervisor, statuses) = match check_supervisor(state).await {
        Ok(check) => (check, server_status::all(state).await.unwrap_or_default()),
        Err(fault) => (Check::new("supervisor", Err(fault)), Vec::new()),
    };
    let mut checks = vec![Check::new("stateDir", Ok(state.path().display().to_string())), supervisor];
    checks.extend(store::load_settings(state).err().map(|fault| Check::new("settings", Err(fault))));
    checks.extend(telemetry::describe_traces(state).map(|outcome| Check::new("traces", outcome)));
    checks.extend(store::misnamed(state).into_iter().map(|fault| Check::new("registry", Err(fault))));
    checks.extend(secret_store::list(state).err().map(|fault| Check::new("secrets", Err(fault))));
    for name in store::profile_names(state) {
        let outcome = store::load_profile(state, &name).and_then(|profile| match profile.tools.is_empty() {
            true => Ok(()),
            false => loader::load_under(state, profile, None).check_overrides(),
        });
        checks.push(Check::new(format!("profile:{name}"), outcome.map(|()| "can be read".into())));
    }
    let catalog = loader::load(state);
    let caller = Caller::this_process();
    for (id, _) in catalog.registered() {
        let status = statuses.iter().find(|status| status.server_id == *id);
        let check = Check::new(format!("tool:{id}"), check_server(state, &catalog, id, status, &caller));
        let notes = status.map(ServerStatus::all_notes).unwrap_or_default();
        let advice =
            notes.into_iter().chain(shortened_names_advice(&catalog, id)).chain(catalog.view_advice(id));
        checks.push(check.advising(advice.reduce(|first, next| format!("{first} {next}"))));
        checks.extend(sandbox_checks::of_entry(state, id, &caller));
    }
    let windows = window::all(state).await;
    checks.extend(windows.iter().map(|(id, windows)| check_windows(id, windows)));
    checks.extend(sandbox_checks::of_runs(state, &windows));
    checks.extend(setup::checks(state).await);
    checks
}

async fn check_supervisor(state: &StateDir) -> Result<Check> {
    let Found::Supervisor(supervisor) = client::find(state).await? else {
        return Ok(Check::new("supervisor", Ok("none runs; one starts when it is needed".into())));
    };
    let Client { greeting, .. } = *supervisor;
    upgrade::check_protocol(&greeting)?;
    Ok(Check::new("supervisor", Ok(format!("runs as pid {}", greeting.pid)))
        .advising(upgrade::advice(&greeting)))
}

fn check_windows(id: &ServerId, windows: &[Window]) -> Check {
    let detail = format!("windows: {}; processes: {}", windows.len(), window_summary::pids(windows).len());
    let advice =
        window_summary::why_apart(id, windows).or_else(|| window_summary::sharing_advice(id, windows));
    Check::new(format!("run:{id}"), window_summary::fault(id, windows).map_or(Ok(detail), Err))
        .advising(advice)
}

/// Advice on tool names that are listed shortened. A shortened name works, but tells a model less.
fn shortened_names_advice(catalog: &Catalog, id: &ServerId) -> Option<String> {
    let catalog_entry = catalog.entry(id)?;
    let in_full =
        |item: &Item| names::join(&catalog_entry.prefix, &json::string(&item.own_name).unwrap_or_default());
    let overlong: Vec<_> =
        catalog_entry.tools.iter().filter(|item| in_full(item).len() > prefix::MAX_NAME_LEN).collect();
    let count = overlong.len();
    let first = &overlong.first()?.listed_name;
    Some(format!(
        "{count} of the names of {id} are over {} characters and are listed shortened, as `{first}` is. \
         A shorter `prefix` in its entry may make them fit.",
        prefix::MAX_NAME_LEN
    ))
}

fn check_server(
    state: &StateDir,
    catalog: &Catalog,
    id: &ServerId,
    status: Option<&ServerStatus>,
    caller: &Caller,
) -> Result<String> {
    if let Some(fault) = status.and_then(|status| status.error.clone()) {
        return Err(fault);
    }
    let catalog_entry = match catalog.lookup(id) {
        Some(Err(fault)) if fault.code != Code::DisabledTool => return Err(fault.clone()),
        Some(Ok(catalog_entry)) => catalog_entry,
        _ => return Ok(ServerState::Disabled.to_string()),
    };
    let entry = store::load(state, id)?;
    let server_state = status.map_or(&ServerState::Unknown, |status| &status.after);
    // A running server has all that it needs, whatever this shell lacks.
    if *server_state != ServerState::Running {
        if entry.drift == Drift::Refuse && state.drift(id).exists() {
            return Err(Fault::drifted(id, "when it last ran"));
        }
        let environment = secret_store::rehearse(state, id, &entry, caller)?;
        if let Some((command, sha256)) = environment.command.zip(entry.sha256) {
            resolve::verify(id, &command, &sha256)?;
        }
    }
    for need in &entry.needs {
        store::load_enabled(state, need).map_err(|fault| Fault {
            message: format!("{id} needs {need}, but {}", fault.message),
            ..fault
        })?;
    }
    match catalog.problems_of(id).into_iter().next() {
        Some(problem) if catalog_entry.info.is_some() || catalog_entry.is_remote => Err(problem),
        Some(_) => Ok(format!("{server_state}; its first start will pin it")),
        None if catalog_entry.is_plain => Ok(server_state.to_string()),
        None => Ok(format!("{server_state}; tools: {}", catalog_entry.tools.len())),
    }
}
