//! The task that owns an instance's phase and takes its orders. Whatever takes long is a run on a task of its
//! own, which reports back through the same queue.

use std::collections::HashSet;
use std::mem;
use std::rc::Rc;

use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep_until};

use super::phase::{Idle, Live, Phase};
use super::{Halt, Handle, InstanceMessage, ReplyTo, View, Wish};
use crate::config::entry::Share;
use crate::config::store;
use crate::fault::{Code, Result};
use crate::process::claim::{self, Claim};
use crate::receipt::Evidence;
use crate::state_dir::StateDir;
use crate::supervisor::backoff::Backoff;
use crate::supervisor::plan::{Name, Plan};
use crate::supervisor::run::{Ending, Purpose, Report, Run, Service};

pub(super) struct Machine {
    pub state: StateDir,
    pub name: Name,
    pub phase: Phase,
    orders: mpsc::WeakUnboundedSender<InstanceMessage>,
    pub wishes: Vec<Wish>,
    pub halts: Vec<ReplyTo<()>>,
    pub backoff: Backoff,
    /// Someone asked for it for its own sake.
    pub wanted: bool,
    pub dependents: HashSet<Name>,
    pub needs: Vec<Rc<Handle>>,
}

pub(super) async fn run(
    state: StateDir,
    name: Name,
    orders: mpsc::WeakUnboundedSender<InstanceMessage>,
    mut inbox: mpsc::UnboundedReceiver<InstanceMessage>,
    shown: watch::Sender<View>,
) {
    let mut machine = Machine {
        state,
        name,
        phase: Phase::Stopped(Evidence::NoProcess),
        orders,
        wishes: Vec::new(),
        halts: Vec::new(),
        backoff: Backoff::default(),
        wanted: false,
        dependents: HashSet::new(),
        needs: Vec::new(),
    };
    loop {
        let alarm = machine.phase.alarm();
        tokio::select! {
            biased;
            order = inbox.recv() => match order {
                Some(order) => machine.obey(order).await,
                None => return,
            },
            () = sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => machine.wake().await,
        }
        shown.send_replace(machine.phase.view());
    }
}

impl Machine {
    async fn obey(&mut self, order: InstanceMessage) {
        match order {
            InstanceMessage::Wish(wish) => self.consider(wish),
            InstanceMessage::Halt(halt, reply) => self.halt(halt, Some(reply)),
            InstanceMessage::Release(dependent, reply) => {
                if self.dependents.remove(&dependent) && self.dependents.is_empty() && !self.wanted {
                    self.halt(Halt::Stop, Some(reply));
                } else {
                    let _ = reply.send(Ok(()));
                }
            }
            InstanceMessage::Edited(entry) => {
                if let Phase::Running { service: Service::Mcp(peer, _), drift, idle, .. } = &mut self.phase {
                    *idle = Idle::of(&entry);
                    if drift.is_some() {
                        peer.relist();
                    }
                }
            }
            InstanceMessage::Report(Report::Drift(now)) => {
                if let Phase::Running { service: Service::Mcp(peer, _), drift, .. } = &mut self.phase {
                    peer.refuse_calls(now.clone()).await;
                    *drift = now;
                }
            }
            InstanceMessage::Report(report) => self.hear(report),
        }
    }

    pub fn launch(&mut self, plan: Rc<Plan>, purpose: Purpose) -> Live {
        for (need, _) in &plan.needs {
            if !self.needs.iter().any(|held| Rc::ptr_eq(held, need)) {
                self.needs.push(need.clone());
            }
        }
        let (_stop, stop) = oneshot::channel();
        let (state, name) = (self.state.clone(), self.name.clone());
        spawn_local(
            Run { state, name, plan: plan.clone(), purpose, stop: stop.shared(), report: self.reporter() }
                .live(),
        );
        Live { plan, pid: None, _stop }
    }

    fn reporter(&self) -> impl Fn(Report) + use<> {
        let orders = self.orders.upgrade();
        move |report| drop(orders.as_ref().map(|orders| orders.send(InstanceMessage::Report(report))))
    }

    fn halt(&mut self, halt: Halt, reply: Option<ReplyTo<()>>) {
        let id = self.name.id.clone();
        let stopped =
            || Code::StartFailed.fault(format!("{id} was stopped before it was ready"), "Start it again.");
        if halt != Halt::Restart {
            self.wanted = false;
            self.wishes.drain(..).for_each(|wish| wish.refuse(stopped()));
        }
        self.halts.extend(reply);
        let pid = self.phase.view().pid;
        match mem::replace(&mut self.phase, Phase::Stopping { pid, recover: None }) {
            Phase::Trial { reply, .. } => {
                // Like any end of a trial, it is told once the tree has gone.
                let ((halted, gone), fault) = (oneshot::channel(), stopped());
                self.halts.push(halted);
                spawn_local(gone.map(|_| drop(reply.send(Err(fault)))));
            }
            Phase::Starting { .. } | Phase::Running { .. } | Phase::Stopping { .. } => {}
            Phase::Stopped(_) | Phase::Backoff { .. } | Phase::Failed(_) => {
                let (report, state, name) = (self.reporter(), self.state.clone(), self.name.clone());
                spawn_local(async move {
                    let swept = sweep(&state, &name, halt == Halt::Forget).await;
                    report(Report::Ended(swept.map_or_else(Ending::Stuck, |()| Ending::Stopped)));
                });
            }
        }
    }

    async fn wake(&mut self) {
        match &mut self.phase {
            // A client's own process is its client's to start again: that may have gone by now.
            Phase::Backoff { .. } if self.name.share() == Share::Client && self.wishes.is_empty() => {
                self.halt(Halt::Stop, None);
            }
            Phase::Backoff { plan, .. } => {
                let plan = plan.clone();
                self.phase = Phase::Starting { live: self.launch(plan, Purpose::Serve), recovering: true };
            }
            Phase::Running { service: Service::Mcp(peer, _), idle: Some(idle), .. } => {
                // The relay decides, since only it can close to new calls in the same step.
                let busy_for = match self.dependents.is_empty() {
                    true => peer.close_if_idle(idle.limit).await,
                    false => Some(idle.limit),
                };
                match busy_for {
                    Some(wait) => idle.next_check = Instant::now() + wait,
                    None => self.halt(Halt::Stop, None),
                }
            }
            _ => {}
        }
    }
}

/// Ends what an earlier supervisor left of this instance.
async fn sweep(state: &StateDir, name: &Name, forget: bool) -> Result<()> {
    let folder = name.folder(state);
    if !claim::marker_path(&folder).exists() {
        return Ok(());
    }
    let stop_timeout = store::load(state, &name.id).unwrap_or_default().stop_timeout.0;
    let claim = Claim::take(&name.id, &folder, stop_timeout).await?;
    claim.vacate(stop_timeout).await.or_else(|fault| if forget { claim.unmark() } else { Err(fault) })
}
