//! The results that a gateway has cut, each kept in memory for the client that has called.
//!
//! The limits are for the whole gateway, since a limit for each of its clients would bound nothing.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::mcp::MAX_MESSAGE;

/// Counts from when a result was last read.
const LIFE: Duration = Duration::from_secs(30 * 60);
const MAX_RESULTS: usize = 1024;
/// All that is cut from one reply fits.
const MAX_BYTES: usize = MAX_MESSAGE;

struct Kept {
    client: String,
    id: String,
    text: Arc<str>,
    until: Instant,
}

/// The result that expires first is at the front.
#[derive(Clone, Default)]
pub struct KeptResults(Arc<Mutex<VecDeque<Kept>>>);

impl KeptResults {
    pub fn keep(&self, client: &str, id: &str, text: &str) {
        let mut all = self.0.lock();
        if all.is_empty() {
            tokio::spawn(self.clone().expire());
        }
        let mut bytes = text.len() + all.iter().map(|kept| kept.text.len()).sum::<usize>();
        while (bytes > MAX_BYTES || all.len() >= MAX_RESULTS)
            && let Some(oldest) = all.pop_front()
        {
            bytes -= oldest.text.len();
        }
        all.push_back(Kept {
            client: client.into(),
            id: id.into(),
            text: text.into(),
            until: Instant::now() + LIFE,
        });
    }

    pub fn get(&self, client: &str, id: &str) -> Option<Arc<str>> {
        let mut all = self.0.lock();
        let at = all.iter().position(|kept| kept.client == client && kept.id == id)?;
        let kept = all.remove(at)?;
        all.push_back(Kept { until: Instant::now() + LIFE, ..kept });
        Some(all.back()?.text.clone())
    }

    /// Runs for as long as anything is kept.
    async fn expire(self) {
        while let Some(next) = self.drop_expired() {
            sleep_until(next).await;
        }
    }

    /// Returns when the next result expires.
    fn drop_expired(&self) -> Option<Instant> {
        let (mut all, now) = (self.0.lock(), Instant::now());
        all.retain(|kept| kept.until > now);
        Some(all.front()?.until)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_result_is_freed_when_it_has_not_been_read_for_its_life() {
        let results = KeptResults::default();
        for _ in 0..2 {
            ["read", "unread"].into_iter().for_each(|id| results.keep("me", id, "text"));
            sleep(LIFE * 2 / 3).await;
            assert!(results.get("me", "read").is_some());
            sleep(LIFE * 2 / 3).await;
            assert_eq!(Vec::from_iter(results.0.lock().iter().map(|kept| kept.id.clone())), ["read"]);
            sleep(LIFE).await;
            assert!(results.0.lock().is_empty());
        }
    }

    #[tokio::test]
    async fn the_result_that_was_read_longest_ago_makes_room() {
        for (count, len) in [(MAX_RESULTS, 1), (4, MAX_BYTES / 4)] {
            let (results, text) = (KeptResults::default(), "x".repeat(len));
            (0..count).for_each(|id| results.keep("me", &id.to_string(), &text));
            results.get("me", "0");
            results.keep("me", "new", &text);
            assert_eq!(
                ["0", "1", "2", "new"].map(|id| results.get("me", id).is_some()),
                [true, false, true, true]
            );
        }
    }
}
