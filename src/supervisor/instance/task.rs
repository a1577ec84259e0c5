//! The task that owns one [`Lifecycle`]: it turns messages into events, and carries out the actions.
//!
//! The task never waits for anything but its next message. Slow work runs on another task, which reports back
//! through the same queue.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_local;
use tokio::time::sleep_until;

use super::handle::{InstanceHandle, InstanceMessage, InstanceState, PlanSource, ReplySender, View};
use crate::config::instance_id::InstanceId;
use crate::config::store;
use crate::fault::{Code, Fault, Result};
use crate::process::claim::{self, Claim};
use crate::receipt::State;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::supervisor::lifecycle::{
    Action, Event, Lifecycle, LogEvent, Purpose, Readiness, Reply, RunResult, StopKind, Waiter, WaiterId,
    idle_limit,
};
use crate::supervisor::plan::LaunchPlan;
use crate::supervisor::run::{self, McpService, Report, Run, RunState};
use crate::supervisor::steady::{Busy, Steady};

/// Finds the shared instance of a server that this one needs.
pub type FindNeed = Rc<dyn Fn(&ServerId) -> Rc<InstanceHandle>>;

/// The I/O side of a waiter.
struct Pending {
    reply: ReplySender,
    plan: Option<LocalBoxFuture<'static, Result<Arc<LaunchPlan>>>>,
}

struct InstanceTask {
    lifecycle: Rc<RefCell<Lifecycle>>,
    run: Rc<Steady<RunState>>,
    id: InstanceId,
    state: StateDir,
    folder: PathBuf,
    find_need: FindNeed,
    /// Weak, so that the task ends once its handle is dropped and no work is under way.
    messages: mpsc::WeakUnboundedSender<(InstanceMessage, Busy)>,
    pending: HashMap<WaiterId, Pending>,
    last_waiter: WaiterId,
    /// Dropping this sender stops the present run.
    stop_run: Option<oneshot::Sender<()>>,
    service: Option<Rc<McpService>>,
    view: watch::Sender<View>,
}

type Inbox = mpsc::UnboundedReceiver<(InstanceMessage, Busy)>;

pub fn spawn(state: &StateDir, id: InstanceId, find_need: FindNeed) -> InstanceHandle {
    let (task, inbox, handle) = InstanceTask::new(state, Rc::new(Lifecycle::new(id).into()), find_need);
    spawn_local(task.run(inbox));
    handle
}

/// Goes on with an instance that a reload has handed over.
pub fn resume(state: &StateDir, instance: InstanceState, find_need: FindNeed) -> io::Result<InstanceHandle> {
    let (mut task, inbox, handle) = InstanceTask::new(state, instance.lifecycle, find_need);
    if let Some((run, plan)) = instance.run.zip(handle.status().plan) {
        let (service, rest) = run::resume(task.new_run(plan, Purpose::Serve), run)?;
        task.in_background(rest.map(Event::Ended));
        task.service = service;
        task.publish();
    }
    spawn_local(task.run(inbox));
    Ok(handle)
}

impl InstanceTask {
    fn new(
        state: &StateDir,
        lifecycle: Rc<RefCell<Lifecycle>>,
        find_need: FindNeed,
    ) -> (Self, Inbox, InstanceHandle) {
        let id = lifecycle.borrow().id().clone();
        let folder = state.instance(&id.server, id.key());
        let (messages, inbox) = mpsc::unbounded_channel();
        let (publisher, view) = watch::channel(View { status: lifecycle.borrow().status(), service: None });
        let task = Self {
            lifecycle: lifecycle.clone(),
            run: Steady::new(),
            id,
            state: state.clone(),
            folder: folder.clone(),
            find_need,
            messages: messages.downgrade(),
            pending: HashMap::new(),
            last_waiter: 0,
            stop_run: None,
            service: None,
            view: publisher,
        };
        let handle = InstanceHandle::new(folder, messages, view, lifecycle, task.run.clone());
        (task, inbox, handle)
    }

