//! The loop that fetches commands from the service and runs each as a task. It waits for a task to end only
//! when the limit on the number or the size of commands is reached.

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

/// The largest `limit` that the service accepts in a poll.
const MAX_LIMIT: usize = 25;
/// How many commands may wait in addition to those that run. Without this room, a busy tunnel could not fetch
/// a cancellation.
const MAX_WAITING: usize = 64;
/// How many open `subscriptions/listen` requests count neither as running nor as waiting. The gateway refuses more.
const MAX_LISTENS: usize = 256;
/// How long the service is asked to hold the first poll and the poll after a failure, so that the state of
/// the connection is soon known.
const SHORT_POLL_TIMEOUT: Duration = Duration::from_millis(100);
/// The least time between polls that bring no usable command. It prevents a busy loop.
const MIN_EMPTY_POLL: Duration = Duration::from_millis(100);
/// The least pause after a status that only the user can fix, such as a rejected key.
const REFUSED_PAUSE: Duration = Duration::from_secs(2);

/// What a command holds until it ends.
#[derive(Clone, Copy, Default)]
pub struct Held {
    bytes: usize,
    listens: usize,
}

/// Polls forever, and runs each command as a task in `commands`.
pub async fn poll(dispatcher: &Rc<Dispatcher>, health: &Health, commands: &mut JoinSet<Held>) -> Infallible {
    let service = &dispatcher.service;
    let capacity = |held: Held| dispatcher.max_active + MAX_WAITING + held.listens.min(MAX_LISTENS);
    let mut held = Held::default();
    let mut backoff = BACKOFF;
    let mut is_unverified = true;
    loop {
        loop {
            let is_full = commands.len() >= capacity(held) || held.bytes >= BUDGET;
            let ended = if is_full { commands.join_next().await } else { commands.try_join_next() };
            let Some(freed) = ended.map(Result::unwrap_or_default) else { break };
            held = Held { bytes: held.bytes - freed.bytes, listens: held.listens - freed.listens };
        }
        let wait =
            if is_unverified { SHORT_POLL_TIMEOUT.min(service.poll_timeout) } else { service.poll_timeout };
        let began = Instant::now();
        let polled = service.poll(MAX_LIMIT.min(capacity(held) - commands.len()), wait).await;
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
            let dispatcher = dispatcher.clone();
            let own = Held { bytes: command.size(), listens: command.is_listen().into() };
            held = Held { bytes: held.bytes + own.bytes, listens: held.listens + own.listens };
            commands.spawn_local(async move {
                dispatcher.handle(command).await;
                own
            });
        }
    }
}
