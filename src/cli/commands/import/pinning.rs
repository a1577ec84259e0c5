//! Has the supervisor add the imported servers, several at a time. A server's failure goes into its own
//! result and does not stop the others.

use std::cell::RefCell;
use std::collections::BTreeSet;

use futures_util::StreamExt;
use serde::Deserialize;

use super::results::{Imported, Outcome};
use crate::cli::render::Progress;
use crate::cli::{operation, server_status};
use crate::clients::definition::Definition;
use crate::clients::redacted::Redacted;
use crate::config::caller::Caller;
use crate::config::entry::Entry;
use crate::control::client;
use crate::control::protocol::Operation;
use crate::fault::{Code, Fault, Result};
use crate::secret_store;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// How many servers are added concurrently. Each may be downloading a package while its `start_timeout` runs.
const MAX_CONCURRENT: usize = 8;

pub struct Job<'a> {
    pub id: &'a ServerId,
    pub definition: &'a Definition,
    /// The text of the entry.
    pub entry: String,
    pub result: &'a mut Imported,
}

/// The part of a result of `add` that `import` needs.
#[derive(Deserialize)]
struct Added {
    outcome: Outcome,
    error: Option<Fault>,
    #[serde(default)]
    notes: Vec<String>,
}

/// Returns the supervisor's pid, if one was needed.
pub async fn run(state: &StateDir, jobs: Vec<Job<'_>>) -> Result<Option<u32>> {
    let supervisor_pid = match jobs.iter().any(|job| job.definition.is_enabled) {
        true => Some(client::connect_or_start(state).await?.greeting.pid),
        false => None,
    };
    let progress = Progress::new();
    let total = jobs.len();
    let waiting = RefCell::new(jobs.iter().map(|job| job.id.as_str()).collect::<BTreeSet<_>>());
    let show = || {
        let ids: Vec<_> = waiting.borrow().iter().copied().collect();
        progress.show(&format!("{} of {total} done; pinning {}", total - ids.len(), ids.join(", ")));
    };
    let add = async |Job { id, definition, entry, result }: Job<'_>| {
        let added = match definition.is_enabled {
            true => pin(state, id, entry, caller_for(definition), show).await,
            false => write_disabled(state, id, &entry),
        };
        let added = added.unwrap_or_else(|fault| Added {
            outcome: Outcome::Failed,
            error: Some(fault),
            notes: vec![],
        });
        result.outcome = added.outcome;
        result.error = added.error.map(|fault| Redacted::of(&definition.identity).redact_fault(fault));
        result.notes.extend(added.notes);
        waiting.borrow_mut().remove(id.as_str());
        show();
    };
    futures_util::stream::iter(jobs).for_each_concurrent(MAX_CONCURRENT, add).await;
    Ok(supervisor_pid)
}

/// Fails each job that [`run`] would fail before it starts a process, such as for an unset variable.
pub fn rehearse(state: &StateDir, jobs: Vec<Job<'_>>) {
    for Job { id, definition, entry, result } in jobs {
        let checked = Entry::parse(&state.entry(id), &entry).and_then(|entry| match entry.enabled {
            true => secret_store::rehearse(state, id, &entry, &caller_for(definition)).map(drop),
            false => Ok(()),
        });
        if let Err(fault) = checked {
            result.outcome = Outcome::Failed;
            result.error = Some(Redacted::of(&definition.identity).redact_fault(fault));
        }
    }
}

/// This process, with the variables that the server's client would have added.
fn caller_for(definition: &Definition) -> Caller {
    let mut caller = Caller::this_process();
    caller.env.extend(definition.variables.clone());
    caller
}

async fn pin(
    state: &StateDir,
    id: &ServerId,
    entry: String,
    caller: Caller,
    show: impl Fn(),
) -> Result<Added> {
    let operation = Operation::Add { id: id.clone(), entry };
    let answer = operation::execute_for(state, operation, caller, |_| show()).await?;
    server_status::results(&answer)?.pop().ok_or_else(|| {
        Code::UnknownResult.fault("the supervisor gave no result", "Run `chatloop-tools status`.")
    })
}

/// Writes the entry of a server that the user has switched off. Such a server is not run, not even once.
fn write_disabled(state: &StateDir, id: &ServerId, entry: &str) -> Result<Added> {
    Entry::parse(&state.entry(id), entry).map_err(|fault| fault.with_code(Code::InvalidArgument))?;
    state_dir::write_atomically(&state.entry(id), entry)?;
    let note = format!("To use it, run `chatloop-tools enable {id}` and `chatloop-tools pin {id}`.");
    Ok(Added { outcome: Outcome::Disabled, error: None, notes: vec![note] })
}
