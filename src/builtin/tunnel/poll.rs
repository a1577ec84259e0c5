//! The one loop that fetches commands. It gives each a task, and waits for none while there is room.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::dispatch::Dispatcher;
use super::health::{Health, PollStatus};
use super::service::BACKOFF;
use crate::stderr::log;
use crate::stream::BUDGET;

/// The most that the service gives at once.
const MAX_LIMIT: usize = 25;
/// Commands that may be held beyond those that run. A cancellation needs a place too.
const MAX_WAITING: usize = 64;
/// While the connection is in doubt, a poll is to be held only this long, so that its outcome is soon known.
const SHORT_POLL_TIMEOUT: Duration = Duration::from_millis(100);
/// A service that answers at once, with nothing that can be done, must not make us spin.
const MIN_EMPTY_POLL: Duration = Duration::from_millis(100);
/// After a refusal that only the user can cure.
const REFUSED_PAUSE: Duration = Duration::from_secs(2);

/// Each task in `commands` ends with the weight of its command.
pub async fn poll(dispatcher: &Rc<Dispatcher>, health: &Health, commands: &mut JoinSet<usize>) -> Infallible {
    let (service, capacity) = (&dispatcher.service, dispatcher.max_active + MAX_WAITING);
    let (mut held_bytes, mut backoff, mut is_unverified) = (0, BACKOFF, true);
    loop {
        while let Some(ended) = match commands.len() >= capacity || held_bytes >= BUDGET {
            true => commands.join_next().await,
            false => commands.try_join_next(),
        } {
            held_bytes -= ended.unwrap_or_default();
        }
        let wait =
            if is_unverified { SHORT_POLL_TIMEOUT.min(service.poll_timeout) } else { service.poll_timeout };
        let began = Instant::now();
        let polled = service.poll(MAX_LIMIT.min(capacity - commands.len()), wait).await;
        is_unverified = polled.is_err();
        let batch = match polled {
            Ok(batch) => batch,
            Err(failure) => {
                health.record(PollStatus::Failed(failure.to_string()));
                let is_refused = matches!(failure.status(), Some(400..=404));
                let at_least = failure.retry_after().max(REFUSED_PAUSE * u32::from(is_refused));
                sleep(backoff.pause().max(at_least)).await;
                continue;
            }
        };
        backoff = BACKOFF;
        health.record(PollStatus::Succeeded(Instant::now()));
        let skip = |why| log(format!("{why}, so it is skipped"));
        let batch: Vec<_> = batch.into_iter().filter_map(|read| read.map_err(skip).ok()).collect();
        if batch.is_empty() {
            sleep_until(began + MIN_EMPTY_POLL).await;
        }
        for command in batch {
            let (dispatcher, size) = (dispatcher.clone(), command.size());
            held_bytes += size;
            commands.spawn_local(async move {
                dispatcher.handle(command).await;
                size
            });
        }
    }
}
