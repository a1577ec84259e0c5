//! The states of an instance, each with the data that exists in it, and what is shown of them.

use std::rc::Rc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{ReplyTo, View};
use crate::catalog::listing::Listing;
use crate::config::entry::{Entry, Start};
use crate::fault::Fault;
use crate::receipt::{Evidence, State};
use crate::supervisor::plan::Plan;
use crate::supervisor::run::Service;

/// A run that is under way. Dropping this is what stops it.
pub struct Live {
    pub plan: Rc<Plan>,
    pub pid: Option<u32>,
    pub _stop: oneshot::Sender<()>,
}

pub enum Phase {
    Stopped(Evidence),
    /// `recovering` from a crash, so that a failure counts as another.
    Starting {
        live: Live,
        recovering: bool,
    },
    Trial {
        live: Live,
        reply: ReplyTo<Listing>,
    },
    Running {
        live: Live,
        service: Service,
        drift: Option<Fault>,
        idle: Option<Idle>,
    },
    /// With a plan, it has crashed and nobody has asked it to stop.
    Stopping {
        pid: Option<u32>,
        recover: Option<Rc<Plan>>,
    },
    Backoff {
        plan: Rc<Plan>,
        until: Instant,
        crash: Fault,
    },
    Failed(Fault),
}

pub struct Idle {
    pub limit: Duration,
    pub next_check: Instant,
}

impl Idle {
    pub fn of(entry: &Entry) -> Option<Self> {
        (entry.start == Start::OnDemand && entry.ready.is_none())
            .then(|| Self { limit: entry.idle_stop.0, next_check: Instant::now() + entry.idle_stop.0 })
    }
}

impl Phase {
    pub fn view(&self) -> View {
        let with = |live: &Live, state, evidence| View { pid: live.pid, ..View::of(state, evidence) };
        let spawned =
            |live: &Live| if live.pid.is_some() { Evidence::ProcessSpawned } else { Evidence::NoProcess };
        match self {
            Self::Stopped(evidence) => View::of(State::Stopped, *evidence),
            Self::Starting { live, .. } => {
                View { plan: Some(live.plan.clone()), ..with(live, State::Starting, spawned(live)) }
            }
            Self::Trial { live, .. } => with(live, State::Starting, spawned(live)),
            Self::Running { live, service, drift, .. } => {
                let evidence =
                    if let Service::Plain(proof) = service { proof.evidence } else { Evidence::McpToolsList };
                View {
                    error: drift.clone(),
                    plan: Some(live.plan.clone()),
                    service: Some(service.clone()),
                    ..with(live, State::Running, evidence)
                }
            }
            Self::Stopping { pid, recover } => {
                View { pid: *pid, plan: recover.clone(), ..View::of(State::Stopping, Evidence::OwnerMarker) }
            }
            Self::Backoff { plan, crash, .. } => View {
                error: Some(crash.clone()),
                plan: Some(plan.clone()),
                ..View::of(State::Starting, Evidence::ProcessExited)
            },
            Self::Failed(fault) => {
                View { error: Some(fault.clone()), ..View::of(State::Failed, Evidence::NoProcess) }
            }
        }
    }

    /// When it is next to be looked at.
    pub fn alarm(&self) -> Option<Instant> {
        match self {
            Self::Backoff { until, .. } => Some(*until),
            Self::Running { idle, .. } => idle.as_ref().map(|idle| idle.next_check),
            _ => None,
        }
    }
}
