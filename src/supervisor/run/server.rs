//! The part of a run that is particular to an MCP server: its handshake, and its lists.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::{Attended, Cause, Purpose, Report, Run, Service};
use crate::catalog::listing::{Listing, ServerInfo};
use crate::config::entry::Share;
use crate::mcp::revision::Era;
use crate::process::{KeeperHandle, Pipes};
use crate::supervisor::handshake::{self, Failure};
use crate::supervisor::lists::full_listing;
use crate::supervisor::reconcile::reconcile;
use crate::supervisor::relay::{self, Peer};
use crate::supervisor::tool_log::ToolLog;

/// How long a probe may go unanswered once the server has read it.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A process that exits closes its pipes a moment before its keeper can say so.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);
/// The least time between two listings of a server that keeps announcing changes.
const RELIST_PAUSE: Duration = Duration::from_millis(100);

impl<R: Fn(Report)> Run<R> {
    pub(super) async fn attend_server(
        &self,
        tree: &mut KeeperHandle,
        pipes: Pipes,
        log: ToolLog,
        era: Option<Era>,
        deadline: Instant,
    ) -> Attended {
        let peer = match relay::spawn(self.name.clone(), self.plan.root.clone(), pipes, log) {
            Ok(peer) => peer,
            Err(error) => return self.give_up(tree, error).await,
        };
        let cause = tokio::select! {
            cause = self.start_and_serve(tree, &peer, era, deadline) => cause,
            _ = self.stop.clone() => Cause::Asked,
        };
        let give_up = self.begin_stop(tree, &cause).await;
        // Replies are still passed on while it winds down, but nobody waits for what it leaves behind.
        peer.hang_up().await;
        let how = match &cause {
            Cause::Crashed(how) => how,
            _ => {
                timeout_at(give_up, tree.wait_for_exit().map(|fate| fate.to_string()))
                    .map(|_| "was stopped")
                    .await
            }
        };
        let stderr = peer.end(how.to_owned()).await;
        (cause, stderr, give_up)
    }

    async fn start_and_serve(
        &self,
        tree: &mut KeeperHandle,
        peer: &Peer,
        era: Option<Era>,
        deadline: Instant,
    ) -> Cause {
        let started = tokio::select! {
            started = self.start(tree, peer, era) => started,
            () = sleep_until(deadline) => Err(self.too_slow("had not listed its tools", "that it is an MCP server")),
        };
        let listing = match started {
            Ok(listing) if self.purpose == Purpose::Trial => return Cause::Tried(listing),
            Ok(listing) => listing,
            Err(cause) => return cause,
        };
        let server = listing.server.clone();
        if let Err(fault) = reconcile(&self.state, &self.name, &self.plan.entry, listing) {
            return Cause::Unfit(fault);
        }
        (self.report)(Report::Ready(Service::Mcp(peer.clone(), server.clone())));
        tokio::select! {
            how = demise(tree, peer) => Cause::Crashed(how),
            () = peer.deserted(), if self.name.share() == Share::Client => Cause::Asked,
            never = self.follow_changes(peer, &server) => never,
        }
    }

    async fn start(&self, tree: &mut KeeperHandle, peer: &Peer, era: Option<Era>) -> Result<Listing, Cause> {
        self.launch(tree).await?;
        let conversation = async {
            // A server whose era is known is slow rather than deaf, and gets longer. HTTP answers everything.
            let limit = self.plan.entry.start_timeout.0;
            let time_limit = match (&self.plan.entry.url, era) {
                (Some(_), _) => limit,
                (None, Some(_)) => limit / 4,
                (None, None) => PROBE_TIMEOUT.min(limit / 8),
            };
            let server = handshake::introduce(peer, era.unwrap_or(Era::Stateless), time_limit).await?;
            let mut listing = full_listing(peer, &server).await?;
            // Some servers add tools once they know what their client can do.
            if peer.list_changed().now_or_never().is_some() {
                listing = full_listing(peer, &server).await?;
            }
            Ok(listing)
        };
        let mut demise = pin!(demise(tree, peer));
        tokio::select! {
            how = &mut demise => Err(Cause::Exited(how)),
            listing = conversation => match listing {
                Ok(listing) => Ok(listing),
                Err(Failure::Wedged) => Err(Cause::Wedged),
                Err(Failure::Ended) => Err(Cause::Exited(demise.await)),
                Err(Failure::Refused(what)) => Err(self.unfit(what)),
            },
        }
    }

    async fn follow_changes(&self, peer: &Peer, server: &ServerInfo) -> Cause {
        loop {
            peer.list_changed().await;
            if let Ok(Ok(listing)) =
                timeout(self.plan.entry.start_timeout.0, full_listing(peer, server)).await
            {
                (self.report)(Report::Drift(
                    reconcile(&self.state, &self.name, &self.plan.entry, listing).err(),
                ));
            }
            sleep(RELIST_PAUSE).await;
        }
    }
}

/// Waits until the process has exited or can no longer be talked to, and says which.
async fn demise(tree: &mut KeeperHandle, peer: &Peer) -> String {
    tokio::select! {
        how = tree.wait_for_exit().map(|fate| fate.to_string()) => how,
        () = peer.cut_off() => timeout(EXIT_TIMEOUT, tree.wait_for_exit().map(|fate| fate.to_string())).await.unwrap_or("closed its stdin or stdout".into()),
    }
}
