//! Simulated time, the events that lie ahead, and the random numbers that decide their order.

use std::time::{Duration, Instant};

use fastrand::Rng;

use super::event::Event;

/// Microseconds: a span, or a time since the round began.
pub type Micros = u64;
pub const MILLISECOND: Micros = 1000;
pub const SECOND: Micros = 1000 * MILLISECOND;

pub struct Clock {
    pub rng: Rng,
    pub time: Micros,
    /// Only differences from it matter.
    origin: Instant,
    /// The next event is last. Events of one time happen in the order in which they were scheduled.
    agenda: Vec<(Micros, Event)>,
    last_in_order: Micros,
}

impl Clock {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            time: 0,
            origin: Instant::now(),
            agenda: Vec::new(),
            last_in_order: 0,
        }
    }

    /// The time as the cores take it.
    pub fn now(&self) -> Instant {
        self.origin + Duration::from_micros(self.time)
    }

    pub fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    /// How long one hop takes. Now and then one takes long enough for a whole call to overtake it.
    pub fn latency(&mut self) -> Micros {
        let bits = self.rng.u64(..);
        (bits >> 4) % if bits & 15 == 0 { 8 * MILLISECOND } else { 400 }
    }

    /// A span of up to `longest`. Short ones are as likely as long ones, on a logarithmic scale from a millisecond.
    pub fn span(&mut self, longest: Micros) -> Micros {
        let halvings = self.rng.u32(..=(longest / MILLISECOND).ilog2());
        self.rng.u64(..=longest >> halvings)
    }

    pub fn at(&mut self, time: Micros, event: Event) {
        let index = self.agenda.partition_point(|(other, _)| *other > time);
        self.agenda.insert(index, (time, event));
    }

    pub fn after(&mut self, delay: Micros, event: Event) {
        self.at(self.time + delay, event);
    }

    /// Returns when the event will happen.
    pub fn soon(&mut self, event: Event) -> Micros {
        let time = self.time + self.latency();
        self.at(time, event);
        time
    }

    /// As [`Self::soon`], but behind every event that was scheduled this way before.
    pub fn in_order(&mut self, event: Event) {
        self.last_in_order = self.last_in_order.max(self.time + self.latency() / 4);
        self.at(self.last_in_order, event);
    }

    /// Moves on to the next event, or to `end` if none is due by then. Each event takes a microsecond.
    pub fn next_by(&mut self, end: Micros) -> Option<Event> {
        let next = self.agenda.pop_if(|(time, _)| *time <= end);
        self.time = next.as_ref().map_or(end, |(time, _)| *time).max(self.time + 1);
        next.map(|(_, event)| event)
    }

    pub fn pending(&self) -> Option<&Event> {
        self.agenda.last().map(|(_, event)| event)
    }

    pub fn cancel(&mut self, is_meant: impl Fn(&Event) -> bool) {
        self.agenda.retain(|(_, event)| !is_meant(event));
    }
}

/// Serves the deadlines of one core.
#[derive(Default)]
pub struct Timer(Option<Instant>);

impl Timer {
    /// Has `event` happen by `deadline`.
    pub fn arm(&mut self, clock: &mut Clock, deadline: Option<Instant>, event: Event) {
        if let Some(deadline) = deadline.filter(|&deadline| self.0.is_none_or(|armed| deadline < armed)) {
            self.0 = Some(deadline);
            clock.at((deadline - clock.origin).as_micros() as Micros + 1, event);
        }
    }

    /// The event has happened. Returns whether the core's present `deadline` has come.
    pub fn fire(&mut self, clock: &Clock, deadline: Option<Instant>) -> bool {
        let now = clock.now();
        self.0.take_if(|armed| *armed <= now);
        deadline.is_some_and(|deadline| deadline <= now)
    }
}
