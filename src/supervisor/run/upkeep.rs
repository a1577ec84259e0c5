//! Keeps what is known of a running MCP server up to date: its definitions, resources, subscriptions and delays.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::context::Run;
use super::service::McpService;
use crate::catalog::snapshot;
use crate::config::entry::Share;
use crate::fault::Code;
use crate::supervisor::lifecycle::Event;
use crate::supervisor::mux::Signal;
use crate::supervisor::reconcile::reconcile;

/// The least time between two listings of a server that keeps announcing changes.
const RELIST_INTERVAL: Duration = Duration::from_millis(100);
/// After a listing that could not be compared with the snapshot.
const RETRY_PAUSE: Duration = Duration::from_secs(5);
const MIN_TTL: Duration = Duration::from_secs(1);
/// For a list with a `ttlMs` of 0, which is the default of the SDKs and so says little.
const UNSTATED_TTL: Duration = Duration::from_secs(300);
/// The pause before a reaction doubles between these, while its cause keeps coming back at once.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(60)];
/// A cause that stays away for this long has not come back at once.
const CALM: Duration = Duration::from_secs(5);

/// Never returns.
pub async fn run(run: &Run, service: &McpService) {
    let McpService { mux, lister, resources, delays, .. } = service;
    // A stateless server may end a `subscriptions/listen` at any time, and what changes in the gap is not announced.
    let renew = || {
        mux.listen_again();
        mux.relist();
    };
    tokio::join!(
        follow_definitions(run, service),
        resources.follow(lister, run.plan.entry.start_timeout.0),
        react(|| resources.changed(), || publish_resources(run, service)),
        react(|| mux.signalled(Signal::ListenEnded), renew),
        delays.follow(mux)
    );
}

/// Acts after each `cause`, ever more slowly if that only brings the cause back.
async fn react<F: Future>(cause: impl Fn() -> F, act: impl Fn()) {
    let [shortest, longest] = PAUSES;
    let mut pause = shortest;
    loop {
        let began = Instant::now();
        cause().await;
        pause = if began.elapsed() < CALM { longest.min(pause * 2) } else { shortest };
        sleep(pause).await;
        act();
    }
}

async fn follow_definitions(run: &Run, service: &McpService) {
    let McpService { mux, lister, resources, listed_changes, .. } = service;
    // The snapshot of a built-in server is this build's, and says nothing of the server of another.
    if service.is_of_another_build() && run.plan.entry.url.is_none() {
        return;
    }
    loop {
        let ttl = lister.ttl().map(|ttl| if ttl.is_zero() { UNSTATED_TTL } else { ttl.max(MIN_TTL) });
        tokio::select! {
            () = mux.signalled(Signal::ListChanged) => {}
            () = sleep(ttl.unwrap_or_default()), if ttl.is_some() => {}
        }
        let changes = mux.list_changes();
        resources.request();
        if let Ok(Ok(offer)) = timeout(run.plan.entry.start_timeout.0, lister.definitions()).await {
            match reconcile(&run.state, &run.id, &run.plan.entry, offer).err() {
                // Nothing is known of the new lists, so calls go on as they did.
                Some(fault) if fault.code != Code::SchemaDrift => {
                    tracing::info!(tool = %run.id.server, code = %fault.code, cause = fault.message, "relist_failed");
                    mux.relist();
                    sleep(RETRY_PAUSE).await;
                }
                drift => run.report(Event::Drift(drift)),
            }
        }
        listed_changes.set(changes);
        sleep(RELIST_INTERVAL).await;
    }
}

/// Tells clients of new resources. The resources of one client, project or account are not for the others to see.
fn publish_resources(run: &Run, service: &McpService) {
    let latest = service.resources.publish();
    if run.id.share() != Share::All || !run.plan.borrowed.is_empty() {
        return service.mux.announce_resources();
    }
    if let Ok(Some(mut pinned)) = snapshot::load(&run.state, &run.id.server) {
        pinned.resources = latest;
        // What is pinned has not changed, so a full disk here need not stop the server.
        let _ = snapshot::save(&run.state, &run.id.server, &pinned);
    }
}
