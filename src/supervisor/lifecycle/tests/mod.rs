//! The transitions of a lifecycle, and what holds under any order of events.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::config::entry::{Entry, Start};

const SECOND: Duration = Duration::from_secs(1);
const START: Goal = Goal::Start { dependent: None };

fn server(name: &str) -> ServerId {
    name.parse().unwrap()
}

fn plan(entry: Entry) -> Arc<LaunchPlan> {
    Arc::new(LaunchPlan { entry, ..LaunchPlan::default() })
}

fn known(entry: Entry) -> PlanState {
    PlanState::Resolved(Ok(plan(entry)))
}

fn fault(code: Code) -> Fault {
    code.fault("it failed", "")
}

fn on_demand() -> Entry {
    Entry { start: Start::OnDemand, ..Entry::default() }
}

/// An action in a few words; `None` for one that has no effect to check.
fn describe(action: &Action) -> Option<String> {
    Some(match action {
        Action::ResolvePlan(id) => format!("plan {id}"),
        Action::Launch(_, purpose) => format!("launch {purpose:?}"),
        Action::StopRun => "stop run".into(),
        Action::Sweep(kind) => format!("sweep {kind:?}"),
        Action::Reply(id, Ok(Reply::Launched)) => format!("{id}: launched"),
        Action::Reply(id, Ok(Reply::Running)) => format!("{id}: running"),
        Action::Reply(id, Ok(Reply::Inspected(_))) => format!("{id}: inspected"),
        Action::Reply(id, Ok(Reply::Stopped)) => format!("{id}: done"),
        Action::Reply(id, Err(fault)) => format!("{id}: {}", fault.code),
        Action::ReplyStopped { release, waiters, .. } if release.is_empty() && waiters.is_empty() => {
            return None;
        }
        Action::ReplyStopped { release, waiters, outcome } => {
            let release = String::from_iter(release.iter().map(|need| format!("release {need}, ")));
            let outcome = outcome.as_ref().map_or_else(|fault| fault.code.to_string(), |()| "stopped".into());
            format!("{release}{waiters:?}: {outcome}")
        }
        Action::RefuseCalls(fault) => format!("refuse {:?}", fault.as_ref().map(|fault| fault.code)),
        Action::Relist => "relist".into(),
        Action::CloseIfIdle(_) => "close if idle".into(),
        Action::Log(_) => return None,
    })
}

struct Fixture {
    lifecycle: Lifecycle,
    now: Instant,
}

impl Fixture {
    fn of(id: InstanceId) -> Self {
        Self { lifecycle: Lifecycle::new(id), now: Instant::now() }
    }

    fn new() -> Self {
        Self::of(InstanceId::shared(&server("t")))
    }

    fn running(mut self, goal: Goal, entry: Entry) -> Self {
        self.request(0, goal, known(entry));
        self.step(Event::Spawned(7));
        assert_eq!(self.step(Event::Ready(Readiness::Mcp)), ["0: launched"]);
        self
    }

    fn step(&mut self, event: Event) -> Vec<String> {
        self.lifecycle.step(event, self.now).iter().filter_map(describe).collect()
    }

    fn request(&mut self, id: WaiterId, goal: Goal, plan: PlanState) -> Vec<String> {
        self.step(Event::Request(Waiter { id, goal, plan }))
    }

    fn crash(&mut self) -> Vec<String> {
        self.step(Event::Exiting);
        self.step(Event::Ended(RunResult::Crashed(fault(Code::Crashed))))
    }

    /// Moves the clock to the next deadline.
    fn time_out(&mut self) -> Vec<String> {
        self.now = self.lifecycle.next_deadline().unwrap();
        self.step(Event::Timer)
    }

    fn state(&self) -> State {
        self.lifecycle.status().state
    }
}

#[test]
fn many_requests_launch_one_process_and_only_one_has_launched_it() {
    let mut it = Fixture::new();
    assert_eq!(it.request(1, START, known(Entry::default())), ["launch Serve"]);
    assert!(it.request(2, START, known(Entry::default())).is_empty());
    assert!(it.request(3, Goal::Attach, PlanState::Unresolved).is_empty());
    it.step(Event::Spawned(7));
    assert_eq!((it.state(), it.lifecycle.status().pid), (State::Starting, Some(7)));
    assert_eq!(it.step(Event::Ready(Readiness::Mcp)), ["1: launched", "2: running", "3: running"]);
    assert_eq!(it.state(), State::Running);
}

