//! Tells a long-lived process that entries or snapshots may have changed.

use std::sync::Arc;
use std::time::Duration;

use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::state_dir::StateDir;

/// An editor saves in several steps, between which the file is missing or empty.
const SETTLE: Duration = Duration::from_millis(100);
/// The polling interval for when the system has no watches left. Linux gives a user 128 by default.
const POLL: Duration = Duration::from_secs(1);

/// Calls `changed` once the watch is set up, and again after every change, until this future is dropped.
pub async fn watch<F: Future<Output = ()>>(state: StateDir, changed: impl Fn() -> F) {
    let woken = Arc::new(Notify::new());
    let waker = woken.clone();
    let on_event = move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            waker.notify_one();
        }
    };
    // Setting up takes a thread and several system calls, which a first request should not wait for.
    tokio::time::sleep(SETTLE).await;
    let watcher = notify::recommended_watcher(on_event).and_then(|mut watcher| {
        state.settings().iter().try_for_each(|folder| watcher.watch(folder, RecursiveMode::NonRecursive))?;
        Ok(watcher)
    });
    loop {
        changed().await;
        match watcher {
            Ok(_) => woken.notified().await,
            Err(_) => tokio::time::sleep(POLL).await,
        }
        tokio::time::sleep(SETTLE).await;
    }
}