    async fn run(mut self, mut inbox: Inbox) {
        loop {
            let deadline = self.lifecycle.borrow().next_deadline();
            tokio::select! {
                biased;
                message = inbox.recv() => match message {
                    Some((message, _busy)) => self.on_message(message),
                    None => return,
                },
                () = sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {
                    self.step(Event::Timer);
                }
            }
        }
    }

    fn on_message(&mut self, message: InstanceMessage) {
        let event = match message {
            InstanceMessage::Request(goal, PlanSource::Known(plan), reply) => {
                let id = self.add_waiter(Pending { reply, plan: None });
                Event::Request(Waiter { id, goal, plan: Some(plan) })
            }
            InstanceMessage::Request(goal, PlanSource::Lazy(plan), reply) => {
                let id = self.add_waiter(Pending { reply, plan: Some(plan) });
                Event::Request(Waiter { id, goal, plan: None })
            }
            InstanceMessage::Stop(kind, reply) => {
                Event::Stop(kind, self.add_waiter(Pending { reply, plan: None }))
            }
            InstanceMessage::Release(dependent, reply) => {
                Event::Release(dependent, self.add_waiter(Pending { reply, plan: None }))
            }
            InstanceMessage::Pinned(_done) => return self.step(Event::Drift(None)),
            InstanceMessage::Report(Report::McpReady(service)) => {
                self.service = Some(service);
                self.step(Event::Ready(Readiness::Mcp));
                // The entry may have been edited since the plan was made.
                let Ok(entry) = store::load(&self.state, &self.id.server) else { return };
                Event::Edited(idle_limit(&entry))
            }
            InstanceMessage::Report(Report::Event(event)) => event,
            InstanceMessage::Edited(idle_limit) => Event::Edited(idle_limit),
        };
        self.step(event);
    }

    fn add_waiter(&mut self, pending: Pending) -> WaiterId {
        self.last_waiter += 1;
        self.pending.insert(self.last_waiter, pending);
        self.last_waiter
    }

    /// Publishes the new view before any reply, so that whoever gets a reply sees what it says.
    fn step(&mut self, event: Event) {
        let actions = self.lifecycle.borrow_mut().step(event, Instant::now());
        self.publish();
        for action in actions {
            self.carry_out(action);
        }
    }

    fn publish(&mut self) {
        let status = self.lifecycle.borrow().status();
        self.service.take_if(|_| status.state != State::Running);
        self.view.send_replace(View { status, service: self.service.clone() });
    }

    fn carry_out(&mut self, action: Action) {
        match (action, &self.service) {
            (Action::ResolvePlan(waiter), _) => {
                if let Some(plan) = self.pending.get_mut(&waiter).and_then(|pending| pending.plan.take()) {
                    self.in_background(async move { Event::PlanResolved(waiter, plan.await) });
                }
            }
            (Action::Launch(plan, purpose), _) => self.launch(plan, purpose),
            (Action::StopRun, _) => self.stop_run = None,
            (Action::Sweep(kind), _) => {
                let (state, server, folder) =
                    (self.state.clone(), self.id.server.clone(), self.folder.clone());
                self.in_background(async move {
                    let swept = sweep(&state, &server, &folder, kind).await;
                    Event::Ended(swept.map_or_else(RunResult::Stuck, |()| RunResult::Stopped))
                });
            }
            (Action::Reply(waiter, outcome), _) => {
                if let Some(pending) = self.pending.remove(&waiter) {
                    let _ = pending.reply.send(outcome.map(|reply| (reply, self.view.borrow().clone())));
                }
            }
            (Action::ReplyStopped { release, waiters, outcome }, _) => {
                self.reply_stopped(&release, &waiters, outcome)
            }
            (Action::RefuseCalls(fault), Some(service)) => service.mux.refuse_calls(fault),
            (Action::Relist, Some(service)) => service.mux.relist(),
            (Action::CloseIfIdle(limit), Some(service)) => {
                let wait = service.mux.close_if_idle(limit);
                self.step(Event::IdleChecked(wait));
            }
            (Action::RefuseCalls(_) | Action::Relist | Action::CloseIfIdle(_), None) => {
                unreachable!("the lifecycle asks for these only while an MCP server runs")
            }
            (Action::Log(event), _) => log(&self.id, event),
        }
    }

