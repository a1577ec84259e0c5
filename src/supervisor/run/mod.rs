//! A run: one life of a server's process, from the claim on its folder until nothing is left of its tree.
//!
//! A run decides nothing about restarts. It reports what happens, and its lifecycle decides.

mod context;
mod mcp_server;
mod output;
mod plain;
mod service;
mod upkeep;
mod warm_up;

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use self::context::{Approach, Cause, Stopping, Streams};
pub use self::context::{Report, Run, RunState};
use self::mcp_server::Attempt;
use self::output::Output;
pub use self::service::McpService;
use super::headroom;
use super::lifecycle::RunResult;
use super::plan::LaunchPlan;
use crate::catalog::listing::Listing;
use crate::catalog::snapshot;
use crate::config::environment::Environment;
use crate::config::resolve;
use crate::fault::{Code, Fault, Result};
use crate::io::awake::Allowance;
use crate::mcp::json::Object;
use crate::mcp::revision::Era;
use crate::process::blocking;
use crate::process::claim::Claim;
use crate::process::{KeeperHandle, LaunchSpec, Stop, out_of_resources};
use crate::state_dir;

/// Why a process has ended and what it printed last, or else the result of the whole run.
type Ended = Result<(Cause, String), RunResult>;

/// Runs the server until its process tree has gone. `start_needs` starts the servers that this one needs.
pub async fn to_end(run: Run, start_needs: impl Future<Output = Result<()>>) -> RunResult {
    let (claim, pinned) = tokio::select! {
        prepared = prepare(&run, start_needs) => match prepared {
            Ok(prepared) => prepared,
            Err(fault) => return RunResult::NeverReady(fault),
        },
        _ = run.stop.clone() => return RunResult::Stopped,
    };
    let start_timeout = run.plan.entry.start_timeout.0;
    let era = pinned.as_ref().map(|pinned| pinned.server.era);
    let mut attempt = Attempt {
        run: &run,
        pinned: pinned.as_ref(),
        approach: Approach { era, tells_of_apps: true },
        allowance: Allowance::new(start_timeout),
    };
    let mut ended = live(&attempt, &claim).await;
    // An older server may exit or hang on `server/discover`. That is no crash: the server is started again, and is
    // sent only `initialize`.
    let was_probed = era != Some(Era::Handshake) && !run.plan.entry.is_plain_process();
    if was_probed && matches!(ended, Ok((Cause::ExitedEarly(_) | Cause::Unresponsive, _))) {
        attempt.approach.era = Some(Era::Handshake);
        ended = live(&attempt, &claim).await;
    }
    // A server may list more once it is told of Apps. It is compared on the terms under which it was pinned.
    if pinned.as_ref().is_some_and(|pinned| !pinned.server.told_of_apps)
        && matches!(&ended, Ok((Cause::StartFailed(fault), _)) if fault.code == Code::SchemaDrift)
    {
        attempt.approach.tells_of_apps = false;
        attempt.allowance = Allowance::new(start_timeout);
        ended = live(&attempt, &claim).await;
    }
    result_of(&run, ended)
}

/// Goes on with a run that a reload has handed over. Returns the service of an MCP server, and the rest of the run.
pub fn resume(
    run: Run,
    state: RunState,
) -> io::Result<(Option<Rc<McpService>>, LocalBoxFuture<'static, RunResult>)> {
    let claim = Claim::resume(&run.id.server, &run.folder, state.claim)?;
    let mut keeper = KeeperHandle::resume(state.keeper)?;
    Ok(match state.streams {
        Streams::Mcp(service) => {
            let service = Rc::new(McpService::resume(*service, &run.plan, run.log())?);
            let served = service.clone();
            let rest = async move {
                let is_ready = async |_: &mut _| Ok(served.clone());
                let stopping = mcp_server::supervise(&run, &claim, &mut keeper, &served.mux, is_ready).await;
                result_of(&run, finish(&claim, keeper, stopping).await)
            };
            (Some(service), rest.boxed_local())
        }
        Streams::Plain(output) => {
            let output = Rc::new(RefCell::new(Output::resume(output, run.log())?));
            let rest = async move {
                let stopping = plain::supervise(&run, &claim, &mut keeper, &output, async |_| Ok(())).await;
                result_of(&run, finish(&claim, keeper, stopping).await)
            };
            (None, rest.boxed_local())
        }
    })
}

