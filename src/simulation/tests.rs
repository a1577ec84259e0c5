//! Runs the simulation, and shows that it is repeatable, reaches every case and catches bugs.

use std::env;

use strum::VariantArray;

use super::bug::Bug;
use super::fault_kind::FaultKind;
use super::invariant::Invariant;
use super::round::{FAULTS_PER_ROUND, Failure, Round, rounds};
use super::tally::Tally;

const SEED: u64 = 1;
/// Of the short simulation.
const FAULTS: u64 = 10_000;
/// A planted bug must show within this many. A change of a core reshuffles the rounds, so this leaves much room.
const FAULTS_TO_CATCH: u64 = 100_000;

fn simulate(seed: u64, faults: u64) -> Tally {
    let mut tally = Tally::default();
    for round in rounds(seed, faults) {
        let report = Round { is_traced: faults <= FAULTS_PER_ROUND, ..round }.play();
        print!("{}", report.trace);
        if let Some(failure) = report.failure {
            panic!("{failure}");
        }
        tally.add(&report.tally);
    }
    tally
}

/// `bin/simulate` sets the variables.
#[test]
fn the_invariants_hold_under_every_kind_of_fault() {
    let setting = |name, default| {
        env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
    };
    let (seed, faults) = (setting("SIMULATION_SEED", SEED), setting("SIMULATION_FAULTS", FAULTS));
    let tally = simulate(seed, faults);
    println!("{faults} faults from seed {seed}:\n{tally}");
    assert_eq!(tally.get("FAULTS with calls open") + tally.get("FAULTS with no call open"), faults);
    if faults >= FAULTS {
        let effects = [
            "calls answered",
            "calls refused",
            "calls timed out",
            "calls with an unknown result",
            "gateways dropped as too slow",
            "processes stopped as idle",
            "questions",
        ];
        for case in FaultKind::VARIANTS.iter().map(<&str>::from).chain(effects) {
            assert!(tally.get(case) > 0, "the simulation has not reached: {case}");
        }
    }
}

#[test]
fn a_seed_decides_every_event_and_byte() {
    let trace = |seed| Round { seed, faults: FAULTS_PER_ROUND, bug: None, is_traced: true }.play().trace;
    let traces = Vec::from_iter((SEED..SEED + 4).map(trace));
    for (seed, first) in (SEED..).zip(&traces) {
        assert!(trace(seed) == *first, "seed {seed} has gone two ways");
    }
    assert!(traces[0] != traces[1]);
}

#[test]
fn the_command_in_a_failure_replays_it() {
    let bug = Bug::GatewayHasNoTimer;
    let failure = catch(bug, Invariant::CallEnds);
    let text = failure.to_string();
    let (seed, faults) = text.split_once("bin/simulate ").unwrap().1.split_once(' ').unwrap();
    let [round] = Vec::from_iter(rounds(seed.parse().unwrap(), faults.parse().unwrap())).try_into().unwrap();
    let replayed = Round { bug: Some(bug), is_traced: true, ..round }.play();
    assert_eq!(replayed.failure.unwrap().violation, failure.violation);
}

/// The first round in which `bug` breaks `invariant`. In another round it may break another invariant first.
fn catch(bug: Bug, invariant: Invariant) -> Failure {
    let failures =
        rounds(SEED, FAULTS_TO_CATCH).filter_map(|round| Round { bug: Some(bug), ..round }.play().failure);
    let mut others = Vec::new();
    for failure in failures {
        if failure.violation.invariant == invariant {
            let control = Round { bug: None, ..failure.round }.play().failure;
            assert!(control.is_none(), "the round fails without the bug too: {}", control.unwrap());
            return failure;
        }
        others.push(failure.violation);
    }
    panic!("{invariant:?} has not caught {bug:?}; other violations: {others:#?}")
}

macro_rules! planted {
    ($($test:ident: $bug:ident breaks $invariant:ident,)*) => {$(
        #[test]
        fn $test() {
            catch(Bug::$bug, Invariant::$invariant);
        }
    )*};
}

planted! {
    a_call_that_never_ends_is_caught: GatewayHasNoTimer breaks CallEnds,
    a_second_reply_is_caught: GatewayWritesFailuresTwice breaks CallEndsOnce,
    a_reply_to_another_client_is_caught: FramesGoToFirstClient breaks CallEndsAtItsClient,
    a_call_resent_after_a_crash_is_caught: RunClosesWithoutFailingCalls breaks CallRunsOnce,
    a_call_resent_after_the_supervisors_death_is_caught: GatewayTakesEveryEndAsOrderly breaks CallRunsOnce,
    a_false_refusal_is_caught: GatewayReportsUnknownAsRefused breaks RefusedCallHasNotRun,
    a_reply_lost_in_a_reload_is_caught: ReloadLosesUnreadOutput breaks FailureHasCause,
    a_server_that_does_not_recover_is_caught: InstanceKeepsRefusingCalls breaks FailureHasCause,
    a_start_before_the_old_process_has_gone_is_caught: RunEndsBeforeItsProcess breaks OneProcessPerInstance,
    a_start_beside_an_orphan_is_caught: RunIgnoresLock breaks OneProcessPerInstance,
    a_forgotten_waiter_is_caught: InstanceForgetsStopWaiters breaks WaiterGetsOneReply,
    a_second_reply_to_a_waiter_is_caught: InstanceRepliesTwice breaks WaiterGetsOneReply,
    a_process_that_never_stops_is_caught: InstanceNeverChecksIdleness breaks AllComesToRest,
}