#[test]
fn a_plan_is_made_only_for_a_launch() {
    let mut it = Fixture::new();
    assert_eq!(it.request(1, Goal::Attach, PlanState::Unresolved), ["plan 1"]);
    assert_eq!(it.state(), State::Starting);
    assert_eq!(it.step(Event::PlanResolved(1, Ok(plan(on_demand())))), ["launch Serve"]);
    it.step(Event::Ready(Readiness::Mcp));
    assert_eq!(it.request(2, Goal::Attach, PlanState::Unresolved), ["2: running"]);
}

#[test]
fn a_plan_that_cannot_be_made_leaves_the_state_as_it_was() {
    let mut it = Fixture::new();
    it.request(1, START, PlanState::Unresolved);
    assert_eq!(it.step(Event::PlanResolved(1, Err(fault(Code::InvalidConfig)))), ["1: INVALID_CONFIG"]);
    assert_eq!(it.state(), State::Stopped);
}

#[test]
fn a_plan_that_arrives_after_a_stop_launches_nothing() {
    let mut it = Fixture::new();
    it.request(1, Goal::Attach, PlanState::Unresolved);
    assert_eq!(it.step(Event::Stop(StopKind::Stop, 2)), ["1: START_FAILED", "sweep Stop"]);
    assert_eq!(it.step(Event::Ended(RunResult::Stopped)), ["[2]: stopped"]);
    assert!(it.step(Event::PlanResolved(1, Ok(plan(on_demand())))).is_empty());
    assert_eq!(it.state(), State::Stopped);
}

#[test]
fn a_stop_is_answered_only_once_the_tree_has_gone() {
    let mut it = Fixture::new().running(START, Entry::default());
    assert_eq!(it.step(Event::Stop(StopKind::Stop, 1)), ["stop run"]);
    assert!(it.step(Event::Stop(StopKind::Stop, 2)).is_empty());
    assert_eq!(it.state(), State::Stopping);
    assert_eq!(it.step(Event::Ended(RunResult::Stopped)), ["[1, 2]: stopped"]);
    assert_eq!(it.lifecycle.status().evidence, Evidence::ProcessTreeGone);
}

#[test]
fn a_tree_that_does_not_end_fails_the_stop_and_the_start_behind_it() {
    let mut it = Fixture::new().running(START, Entry::default());
    it.step(Event::Stop(StopKind::Restart, 1));
    it.request(2, START, known(Entry::default()));
    let ended = it.step(Event::Ended(RunResult::Stuck(fault(Code::IdentityUncertain))));
    assert_eq!(ended, ["2: IDENTITY_UNCERTAIN", "[1]: IDENTITY_UNCERTAIN"]);
}

#[test]
fn a_restart_keeps_what_the_server_needs_and_a_stop_releases_it() {
    let needing =
        Arc::new(LaunchPlan { needs: vec![(server("tmux"), Arc::default())], ..LaunchPlan::default() });
    let mut it = Fixture::new();
    it.request(1, START, PlanState::Resolved(Ok(needing.clone())));
    it.step(Event::Ready(Readiness::Mcp));
    it.step(Event::Stop(StopKind::Restart, 2));
    assert!(it.request(3, START, PlanState::Resolved(Ok(needing))).is_empty());
    assert_eq!(it.step(Event::Ended(RunResult::Stopped)), ["launch Serve", "[2]: stopped"]);
    it.step(Event::Stop(StopKind::Stop, 4));
    assert_eq!(it.step(Event::Ended(RunResult::Stopped)), ["release tmux, [4]: stopped"]);
}

#[test]
fn a_needed_server_stops_with_its_last_dependent_unless_it_is_wanted_itself() {
    let [a, b] = ["a", "b"].map(|name| InstanceId::shared(&server(name)));
    let for_a = Goal::Start { dependent: Some(a.clone()) };
    let mut it = Fixture::new().running(for_a.clone(), Entry::default());
    it.request(1, Goal::Start { dependent: Some(b.clone()) }, known(Entry::default()));
    assert_eq!(it.step(Event::Release(a.clone(), 2)), ["2: done"]);
    assert_eq!(it.step(Event::Release(b, 3)), ["stop run"]);

    let mut it = Fixture::new().running(for_a, Entry::default());
    it.request(1, START, PlanState::Unresolved);
    assert_eq!(it.step(Event::Release(a, 2)), ["2: done"]);
}

