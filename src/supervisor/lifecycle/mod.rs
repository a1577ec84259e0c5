//! When one instance starts, stops and restarts. This module is a core: it does no I/O and reads no clock.
//!
//! [`Lifecycle::step`] takes one [`Event`] and returns the [`Action`]s for the driver to carry out, in order. At most
//! one run, or one sweep of what an earlier supervisor has left, is under way at a time. The next begins only after
//! that one's [`Event::Ended`].
//!
//! ```text
//! Stopped, Failed ──request──▶ Starting ──ready──▶ Running ──stop, idle, crash──▶ Stopping ──▶ Stopped
//!        │                      │    ▲                                             │ crashed
//!        ▼                      ▼    └────────────timer──────── Backoff ◀──────────┘
//!    Inspecting               Failed ◀───────too many crashes──────┘
//! ```

mod event;
mod phase;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::event::{
    Action, Event, Goal, LogEvent, Purpose, Readiness, Reply, RunResult, StopKind, Waiter, WaiterId,
};
use serde::{Deserialize, Serialize};

use self::phase::{Idle, Phase, StartCause};
pub use self::phase::{Status, idle_limit};
use super::plan::LaunchPlan;
use crate::config::entry::{Retry, Share};
use crate::config::instance_id::InstanceId;
use crate::crash_backoff::{self, Backoff};
use crate::fault::{Code, Fault, Result};
use crate::receipt::{Evidence, State};
use crate::server_id::ServerId;

/// A waiter whose launch plan is being made. Later requests wait behind it, so requests act in the order of their
/// arrival however long a plan takes.
struct Planning {
    waiter: Waiter,
    later: Vec<Waiter>,
}

/// A reload hands over a [settled](Self::is_settled) lifecycle, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub struct Lifecycle {
    id: InstanceId,
    phase: Phase,
    backoff: Backoff,
    /// Whether someone has asked for this instance itself, and not only for a dependent.
    is_wanted: bool,
    dependents: BTreeSet<InstanceId>,
    /// The servers that this instance has to release when it comes to rest.
    needs: BTreeSet<ServerId>,
    /// Those who wait for the process to be ready, oldest first.
    #[serde(skip)]
    waiters: Vec<Waiter>,
    #[serde(skip)]
    planning: Option<Planning>,
    /// Those who wait for the present run or sweep to end.
    #[serde(skip)]
    stop_waiters: Vec<WaiterId>,
    /// The waiter of an inspection that has been stopped. It is refused once the tree has gone.
    #[serde(skip)]
    interrupted: Option<WaiterId>,
    /// Empty between steps.
    #[serde(skip)]
    actions: Vec<Action>,
}

impl Lifecycle {
    pub fn new(id: InstanceId) -> Self {
        Self {
            id,
            phase: Phase::Stopped(Evidence::NoProcess),
            backoff: Backoff::default(),
            is_wanted: false,
            dependents: BTreeSet::new(),
            needs: BTreeSet::new(),
            waiters: Vec::new(),
            planning: None,
            stop_waiters: Vec::new(),
            interrupted: None,
            actions: Vec::new(),
        }
    }

    pub fn id(&self) -> &InstanceId {
        &self.id
    }

    pub fn status(&self) -> Status {
        match &self.planning {
            Some(Planning { waiter, .. }) if self.phase.is_at_rest() => {
                let purpose = if waiter.goal == Goal::Inspect { Purpose::Inspect } else { Purpose::Serve };
                Status { purpose: Some(purpose), ..Status::new(State::Starting, Evidence::NoProcess) }
            }
            _ => self.phase.status(),
        }
    }

    /// Whether no process is on its way up or down, and nobody waits for a reply.
    pub fn is_settled(&self) -> bool {
        let is_steady =
            self.phase.is_at_rest() || matches!(self.phase, Phase::Running { .. } | Phase::Backoff { .. });
        is_steady && self.planning.is_none() && self.waiters.is_empty()
    }

    /// When [`Event::Timer`] is next due.
    pub fn next_deadline(&self) -> Option<Instant> {
        match &self.phase {
            Phase::Backoff { until, .. } => Some(*until),
            Phase::Running { idle, .. } => idle.as_ref().map(|idle| idle.next_check),
            _ => None,
        }
    }

