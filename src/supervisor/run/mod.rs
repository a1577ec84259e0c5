//! One life of a process, from the claim on its directory until nothing is left of its tree.

mod plain;
mod server;

use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::Shared;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::plan::{Name, Plan};
use super::probe::Proof;
use super::relay::Peer;
use super::tool_log::ToolLog;
use crate::catalog::listing::{Listing, ServerInfo};
use crate::catalog::snapshot;
use crate::config::resolve;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json::Object;
use crate::mcp::revision::Era;
use crate::process::claim::Claim;
use crate::process::{self, Fate, KeeperHandle, LaunchSpec, Stop};
use crate::state_dir::{self, StateDir};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Serve,
    /// See what it offers, and stop it again.
    Trial,
}

/// What a process that is up has to offer.
#[derive(Clone)]
pub enum Service {
    Mcp(Peer, ServerInfo),
    Plain(Proof),
}

pub enum Report {
    Spawned(u32),
    Ready(Service),
    /// It now differs from its snapshot, or no longer does.
    Drift(Option<Fault>),
    /// It is being ended, or is ending by itself.
    Leaving,
    Ended(Ending),
}

pub enum Ending {
    Stopped,
    Tried(Box<Listing>),
    NeverReady(Fault),
    Crashed(Fault),
    /// Something is left, or may be.
    Stuck(Fault),
}

pub struct Run<R> {
    pub state: StateDir,
    pub name: Name,
    pub plan: Rc<Plan>,
    pub purpose: Purpose,
    /// Resolves when the run is to stop.
    pub stop: Shared<oneshot::Receiver<()>>,
    pub report: R,
}

/// Why a process is about to be ended.
enum Cause {
    Asked,
    Tried(Listing),
    /// Before it was ready. The words follow its name.
    Exited(String),
    /// As `Exited`, with a receipt that says why.
    Declined(Fault),
    Wedged,
    Unfit(Fault),
    Crashed(String),
}

/// Why a process is being ended, what it printed last, and by when its tree should be gone.
type Attended = (Cause, String, Instant);

impl<R: Fn(Report)> Run<R> {
    pub async fn live(self) {
        let prepared = tokio::select! {
            prepared = self.prepare() => prepared.map_err(Ending::NeverReady),
            _ = self.stop.clone() => Err(Ending::Stopped),
        };
        let ending = match prepared {
            Ok((claim, era)) => self.attempts(&claim, era).await,
            Err(ending) => ending,
        };
        (self.report)(Report::Ended(ending));
    }

    async fn prepare(&self) -> Result<(Claim, Option<Era>)> {
        let id = &self.name.id;
        let era = snapshot::load(&self.state, id)?.map(|pinned| pinned.server.era);
        let claim = Claim::take(id, &self.name.folder(&self.state), self.plan.entry.stop_timeout.0).await?;
        claim.check_vacant()?;
        if self.plan.entry.private_home {
            state_dir::create_private(&self.state.private_home(id))?;
        }
        for (need, plan) in &self.plan.needs {
            need.start_for(&self.name, plan.clone()).await.map_err(|fault| Fault {
                message: format!("{id} needs {}, but {}", need.name.id, fault.message),
                ..fault.with_code(Code::StartFailed)
            })?;
        }
        if let Some((command, sha256)) =
            self.plan.environment.command.clone().zip(self.plan.entry.sha256.clone())
        {
            let id = id.clone();
            let verified = tokio::task::spawn_blocking(move || resolve::verify(&id, &command, &sha256));
            verified.await.map_err(process::out_of_resources)??;
        }
        Ok((claim, era))
    }

