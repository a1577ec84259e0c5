//! The requests that a server has yet to answer, by the ids that it knows them under. No I/O.
//!
//! Ids come from one counter and are never used again, so a late reply finds nobody, not somebody else.

use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Unanswered;
use crate::control::frame::CANCEL_GRACE;

pub type ClientId = u64;

pub enum Waiter {
    /// `call` is the client's own number for it.
    Client {
        client: ClientId,
        call: u64,
    },
    Own {
        method: &'static str,
        reply: oneshot::Sender<Result<String, Unanswered>>,
    },
    /// A subscription to this URI.
    Topic(String),
    Nobody,
}

#[derive(Debug, PartialEq)]
pub enum Owner {
    Nobody,
    Only(ClientId),
    Unclear,
}

struct Cancelled {
    id: u64,
    client: ClientId,
    at: Instant,
}

#[derive(Default)]
pub struct Calls {
    last_id: u64,
    open: FxHashMap<u64, Waiter>,
    cancelled: Vec<Cancelled>,
}

impl Calls {
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn open(&mut self, waiter: Waiter) -> u64 {
        let id = self.next_id();
        self.open.insert(id, waiter);
        id
    }

    pub fn get(&self, id: u64) -> Option<&Waiter> {
        self.open.get(&id)
    }

    pub fn close(&mut self, id: u64) -> Option<Waiter> {
        let waiter = self.open.remove(&id);
        if waiter.is_none() {
            self.cancelled.retain(|cancelled| cancelled.id != id);
        }
        waiter
    }

    /// Closes one call of a client, or all of them, and returns the ids to cancel at the server.
    pub fn cancel(&mut self, client: ClientId, call: Option<u64>, now: Instant) -> Vec<u64> {
        let is_meant = |waiter: &Waiter| {
            waiter.client().is_some_and(|(c, n)| c == client && call.is_none_or(|call| call == n))
        };
        let ids: Vec<_> = self.open.extract_if(|_, waiter| is_meant(waiter)).map(|(id, _)| id).collect();
        self.cancelled
            .drain(..self.cancelled.partition_point(|cancelled| now - cancelled.at >= CANCEL_GRACE));
        self.cancelled.extend(ids.iter().map(|&id| Cancelled { id, client, at: now }));
        ids
    }

    /// Closes the requests of our own that nobody waits for any more.
    pub fn forget_abandoned(&mut self) {
        self.open.retain(|_, waiter| !matches!(waiter, Waiter::Own { reply, .. } if reply.is_closed()));
    }

    pub fn drain_clients(&mut self) -> Vec<(ClientId, u64)> {
        self.open.drain().filter_map(|(_, waiter)| waiter.client()).collect()
    }

    pub fn has_clients(&self) -> bool {
        self.open.values().any(|waiter| waiter.client().is_some())
    }

    /// Whose call has made the server say something that names no call.
    pub fn owner(&self, now: Instant) -> Owner {
        let recent = self.cancelled.iter().filter(|cancelled| now - cancelled.at < CANCEL_GRACE);
        let open = self.open.values().filter_map(|waiter| Some(waiter.client()?.0));
        let mut suspects = open.chain(recent.map(|cancelled| cancelled.client));
        match suspects.next() {
            None => Owner::Nobody,
            Some(first) if suspects.all(|other| other == first) => Owner::Only(first),
            Some(_) => Owner::Unclear,
        }
    }
}

impl Waiter {
    pub fn client(&self) -> Option<(ClientId, u64)> {
        match *self {
            Self::Client { client, call } => Some((client, call)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_request_ends_once_and_at_the_client_that_sent_it(
            steps in prop::collection::vec((0..5_u8, 0..3_u64, 0..40_u64), 0..200),
        ) {
            let (mut calls, now) = (Calls::default(), Instant::now());
            let (mut unfinished, mut counters) = (HashMap::new(), [0; 3]);
            for (step, client, number) in steps {
                match step {
                    0 | 1 => {
                        let call = counters[client as usize];
                        counters[client as usize] += 1;
                        let id = calls.open(Waiter::Client { client, call });
                        prop_assert!(unfinished.insert(id, (client, call)).is_none());
                    }
                    2 => prop_assert_eq!(calls.close(number).and_then(|w| w.client()), unfinished.remove(&number)),
                    _ => {
                        let call = (step == 3).then_some(number % 8);
                        let mut ids = calls.cancel(client, call, now);
                        let meant = unfinished.extract_if(|_, sent| sent.0 == client && call.is_none_or(|n| n == sent.1));
                        let mut expected: Vec<_> = meant.map(|(id, _)| id).collect();
                        ids.sort_unstable();
                        expected.sort_unstable();
                        prop_assert_eq!(ids, expected);
                    }
                }
            }
            let (mut left, mut expected) = (calls.drain_clients(), Vec::from_iter(unfinished.into_values()));
            left.sort_unstable();
            expected.sort_unstable();
            prop_assert_eq!(left, expected);
        }
    }

    #[test]
    fn a_cancelled_call_stays_a_suspect_until_it_is_answered_or_old() {
        let (mut calls, now) = (Calls::default(), Instant::now());
        let cancelled = calls.open(Waiter::Client { client: 1, call: 0 });
        calls.open(Waiter::Client { client: 2, call: 0 });
        calls.cancel(1, Some(0), now);
        assert_eq!((calls.owner(now), calls.owner(now + CANCEL_GRACE)), (Owner::Unclear, Owner::Only(2)));
        calls.close(cancelled);
        assert_eq!(calls.owner(now), Owner::Only(2));
    }
}
