//! The resources of one process as it last listed them, so that a client's list need not wait for the server.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use super::lister::Lister;
use crate::catalog::listing::Resources;

/// How long a server that is idle, and has been quick, gets to list a resource that it has not announced.
const GRACE: Duration = Duration::from_millis(200);

pub struct LiveResources {
    latest: RefCell<Resources>,
    /// How many refreshes have been asked for, and how many of those are done.
    asked: watch::Sender<u64>,
    done: watch::Sender<u64>,
    is_slow: Cell<bool>,
    changed: Notify,
}

impl LiveResources {
    pub fn new(known: Resources) -> Self {
        Self {
            latest: known.into(),
            asked: watch::Sender::new(0),
            done: watch::Sender::new(0),
            is_slow: false.into(),
            changed: Notify::new(),
        }
    }

    /// Has the server asked again, in the background.
    pub fn request(&self) {
        self.asked.send_modify(|count| *count += 1);
    }

    /// Has the server asked again, and returns its answer if that is expected soon and comes soon. Otherwise returns
    /// its previous answer.
    pub async fn current(&self, is_busy: bool) -> Resources {
        self.request();
        let asked = *self.asked.borrow();
        if !is_busy && !self.is_slow.get() {
            let mut done = self.done.subscribe();
            self.is_slow.set(timeout(GRACE, done.wait_for(|&done| done >= asked)).await.is_err());
        }
        self.latest()
    }

    pub fn latest(&self) -> Resources {
        self.latest.borrow().clone()
    }

    /// Resolves once other URIs are listed than when it last resolved.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Carries out the refreshes, and never returns.
    pub async fn follow(&self, lister: &Lister, limit: Duration) {
        let mut wishes = self.asked.subscribe();
        while let Ok(asked) = wishes.wait_for(|&asked| asked > *self.done.borrow()).await.map(|asked| *asked)
        {
            let began = Instant::now();
            if let Some(resources) = lister.resources(limit).await
                && !self.latest.replace(resources).has_uris_of(&self.latest.borrow())
            {
                self.changed.notify_one();
            }
            self.is_slow.set(began.elapsed() > GRACE);
            self.done.send_replace(asked);
        }
    }
}
