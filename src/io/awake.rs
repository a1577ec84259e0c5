//! Time limits that a sleep of the machine does not use up.
//!
//! The clock may run on while no process does, as in a paused virtual machine. So a limit is counted in ticks, and a
//! pause of any length costs one tick.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const TICKS: u32 = 16;

/// A limit that several waits may share.
pub struct Allowance {
    tick: Duration,
    ticks_spent: AtomicU32,
}

impl Allowance {
    pub fn new(limit: Duration) -> Self {
        Self { tick: limit / TICKS, ticks_spent: 0.into() }
    }

    /// Uses the allowance while it is awaited, and resolves when nothing is left.
    pub async fn spent(&self) {
        while self.ticks_spent.load(Relaxed) < TICKS {
            tokio::time::sleep(self.tick).await;
            self.ticks_spent.fetch_add(1, Relaxed);
        }
    }
}

pub async fn sleep(duration: Duration) {
    Allowance::new(duration).spent().await;
}

/// `None` if `work` takes longer than `limit`.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        done = work => Some(done),
        () = sleep(limit) => None,
    }
}
