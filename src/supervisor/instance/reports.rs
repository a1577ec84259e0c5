//! What a report from a run leads to, in each phase.

use std::mem;
use std::rc::Rc;

use futures_util::future::join_all;
use tokio::task::spawn_local;
use tokio::time::Instant;

use super::Wish;
use super::machine::Machine;
use super::phase::{Idle, Live, Phase};
use crate::config::entry::Retry;
use crate::config::store;
use crate::fault::{Code, Fault, Result};
use crate::receipt::Evidence;
use crate::supervisor::backoff;
use crate::supervisor::plan::Plan;
use crate::supervisor::run::{Ending, Report};

impl Machine {
    pub(super) fn hear(&mut self, report: Report) {
        let (tool, instance) = (self.name.id.as_str(), self.name.key.as_deref());
        let phase = mem::replace(&mut self.phase, Phase::Stopped(Evidence::NoProcess));
        self.phase = match (phase, report) {
            (phase, Report::Ended(ending)) => return self.ended(phase, ending),
            (Phase::Starting { live, recovering }, Report::Spawned(pid)) => {
                tracing::info!(tool, instance, pid, "spawned");
                Phase::Starting { live: Live { pid: Some(pid), ..live }, recovering }
            }
            (Phase::Trial { live, reply }, Report::Spawned(pid)) => {
                Phase::Trial { live: Live { pid: Some(pid), ..live }, reply }
            }
            (Phase::Starting { live, .. }, Report::Ready(service)) => {
                tracing::info!(tool, instance, pid = live.pid, "ready");
                let idle =
                    Idle::of(&store::load(&self.state, &self.name.id).unwrap_or(live.plan.entry.clone()));
                self.phase = Phase::Running { live, service, drift: None, idle };
                return mem::take(&mut self.wishes).into_iter().for_each(|wish| self.grant(wish));
            }
            (Phase::Running { live, .. }, Report::Leaving) => {
                Phase::Stopping { pid: live.pid, recover: Some(live.plan) }
            }
            (phase, _) => phase,
        };
    }

    fn ended(&mut self, phase: Phase, ending: Ending) {
        let (tool, instance) = (self.name.id.as_str(), self.name.key.as_deref());
        let mut outcome = Ok(());
        self.phase = match (phase, ending) {
            (Phase::Trial { reply, .. }, ending) => {
                let _ = reply.send(match ending {
                    Ending::Tried(listing) => Ok(*listing),
                    Ending::NeverReady(fault) | Ending::Crashed(fault) | Ending::Stuck(fault) => Err(fault),
                    Ending::Stopped => unreachable!("a trial that is stopped has left this phase"),
                });
                Phase::Stopped(Evidence::ProcessTreeGone)
            }
            (_, Ending::Stuck(fault)) => {
                outcome = Err(fault.clone());
                self.fail(fault)
            }
            (Phase::Stopping { recover: Some(plan), .. }, Ending::Crashed(crash)) => {
                self.recover(plan, crash)
            }
            (Phase::Starting { live, recovering: true }, Ending::NeverReady(fault))
                if matches!(fault.code, Code::StartFailed | Code::Timeout) =>
            {
                self.recover(live.plan, fault)
            }
            (Phase::Starting { .. }, Ending::NeverReady(fault)) => {
                self.backoff.crashed(Instant::now());
                self.fail(fault)
            }
            (Phase::Stopping { pid: None, .. }, _) => Phase::Stopped(Evidence::NoProcess),
            _ => {
                tracing::info!(tool, instance, "stopped");
                Phase::Stopped(Evidence::ProcessTreeGone)
            }
        };
        mem::take(&mut self.wishes).into_iter().for_each(|wish| self.consider(wish));
        self.settle(outcome);
    }

    fn recover(&mut self, plan: Rc<Plan>, crash: Fault) -> Phase {
        let (id, now) = (&self.name.id, Instant::now());
        tracing::info!(tool = %id, instance = self.name.key, cause = crash.message, "crashed");
        let last_resort = (plan.entry.retry == Retry::Forever).then_some(backoff::ENDLESS_PAUSE);
        match self.backoff.crashed(now).or(last_resort) {
            Some(pause) => Phase::Backoff { plan, until: now + pause, crash },
            None => self.fail(Fault {
                message: format!(
                    "{}, its crash number {} in {:?}",
                    crash.message,
                    backoff::MAX_CRASHES,
                    backoff::WINDOW
                ),
                hint: format!("Mend it, then run `chatloop-tools start {id}`. {}", crash.hint),
                ..crash
            }),
        }
    }

    /// Those who wait to inspect it get a trial of their own: drift is what they want to see.
    fn fail(&mut self, fault: Fault) -> Phase {
        tracing::info!(tool = %self.name.id, instance = self.name.key, code = %fault.code, cause = fault.message, "failed");
        let hopeless = self.wishes.extract_if(.., |wish| !matches!(wish, Wish::Inspect { .. }));
        hopeless.for_each(|wish| wish.refuse(fault.clone()));
        Phase::Failed(fault)
    }

    /// Answers those who wait for a stop. If it is now at rest, what it needed is released first.
    fn settle(&mut self, outcome: Result<()>) {
        let mut releases = Vec::new();
        if matches!(self.phase, Phase::Stopped(_) | Phase::Failed(_)) {
            self.wanted = false;
            releases.extend(self.needs.drain(..).map(|need| need.release(self.name.clone())));
        }
        let halts = mem::take(&mut self.halts);
        spawn_local(async move {
            join_all(releases).await;
            halts.into_iter().for_each(|reply| drop(reply.send(outcome.clone())));
        });
    }
}