#[test]
fn crashes_are_retried_with_backoff_and_the_fifth_needs_a_command() {
    let mut it = Fixture::new().running(START, on_demand());
    for seconds in [1, 2, 4, 8] {
        it.crash();
        assert_eq!(it.lifecycle.next_deadline(), Some(it.now + seconds * SECOND));
        assert!(it.request(1, Goal::Attach, PlanState::Unresolved).is_empty());
        assert_eq!(it.time_out(), ["launch Serve"]);
        assert_eq!(it.step(Event::Ready(Readiness::Mcp)), ["1: running"]);
    }
    it.crash();
    assert_eq!((it.state(), it.lifecycle.next_deadline()), (State::Failed, None));
    assert_eq!(it.request(2, Goal::Attach, PlanState::Unresolved), ["2: CRASHED"]);
    assert_eq!(it.request(3, START, known(on_demand())), ["launch Serve"]);
}

#[test]
fn a_server_that_is_retried_forever_never_fails() {
    let mut it = Fixture::new().running(START, Entry { retry: Retry::Forever, ..Entry::default() });
    it.crash();
    for _ in 0..20 {
        assert_eq!(it.time_out(), ["launch Serve"]);
        it.step(Event::Ended(RunResult::NeverReady(fault(Code::StartFailed))));
        assert_eq!(it.state(), State::Starting);
    }
}

#[test]
fn a_crash_during_a_stop_is_not_retried() {
    let mut it = Fixture::new().running(START, Entry::default());
    it.step(Event::Exiting);
    it.step(Event::Stop(StopKind::Stop, 1));
    assert_eq!(it.crash(), ["[1]: stopped"]);
    assert_eq!((it.state(), it.lifecycle.next_deadline()), (State::Stopped, None));
}

#[test]
fn the_process_of_one_client_is_restarted_only_for_a_call() {
    let id = InstanceId::serving(&server("t"), Share::Client, "me", "/".as_ref());
    let mut it = Fixture::of(id).running(Goal::Attach, on_demand());
    it.crash();
    assert_eq!(it.time_out(), ["sweep Stop"]);
}

#[test]
fn an_idle_server_stops_only_after_its_mux_has_closed() {
    let mut it = Fixture::new().running(Goal::Attach, on_demand());
    assert_eq!(it.time_out(), ["close if idle"]);
    assert!(it.step(Event::IdleChecked(Some(SECOND))).is_empty());
    assert_eq!(it.lifecycle.next_deadline(), Some(it.now + SECOND));
    it.time_out();
    assert_eq!(it.step(Event::IdleChecked(None)), ["stop run"]);
}

#[test]
fn a_drift_refuses_calls_until_it_is_cleared() {
    let mut it = Fixture::new().running(START, Entry::default());
    assert_eq!(it.step(Event::Drift(Some(fault(Code::SchemaDrift)))), ["refuse Some(SchemaDrift)"]);
    assert_eq!(it.step(Event::Edited(None)), ["relist"]);
    assert_eq!(it.step(Event::Drift(None)), ["refuse None"]);
    assert_eq!(it.lifecycle.status().error, None);
}

#[test]
fn an_inspection_outlives_a_failed_start_and_is_refused_only_once_its_tree_has_gone() {
    let mut it = Fixture::new();
    it.request(1, START, known(Entry::default()));
    it.request(2, Goal::Inspect, known(Entry::default()));
    let failed = it.step(Event::Ended(RunResult::NeverReady(fault(Code::SchemaDrift))));
    assert_eq!(failed, ["1: SCHEMA_DRIFT", "launch Inspect"]);
    assert_eq!(it.step(Event::Stop(StopKind::Stop, 3)), ["stop run"]);
    assert_eq!(it.step(Event::Ended(RunResult::Stopped)), ["2: START_FAILED", "[3]: stopped"]);
}

/// Stands in for the driver, and checks each action against what a driver would have under way.
struct Model {
    it: Fixture,
    /// How many replies each waiter has had.
    replies: BTreeMap<WaiterId, usize>,
    plans: Vec<WaiterId>,
    work: Work,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    None,
    Starting,
    Inspecting,
    Ready,
    Ending,
}

impl Model {
    fn new_waiter(&mut self) -> WaiterId {
        let id = self.replies.len() as WaiterId;
        self.replies.insert(id, 0);
        id
    }

    fn request(&mut self, goal: Goal, choice: usize) {
        let plan = match choice % 3 {
            0 => known(on_demand()),
            1 => PlanState::Resolved(Err(fault(Code::ToolUnavailable))),
            _ => PlanState::Unresolved,
        };
        let id = self.new_waiter();
        self.step(Event::Request(Waiter { id, goal, plan }));
    }

