//! Drives a real [`Lifecycle`], as `supervisor/instance/task.rs` does.

use super::bug::Bug;
use super::clock::{MILLISECOND, Timer};
use super::event::{self, Attachment, Cause, Message, Request, RunEvent};
use super::invariant::Invariant;
use super::machine::{Machine, StartFailure};
use super::registry::{NEEDED, Place};
use super::run::Run;
use super::waiters::Asker;
use crate::fault::{Code, Fault};
use crate::supervisor::lifecycle::{
    Action, Event, Goal, Lifecycle, Purpose, Readiness, RunResult, StopKind, Waiter, WaiterId,
};

pub struct Instance {
    pub lifecycle: Lifecycle,
    /// From a launch or a sweep until the lifecycle hears of its end.
    pub run: Option<Run>,
    place: Place,
    timer: Timer,
}

impl Instance {
    pub fn new(machine: &Machine, place: Place) -> Self {
        let lifecycle = Lifecycle::new(machine.registry.instance_id(place));
        Self { lifecycle, run: None, place, timer: Timer::default() }
    }

    pub fn is_active(&self) -> bool {
        self.run.is_some() || self.lifecycle.status().state.is_active()
    }

    pub fn on_message(&mut self, machine: &mut Machine, message: Message) {
        let server = self.place.server;
        let event = match message {
            Message::Request(waiter, request) => self.event_for(machine, waiter, request),
            Message::PlanMade(waiter) if machine.fails_start(server, StartFailure::NoPlan) => {
                Event::PlanResolved(waiter, Err(Code::InvalidConfig.fault("it has no plan", "")))
            }
            Message::PlanMade(waiter) => {
                Event::PlanResolved(waiter, Ok(machine.registry.servers[server].plan.clone()))
            }
            Message::Join(waiter, pid) => {
                let Asker::Gateway(attempt) = machine.waiters.answer(waiter) else { unreachable!() };
                match self.run.as_mut().filter(|run| run.pid == pid) {
                    Some(run) => run.attach(machine, attempt),
                    None => _ = machine.clock.soon(event::Event::Attached(attempt, Attachment::Lost)),
                }
                return;
            }
            Message::Edited(idle_limit) => Event::Edited(Some(idle_limit)),
            Message::Drift(has_drifted) => Event::Drift(has_drifted.then(|| Fault::drifted("it", "a tool"))),
            Message::Timer if self.timer.fire(&machine.clock, self.lifecycle.next_deadline()) => Event::Timer,
            Message::Timer => return self.arm_timer(machine),
            Message::Spawned(pid) => Event::Spawned(pid),
            Message::Ready => Event::Ready(Readiness::Mcp),
            Message::Exiting => Event::Exiting,
            Message::Ended(cause) => {
                self.run = None;
                Event::Ended(result_of(cause))
            }
            Message::Run(pid, event) => {
                return self
                    .run
                    .iter_mut()
                    .filter(|run| run.pid == pid)
                    .for_each(|run| run.on_event(machine, event));
            }
        };
        self.step(machine, event);
    }

    fn event_for(&self, machine: &Machine, id: WaiterId, request: Request) -> Event {
        let server = &machine.registry.servers[self.place.server];
        let (goal, plan) = match request {
            Request::Stop => return Event::Stop(StopKind::Stop, id),
            Request::Release(dependent) => {
                return Event::Release(machine.registry.instance_id(dependent), id);
            }
            Request::Attach { may_start: true } => (Goal::Attach, None),
            Request::Attach { may_start: false } => (Goal::Attach, Some(Err(Fault::not_running(&server.id)))),
            Request::Start { dependent: None } => (Goal::Start { dependent: None }, None),
            Request::Start { dependent: Some(place) } => (
                Goal::Start { dependent: Some(machine.registry.instance_id(place)) },
                Some(Ok(server.plan.clone())),
            ),
            Request::Restart => (Goal::Restart, None),
            Request::Inspect => (Goal::Inspect, None),
        };
        Event::Request(Waiter { id, goal, plan })
    }

    fn step(&mut self, machine: &mut Machine, event: Event) {
        for action in self.lifecycle.step(event, machine.clock.now()) {
            self.carry_out(machine, action);
        }
        self.arm_timer(machine);
    }