    pub fn step(&mut self, event: Event, now: Instant) -> Vec<Action> {
        match event {
            Event::Request(waiter) => self.on_request(waiter, now),
            Event::PlanResolved(id, plan) => self.on_plan(id, plan, now),
            Event::Stop(kind, waiter) => {
                self.stop_waiters.push(waiter);
                self.stop(kind);
            }
            Event::Release(dependent, waiter) => self.on_release(dependent, waiter),
            Event::Edited(idle_limit) => self.on_edited(idle_limit, now),
            Event::Spawned(pid) => self.on_spawned(pid),
            Event::Ready(readiness) => self.on_ready(readiness, now),
            Event::Drift(fault) => {
                if let Phase::Running { readiness: Readiness::Mcp, drift, .. } = &mut self.phase {
                    drift.clone_from(&fault);
                    self.actions.push(Action::RefuseCalls(fault));
                }
            }
            Event::Exiting => {
                if let Phase::Running { plan, pid, .. } = &self.phase {
                    self.phase = Phase::Stopping { pid: *pid, recover: Some(plan.clone()) };
                }
            }
            Event::Ended(result) => self.on_ended(result, now),
            Event::Timer => self.on_timer(now),
            Event::IdleChecked(wait) => match (&mut self.phase, wait) {
                (Phase::Running { idle: Some(idle), .. }, Some(wait)) => idle.next_check = now + wait,
                (Phase::Running { .. }, None) => self.stop(StopKind::Stop),
                _ => {}
            },
        }
        mem::take(&mut self.actions)
    }

    /// Serves a waiter, refuses it, queues it, or launches a process for it.
    fn on_request(&mut self, waiter: Waiter, now: Instant) {
        self.note_interest(&waiter);
        if let Some(planning) = &mut self.planning {
            return planning.later.push(waiter);
        }
        match (&self.phase, &waiter.goal) {
            (_, Goal::Restart) => self.launch_for(waiter),
            (Phase::Running { .. }, _) => self.reply_ready(&waiter, Reply::Running),
            // A call does not restart a server that has failed too often, and is told of the failure.
            (Phase::Failed(fault), Goal::Attach)
                if matches!(waiter.plan, Some(Err(_))) || self.backoff.is_exhausted(now) =>
            {
                self.actions.push(Action::Reply(waiter.id, Err(fault.clone())));
            }
            (Phase::Stopped(_) | Phase::Failed(_), _) => self.launch_for(waiter),
            // A start does not wait out the backoff.
            (Phase::Backoff { .. }, Goal::Start { .. }) => self.launch_for(waiter),
            (
                Phase::Starting { .. }
                | Phase::Inspecting { .. }
                | Phase::Stopping { .. }
                | Phase::Backoff { .. },
                _,
            ) => {
                self.waiters.push(waiter);
            }
        }
    }

    /// Records why the instance is to keep running.
    fn note_interest(&mut self, waiter: &Waiter) {
        match (&waiter.goal, &waiter.plan) {
            (Goal::Inspect, _) | (_, Some(Err(_))) => {}
            (Goal::Start { dependent: Some(dependent) }, _) => {
                self.dependents.insert(dependent.clone());
            }
            (Goal::Start { dependent: None } | Goal::Restart | Goal::Attach, _) => self.is_wanted = true,
        }
    }

    fn launch_for(&mut self, waiter: Waiter) {
        match (waiter.plan.clone(), &waiter.goal) {
            (None, _) => {
                self.actions.push(Action::ResolvePlan(waiter.id));
                self.planning = Some(Planning { waiter, later: Vec::new() });
            }
            (Some(Err(fault)), _) => self.actions.push(Action::Reply(waiter.id, Err(fault))),
            (Some(Ok(plan)), Goal::Inspect) => {
                self.launch(&plan, Purpose::Inspect);
                self.phase = Phase::Inspecting { pid: None, waiter: waiter.id };
            }
            // The other waiters go on waiting, and the servers that this one needs stay up. The restart goes first,
            // because their plans may be from before an edit.
            (Some(Ok(_)), Goal::Restart) => {
                self.end_process(StopKind::Stop);
                self.waiters.insert(0, Waiter { goal: Goal::Start { dependent: None }, ..waiter });
            }
            (Some(Ok(plan)), Goal::Start { .. } | Goal::Attach) => {
                if waiter.goal != Goal::Attach {
                    self.backoff = Backoff::default();
                }
                self.start(plan, StartCause::Waiter(waiter.id));
                self.waiters.push(waiter);
            }
        }
    }

    fn on_plan(&mut self, id: WaiterId, plan: Result<Arc<LaunchPlan>>, now: Instant) {
        // A stop may have refused the waiter in the meantime.
        let Some(Planning { waiter, later }) = self.planning.take_if(|planning| planning.waiter.id == id)
        else {
            return;
        };
        self.on_request(Waiter { plan: Some(plan), ..waiter }, now);
        for waiter in later {
            self.on_request(waiter, now);
        }
        if self.is_at_rest() {
            self.reply_stopped(Ok(()));
        }
    }

    fn start(&mut self, plan: Arc<LaunchPlan>, cause: StartCause) {
        self.launch(&plan, Purpose::Serve);
        self.phase = Phase::Starting { plan, pid: None, cause };
    }

