//! The part of a run that is particular to an MCP server: the handshake, the lists, and the mux.

use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::context::{Approach, Cause, Report, Run, Stopping, Streams};
use super::service::McpService;
use super::{upkeep, warm_up};
use crate::catalog::drift::Offer;
use crate::catalog::listing::{Listing, ServerInfo};
use crate::catalog::sources::Sources;
use crate::config::entry::{Share, Start};
use crate::config::store;
use crate::io::awake::Allowance;
use crate::mcp::revision::Era;
use crate::process::blocking;
use crate::process::claim::Claim;
use crate::process::{Fate, KeeperHandle, Pipes};
use crate::supervisor::handshake::{self, Failure};
use crate::supervisor::lifecycle::Purpose;
use crate::supervisor::lister::Lister;
use crate::supervisor::mux::Mux;
use crate::supervisor::mux_driver::MuxHandle;
use crate::supervisor::reconcile::reconcile;

/// How long a probe may go unanswered once the server has read it.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A process that exits closes its pipes a moment before its keeper can report the exit.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

/// One process of a run.
pub struct Attempt<'a> {
    pub run: &'a Run,
    pub pinned: Option<&'a Listing>,
    pub approach: Approach,
    /// The time in which the server must become ready.
    pub allowance: Allowance,
}

/// Awaits `start`, and then serves calls until there is a cause to end the server.
pub async fn supervise(
    run: &Run,
    claim: &Claim,
    keeper: &mut KeeperHandle,
    mux: &MuxHandle,
    start: impl AsyncFnOnce(&mut KeeperHandle) -> Result<Rc<McpService>, Cause>,
) -> Stopping {
    let cause = run
        .until_stopped(async {
            let service = start(keeper).await?;
            Ok(serve(run, claim, keeper, &service).await)
        })
        .await;
    let deadline = run.begin_stop(keeper, &cause).await;
    // Replies are still passed on while the server shuts down, but nobody waits for the rest of its tree.
    mux.close_input();
    let how = match &cause {
        Cause::Crashed(how) => how,
        _ => {
            let _ = timeout_at(deadline, keeper.wait_for_exit()).await;
            "was stopped"
        }
    };
    // Only a window is told the exit code.
    let output = mux.finish(how, 0);
    Stopping { cause, output, deadline }
}

async fn serve(run: &Run, claim: &Claim, keeper: &mut KeeperHandle, service: &Rc<McpService>) -> Cause {
    let (mux, described) = (&service.mux, service.clone());
    let describe = run.describer(claim, keeper, move || Streams::Mcp(described.state().into()));
    let fate = tokio::select! {
        fate = run.steady.during(describe, wait_for_exit(keeper, mux)) => fate,
        () = mux.last_client_left(), if run.id.share() == Share::Client => return Cause::Stopped,
        () = upkeep::run(run, service) => unreachable!("it never returns"),
    };
    if has_left_in_peace(run, fate, mux).await { Cause::Stopped } else { Cause::Crashed(in_words(fate)) }
}

/// Some servers exit when they have nothing to do. That is no crash if the next call can start them again.
async fn has_left_in_peace(Run { state, id, plan, .. }: &Run, fate: Option<Fate>, mux: &MuxHandle) -> bool {
    let start = store::load(state, &id.server).map_or(plan.entry.start, |entry| entry.start);
    if start != Start::OnDemand || fate.is_none_or(|fate| fate.exit().code() != 0) {
        return false;
    }
    if mux.callers() > 0 {
        // Its last replies may not have been read yet.
        let _ = timeout(EXIT_TIMEOUT, mux.pipe_closed()).await;
    }
    mux.callers() == 0
}

impl Attempt<'_> {
    pub fn spawn_mux(&self, pipes: Pipes) -> io::Result<MuxHandle> {
        let Run { id, plan, .. } = self.run;
        let core =
            Mux::new(id.clone(), plan.root.clone(), self.approach.tells_of_apps, Instant::now().into_std());
        MuxHandle::spawn(core, pipes, self.run.log())
    }

    /// Starts the server, and compares it with its snapshot.
    pub async fn start(&self, keeper: &mut KeeperHandle, mux: &MuxHandle) -> Result<Rc<McpService>, Cause> {
        let run = self.run;
        let plan = run.plan.clone();
        // The program and its scripts may lie on any file system.
        let sources =
            blocking::run(move || Ok(Sources::of(&plan.entry, &plan.environment, &plan.borrowed))).await;
        let (lister, offer) = tokio::select! {
            started = self.launch(keeper, mux) => started?,
            () = self.allowance.spent() => {
                return Err(run.start_timed_out("had not listed its tools", "that it is an MCP server"));
            }
        };
        let _ = sources.and_then(|sources| sources.save(&run.state, &run.id.server));
        if run.purpose == Purpose::Inspect {
            return Err(Cause::Inspected(offer.into()));
        }
        let resources = self.pinned.unwrap_or(&offer.listing).resources.clone();
        reconcile(&run.state, &run.id, &run.plan.entry, offer).map_err(Cause::StartFailed)?;
        let service = Rc::new(McpService::new(lister, resources, &run.plan));
        if self.pinned.is_some() {
            service.resources.request();
        }
        (run.report)(Report::McpReady(service.clone()));
        Ok(service)
    }

    async fn launch(&self, keeper: &mut KeeperHandle, mux: &MuxHandle) -> Result<(Lister, Offer), Cause> {
        self.run.launch(keeper).await?;
        let mut exit = pin!(wait_for_exit(keeper, mux));
        tokio::select! {
            fate = &mut exit => Err(Cause::ExitedEarly(in_words(fate))),
            opened = self.open(mux) => match opened {
                Ok(opened) => Ok(opened),
                Err(Failure::Unresponsive) => Err(Cause::Unresponsive),
                Err(Failure::Ended) => Err(Cause::ExitedEarly(in_words(exit.await))),
                Err(Failure::Refused(what)) => Err(self.run.start_failed(&self.run.log().redact(&what))),
            },
        }
    }

    async fn open(&self, mux: &MuxHandle) -> Result<(Lister, Offer), Failure> {
        let Approach { era, tells_of_apps } = self.approach;
        let plan = &self.run.plan;
        let start_timeout = plan.entry.start_timeout.0;
        let probe_timeout = match (&plan.entry.url, era) {
            // Over HTTP every request gets an answer, so silence only means that the server is slow.
            (Some(_), _) => start_timeout,
            // A server whose era is known is more likely to be slow than to ignore the probe.
            (None, Some(_)) => start_timeout / 4,
            (None, None) => PROBE_TIMEOUT.min(start_timeout / 8),
        };
        let info = handshake::perform(mux, era.unwrap_or(Era::Stateless), probe_timeout).await?;
        let lister =
            Lister::new(mux.clone(), ServerInfo { told_of_apps: tells_of_apps, ..info }, plan, self.pinned);
        let offer = warm_up::first_offer(self.run, &lister, self.pinned).await?;
        Ok((lister, offer))
    }
}

/// Waits until the process has exited. `None` if it has only closed its pipes.
async fn wait_for_exit(keeper: &mut KeeperHandle, mux: &MuxHandle) -> Option<Fate> {
    tokio::select! {
        fate = keeper.wait_for_exit() => Some(fate),
        () = mux.pipe_closed() => timeout(EXIT_TIMEOUT, keeper.wait_for_exit()).await.ok(),
    }
}

fn in_words(fate: Option<Fate>) -> String {
    fate.map_or("closed its stdin or stdout".into(), |fate| fate.to_string())
}
