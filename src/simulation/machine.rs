//! What all parts of a round share.

use std::collections::BTreeSet;

use super::bug::Bug;
use super::clock::Clock;
use super::event::{Event, Message, Pid, Request};
use super::ledger::Ledger;
use super::pipes::Pipes;
use super::registry::{Place, Registry, SERVERS};
use super::waiters::{Asker, Waiters};

/// How a start fails.
#[derive(Clone, Copy, PartialEq, strum::VariantArray)]
pub enum StartFailure {
    NoPlan,
    NoProgram,
    Exits,
    Refuses,
    Hangs,
}

pub struct Machine {
    pub clock: Clock,
    pub pipes: Pipes,
    pub registry: Registry,
    pub ledger: Ledger,
    pub waiters: Waiters,
    /// The instances whose lock is held for a process of a dead supervisor.
    pub locked: BTreeSet<Place>,
    /// What awaits the next start of each server.
    pub start_failures: [Option<StartFailure>; SERVERS.len()],
    last_pid: Pid,
    bug: Option<Bug>,
}

impl Machine {
    pub fn new(seed: u64, bug: Option<Bug>) -> Self {
        let mut clock = Clock::new(seed);
        Self {
            registry: Registry::draw(&mut clock.rng),
            clock,
            pipes: Pipes::default(),
            ledger: Ledger::default(),
            waiters: Waiters::default(),
            locked: BTreeSet::new(),
            start_failures: Default::default(),
            last_pid: 0,
            bug,
        }
    }

    pub fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    pub fn new_pid(&mut self) -> Pid {
        self.last_pid += 1;
        self.last_pid
    }

    /// Whether this start of `server` fails in this way.
    pub fn fails_start(&mut self, server: usize, how: StartFailure) -> bool {
        self.start_failures[server].take_if(|due| *due == how).is_some()
    }

    /// Puts a message in an instance's queue.
    pub fn tell(&mut self, place: Place, message: Message) {
        self.clock.in_order(Event::Instance(place, message));
    }

    pub fn ask(&mut self, place: Place, asker: Asker, request: Request) {
        let waiter = self.waiters.add(asker);
        self.tell(place, Message::Request(waiter, request));
    }
}
