//! Decides which run starts next: one run at a time in each conversation, a cap on all runs, and otherwise
//! first come, first served.
//!
//! The cap applies to each depth of delegation separately. A run that has delegated keeps its slot while it
//! waits, so under a single cap the runs that it waits for might never get one.

use std::collections::VecDeque;

use crate::builtin::claude::session::SessionId;
use crate::fault::{Code, Result};

const MAX_PER_CONVERSATION: usize = 64;
const MAX_IN_ALL: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunKey {
    pub run: u64,
    pub session: SessionId,
    pub depth: u32,
}

pub struct Queue<T> {
    cap: usize,
    waiting: VecDeque<(RunKey, T)>,
    running: Vec<RunKey>,
}

impl<T> Queue<T> {
    pub fn new(cap: usize) -> Self {
        Self { cap, waiting: VecDeque::new(), running: Vec::new() }
    }

    pub fn push(&mut self, key: RunKey, item: T) -> Result<()> {
        let is_same_session = |other: &&RunKey| other.session == key.session;
        let busy = |message| Code::Busy.fault(message, "Nothing was sent. Repeat it when some have ended.");
        if self.running.iter().filter(is_same_session).any(|running| running.depth < key.depth) {
            let message = "the conversation is busy with a run that may be waiting for this very call";
            return Err(Code::Busy.fault(message, "Use another conversation, or fork this one."));
        }
        if self.waiting.iter().map(|(key, _)| key).filter(is_same_session).count() >= MAX_PER_CONVERSATION {
            return Err(busy(format!(
                "the conversation's queue is full: {MAX_PER_CONVERSATION} prompts wait"
            )));
        }
        if self.waiting.len() >= MAX_IN_ALL {
            return Err(busy(format!("the queue is full: {MAX_IN_ALL} prompts wait")));
        }
        self.waiting.push_back((key, item));
        Ok(())
    }

    /// Takes the first run that may start now, and counts it as running.
    pub fn pop(&mut self) -> Option<(RunKey, T)> {
        let may_start = |key: &RunKey| {
            self.running.iter().all(|running| running.session != key.session)
                && self.running.iter().filter(|running| running.depth == key.depth).count() < self.cap
        };
        let next = self.waiting.remove(self.waiting.iter().position(|(key, _)| may_start(key))?)?;
        self.running.push(next.0);
        Some(next)
    }

    pub fn finish(&mut self, session: SessionId) {
        self.running.retain(|running| running.session != session);
    }

    /// Takes out a run that has not started.
    pub fn withdraw(&mut self, run: u64) -> Option<T> {
        let at = self.waiting.iter().position(|(key, _)| key.run == run)?;
        self.waiting.remove(at).map(|(_, item)| item)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn of(session: SessionId, all: &[RunKey]) -> Vec<RunKey> {
        all.iter().filter(|key| key.session == session).copied().collect()
    }

    proptest! {
        #[test]
        fn every_run_starts_once_in_order_and_within_the_limits(
            cap in 1..4_usize,
            steps in prop::collection::vec((0..4_usize, any::<bool>()), 0..60),
        ) {
            let sessions = [(); 4].map(|()| SessionId::random());
            let mut queue = Queue::new(cap);
            let mut pushed = Vec::new();
            let mut started = Vec::new();
            let draining = (0..240).map(|step| (step % 4, false));
            for (run, (which, is_push)) in (0..).zip(steps.into_iter().chain(draining)) {
                let key = RunKey { run, session: sessions[which], depth: 0 };
                if is_push {
                    queue.push(key, ()).unwrap();
                    pushed.push(key);
                } else {
                    queue.finish(key.session);
                }
                started.extend(std::iter::from_fn(|| queue.pop()).map(|(key, ())| key));
                prop_assert!(queue.running.len() <= cap);
                prop_assert!(of(key.session, &queue.running).len() <= 1);
            }
            for session in sessions {
                prop_assert_eq!(of(session, &started), of(session, &pushed));
            }
        }
    }
}