/// Returns the claim on the instance's folder, and the server's snapshot.
async fn prepare(
    run: &Run,
    start_needs: impl Future<Output = Result<()>>,
) -> Result<(Claim, Option<Listing>)> {
    let id = run.id.server.clone();
    let LaunchPlan { entry, environment, .. } = &*run.plan;
    let pinned = snapshot::load(&run.state, &id)?;
    let claim = Claim::take(&id, &run.folder, entry.stop_timeout.0).await?;
    claim.check_vacant().await?;
    if entry.has_private_home() {
        state_dir::create_private(&run.state.private_home(&id))?;
    }
    start_needs.await?;
    if let Some((command, sha256)) = environment.command.clone().zip(entry.sha256.clone()) {
        blocking::run(move || resolve::verify(&id, &command, &sha256)).await?;
    }
    Ok((claim, pinned))
}

/// Runs one process until its tree has gone.
async fn live(attempt: &Attempt<'_>, claim: &Claim) -> Ended {
    let run = attempt.run;
    if run.stop.clone().now_or_never().is_some() {
        return Err(RunResult::Stopped);
    }
    let (mut keeper, pipes) =
        KeeperHandle::for_server(claim, launch_spec(&run.plan)).map_err(RunResult::NeverReady)?;
    let supervise = async {
        headroom::check(Code::StartFailed)?;
        Ok(match &run.plan.entry.ready {
            None => {
                let mux = attempt.spawn_mux(pipes).map_err(out_of_resources)?;
                let start = async |keeper: &mut _| attempt.start(keeper, &mux).await;
                mcp_server::supervise(run, claim, &mut keeper, &mux, start).await
            }
            Some(ready) => {
                let output = Rc::new(RefCell::new(Output::new(pipes, run.log()).map_err(out_of_resources)?));
                let start = async |keeper: &mut _| {
                    plain::start(run, keeper, &output, ready, &attempt.allowance).await
                };
                plain::supervise(run, claim, &mut keeper, &output, start).await
            }
        })
    };
    let stopping = match supervise.await {
        Ok(stopping) => stopping,
        Err(fault) => Stopping {
            cause: Cause::StartFailed(fault),
            output: String::new(),
            deadline: keeper.begin_stop(Stop::Gently).await,
        },
    };
    finish(claim, keeper, stopping).await
}

/// Waits until the tree has gone.
async fn finish(
    claim: &Claim,
    keeper: KeeperHandle,
    Stopping { cause, output, deadline }: Stopping,
) -> Ended {
    keeper.finish(deadline).await;
    claim.check_vacant().await.map_err(RunResult::Stuck)?;
    match (cause, fault_in_receipt(&output)) {
        (Cause::ExitedEarly(_), Some(fault)) => Err(RunResult::NeverReady(fault)),
        (cause, _) => Ok((cause, output)),
    }
}

fn launch_spec(LaunchPlan { entry, environment, .. }: &LaunchPlan) -> LaunchSpec {
    let Environment { command, args, cwd, variables, sandbox, .. } = environment;
    let spec = LaunchSpec {
        reads_stdin: !entry.is_plain_process(),
        stop_timeout: entry.stop_timeout.0,
        ..LaunchSpec::new(command.clone(), args.clone(), cwd.clone(), variables.clone())
    };
    sandbox.iter().fold(spec, LaunchSpec::confined)
}

fn result_of(run: &Run, ended: Ended) -> RunResult {
    let (cause, output) = match ended {
        Ok(ended) => ended,
        Err(result) => return result,
    };
    let start_failure = match cause {
        Cause::Stopped => return RunResult::Stopped,
        Cause::Inspected(offer) => return RunResult::Inspected(offer),
        Cause::Crashed(how) => return RunResult::Crashed(run.fault(Code::Crashed, &how).with_stderr(output)),
        // The server's output has nothing to do with a drift.
        Cause::StartFailed(fault) if fault.code == Code::SchemaDrift => return RunResult::NeverReady(fault),
        Cause::StartFailed(fault) => fault,
        Cause::ExitedEarly(how) => run.fault(Code::StartFailed, &format!("{how} before it was ready")),
        Cause::Unresponsive => run.fault(Code::StartFailed, "does not answer"),
    };
    RunResult::NeverReady(start_failure.with_stderr(output))
}

/// The error of a receipt on the last line. That is how a built-in server or a sandbox says why it cannot start.
fn fault_in_receipt(output: &str) -> Option<Fault> {
    let receipt =
        Object::parse(output.lines().last()?).filter(|receipt| receipt.get("contract").is_some())?;
    serde_json::from_str(receipt.get("error")?).ok()
}
