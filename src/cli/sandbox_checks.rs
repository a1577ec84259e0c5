//! What `doctor` says of sandboxes: whether they can be enforced, and what they have refused.

use std::time::Duration;

use super::diagnosis::Check;
use super::log_view::{self, LogReader};
use crate::config::caller::Caller;
use crate::config::resolve;
use crate::config::sandbox::Sandbox;
use crate::config::store;
use crate::control::window::{self, Window};
use crate::grants::{Grants, Refusal};
use crate::sandbox;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// How many of a log's last lines are searched.
const MAX_LINES: usize = 2000;
/// Only a window knows what its server is granted now, so the log of one that has gone is soon out of date.
const MAX_LOG_AGE: Duration = Duration::from_secs(60 * 60);

/// `None` for a server with no sandbox, and for one whose own check has found it broken.
pub fn of_entry(state: &StateDir, id: &ServerId, caller: &Caller) -> Option<Check> {
    let sandbox = store::load_enabled(state, id).ok()?.sandbox?;
    let resolve = |sandbox: &Sandbox| resolve::policy(state, id, sandbox, state.server_dir(id), caller);
    let policy = resolve(&sandbox).ok()?;
    // What is granted to a project depends on the client, and `doctor` may run anywhere.
    let is_fixed =
        |paths: &[String]| Vec::from_iter(paths.iter().filter(|it| !it.contains("${project}")).cloned());
    let fixed = Sandbox { read: is_fixed(&sandbox.read), write: is_fixed(&sandbox.write), ..sandbox };
    let outcome = resolve(&fixed).and_then(|it| sandbox::check(&it));
    Some(Check::new(format!("sandbox:{id}"), outcome).advising(advice(state, id, &policy.grants)))
}

/// A check for each server of `run` that has been refused something. A server that cannot start has no window left.
pub fn of_runs(state: &StateDir, windows: &[(ServerId, Vec<Window>)]) -> Vec<Check> {
    let check = |id: ServerId| {
        let own = windows.iter().filter(|(other, _)| *other == id).flat_map(|(_, windows)| windows);
        let reports = Vec::from_iter(own.filter_map(|window| window.report.as_ref()));
        let grants = Grants::of_all(reports.iter().map(|report| report.grants.as_ref()));
        let age = || state_dir::log_in(&state.run_dir(&id)).metadata().ok()?.modified().ok()?.elapsed().ok();
        let has_just_ended = || reports.is_empty() && age().is_some_and(|age| age < MAX_LOG_AGE);
        let advice = advice(state, &id, &grants.or_else(|| has_just_ended().then(Grants::default))?)?;
        Some(Check::new(format!("sandbox:{id}"), Ok("as its log has it".into())).advising(Some(advice)))
    };
    window::ids(state).into_iter().filter(|id| window::is_meant(state, id)).filter_map(check).collect()
}

/// Leaves out what has been granted since.
fn advice(state: &StateDir, id: &ServerId, grants: &Grants) -> Option<String> {
    let lines = LogReader::default().read(log_view::files_of(state, id), MAX_LINES);
    Refusal::advice(lines.iter().flat_map(|line| Refusal::all_in(&line.text)).filter(|it| !grants.allows(it)))
}