    fn arm_timer(&mut self, machine: &mut Machine) {
        let event = event::Event::Instance(self.place, Message::Timer);
        self.timer.arm(&mut machine.clock, self.lifecycle.next_deadline(), event);
    }

    fn carry_out(&mut self, machine: &mut Machine, action: Action) {
        match action {
            Action::ResolvePlan(waiter) => {
                let delay = machine.clock.span(4 * MILLISECOND);
                machine.clock.after(delay, event::Event::Instance(self.place, Message::PlanMade(waiter)));
            }
            Action::Launch(_, purpose) => self.begin_run(machine, Some(purpose)),
            Action::Sweep(_) => self.begin_run(machine, None),
            Action::StopRun => machine.tell(self.place, Message::Run(self.run().pid, RunEvent::Stop)),
            Action::Reply(waiter, outcome) => {
                if outcome.is_err() && machine.has(Bug::InstanceRepliesTwice) {
                    self.reply(machine, waiter, outcome.as_ref().err().cloned());
                }
                self.reply(machine, waiter, outcome.err());
            }
            Action::ReplyStopped { .. } if machine.has(Bug::InstanceForgetsStopWaiters) => {}
            Action::ReplyStopped { release, waiters, .. } if release.is_empty() => {
                waiters.into_iter().for_each(|waiter| self.reply(machine, waiter, None))
            }
            Action::ReplyStopped { waiters, .. } => {
                machine.ask(Place::shared(NEEDED), Asker::Release(waiters), Request::Release(self.place))
            }
            Action::RefuseCalls(None) if machine.has(Bug::InstanceKeepsRefusingCalls) => {}
            Action::RefuseCalls(fault) => self.run().mux.refuse_calls(fault),
            Action::CloseIfIdle(limit) if machine.has(Bug::InstanceNeverChecksIdleness) => {
                self.step(machine, Event::IdleChecked(Some(limit)))
            }
            Action::CloseIfIdle(limit) => {
                let wait = self.run().close_if_idle(machine, limit);
                if wait.is_none() {
                    machine.ledger.tally.count("processes stopped as idle");
                }
                self.step(machine, Event::IdleChecked(wait));
            }
            Action::Relist | Action::Log(_) => {}
        }
    }

    fn begin_run(&mut self, machine: &mut Machine, purpose: Option<Purpose>) {
        if self.run.replace(Run::begin(machine, self.place, purpose)).is_some() {
            Invariant::OneProcessPerInstance.broken(format!("{:?} has two runs", self.place));
        }
    }

    fn run(&mut self) -> &mut Run {
        self.run.as_mut().expect("the lifecycle acts on a run only while there is one")
    }

    fn reply(&mut self, machine: &mut Machine, waiter: WaiterId, refusal: Option<Fault>) {
        match (machine.waiters.answer(waiter), refusal) {
            (Asker::Command, _) => {}
            (asker @ Asker::Gateway(_), None) => {
                let join = Message::Join(machine.waiters.add(asker), self.run().pid);
                machine.clock.soon(event::Event::Instance(self.place, join));
            }
            (Asker::Gateway(attempt), Some(fault)) => {
                machine.clock.soon(event::Event::Attached(attempt, Attachment::Refused(fault.into())));
            }
            (Asker::Run(place, pid), None) => machine.tell(place, Message::Run(pid, RunEvent::TryLock)),
            (Asker::Run(place, pid), Some(_)) => machine.tell(place, Message::Run(pid, RunEvent::NeedFailed)),
            (Asker::Release(waiters), _) => waiters.into_iter().for_each(|id| self.reply(machine, id, None)),
        }
    }
}

fn result_of(cause: Cause) -> RunResult {
    match cause {
        Cause::Stopped => RunResult::Stopped,
        Cause::Inspected => RunResult::Inspected(Box::default()),
        Cause::NeverReady => RunResult::NeverReady(Code::StartFailed.fault("it was never ready", "")),
        Cause::Crashed => RunResult::Crashed(Code::Crashed.fault("it crashed", "")),
    }
}
