//! Notices that a stopped on-demand server may have been updated, and has the supervisor look at what it offers now.
//!
//! Nothing else would: lists come from snapshots, and a model cannot call a tool that it has not been shown.

use std::time::Duration;

use tokio::time::sleep;

use crate::catalog::Catalog;
use crate::catalog::entry::CatalogEntry;
use crate::catalog::sources::Sources;
use crate::config::caller::Caller;
use crate::config::entry::Start;
use crate::config::store;
use crate::control::client;
use crate::control::protocol::Request;
use crate::state_dir::StateDir;

/// A client sends its other requests right after a list, and they come first.
const DELAY: Duration = Duration::from_millis(200);

/// Checks the servers of `catalog`, one at a time. Clients hear of a change as they hear of any other pin.
pub async fn check(state: &StateDir, catalog: &Catalog) {
    sleep(DELAY).await;
    let caller = Caller::this_process();
    // A client must not start a server that its profile keeps from it.
    let may_use = |server: &CatalogEntry| !catalog.is_restricted() || !server.tools.is_empty();
    for server in
        catalog.entries().filter(|it| it.start == Start::OnDemand && it.info.is_some() && may_use(it))
    {
        if let Ok(entry) = store::load_enabled(state, &server.id)
            && Sources::if_outdated(state, &server.id, &entry, &caller).is_some()
            && let Ok(mut supervisor) = client::connect_or_start(state).await
        {
            let _ =
                supervisor.ask(Request::Look { id: server.id.clone(), caller: caller.clone() }, drop).await;
        }
        tokio::task::yield_now().await;
    }
}