    fn launch(&mut self, plan: &Arc<LaunchPlan>, purpose: Purpose) {
        self.needs.extend(plan.needs.iter().map(|(need, _)| need.clone()));
        self.actions.push(Action::Launch(plan.clone(), purpose));
    }

    fn reply_ready(&mut self, waiter: &Waiter, reply: Reply) {
        let is_plain = matches!(self.phase, Phase::Running { readiness: Readiness::Plain { .. }, .. });
        let outcome = match waiter.goal {
            Goal::Attach | Goal::Inspect if is_plain => Err(Code::ToolUnavailable
                .fault(format!("{} runs as a plain process", self.id.server), "Restart it.")),
            _ => Ok(reply),
        };
        self.actions.push(Action::Reply(waiter.id, outcome));
    }

    fn on_release(&mut self, dependent: InstanceId, waiter: WaiterId) {
        if self.dependents.remove(&dependent) && self.dependents.is_empty() && !self.is_wanted {
            self.stop_waiters.push(waiter);
            return self.stop(StopKind::Stop);
        }
        // A start that the dependent has left behind would make it a dependent again, and for good.
        let goal = Goal::Start { dependent: Some(dependent) };
        let mut left_behind = Vec::from_iter(self.waiters.extract_if(.., |waiter| waiter.goal == goal));
        if let Some(planning) = &mut self.planning {
            left_behind.extend(planning.later.extract_if(.., |waiter| waiter.goal == goal));
        }
        self.refuse_as_stopped(left_behind);
        self.actions.push(Action::Reply(waiter, Ok(Reply::Stopped)));
    }

    fn stop(&mut self, kind: StopKind) {
        self.is_wanted = false;
        let mut waiters = mem::take(&mut self.waiters);
        if let Some(Planning { waiter, later }) = self.planning.take() {
            waiters.push(waiter);
            waiters.extend(later);
        }
        self.refuse_as_stopped(waiters);
        self.end_process(kind);
    }

    /// Ends the present run, or if there is none, what an earlier supervisor may have left.
    fn end_process(&mut self, kind: StopKind) {
        let pid = self.phase.status().pid;
        match mem::replace(&mut self.phase, Phase::Stopping { pid, recover: None }) {
            Phase::Inspecting { waiter, .. } => {
                self.interrupted = Some(waiter);
                self.actions.push(Action::StopRun);
            }
            Phase::Starting { .. } | Phase::Running { .. } => self.actions.push(Action::StopRun),
            Phase::Stopping { .. } => {}
            Phase::Stopped(_) | Phase::Backoff { .. } | Phase::Failed(_) => {
                self.actions.push(Action::Sweep(kind))
            }
        }
    }

    fn refuse_as_stopped(&mut self, waiters: Vec<Waiter>) {
        for waiter in waiters {
            self.actions.push(Action::Reply(waiter.id, Err(self.stopped_early())));
        }
    }

    fn stopped_early(&self) -> Fault {
        Code::StartFailed
            .fault(format!("{} was stopped before it was ready", self.id.server), "Start it again.")
    }

    fn on_edited(&mut self, limit: Option<Duration>, now: Instant) {
        if let Phase::Running { readiness: Readiness::Mcp, drift, idle, .. } = &mut self.phase {
            *idle = limit.map(|limit| Idle { limit, next_check: now + limit });
            // The edit may accept the drift.
            if drift.is_some() {
                self.actions.push(Action::Relist);
            }
        }
    }

    fn on_spawned(&mut self, spawned: u32) {
        match &mut self.phase {
            Phase::Starting { pid, .. } => {
                *pid = Some(spawned);
                self.actions.push(Action::Log(LogEvent::Spawned(spawned)));
            }
            Phase::Inspecting { pid, .. } => *pid = Some(spawned),
            _ => {}
        }
    }

    fn on_ready(&mut self, readiness: Readiness, now: Instant) {
        let Phase::Starting { ref plan, pid, cause } = self.phase else { return };
        let idle = idle_limit(&plan.entry).map(|limit| Idle { limit, next_check: now + limit });
        self.phase = Phase::Running { plan: plan.clone(), pid, readiness, drift: None, idle };
        self.actions.push(Action::Log(LogEvent::Ready(pid)));
        for waiter in mem::take(&mut self.waiters) {
            self.reply_ready(
                &waiter,
                if cause == StartCause::Waiter(waiter.id) { Reply::Launched } else { Reply::Running },
            );
        }
    }

