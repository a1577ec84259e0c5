//! Tells a long-lived process that entries, snapshots or profiles may have changed, or that the control socket has gone.
//!
//! A watch follows a file and not its name, so the watches are set anew when one of the watched paths is replaced. The
//! state directory itself is watched only while that is the only way to hear of a change, because its logs are written
//! with every call.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::state_dir::StateDir;

/// An editor saves in several steps, between which the file is missing or empty.
const SETTLE: Duration = Duration::from_millis(100);
/// The polling interval for when the system has no watches left. Linux gives a user 128 by default.
const POLL: Duration = Duration::from_secs(1);

/// What the watcher's thread shares with the future.
struct Watched {
    state: StateDir,
    paths: Vec<PathBuf>,
    woken: Notify,
    /// Whether a path may now name another file than the one that is watched.
    is_stale: AtomicBool,
}

/// Calls `changed` once the watch is set up, and again after every change, until this future is dropped.
pub async fn watch<F: Future<Output = ()>>(state: StateDir, changed: impl Fn() -> F) {
    let paths = state.catalog_folders().into_iter().chain([state.socket()]).collect();
    let watched = Arc::new(Watched { state, paths, woken: Notify::new(), is_stale: true.into() });
    let listener = watched.clone();
    // Setting up takes a thread and several system calls, which a first request should not wait for.
    sleep(SETTLE).await;
    let mut watcher = notify::recommended_watcher(move |event| listener.hear(event));
    let mut is_watching = false;
    loop {
        if watched.is_stale.swap(false, Ordering::AcqRel) || !is_watching {
            is_watching = watcher.as_mut().is_ok_and(|watcher| watched.renew(watcher).is_ok());
        }
        changed().await;
        match is_watching {
            true => watched.woken.notified().await,
            false => sleep(POLL).await,
        }
        sleep(SETTLE).await;
    }
}

impl Watched {
    fn hear(&self, event: notify::Result<Event>) {
        let is_stale = match event {
            Ok(event) if event.kind.is_access() => return,
            Ok(event) if !event.need_rescan() => {
                let is_watched = |path: &PathBuf| self.paths.contains(path) || path == self.state.path();
                let is_beside = |path: &PathBuf| path.parent() == Some(self.state.path());
                let is_stale = event.paths.iter().any(is_watched);
                if !is_stale && event.paths.iter().all(is_beside) {
                    return;
                }
                is_stale
            }
            _ => true,
        };
        self.is_stale.fetch_or(is_stale, Ordering::AcqRel);
        self.woken.notify_one();
    }

    fn renew(&self, watcher: &mut RecommendedWatcher) -> notify::Result<()> {
        // This comes first, so that a path that appears meanwhile is heard of.
        let _ = watcher.unwatch(self.state.path());
        watcher.watch(self.state.path(), RecursiveMode::NonRecursive)?;
        let mut needs_parent = false;
        for path in &self.paths {
            let _ = watcher.unwatch(path);
            match watcher.watch(path, RecursiveMode::NonRecursive) {
                Ok(()) => needs_parent |= path.is_symlink(),
                Err(_) if path.symlink_metadata().is_err() => needs_parent = true,
                Err(error) => return Err(error),
            }
        }
        if needs_parent { Ok(()) } else { watcher.unwatch(self.state.path()) }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::net::UnixListener;

    use tokio::sync::watch::Sender;
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn each_removal_of_the_socket_is_heard_of() {
        let folder = tempfile::tempdir().unwrap();
        let state = StateDir::at(folder.path()).unwrap();
        let has_seen_socket = Sender::new(None);
        let look = async || {
            has_seen_socket.send_replace(Some(state.socket().exists()));
        };
        let seen = async |exists| drop(has_seen_socket.subscribe().wait_for(|it| *it == Some(exists)).await);
        let come_and_go = async {
            for _ in 0..3 {
                let _listener = UnixListener::bind(state.socket()).unwrap();
                seen(true).await;
                fs::remove_file(state.socket()).unwrap();
                seen(false).await;
            }
        };
        tokio::select! {
            () = watch(state.clone(), look) => unreachable!("it never returns"),
            done = timeout(Duration::from_secs(120), come_and_go) => done.unwrap(),
        }
    }
}
