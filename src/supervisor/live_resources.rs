//! The resources of one process as it last listed them, so that a client's list need not wait for the server.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use serde::{Deserialize, Serialize};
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
    is_published: Cell<bool>,
}

/// Live resources as a reload hands them over.
#[derive(Serialize, Deserialize)]
pub struct ResourcesState {
    latest: Resources,
    is_refreshing: bool,
    is_published: bool,
}

impl LiveResources {
    pub fn new(known: Resources) -> Self {
        Self {
            latest: known.into(),
            asked: watch::Sender::new(0),
            done: watch::Sender::new(0),
            is_slow: false.into(),
            changed: Notify::new(),
            is_published: true.into(),
        }
    }

    pub fn state(&self) -> ResourcesState {
        let is_refreshing = *self.asked.borrow() > *self.done.borrow();
        ResourcesState { latest: self.latest(), is_refreshing, is_published: self.is_published.get() }
    }

    pub fn resume(state: ResourcesState) -> Self {
        let resources = Self::new(state.latest);
        if state.is_refreshing {
            resources.request();
        }
        if !state.is_published {
            resources.note_change();
        }
        resources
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

    fn latest(&self) -> Resources {
        self.latest.borrow().clone()
    }

    /// Resolves once other URIs are listed than when it last resolved.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// The latest resources, for the caller to tell clients of.
    pub fn publish(&self) -> Resources {
        self.is_published.set(true);
        self.latest()
    }

    fn note_change(&self) {
        self.is_published.set(false);
        self.changed.notify_one();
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
                self.note_change();
            }
            self.is_slow.set(began.elapsed() > GRACE);
            self.done.send_replace(asked);
        }
    }
}
