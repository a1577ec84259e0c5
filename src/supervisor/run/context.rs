//! What the steps of one run share.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::Shared;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::output::OutputState;
use super::service::{McpService, ServiceState};
use crate::catalog::drift::Offer;
use crate::config::instance_id::InstanceId;
use crate::fault::{Code, Fault};
use crate::io::Descriptor;
use crate::mcp::revision::Era;
use crate::process::claim::Claim;
use crate::process::{Fate, KeeperHandle, KeeperState, Stop};
use crate::server_log::ServerLog;
use crate::state_dir::{self, StateDir};
use crate::supervisor::lifecycle::{Event, Purpose};
use crate::supervisor::plan::LaunchPlan;
use crate::supervisor::steady::Steady;

/// The run of a process that is ready, as a reload hands it over.
#[derive(Serialize, Deserialize)]
pub struct RunState {
    pub claim: Descriptor,
    pub keeper: KeeperState,
    pub streams: Streams,
}

#[derive(Serialize, Deserialize)]
pub enum Streams {
    Mcp(Box<ServiceState>),
    Plain(OutputState),
}

/// How to open a session with the server.
#[derive(Clone, Copy)]
pub struct Approach {
    /// The era to try first, if the snapshot knows it.
    pub era: Option<Era>,
    pub tells_of_apps: bool,
}

/// What a run tells its instance.
pub enum Report {
    McpReady(Rc<McpService>),
    Event(Event),
}

/// Why a process is being ended. A `String` says how it exited, in words that follow the server's name.
pub enum Cause {
    Stopped,
    Inspected(Box<Offer>),
    ExitedEarly(String),
    /// It has answered neither the probe nor `initialize`.
    Unresponsive,
    StartFailed(Fault),
    Crashed(String),
}

/// A process that has been told to end.
pub struct Stopping {
    pub cause: Cause,
    /// The last lines that the process printed.
    pub output: String,
    /// When its tree should be gone.
    pub deadline: Instant,
}

pub struct Run {
    pub state: StateDir,
    pub id: InstanceId,
    pub folder: PathBuf,
    pub plan: Arc<LaunchPlan>,
    pub purpose: Purpose,
    /// Resolves when the run is to stop.
    pub stop: Shared<oneshot::Receiver<()>>,
    pub report: Box<dyn Fn(Report)>,
    pub steady: Rc<Steady<RunState>>,
}

impl Run {
    pub(super) fn report(&self, event: Event) {
        (self.report)(Report::Event(event));
    }

    pub(super) fn log(&self) -> ServerLog {
        let environment = &self.plan.environment;
        ServerLog::new(&self.folder, &environment.secrets).explaining(environment.sandbox.as_ref())
    }

    /// A function that returns the state of this run, for as long as its process has not been seen to exit.
    pub(super) fn describer<F: Fn() -> Streams>(
        &self,
        claim: &Claim,
        keeper: &mut KeeperHandle,
        streams: F,
    ) -> impl Fn() -> RunState + use<F> {
        let (claim, keeper) = (claim.state(), keeper.state());
        move || RunState { claim, keeper: keeper.clone(), streams: streams() }
    }

    /// Awaits the cause to end the process, from `serve` or else from the instance.
    pub(super) async fn until_stopped(&self, serve: impl Future<Output = Result<Cause, Cause>>) -> Cause {
        tokio::select! {
            served = serve => served.unwrap_or_else(|failed_start| failed_start),
            _ = self.stop.clone() => Cause::Stopped,
        }
    }

    /// Has the keeper start the server's process.
    pub(super) async fn launch(&self, keeper: &mut KeeperHandle) -> Result<(), Cause> {
        let launched =
            keeper.launch().await.map_err(|why| self.start_failed(&format!("could not be run: {why}")))?;
        let pid = launched.ok_or_else(|| self.start_failed(&Fate::KeeperDied.to_string()))?;
        self.report(Event::Spawned(pid));
        Ok(())
    }

    /// Has the keeper end the tree, and returns the deadline for that.
    pub(super) async fn begin_stop(&self, keeper: &mut KeeperHandle, cause: &Cause) -> Instant {
        if matches!(cause, Cause::Stopped | Cause::Crashed(_)) {
            self.report(Event::Exiting);
        }
        keeper.begin_stop(Stop::Gently).await
    }

    /// `what` follows the server's name.
    pub(super) fn fault(&self, code: Code, what: &str) -> Fault {
        code.fault(format!("{} {what}", self.id.server), self.log_hint())
    }

    pub(super) fn start_failed(&self, what: &str) -> Cause {
        Cause::StartFailed(self.fault(Code::StartFailed, what))
    }

    pub(super) fn start_timed_out(&self, what: &str, check: &str) -> Cause {
        Cause::StartFailed(Code::Timeout.fault(
            format!("{} {what} after {}", self.id.server, self.plan.entry.start_timeout),
            format!("Check {check}, or raise `start_timeout`. {}", self.log_hint()),
        ))
    }

    fn log_hint(&self) -> String {
        format!("Its log is {}.", state_dir::log_in(&self.folder).display())
    }
}
