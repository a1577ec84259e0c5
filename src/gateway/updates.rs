//! Notices that a stopped on-demand server has been updated, and has the supervisor look at what it offers now.
//!
//! Nothing else would: lists come from snapshots, and a model cannot call a tool that it has not been shown.

use std::fs;
use std::time::Duration;

use tokio::time::sleep;

use crate::catalog::Catalog;
use crate::catalog::sources::Sources;
use crate::config::caller::Caller;
use crate::config::entry::{Drift, Start};
use crate::config::store;
use crate::control::client;
use crate::control::protocol::{Command, Operation, Request};
use crate::process::claim::marker_path;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// A client sends its other requests right after a list, and they come first.
const DELAY: Duration = Duration::from_millis(200);

/// Checks the servers of `catalog`, one at a time. Clients hear of a change as they hear of any other pin.
pub async fn check(state: &StateDir, catalog: &Catalog) {
    sleep(DELAY).await;
    for server in catalog.entries().filter(|server| server.start == Start::OnDemand && server.info.is_some())
    {
        if let Some(operation) = claim(state, &server.id)
            && let Ok(mut supervisor) = client::connect_or_start(state).await
        {
            let command = Command { operation, request_id: None, caller: Some(Caller::this_process()) };
            let _ = supervisor.ask(Request::Command(command), drop).await;
        }
        tokio::task::yield_now().await;
    }
}

/// The operation that looks at a server, if that is due and this gateway is the one to ask for it.
fn claim(state: &StateDir, id: &ServerId) -> Option<Operation> {
    let path = state.sources(id);
    let sources = Sources::load(&path)?;
    let entry = store::load_enabled(state, id).ok()?;
    let may_start = !state.hold(id).exists() && !marker_path(&state.server_dir(id)).exists();
    // Only one of several gateways can remove the file, and the server's next listing writes it again.
    let is_ours = may_start && sources.may_be_outdated(state, id, &entry) && fs::remove_file(path).is_ok();
    is_ours.then(|| match entry.drift {
        Drift::Accept => Operation::Pin { id: id.clone() },
        Drift::Refuse => Operation::Diff { id: id.clone() },
    })
}