    fn launch(&mut self, plan: Arc<LaunchPlan>, purpose: Purpose) {
        let needs = start_needs(self.id.clone(), plan.clone(), self.find_need.clone());
        let run = self.new_run(plan, purpose);
        self.in_background(run::to_end(run, needs).map(Event::Ended));
    }

    fn new_run(&mut self, plan: Arc<LaunchPlan>, purpose: Purpose) -> Run {
        let (stop_run, stop) = oneshot::channel();
        self.stop_run = Some(stop_run);
        Run {
            state: self.state.clone(),
            id: self.id.clone(),
            folder: self.folder.clone(),
            plan,
            purpose,
            stop: stop.shared(),
            report: Box::new(self.reporter()),
            steady: self.run.clone(),
        }
    }

    fn reply_stopped(&mut self, release: &[ServerId], waiters: &[WaiterId], outcome: Result<()>) {
        let released = join_all(release.iter().map(|need| (self.find_need)(need).release(self.id.clone())));
        let waiters = Vec::from_iter(waiters.iter().filter_map(|waiter| self.pending.remove(waiter)));
        let view = self.view.borrow().clone();
        spawn_local(async move {
            released.await;
            for waiter in waiters {
                let _ = waiter.reply.send(outcome.clone().map(|()| (Reply::Stopped, view.clone())));
            }
        });
    }

    fn in_background(&self, work: impl Future<Output = Event> + 'static) {
        let report = self.reporter();
        spawn_local(async move { report(Report::Event(work.await)) });
    }

    /// A function that reports to this task. The task stays alive for as long as the function exists.
    fn reporter(&self) -> impl Fn(Report) + use<> {
        let messages = self.messages.upgrade();
        move |report| {
            if let Some(messages) = &messages {
                let _ = messages.send((InstanceMessage::Report(report), Busy::begin()));
            }
        }
    }
}

async fn start_needs(id: InstanceId, plan: Arc<LaunchPlan>, find_need: FindNeed) -> Result<()> {
    for (need, plan) in &plan.needs {
        let started = find_need(need).start(PlanSource::Known(Ok(plan.clone())), Some(id.clone())).await;
        started.map_err(|fault| Fault {
            message: format!("{} needs {need}, but {}", id.server, fault.message),
            ..fault.with_code(Code::StartFailed)
        })?;
    }
    Ok(())
}

/// Ends what an earlier supervisor has left of an instance.
async fn sweep(state: &StateDir, server: &ServerId, folder: &Path, kind: StopKind) -> Result<()> {
    if !claim::is_marked(folder) {
        return Ok(());
    }
    let stop_timeout = store::load(state, server).unwrap_or_default().stop_timeout.0;
    let claim = Claim::take(server, folder, stop_timeout).await?;
    match claim.vacate(stop_timeout).await {
        Err(_) if kind == StopKind::Forget => claim.unmark(),
        vacated => vacated,
    }
}

/// The names of the fields are those of `events.jsonl`.
fn log(id: &InstanceId, event: LogEvent) {
    let tool = id.server.as_str();
    let instance = id.key();
    match event {
        LogEvent::Spawned(pid) => tracing::info!(tool, instance, pid, "spawned"),
        LogEvent::Ready(pid) => tracing::info!(tool, instance, pid, "ready"),
        LogEvent::Stopped => tracing::info!(tool, instance, "stopped"),
        LogEvent::Crashed(fault) => tracing::info!(tool, instance, cause = fault.message, "crashed"),
        LogEvent::Failed(fault) => {
            tracing::info!(tool, instance, code = %fault.code, cause = fault.message, "failed")
        }
    }
}
