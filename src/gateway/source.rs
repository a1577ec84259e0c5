//! What the sessions of one gateway share: a catalog that follows the files, and the audit log.

use std::sync::Arc;

use tokio::sync::watch;

use crate::audit::Audit;
use crate::catalog::Catalog;
use crate::catalog::loader::{Loaded, Viewer};
use crate::config::profile::ProfileName;
use crate::fault::Result;
use crate::state_dir::StateDir;

#[derive(Clone)]
pub struct Source {
    pub state: StateDir,
    pub(super) audit: Arc<Audit>,
    catalog: watch::Sender<Loaded>,
}

impl Source {
    /// Fails for a profile that cannot be read. One that breaks later exposes nothing until it is mended.
    pub fn open(state: StateDir, profile: Option<ProfileName>) -> Result<Self> {
        let catalog = Loaded::new(&state, Viewer { profile, cwd: std::env::current_dir().ok() });
        catalog.catalog.profile.as_ref().as_ref().map_err(Clone::clone)?;
        let source = Self {
            audit: Audit::new(state.audit()).into(),
            state,
            catalog: watch::Sender::new(prepared(catalog)),
        };
        let follower = source.clone();
        tokio::spawn(crate::config::watch::watch(source.state.clone(), move || {
            follower.refresh();
            async {}
        }));
        Ok(source)
    }

    pub fn current(&self) -> Arc<Catalog> {
        self.catalog.borrow().catalog.clone()
    }

    /// Reads the files again if they have changed.
    pub fn refresh(&self) {
        let reloaded = self.catalog.borrow().reload(&self.state);
        if let Some(catalog) = reloaded {
            self.catalog.send_replace(prepared(catalog));
        }
    }

    pub fn changes(&self) -> watch::Receiver<Loaded> {
        self.catalog.subscribe()
    }
}

/// Has the index built now that a first search would otherwise wait for.
fn prepared(catalog: Loaded) -> Loaded {
    if catalog.catalog.is_searched() {
        let catalog = catalog.catalog.clone();
        tokio::task::spawn_blocking(move || drop(catalog.search("")));
    }
    catalog
}