    fn on_ended(&mut self, result: RunResult, now: Instant) {
        let mut stop_outcome = Ok(());
        let phase = mem::replace(&mut self.phase, Phase::Stopped(Evidence::ProcessTreeGone));
        match (phase, result) {
            (Phase::Inspecting { waiter, .. }, result) => {
                let outcome = match result {
                    RunResult::Inspected(offer) => Ok(Reply::Inspected(offer)),
                    RunResult::NeverReady(fault) | RunResult::Crashed(fault) | RunResult::Stuck(fault) => {
                        Err(fault)
                    }
                    RunResult::Stopped => Err(self.stopped_early()),
                };
                self.actions.push(Action::Reply(waiter, outcome));
            }
            (_, RunResult::Stuck(fault)) => {
                stop_outcome = Err(fault.clone());
                self.fail(fault);
            }
            (Phase::Stopping { recover: Some(plan), .. }, RunResult::Crashed(crash)) => {
                self.on_crash(plan, crash, now)
            }
            (Phase::Starting { plan, cause: StartCause::Recovery, .. }, RunResult::NeverReady(fault))
                if matches!(fault.code, Code::StartFailed | Code::Timeout) =>
            {
                // The attempts may never end, so a call waits for only one.
                self.refuse_waiters(&fault, |waiter| waiter.goal == Goal::Attach);
                self.on_crash(plan, fault, now);
            }
            (Phase::Starting { plan, .. }, RunResult::NeverReady(fault)) => {
                // A remote server's outage is no crash of its bridge, and the next call may find it over.
                if plan.entry.url.is_none() {
                    self.backoff.on_crash(now);
                }
                self.fail(fault);
            }
            (Phase::Stopping { pid: None, .. }, _) => self.phase = Phase::Stopped(Evidence::NoProcess),
            _ => self.actions.push(Action::Log(LogEvent::Stopped)),
        }
        if let Some(waiter) = self.interrupted.take() {
            self.actions.push(Action::Reply(waiter, Err(self.stopped_early())));
        }
        for waiter in mem::take(&mut self.waiters) {
            self.on_request(waiter, now);
        }
        self.reply_stopped(stop_outcome);
    }

    fn on_crash(&mut self, plan: Arc<LaunchPlan>, crash: Fault, now: Instant) {
        self.actions.push(Action::Log(LogEvent::Crashed(crash.clone())));
        let endless_delay = (plan.entry.retry == Retry::Forever).then_some(crash_backoff::ENDLESS_DELAY);
        match self.backoff.on_crash(now).or(endless_delay) {
            Some(delay) => self.phase = Phase::Backoff { plan, until: now + delay, crash },
            None => self.fail(Fault {
                message: format!(
                    "{}, its crash number {} in {:?}",
                    crash.message,
                    crash_backoff::MAX_CRASHES,
                    crash_backoff::WINDOW
                ),
                hint: format!("Mend it, then run `chatloop-tools start {}`. {}", self.id.server, crash.hint),
                ..crash
            }),
        }
    }

    /// Those who wait to inspect the server stay, and get a process of their own: they may want to see the very drift
    /// that has failed the start.
    fn fail(&mut self, fault: Fault) {
        self.actions.push(Action::Log(LogEvent::Failed(fault.clone())));
        self.refuse_waiters(&fault, |waiter| waiter.goal != Goal::Inspect);
        self.phase = Phase::Failed(fault);
    }

    fn refuse_waiters(&mut self, fault: &Fault, is_refused: fn(&Waiter) -> bool) {
        for waiter in self.waiters.extract_if(.., |waiter| is_refused(waiter)) {
            self.actions.push(Action::Reply(waiter.id, Err(fault.clone())));
        }
    }

    fn is_at_rest(&self) -> bool {
        self.phase.is_at_rest() && self.planning.is_none()
    }

    /// Replies to those who wait for a stop. An instance at rest first releases the servers that it has needed.
    fn reply_stopped(&mut self, outcome: Result<()>) {
        let mut release = Vec::new();
        if self.is_at_rest() {
            self.is_wanted = false;
            release.extend(mem::take(&mut self.needs));
        }
        self.actions.push(Action::ReplyStopped {
            release,
            waiters: mem::take(&mut self.stop_waiters),
            outcome,
        });
    }

    fn on_timer(&mut self, now: Instant) {
        match &mut self.phase {
            // The one client of this process may have gone, so only its next call restarts it.
            Phase::Backoff { .. }
                if self.id.share() == Share::Client && self.waiters.is_empty() && self.planning.is_none() =>
            {
                self.stop(StopKind::Stop)
            }
            Phase::Backoff { plan, .. } => {
                let plan = plan.clone();
                self.start(plan, StartCause::Recovery);
            }
            Phase::Running { idle: Some(idle), .. }
                if self.dependents.is_empty() && self.planning.is_none() =>
            {
                self.actions.push(Action::CloseIfIdle(idle.limit));
            }
            Phase::Running { idle: Some(idle), .. } => idle.next_check = now + idle.limit,
            _ => {}
        }
    }
}
