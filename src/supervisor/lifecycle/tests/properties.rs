//! What holds of a lifecycle under any order of events.
//!
//! The model plays the driver, and checks each action against what a driver would have under way.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    None,
    Starting,
    Inspecting,
    Ready,
    Ending,
}

struct Model {
    it: Fixture,
    last_waiter: WaiterId,
    /// The waiters without a reply, and whether each could launch a process.
    unanswered: BTreeMap<WaiterId, bool>,
    plans: Vec<WaiterId>,
    work: Work,
    /// Whether a stop has come after the last request.
    is_stopped: bool,
    holds_needs: bool,
}

impl Model {
    fn send(&mut self, can_launch: bool, event: impl FnOnce(WaiterId) -> Event) {
        self.last_waiter += 1;
        self.unanswered.insert(self.last_waiter, can_launch);
        self.step(event(self.last_waiter));
    }

    fn request(&mut self, goal: Goal, choice: usize) {
        let plan = [Some(Ok(needing())), Some(Err(fault(Code::ToolUnavailable))), None][choice % 3].clone();
        self.is_stopped = false;
        self.send(choice % 3 != 1, |id| Event::Request(Waiter { id, goal, plan }));
    }

    fn step(&mut self, event: Event) {
        // Only these events give a reason to refuse a waiter that could launch a process.
        let may_refuse = matches!(event, Event::Stop(..) | Event::Release(..) | Event::IdleChecked(None))
            || matches!(event, Event::Ended(_) | Event::PlanResolved(_, Err(_)))
            || matches!(self.it.lifecycle.phase, Phase::Failed(_));
        let has_ended = matches!(event, Event::Ended(_));
        for action in self.it.lifecycle.step(event, self.it.now) {
            match action {
                Action::ResolvePlan(id) => self.plans.push(id),
                Action::Launch(_, purpose) => {
                    assert!(!self.is_stopped, "a launch after a stop");
                    self.holds_needs = true;
                    self.begin(if purpose == Purpose::Serve { Work::Starting } else { Work::Inspecting });
                }
                Action::Sweep(_) => self.begin(Work::Ending),
                Action::StopRun => assert_ne!(mem::replace(&mut self.work, Work::Ending), Work::None),
                Action::Reply(id, outcome) => {
                    let can_launch = self.unanswered.remove(&id).expect("a second reply");
                    match outcome {
                        Ok(Reply::Launched | Reply::Running) => assert_eq!(self.work, Work::Ready),
                        Ok(Reply::Inspected(_)) => assert!(has_ended),
                        Ok(Reply::Stopped) => {}
                        Err(fault) => assert!(may_refuse || !can_launch, "refused without cause: {fault}"),
                    }
                }
                Action::ReplyStopped { release, waiters, .. } => {
                    assert!(has_ended || waiters.is_empty(), "a stop is answered before its tree has gone");
                    assert!(release.is_empty() || self.work == Work::None, "a need is released while in use");
                    self.holds_needs &= release.is_empty();
                    for id in waiters {
                        self.unanswered.remove(&id).expect("a second reply");
                    }
                }
                Action::RefuseCalls(_) | Action::Relist | Action::CloseIfIdle(_) => {
                    assert_eq!(self.work, Work::Ready)
                }
                Action::Log(_) => {}
            }
        }
        assert_eq!(self.it.state() == State::Running, self.work == Work::Ready);
        assert!(self.it.state().is_active() || !self.holds_needs && self.unanswered.is_empty());
    }

    fn begin(&mut self, work: Work) {
        assert_eq!(mem::replace(&mut self.work, work), Work::None, "two runs at the same time");
    }

    fn resolve_plan(&mut self, choice: usize) {
        if !self.plans.is_empty() {
            let id = self.plans.remove(choice % self.plans.len());
            self.step(Event::PlanResolved(
                id,
                if choice == 0 { Err(fault(Code::InvalidConfig)) } else { Ok(needing()) },
            ));
        }
    }

    /// The run or sweep makes its next report.
    fn advance(&mut self, choice: usize) {
        let ended = |result| (Work::None, Event::Ended(result));
        let (work, event) = match (self.work, choice) {
            (Work::None, _) => return,
            (Work::Starting, 2..) => (Work::Ready, Event::Ready(Readiness::Mcp)),
            (Work::Inspecting, 2..) => ended(RunResult::Inspected(Box::default())),
            (Work::Starting | Work::Inspecting, _) => ended(RunResult::NeverReady(fault(Code::StartFailed))),
            (Work::Ready, _) => (Work::Ending, Event::Exiting),
            // This report was on its way when the run was told to stop.
            (Work::Ending, 0) => (Work::Ending, Event::Ready(Readiness::Mcp)),
            (Work::Ending, 1) => ended(RunResult::Stuck(fault(Code::IdentityUncertain))),
            (Work::Ending, 2) => ended(RunResult::Stopped),
            (Work::Ending, _) => ended(RunResult::Crashed(fault(Code::Crashed))),
        };
        self.work = work;
        self.step(event);
    }

    fn time_out(&mut self) {
        if let Some(deadline) = self.it.lifecycle.next_deadline() {
            self.it.now = self.it.now.max(deadline);
            self.step(Event::Timer);
        }
    }
}

proptest! {
    #[test]
    fn one_process_runs_at_most_none_follows_a_stop_and_every_waiter_gets_one_reply(
        steps in prop::collection::vec((0..16_u8, 0..6_usize), 0..150),
    ) {
        let dependent = |choice: usize| InstanceId::shared(&server(["a", "b"][choice % 2]));
        let mut model = Model {
            it: Fixture::new(),
            last_waiter: 0,
            unanswered: BTreeMap::new(),
            plans: Vec::new(),
            work: Work::None,
            is_stopped: true,
            holds_needs: false,
        };
        for (step, choice) in steps {
            match step {
                0 => model.request(START, choice),
                1 => model.request(Goal::Start { dependent: Some(dependent(choice)) }, 0),
                2 => model.request(Goal::Attach, choice),
                3 => model.request(Goal::Inspect, choice),
                4 => model.request(Goal::Restart, choice),
                5 => {
                    model.is_stopped = true;
                    model.send(false, |id| Event::Stop(StopKind::Stop, id));
                }
                6 => model.send(false, |id| Event::Release(dependent(choice), id)),
                7 | 8 => model.resolve_plan(choice),
                9 => model.time_out(),
                10 => model.step(Event::IdleChecked((choice > 2).then_some(SECOND))),
                11 => model.step(Event::Drift((choice > 2).then(|| fault(Code::SchemaDrift)))),
                _ => model.advance(choice),
            }
        }
        // From here nothing new is asked, and all that is under way succeeds.
        for _ in 0..2 * model.last_waiter + 2 {
            model.resolve_plan(1);
            if model.work != Work::Ready {
                model.advance(2);
                model.time_out();
            }
        }
        prop_assert!(model.unanswered.is_empty(), "{:?}", model.unanswered);
    }
}
