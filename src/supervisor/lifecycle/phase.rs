//! The states of an instance, each with only the data that exists in it, and what a receipt shows of each.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::event::{Purpose, Readiness, WaiterId};
use crate::config::entry::{Entry, Start};
use crate::fault::Fault;
use crate::receipt::{Evidence, State};
use crate::supervisor::plan::LaunchPlan;

#[derive(Serialize, Deserialize)]
pub enum Phase {
    Stopped(Evidence),
    Starting {
        plan: Arc<LaunchPlan>,
        pid: Option<u32>,
        cause: StartCause,
    },
    /// A process runs only so that `waiter` can see its lists.
    Inspecting {
        pid: Option<u32>,
        waiter: WaiterId,
    },
    Running {
        plan: Arc<LaunchPlan>,
        pid: Option<u32>,
        readiness: Readiness,
        drift: Option<Fault>,
        idle: Option<Idle>,
    },
    /// `recover` is set if nobody has asked for the stop.
    Stopping {
        pid: Option<u32>,
        recover: Option<Arc<LaunchPlan>>,
    },
    /// Waiting to restart after a crash.
    Backoff {
        plan: Arc<LaunchPlan>,
        #[serde(with = "crate::encoding")]
        until: Instant,
        crash: Fault,
    },
    Failed(Fault),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum StartCause {
    Waiter(WaiterId),
    /// A restart after a crash. If it fails, that counts as another crash.
    Recovery,
}

#[derive(Serialize, Deserialize)]
pub struct Idle {
    pub limit: Duration,
    #[serde(with = "crate::encoding")]
    pub next_check: Instant,
}

/// How long a server may be idle before it is stopped. Only an on-demand MCP server has a limit.
pub fn idle_limit(entry: &Entry) -> Option<Duration> {
    (entry.start == Start::OnDemand && !entry.is_plain_process()).then_some(entry.idle_stop.0)
}

/// What can be seen of an instance from outside.
#[derive(Clone)]
pub struct Status {
    pub state: State,
    pub evidence: Evidence,
    pub pid: Option<u32>,
    pub error: Option<Fault>,
    pub url: Option<String>,
    /// What the instance runs for, or is about to run for.
    pub purpose: Option<Purpose>,
    /// The plan that the instance serves under. An inspection has none.
    pub plan: Option<Arc<LaunchPlan>>,
}

impl Status {
    pub fn new(state: State, evidence: Evidence) -> Self {
        Self { state, evidence, pid: None, error: None, url: None, purpose: None, plan: None }
    }

    fn serving(self, plan: Option<&Arc<LaunchPlan>>) -> Self {
        Self { purpose: plan.and(Some(Purpose::Serve)), plan: plan.cloned(), ..self }
    }
}

impl Phase {
    /// Whether no process runs, and none is about to be restarted.
    pub fn is_at_rest(&self) -> bool {
        matches!(self, Self::Stopped(_) | Self::Failed(_))
    }

    pub fn status(&self) -> Status {
        let starting = |pid: Option<u32>| {
            let evidence = if pid.is_some() { Evidence::ProcessSpawned } else { Evidence::NoProcess };
            Status { pid, ..Status::new(State::Starting, evidence) }
        };
        match self {
            Self::Stopped(evidence) => Status::new(State::Stopped, *evidence),
            Self::Starting { plan, pid, .. } => starting(*pid).serving(Some(plan)),
            Self::Inspecting { pid, .. } => Status { purpose: Some(Purpose::Inspect), ..starting(*pid) },
            Self::Running { plan, pid, readiness, drift, .. } => {
                let (evidence, url) = match readiness {
                    Readiness::Mcp => (Evidence::McpToolsList, None),
                    Readiness::Plain { evidence, url } => (*evidence, url.clone()),
                };
                Status { pid: *pid, error: drift.clone(), url, ..Status::new(State::Running, evidence) }
                    .serving(Some(plan))
            }
            Self::Stopping { pid, recover } => {
                Status { pid: *pid, ..Status::new(State::Stopping, Evidence::OwnerMarker) }
                    .serving(recover.as_ref())
            }
            Self::Backoff { plan, crash, .. } => {
                Status { error: Some(crash.clone()), ..Status::new(State::Starting, Evidence::ProcessExited) }
                    .serving(Some(plan))
            }
            Self::Failed(fault) => {
                Status { error: Some(fault.clone()), ..Status::new(State::Failed, Evidence::NoProcess) }
            }
        }
    }
}
