//! The transitions of a lifecycle.

mod properties;

use super::*;
use crate::config::entry::{Entry, Start};

const SECOND: Duration = Duration::from_secs(1);
const START: Goal = Goal::Start { dependent: None };

type Plan = Option<Result<Arc<LaunchPlan>>>;

fn server(name: &str) -> ServerId {
    name.parse().unwrap()
}

fn plan(entry: Entry) -> Arc<LaunchPlan> {
    Arc::new(LaunchPlan { entry, ..LaunchPlan::default() })
}

fn known(entry: Entry) -> Plan {
    Some(Ok(plan(entry)))
}

fn fault(code: Code) -> Fault {
    code.fault("it failed", "")
}

fn needing() -> Arc<LaunchPlan> {
    Arc::new(LaunchPlan {
        entry: on_demand(),
        needs: vec![(server("tmux"), Arc::default())],
        ..LaunchPlan::default()
    })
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

    fn request(&mut self, id: WaiterId, goal: Goal, plan: Plan) -> Vec<String> {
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
fn the_first_request_makes_the_one_plan_and_launches_the_one_process() {
    let mut it = Fixture::new();
    assert_eq!(it.request(1, START, None), ["plan 1"]);
    assert_eq!(it.state(), State::Starting);
    assert!(it.request(2, START, known(Entry::default())).is_empty());
    assert!(it.request(3, Goal::Attach, None).is_empty());
    assert_eq!(it.step(Event::PlanResolved(1, Ok(plan(Entry::default())))), ["launch Serve"]);
    it.step(Event::Spawned(7));
    assert_eq!((it.state(), it.lifecycle.status().pid), (State::Starting, Some(7)));
    assert_eq!(it.step(Event::Ready(Readiness::Mcp)), ["1: launched", "2: running", "3: running"]);
    assert_eq!(it.request(4, Goal::Attach, None), ["4: running"]);
}

#[test]
fn a_call_that_may_start_nothing_joins_the_start_before_it() {
    let mut it = Fixture::new().running(START, Entry::default());
    it.step(Event::Stop(StopKind::Stop, 1));
    it.request(2, START, None);
    it.request(3, Goal::Attach, Some(Err(fault(Code::ToolUnavailable))));
    assert_eq!(it.step(Event::Ended(RunResult::Stopped)), ["plan 2", "[1]: stopped"]);
    it.step(Event::PlanResolved(2, Ok(plan(Entry::default()))));
    assert_eq!(it.step(Event::Ready(Readiness::Mcp)), ["2: launched", "3: running"]);
}

#[test]
fn a_restart_stops_nothing_without_a_plan_and_yields_to_a_later_stop() {
    let mut it = Fixture::new().running(START, Entry::default());
    assert_eq!(it.request(1, Goal::Restart, None), ["plan 1"]);
    assert_eq!(it.step(Event::PlanResolved(1, Err(fault(Code::StartFailed)))), ["1: START_FAILED"]);
    assert_eq!(it.state(), State::Running);

    it.request(2, Goal::Restart, None);
    assert_eq!(it.step(Event::Stop(StopKind::Stop, 3)), ["2: START_FAILED", "stop run"]);
    assert!(it.step(Event::PlanResolved(2, Ok(plan(Entry::default())))).is_empty());
    assert_eq!(it.step(Event::Ended(RunResult::Stopped)), ["[3]: stopped"]);
}

#[test]
fn a_plan_that_cannot_be_made_leaves_the_state_as_it_was() {
    let mut it = Fixture::new();
    it.request(1, START, None);
    assert_eq!(it.step(Event::PlanResolved(1, Err(fault(Code::InvalidConfig)))), ["1: INVALID_CONFIG"]);
    assert_eq!(it.state(), State::Stopped);
}

#[test]
fn a_plan_that_arrives_after_a_stop_launches_nothing() {
    let mut it = Fixture::new();
    it.request(1, Goal::Attach, None);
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
    it.step(Event::Stop(StopKind::Stop, 1));
    it.request(2, START, None);
    let ended = it.step(Event::Ended(RunResult::Stuck(fault(Code::IdentityUncertain))));
    assert_eq!(ended, ["2: IDENTITY_UNCERTAIN", "[1]: IDENTITY_UNCERTAIN"]);
}

#[test]
fn needs_stay_up_while_a_start_waits_and_are_released_at_rest() {
    let mut it = Fixture::new();
    it.request(1, START, Some(Ok(needing())));
    it.step(Event::Ready(Readiness::Mcp));
    assert_eq!(it.request(2, Goal::Restart, Some(Ok(needing()))), ["stop run"]);
    assert_eq!(it.step(Event::Ended(RunResult::Stopped)), ["launch Serve"]);

    it.step(Event::Stop(StopKind::Stop, 3));
    it.request(4, START, None);
    assert_eq!(it.step(Event::Ended(RunResult::Stopped)), ["plan 4", "[3]: stopped"]);
    let refused = it.step(Event::PlanResolved(4, Err(fault(Code::InvalidConfig))));
    assert_eq!(refused, ["4: INVALID_CONFIG", "release tmux, []: stopped"]);
}

#[test]
fn a_dependent_that_leaves_during_the_start_does_not_keep_the_server_up() {
    let [a, b] = ["a", "b"].map(|name| InstanceId::shared(&server(name)));
    let mut it = Fixture::new();
    it.step(Event::Stop(StopKind::Stop, 0));
    it.request(1, Goal::Start { dependent: Some(a.clone()) }, known(Entry::default()));
    it.request(2, Goal::Start { dependent: Some(b.clone()) }, known(Entry::default()));
    assert_eq!(it.step(Event::Release(a, 3)), ["1: START_FAILED", "3: done"]);
    it.step(Event::Ended(RunResult::Stopped));
    it.step(Event::Ready(Readiness::Mcp));
    assert_eq!(it.step(Event::Release(b, 4)), ["stop run"]);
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
    it.request(1, START, None);
    assert_eq!(it.step(Event::Release(a, 2)), ["2: done"]);
}

#[test]
fn crashes_are_retried_with_backoff_and_the_fifth_needs_a_command() {
    let mut it = Fixture::new().running(START, on_demand());
    for seconds in [1, 2, 4, 8] {
        it.crash();
        assert_eq!(it.lifecycle.next_deadline(), Some(it.now + seconds * SECOND));
        assert!(it.request(1, Goal::Attach, None).is_empty());
        assert_eq!(it.time_out(), ["launch Serve"]);
        assert_eq!(it.step(Event::Ready(Readiness::Mcp)), ["1: running"]);
    }
    it.crash();
    assert_eq!((it.state(), it.lifecycle.next_deadline()), (State::Failed, None));
    assert_eq!(it.request(2, Goal::Attach, None), ["2: CRASHED"]);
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
    it.step(Event::Ended(RunResult::Stopped));
    it.request(1, Goal::Attach, known(on_demand()));
    it.step(Event::Ready(Readiness::Mcp));
    it.crash();
    it.request(2, Goal::Attach, None);
    assert_eq!(it.time_out(), ["launch Serve"]);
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

#[test]
fn a_restart_launches_its_own_plan_although_an_earlier_waiter_has_an_older_one() {
    let mut it = Fixture::new();
    it.request(0, START, known(Entry::default()));
    it.request(1, Goal::Restart, known(on_demand()));
    it.step(Event::Ended(RunResult::Stopped));
    assert_eq!(it.lifecycle.status().plan.unwrap().entry.start, Start::OnDemand);
    assert_eq!(it.step(Event::Ready(Readiness::Mcp)), ["1: launched", "0: running"]);
}

#[test]
fn a_call_waits_for_one_attempt_of_a_server_that_cannot_come_back() {
    let mut it = Fixture::new().running(START, Entry { retry: Retry::Forever, ..Entry::default() });
    it.crash();
    it.request(1, Goal::Attach, None);
    assert_eq!(it.time_out(), ["launch Serve"]);
    assert_eq!(it.step(Event::Ended(RunResult::NeverReady(fault(Code::StartFailed)))), ["1: START_FAILED"]);
    assert!(it.lifecycle.is_settled() && it.lifecycle.next_deadline().is_some());
}
