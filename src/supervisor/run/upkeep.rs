//! Keeps what is known of a running MCP server up to date: its definitions, resources, subscriptions and delays.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::context::{McpService, Run};
use crate::catalog::listing::Resources;
use crate::catalog::snapshot;
use crate::config::entry::{Share, Span};
use crate::supervisor::lifecycle::Event;
use crate::supervisor::mux::Signal;
use crate::supervisor::reconcile::reconcile;

/// The least time between two listings of a server that keeps announcing changes.
const RELIST_INTERVAL: Duration = Duration::from_millis(100);
const MIN_TTL: Duration = Duration::from_secs(1);
/// For a list with a `ttlMs` of 0, which is the default of the SDKs and so says little.
const UNSTATED_TTL: Duration = Duration::from_secs(300);
/// The pause before a subscription is renewed doubles between these, while the server keeps ending it at once.
const RENEWAL_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(60)];
/// A subscription that has lasted this long was not ended at once.
const LASTING: Duration = Duration::from_secs(5);

/// Never returns.
pub async fn run(run: &Run, service: &McpService) {
    let limit = run.plan.entry.start_timeout.0;
    let resources = service.resources.follow(&service.lister, limit, |listed| publish(run, service, listed));
    tokio::join!(
        resources,
        follow_definitions(run, service),
        renew_subscriptions(service),
        service.delays.follow(&service.mux)
    );
}

async fn follow_definitions(run: &Run, McpService { mux, lister, resources, .. }: &McpService) {
    loop {
        let ttl = lister.ttl().map(|ttl| if ttl.is_zero() { UNSTATED_TTL } else { ttl.max(MIN_TTL) });
        let _ = timeout(ttl.unwrap_or(Span::NEVER.0), mux.signalled(Signal::ListChanged)).await;
        resources.request();
        if let Ok(Ok(offer)) = timeout(run.plan.entry.start_timeout.0, lister.definitions()).await {
            run.report(Event::Drift(reconcile(&run.state, &run.id, &run.plan.entry, offer).err()));
        }
        sleep(RELIST_INTERVAL).await;
    }
}

/// Tells clients of new resources. The resources of one client, project or account are not for the others to see.
fn publish(run: &Run, service: &McpService, resources: &Resources) {
    if run.id.share() != Share::All || !run.plan.borrowed.is_empty() {
        return service.mux.announce_resources();
    }
    if let Ok(Some(mut pinned)) = snapshot::load(&run.state, &run.id.server) {
        pinned.resources = resources.clone();
        // What is pinned has not changed, so a full disk here need not stop the server.
        let _ = snapshot::save(&run.state, &run.id.server, &pinned);
    }
}

/// A stateless server may end a `subscriptions/listen` at any time, and what changes in the gap is not announced.
async fn renew_subscriptions(McpService { mux, .. }: &McpService) {
    let [shortest, longest] = RENEWAL_PAUSES;
    let mut pause = shortest;
    loop {
        let began = Instant::now();
        mux.signalled(Signal::ListenEnded).await;
        pause = if began.elapsed() < LASTING { longest.min(pause * 2) } else { shortest };
        sleep(pause).await;
        mux.listen_again();
        mux.relist();
    }
}