    fn step(&mut self, event: Event) {
        for action in self.it.lifecycle.step(event, self.it.now) {
            match action {
                Action::ResolvePlan(id) => self.plans.push(id),
                Action::Launch(_, Purpose::Serve) => self.begin(Work::Starting),
                Action::Launch(_, Purpose::Inspect) => self.begin(Work::Inspecting),
                Action::Sweep(_) => self.begin(Work::Ending),
                Action::StopRun => assert_ne!(mem::replace(&mut self.work, Work::Ending), Work::None),
                Action::Reply(id, outcome) => {
                    if let Ok(Reply::Launched | Reply::Running) = outcome {
                        assert_eq!(self.work, Work::Ready);
                    }
                    *self.replies.get_mut(&id).unwrap() += 1;
                }
                Action::ReplyStopped { waiters, .. } => {
                    for id in waiters {
                        *self.replies.get_mut(&id).unwrap() += 1;
                    }
                }
                Action::RefuseCalls(_) | Action::Relist | Action::CloseIfIdle(_) => {
                    assert_eq!(self.work, Work::Ready)
                }
                Action::Log(_) => {}
            }
        }
        assert_eq!(self.it.state() == State::Running, self.work == Work::Ready);
    }

    fn begin(&mut self, work: Work) {
        assert_eq!(mem::replace(&mut self.work, work), Work::None, "two runs at once");
    }

    fn resolve_plan(&mut self, choice: usize) {
        if !self.plans.is_empty() {
            let id = self.plans.remove(choice % self.plans.len());
            let plan = if choice == 0 { Err(fault(Code::InvalidConfig)) } else { Ok(plan(on_demand())) };
            self.step(Event::PlanResolved(id, plan));
        }
    }

    /// The run or sweep makes its next report.
    fn advance(&mut self, choice: usize) {
        let (work, event) = match (self.work, choice) {
            (Work::None, _) => return,
            (Work::Starting, 2..) => (Work::Ready, Event::Ready(Readiness::Mcp)),
            (Work::Starting | Work::Inspecting, _) => {
                (Work::None, Event::Ended(RunResult::NeverReady(fault(Code::StartFailed))))
            }
            (Work::Ready, _) => (Work::Ending, Event::Exiting),
            // A report that was on its way when the run was told to stop.
            (Work::Ending, 0) => (Work::Ending, Event::Ready(Readiness::Mcp)),
            (Work::Ending, 1) => (Work::None, Event::Ended(RunResult::Stuck(fault(Code::IdentityUncertain)))),
            (Work::Ending, 2) => (Work::None, Event::Ended(RunResult::Stopped)),
            (Work::Ending, _) => (Work::None, Event::Ended(RunResult::Crashed(fault(Code::Crashed)))),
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
    fn under_any_order_one_process_runs_at_most_and_every_waiter_gets_one_reply(
        steps in prop::collection::vec((0..14_u8, 0..6_usize), 0..150),
    ) {
        let dependent = InstanceId::shared(&server("dependent"));
        let mut model = Model { it: Fixture::new(), replies: BTreeMap::new(), plans: Vec::new(), work: Work::None };
        for (step, choice) in steps {
            match step {
                0 => model.request(START, choice),
                1 => model.request(Goal::Start { dependent: Some(dependent.clone()) }, 0),
                2 => model.request(Goal::Attach, choice),
                3 => model.request(Goal::Inspect, choice),
                4 => {
                    let waiter = model.new_waiter();
                    model.step(Event::Stop([StopKind::Stop, StopKind::Forget, StopKind::Restart][choice % 3], waiter));
                }
                5 => {
                    let waiter = model.new_waiter();
                    model.step(Event::Release(dependent.clone(), waiter));
                }
                6 => model.resolve_plan(choice),
                7 => model.time_out(),
                8 => model.step(Event::IdleChecked((choice > 2).then_some(SECOND))),
                9 => model.step(Event::Drift((choice > 2).then(|| fault(Code::SchemaDrift)))),
                _ => model.advance(choice),
            }
        }
        // From here nothing new is asked, and all that is under way completes.
        for _ in 0..2 * model.replies.len() + 2 {
            model.resolve_plan(1);
            if model.work != Work::Ready {
                model.advance(2);
                model.time_out();
            }
        }
        prop_assert!(model.replies.values().all(|&count| count == 1), "{:?}", model.replies);
    }
}
