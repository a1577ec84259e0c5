//! Decides which idle sessions give way, so that clients that never say goodbye cannot use up the descriptors of the
//! gateway or of the supervisor. This module does no I/O.

use std::time::Instant;

use crate::gateway::driver::Descriptors;

/// The most for spare connections under any limit, since the supervisor may have a lower one than the gateway.
const MAX_SPARE: usize = 512;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The client notices nothing.
    CloseSpare,
    /// The client learns that its state is gone, and starts a new session.
    End,
}

pub struct IdleBudget {
    limit: Descriptors,
    /// No less than what the idle sessions hold. It still counts those that have ended since the last verdicts.
    held: Descriptors,
}

impl IdleBudget {
    pub fn new(max_files: usize) -> Self {
        let limit = Descriptors { spare: (max_files / 8).min(MAX_SPARE), needed: max_files / 2 };
        Self { limit, held: Descriptors::default() }
    }

    pub fn add(&mut self, session: Descriptors) {
        self.held.spare += session.spare;
        self.held.needed += session.needed;
    }

    pub fn remove(&mut self, session: Descriptors) {
        self.held.spare -= session.spare;
        self.held.needed -= session.needed;
    }

    pub fn is_exceeded(&self) -> bool {
        self.held.spare > self.limit.spare || self.held.needed > self.limit.needed
    }

    /// Takes all idle sessions that hold anything, and returns those that must give way: the ones idle longest.
    pub fn judge<K>(&mut self, mut idle: Vec<(K, Instant, Descriptors)>) -> Vec<(K, Verdict)> {
        self.held = Descriptors::default();
        idle.iter().for_each(|&(_, _, session)| self.add(session));
        idle.sort_by_key(|&(_, since, _)| since);
        // The latest session stays even if it is over the budget alone, or its client could never work.
        idle.pop();
        let mut verdicts = Vec::new();
        for (key, _, session) in idle {
            if self.held.needed > self.limit.needed && session.needed > 0 {
                self.remove(session);
                verdicts.push((key, Verdict::End));
            } else if self.held.spare > self.limit.spare && session.spare > 0 {
                self.remove(Descriptors { needed: 0, ..session });
                verdicts.push((key, Verdict::CloseSpare));
            }
        }
        verdicts
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// For sessions in the order in which they became idle, with room for 8 spare and 32 needed descriptors.
    fn verdicts(sessions: &[(usize, usize)]) -> Vec<(u64, Verdict)> {
        let start = Instant::now();
        let idle = (0..)
            .zip(sessions)
            .map(|(n, &(spare, needed))| (n, start + Duration::from_secs(n), Descriptors { spare, needed }));
        IdleBudget::new(64).judge(Vec::from_iter(idle).into_iter().rev().collect())
    }

    #[test]
    fn the_longest_idle_give_way_and_only_as_many_as_must() {
        assert_eq!(verdicts(&[(4, 16), (4, 16)]), []);
        assert_eq!(verdicts(&[(0, 8), (4, 8), (4, 0), (4, 0)]), [(1, Verdict::CloseSpare)]);
        assert_eq!(verdicts(&[(2, 0), (2, 16), (2, 16), (2, 16)]), [(1, Verdict::End)]);
        assert_eq!(verdicts(&[(0, 2), (20, 40)]), [(0, Verdict::End)]);
    }
}
