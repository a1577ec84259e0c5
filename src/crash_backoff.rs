//! When a server that has crashed may start again.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub const MAX_CRASHES: usize = 5;
pub const WINDOW: Duration = Duration::from_secs(60);
/// The delay after [`MAX_CRASHES`], for a server with `retry = "forever"`.
pub const ENDLESS_DELAY: Duration = Duration::from_secs(10);
const FIRST_DELAY: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
pub struct Backoff {
    #[serde(with = "crate::encoding")]
    crashes: Vec<Instant>,
}

impl Backoff {
    /// Notes a crash, and returns the delay before the next start; `None` after too many crashes.
    pub fn on_crash(&mut self, now: Instant) -> Option<Duration> {
        self.crashes.retain(|&crash| now - crash < WINDOW);
        self.crashes.push(now);
        (!self.is_exhausted(now)).then(|| FIRST_DELAY * (1 << (self.crashes.len() - 1)))
    }

    pub fn is_exhausted(&self, now: Instant) -> bool {
        self.crashes.iter().filter(|&&crash| now - crash < WINDOW).count() >= MAX_CRASHES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_until_the_fifth_crash_and_old_crashes_are_forgotten() {
        let (mut backoff, start) = (Backoff::default(), Instant::now());
        let delays =
            [0, 1, 3, 7, 15, 200].map(|second| backoff.on_crash(start + Duration::from_secs(second)));
        assert_eq!(
            delays.map(|delay| delay.map(|p| p.as_secs())),
            [Some(1), Some(2), Some(4), Some(8), None, Some(1)]
        );
    }
}
