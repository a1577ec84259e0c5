//! What can happen to a lifecycle, and what a lifecycle can ask its driver to do.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::catalog::drift::Offer;
use crate::config::instance_id::InstanceId;
use crate::fault::{Fault, Result};
use crate::receipt::Evidence;
use crate::server_id::ServerId;
use crate::supervisor::plan::LaunchPlan;

/// The driver's number for someone who waits for a reply. Each number gets exactly one reply.
pub type WaiterId = u64;

pub enum Event {
    Request(Waiter),
    /// The outcome of [`Action::ResolvePlan`].
    PlanResolved(WaiterId, Result<Arc<LaunchPlan>>),
    Stop(StopKind, WaiterId),
    /// A dependent no longer needs this instance.
    Release(InstanceId, WaiterId),
    /// The entry has been edited, and this is now its limit on idleness.
    Edited(Option<Duration>),
    Spawned(u32),
    Ready(Readiness),
    /// The server now differs from its snapshot, or no longer does.
    Drift(Option<Fault>),
    /// The run has begun to end its process, or the process is ending by itself.
    Exiting,
    /// The last event of an [`Action::Launch`] or an [`Action::Sweep`].
    Ended(RunResult),
    Timer,
    /// The outcome of [`Action::CloseIfIdle`]: how long until the server may be idle, or `None` if it was closed.
    IdleChecked(Option<Duration>),
}

pub enum Action {
    /// Make the launch plan of this waiter.
    ResolvePlan(WaiterId),
    Launch(Arc<LaunchPlan>, Purpose),
    StopRun,
    /// End what an earlier supervisor has left of this instance.
    Sweep(StopKind),
    Reply(WaiterId, Result<Reply>),
    /// Release these servers, and once they have stopped, reply to these waiters.
    ReplyStopped {
        release: Vec<ServerId>,
        waiters: Vec<WaiterId>,
        outcome: Result<()>,
    },
    /// Fail new calls with this fault. `None` accepts calls again.
    RefuseCalls(Option<Fault>),
    /// Compare the server with its snapshot again.
    Relist,
    /// Close the server to new calls if it has had no work for this long. Only the mux can check and close in one step.
    CloseIfIdle(Duration),
    Log(LogEvent),
}

/// Someone who waits for the process to be ready.
pub struct Waiter {
    pub id: WaiterId,
    pub goal: Goal,
    /// `None` until the waiter is about to launch a process. A fault says why this waiter cannot launch one; the
    /// waiter may still join a process that runs.
    pub plan: Option<Result<Arc<LaunchPlan>>>,
}

#[derive(Clone, PartialEq)]
pub enum Goal {
    /// A command wants the process to run, or a `dependent` does until that releases it.
    Start { dependent: Option<InstanceId> },
    /// A command wants a new process. The old one is stopped only once there is a plan for the new one.
    Restart,
    /// A gateway wants to send calls.
    Attach,
    /// A command wants to see what the server offers.
    Inspect,
}

pub enum Reply {
    /// The process is ready, and this waiter has launched it.
    Launched,
    /// The process is ready, and another has launched it.
    Running,
    /// A process was started for this inspection, and is gone again.
    Inspected(Box<Offer>),
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopKind {
    Stop,
    /// Also deletes a marker that cannot be checked.
    Forget,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Serve,
    /// List what the server offers, and stop it again.
    Inspect,
}

/// What has shown that a process is ready.
#[derive(Clone, Serialize, Deserialize)]
pub enum Readiness {
    /// It has listed its tools.
    Mcp,
    /// It speaks no MCP, and its probe has succeeded. A tunnel may have printed its public URL.
    Plain { evidence: Evidence, url: Option<String> },
}

pub enum RunResult {
    Stopped,
    Inspected(Box<Offer>),
    NeverReady(Fault),
    Crashed(Fault),
    /// Some of the process tree is left, or may be.
    Stuck(Fault),
}

/// A line for `events.jsonl`.
pub enum LogEvent {
    Spawned(u32),
    Ready(Option<u32>),
    Stopped,
    Crashed(Fault),
    Failed(Fault),
}
