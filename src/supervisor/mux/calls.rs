//! The requests that a server has yet to answer, by the ids that the server knows.
//!
//! Ids come from one counter and are never reused, so a late reply finds no request instead of the wrong one.

use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::output::ClientId;
use crate::control::frame::CANCEL_GRACE;

/// Who gets the reply to a request.
#[derive(Clone, Serialize, Deserialize)]
pub enum Requester {
    /// `call` is the client's own number for the request.
    Client {
        client: ClientId,
        call: u64,
    },
    Supervisor,
    /// Every window that has sent `initialize`.
    Opening,
    /// The subscription to this URI.
    Topic(String),
    /// The subscription to changes of the lists.
    Lists,
    Nobody,
}

/// Which client can have caused a message that names no call.
#[derive(Debug, PartialEq)]
pub enum Owner {
    Nobody,
    Only(ClientId),
    Unclear,
}

#[derive(Clone, Serialize, Deserialize)]
struct Cancelled {
    id: u64,
    client: ClientId,
    #[serde(with = "crate::encoding")]
    at: Instant,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Calls {
    last_id: u64,
    open: FxHashMap<u64, Requester>,
    cancelled: Vec<Cancelled>,
    /// The windows' `subscriptions/listen`. They stay open, and all that they cause names them.
    listens: FxHashSet<u64>,
}

impl Calls {
    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn open(&mut self, requester: Requester) -> u64 {
        let id = self.next_id();
        self.open.insert(id, requester);
        id
    }

    pub fn get(&self, id: u64) -> Option<&Requester> {
        self.open.get(&id)
    }

    pub fn mark_as_listen(&mut self, id: u64) {
        if self.listens.insert(id) {
            self.listens.retain(|id| self.open.contains_key(id));
        }
    }

    pub fn close(&mut self, id: u64) -> Option<Requester> {
        let requester = self.open.remove(&id);
        if requester.is_none() {
            self.cancelled.retain(|cancelled| cancelled.id != id);
        }
        requester
    }

    /// Closes one call of a client, or all of them, and returns the ids to cancel at the server.
    pub fn cancel(&mut self, client: ClientId, call: Option<u64>, now: Instant) -> Vec<u64> {
        let is_meant = |requester: &Requester| {
            requester.client().is_some_and(|(c, n)| c == client && call.is_none_or(|call| call == n))
        };
        let ids: Vec<_> =
            self.open.extract_if(|_, requester| is_meant(requester)).map(|(id, _)| id).collect();
        self.cancelled
            .drain(..self.cancelled.partition_point(|cancelled| now - cancelled.at >= CANCEL_GRACE));
        self.cancelled.extend(ids.iter().map(|&id| Cancelled { id, client, at: now }));
        ids
    }

    /// Closes every request, and returns the calls of clients among them.
    pub fn drain(&mut self) -> Vec<(ClientId, u64)> {
        self.open.drain().filter_map(|(_, requester)| requester.client()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn has_client_calls(&self) -> bool {
        self.open.values().any(|requester| requester.client().is_some())
    }

    /// How many clients have a call open.
    pub fn callers(&self) -> usize {
        FxHashSet::from_iter(self.open.values().filter_map(|requester| Some(requester.client()?.0))).len()
    }

    /// The id of a client's call, if no other request is due an answer and none has just been cancelled.
    pub fn sole_call(&self, now: Instant) -> Option<u64> {
        let mut due =
            self.open.iter().filter(|(_, it)| !matches!(it, Requester::Topic(_) | Requester::Lists));
        let is_calm = self.cancelled.last().is_none_or(|cancelled| now - cancelled.at >= CANCEL_GRACE);
        let (&id, requester) = due.next().filter(|_| is_calm && due.next().is_none())?;
        requester.client().and(Some(id))
    }

    /// A server may go on with a cancelled call, so for [`CANCEL_GRACE`] such a call counts as open.
    pub fn owner(&self, now: Instant) -> Owner {
        let recent = self.cancelled.iter().filter(|cancelled| now - cancelled.at < CANCEL_GRACE);
        let calls = self.open.iter().filter(|(id, _)| !self.listens.contains(id));
        let open = calls.filter_map(|(_, requester)| Some(requester.client()?.0));
        let mut candidates = open.chain(recent.map(|cancelled| cancelled.client));
        match candidates.next() {
            None => Owner::Nobody,
            Some(first) if candidates.all(|other| other == first) => Owner::Only(first),
            Some(_) => Owner::Unclear,
        }
    }
}

impl Owner {
    pub fn only(self) -> Option<ClientId> {
        match self {
            Self::Only(client) => Some(client),
            Self::Nobody | Self::Unclear => None,
        }
    }
}

impl Requester {
    pub fn client(&self) -> Option<(ClientId, u64)> {
        match *self {
            Self::Client { client, call } => Some((client, call)),
            _ => None,
        }
    }
}

/// Reads one of the mux's ids, which a careless server may hand back as a string.
pub fn parse_id(id: &str) -> Option<u64> {
    id.trim_matches('"').parse().ok()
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
                        let id = calls.open(Requester::Client { client, call });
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
            let (mut left, mut expected) = (calls.drain(), Vec::from_iter(unfinished.into_values()));
            left.sort_unstable();
            expected.sort_unstable();
            prop_assert_eq!(left, expected);
        }
    }

    #[test]
    fn a_cancelled_call_stays_a_possible_cause_until_it_is_answered_or_old() {
        let (mut calls, now) = (Calls::default(), Instant::now());
        let cancelled = calls.open(Requester::Client { client: 1, call: 0 });
        calls.open(Requester::Client { client: 2, call: 0 });
        calls.cancel(1, Some(0), now);
        assert_eq!((calls.owner(now), calls.owner(now + CANCEL_GRACE)), (Owner::Unclear, Owner::Only(2)));
        calls.close(cancelled);
        assert_eq!(calls.owner(now), Owner::Only(2));
    }
}
