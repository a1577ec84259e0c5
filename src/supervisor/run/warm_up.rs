//! The first listing of a process, which waits for what the server does just after its handshake.
//!
//! Directly, seconds pass between a client's handshake and its first call. Servers rely on that to ask for roots and to
//! add tools. Here the first call may be waiting already.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::context::Run;
use crate::catalog::drift::Offer;
use crate::catalog::listing::Listing;
use crate::supervisor::handshake::Failure;
use crate::supervisor::lifecycle::Purpose;
use crate::supervisor::lister::Lister;
use crate::supervisor::mux::Signal;

/// The longest wait for what the server has done at an earlier start.
const HABIT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a server that is being pinned is watched for a request for roots.
const ROOTS_WATCH: Duration = Duration::from_millis(600);
/// How long a server gets to act on its roots, once it has read them. It sends no word when it has.
const ROOTS_GRACE: Duration = Duration::from_millis(250);

pub async fn first_offer(run: &Run, lister: &Lister, pinned: Option<&Listing>) -> Result<Offer, Failure> {
    let mux = &lister.mux;
    let is_pinning = run.purpose == Purpose::Inspect || pinned.is_none();
    let list = async || if is_pinning { lister.everything().await } else { lister.definitions().await };
    let mut offer = list().await?;
    let deadline = Instant::now() + HABIT_TIMEOUT.min(run.plan.entry.start_timeout.0 / 4);

    if run.plan.root.is_some() {
        let patience = match pinned {
            Some(pinned) if pinned.server.asks_for_roots => deadline,
            _ if is_pinning => deadline.min(Instant::now() + ROOTS_WATCH),
            _ => Instant::now(),
        };
        if timeout_at(patience, mux.signalled(Signal::AskedForRoots)).await.is_ok() {
            let _ = timeout(HABIT_TIMEOUT, mux.ping()).await;
            sleep(ROOTS_GRACE).await;
            offer.listing.server.asks_for_roots = true;
        }
    }
    if mux.signalled(Signal::ListChanged).now_or_never().is_some() {
        offer = list().await?;
    }
    while pinned.is_some_and(|pinned| offer.may_catch_up(pinned, is_pinning))
        && Instant::now() < deadline
        && timeout_at(deadline, mux.signalled(Signal::ListChanged)).await.is_ok()
    {
        offer = list().await?;
    }
    Ok(offer)
}