    /// An older server may exit or hang on the probe, which is no crash: it gets a second process.
    async fn attempts(&self, claim: &Claim, era: Option<Era>) -> Ending {
        let deadline = Instant::now() + self.plan.entry.start_timeout.0;
        let mut attempt = self.attempt(claim, era, deadline).await;
        let was_probed = era != Some(Era::Handshake) && self.plan.entry.ready.is_none();
        if was_probed && matches!(attempt, Ok((Cause::Exited(_) | Cause::Wedged, _))) {
            attempt = self.attempt(claim, Some(Era::Handshake), deadline).await;
        }
        let (cause, stderr) = match attempt {
            Ok(attempt) => attempt,
            Err(ending) => return ending,
        };
        let id = &self.name.id;
        let fault = |code: Code, what: &str| {
            code.fault(format!("{id} {what}"), self.see_log()).with_stderr(stderr.clone())
        };
        match cause {
            Cause::Asked => Ending::Stopped,
            Cause::Tried(listing) => Ending::Tried(listing.into()),
            Cause::Exited(how) => {
                Ending::NeverReady(fault(Code::StartFailed, &format!("{how} before it was ready")))
            }
            Cause::Wedged => Ending::NeverReady(fault(Code::StartFailed, "does not answer")),
            Cause::Unfit(unfit) if unfit.code == Code::SchemaDrift => Ending::NeverReady(unfit),
            Cause::Declined(fault) => Ending::NeverReady(fault),
            Cause::Unfit(unfit) => Ending::NeverReady(unfit.with_stderr(stderr)),
            Cause::Crashed(how) => Ending::Crashed(fault(Code::Crashed, &how)),
        }
    }

    fn launch_spec(&self) -> LaunchSpec {
        let Plan { entry, environment, .. } = &*self.plan;
        LaunchSpec {
            command: environment.command.clone(),
            args: environment.args.clone(),
            cwd: environment.cwd.clone(),
            env: environment.variables.clone(),
            reads_stdin: entry.ready.is_none(),
            stop_timeout: entry.stop_timeout.0,
        }
    }

    fn see_log(&self) -> String {
        format!("Its log is {}.", state_dir::log_in(&self.name.folder(&self.state)).display())
    }

    /// Runs one process to its end, and returns why it ended and what it printed last.
    async fn attempt(
        &self,
        claim: &Claim,
        era: Option<Era>,
        deadline: Instant,
    ) -> Result<(Cause, String), Ending> {
        if self.stop.clone().now_or_never().is_some() {
            return Err(Ending::Stopped);
        }
        let (mut tree, pipes) =
            KeeperHandle::for_server(claim, self.launch_spec()).map_err(Ending::NeverReady)?;
        let log = ToolLog::new(&self.name.folder(&self.state), &self.plan.environment.secrets);
        let (cause, stderr, give_up) = match &self.plan.entry.ready {
            None => self.attend_server(&mut tree, pipes, log, era, deadline).await,
            Some(ready) => self.attend_plain(&mut tree, pipes, log, ready, deadline).await,
        };
        tree.finish(give_up).await;
        claim.check_vacant().map_err(Ending::Stuck)?;
        Ok(match (cause, fault_in_receipt(&stderr)) {
            (Cause::Exited(_), Some(fault)) => (Cause::Declined(fault), stderr),
            (cause, _) => (cause, stderr),
        })
    }

    /// Has the keeper end the tree, and returns by when it should have.
    async fn begin_stop(&self, tree: &mut KeeperHandle, cause: &Cause) -> Instant {
        if matches!(cause, Cause::Asked | Cause::Crashed(_)) {
            (self.report)(Report::Leaving);
        }
        tree.begin_stop(Stop::Gently).await
    }

    async fn launch(&self, tree: &mut KeeperHandle) -> Result<(), Cause> {
        let pid = tree.launch().await.map_err(|why| self.unfit(format!("could not be run: {why}")))?;
        let pid = pid.ok_or_else(|| self.unfit(Fate::KeeperDied.to_string()))?;
        (self.report)(Report::Spawned(pid));
        Ok(())
    }

    fn unfit(&self, what: String) -> Cause {
        Cause::Unfit(Code::StartFailed.fault(format!("{} {what}", self.name.id), self.see_log()))
    }

    fn too_slow(&self, what: &str, check: &str) -> Cause {
        Cause::Unfit(Code::Timeout.fault(
            format!("{} {what} after {}", self.name.id, self.plan.entry.start_timeout),
            format!("Check {check}, or raise `start_timeout`. {}", self.see_log()),
        ))
    }

    async fn give_up(&self, tree: &mut KeeperHandle, error: std::io::Error) -> Attended {
        let cause = Cause::Unfit(process::out_of_resources(error));
        let give_up = self.begin_stop(tree, &cause).await;
        (cause, String::new(), give_up)
    }
}

/// The error in a receipt on the last line, which is how a process that is this program says why it cannot start.
fn fault_in_receipt(output: &str) -> Option<Fault> {
    let receipt =
        Object::parse(output.lines().last()?).filter(|receipt| receipt.get("contract").is_some())?;
    serde_json::from_str(receipt.get("error")?).ok()
}
