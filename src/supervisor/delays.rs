//! Notices that a shared server handles one call at a time, so that its clients delay each other.
//!
//! A long call proves nothing. So while calls of several clients are open, the server is sent a ping, which any server
//! that reads on answers at once.

use std::cell::Cell;
use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::mux::Signal;
use super::mux_driver::MuxHandle;
use crate::receipt::Delays;

/// How long calls must overlap before the server is pinged.
const OVERLAP: Duration = Duration::from_millis(200);
/// An answer that takes longer has waited behind a call.
const PROMPT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct DelayWatch {
    past: Cell<Delays>,
    /// When the ping was sent that is now overdue.
    since: Cell<Option<Instant>>,
}

impl DelayWatch {
    /// Goes on from what [`Self::seen`] has returned before a reload.
    pub fn resume(seen: Option<Delays>) -> Self {
        Self { past: seen.unwrap_or_default().into(), since: None.into() }
    }

    /// The delays so far, with one that is going on; `None` if there has been none.
    pub fn seen(&self) -> Option<Delays> {
        let Delays { count, longest_ms } = self.past.get();
        let present = self.since.get().map(|since| since.elapsed().as_millis() as u64);
        let count = count + u64::from(present.is_some());
        (count > 0).then(|| Delays { count, longest_ms: longest_ms.max(present.unwrap_or(0)) })
    }

    /// Returns only if the server turns out to ignore pings.
    pub async fn follow(&self, mux: &MuxHandle) {
        loop {
            mux.signalled(Signal::CallsOverlap).await;
            sleep(OVERLAP).await;
            if mux.callers() < 2 {
                continue;
            }
            let sent = Instant::now();
            let mut ping = pin!(mux.ping());
            let mut was_idle = false;
            while timeout(PROMPT, &mut ping).await.is_err() {
                let is_ignored = was_idle && mux.callers() == 0;
                self.since.set((!is_ignored).then_some(sent));
                if is_ignored {
                    return;
                }
                was_idle = mux.callers() == 0;
            }
            self.past.set(self.seen().unwrap_or_default());
            self.since.set(None);
        }
    }
}
