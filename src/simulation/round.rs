//! A round: a new world, a storm of faults among calls, and the checks once it is over. Rounds share nothing, so a
//! failure is replayed without those before it.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use strum::VariantArray;

use super::bug::Bug;
use super::clock::{MILLISECOND, Micros, SECOND};
use super::event::Command;
use super::fault_kind::{FaultKind, Harm};
use super::inject::inject;
use super::invariant::{Invariant, Violation};
use super::machine::Machine;
use super::registry::{NEEDED, SERVERS};
use super::tally::Tally;
use super::world::World;
use crate::mcp::revision::Era;

pub const FAULTS_PER_ROUND: u64 = 250;
/// Enough for every stall, timeout and idle stop to run out, one after the other.
const SETTLING_TIME: Micros = 3600 * SECOND;

#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub seed: u64,
    pub faults: u64,
    pub bug: Option<Bug>,
    pub is_traced: bool,
}

pub struct Report {
    pub tally: Tally,
    pub trace: String,
    pub failure: Option<Failure>,
}

#[derive(Debug)]
pub struct Failure {
    pub round: Round,
    pub violation: Violation,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { round: Round { seed, faults, .. }, violation: Violation { invariant, detail } } = self;
        write!(f, "{invariant:?} is broken: {detail}\nReplay it, with a trace: bin/simulate {seed} {faults}")
    }
}

/// The rounds that have this many faults together. Their seeds count up from `seed`.
pub fn rounds(seed: u64, faults: u64) -> impl Iterator<Item = Round> {
    (0..faults.div_ceil(FAULTS_PER_ROUND)).map(move |index| Round {
        seed: seed.wrapping_add(index),
        faults: FAULTS_PER_ROUND.min(faults - index * FAULTS_PER_ROUND),
        bug: None,
        is_traced: false,
    })
}

impl Round {
    pub fn play(self) -> Report {
        let mut world = World::new(Machine::new(self.seed, self.bug), self.is_traced);
        let played = panic::catch_unwind(AssertUnwindSafe(|| {
            for era in [Era::Handshake, Era::Stateless, Era::Handshake, Era::Stateless] {
                world.add_client(era);
            }
            start_all(&mut world);
            storm(&mut world, self.faults);
            recover(&mut world);
            come_to_rest(&mut world);
        }));
        let failure = played.err().map(|payload| {
            // The panic has printed its own message.
            let panicked = |_| Violation { invariant: Invariant::NothingPanics, detail: "see above".into() };
            Failure {
                round: self,
                violation: payload.downcast().map_or_else(panicked, |violation| *violation),
            }
        });
        Report { tally: world.machine.ledger.tally, trace: world.trace.unwrap_or_default(), failure }
    }
}

/// With all kinds at once, the harsh ones would end most calls early, and would excuse every failure.
fn draw_kinds(machine: &mut Machine) -> Vec<FaultKind> {
    let rng = &mut machine.clock.rng;
    let worst = match rng.u8(..10) {
        0 => Harm::None,
        1..4 => Harm::Failure,
        _ => Harm::Timeout,
    };
    // Noise always finds a target, so every storm ends.
    let is_drawn = |kind: &FaultKind| kind.harm() <= worst && (*kind == FaultKind::Noise || rng.u8(..4) > 0);
    FaultKind::VARIANTS.iter().copied().filter(is_drawn).collect()
}

/// Makes calls, and aims each fault at the path of the latest one while that is under way.
fn storm(world: &mut World, faults: u64) {
    let kinds = draw_kinds(&mut world.machine);
    let mut injected = 0;
    while injected < faults {
        let server = world.machine.clock.rng.usize(..SERVERS.len());
        let mut client = call(world, server);
        while world.machine.clock.one_in(4) {
            client = call(world, server);
        }
        for _ in 0..world.machine.clock.rng.u64(1..=4).min(faults - injected) {
            let delay = world.machine.clock.rng.u64(..2 * MILLISECOND);
            world.wait(delay);
            let kind = kinds[world.machine.clock.rng.usize(..kinds.len())];
            let has_open_requests = world.machine.ledger.has_open_requests();
            if inject(world, kind, client, server).is_none() {
                continue;
            }
            injected += 1;
            world.note(format_args!("FAULT {kind:?}, for client {client} and server {server}"));
            let ledger = &mut world.machine.ledger;
            ledger.harm = ledger.harm.max(kind.harm());
            ledger.tally.count(kind.into());
            ledger.tally.count(if has_open_requests {
                "FAULTS with calls open"
            } else {
                "FAULTS with no call open"
            });
        }
        // Without such lulls, the next crash would end a lost call and so hide it.
        if world.machine.clock.one_in(12) {
            settle(world);
        } else {
            let pause = world.machine.clock.span(8 * SECOND);
            world.wait(pause);
        }
    }
}

/// Has any client call `server`, and returns that client.
fn call(world: &mut World, server: usize) -> usize {
    let index = world.machine.clock.rng.usize(..world.clients.len());
    let (&number, (client, _)) = world.clients.iter_mut().nth(index).unwrap();
    client.call(&mut world.machine, server);
    number
}

fn start_all(world: &mut World) {
    for server in 0..SERVERS.len() {
        world.supervisor.on_command(&mut world.machine, server, Command::Start);
    }
    world.wait(SECOND);
}

/// Once the storm has died down, each client must get a result from each server.
fn recover(world: &mut World) {
    settle(world);
    world.machine.ledger.harm = Harm::None;
    start_all(world);
    for (client, _) in world.clients.values_mut() {
        (0..SERVERS.len()).for_each(|server| client.call(&mut world.machine, server));
    }
    settle(world);
}

/// Lets all that is under way end. A server may stay down after that, but nothing is slow any more.
fn settle(world: &mut World) {
    world.wait(SETTLING_TIME);
    world.machine.start_failures.fill(None);
    world.machine.ledger.harm = world.machine.ledger.harm.min(Harm::Failure);
    world.machine.waiters.check_answered();
    world.machine.ledger.check_calls_ended();
    world.supervisor.check_no_calls();
    world.supervisor.check_stopped(|server| server == NEEDED || !world.machine.registry.is_on_demand(server));
    if let Some((number, _)) = world.clients.iter().find(|(_, (_, gateway))| gateway.is_busy()) {
        Invariant::AllComesToRest.broken(format!("the gateway of client {number} still has a call"));
    }
}

/// The on-demand servers must stop by themselves, although their clients stay.
fn come_to_rest(world: &mut World) {
    for server in 0..SERVERS.len() {
        if !world.machine.registry.is_on_demand(server) {
            world.supervisor.on_command(&mut world.machine, server, Command::Stop);
        }
    }
    settle(world);
    world.machine.ledger.check_processes_ended();
    world.supervisor.check_stopped(|_| false);
    if let Some(event) = world.machine.clock.pending() {
        Invariant::AllComesToRest.broken(format!("{event:?} is still to come"));
    }
}
