//! What the sessions of one gateway share: a catalog that follows the files, and the audit log.

use std::sync::Arc;

use tokio::sync::watch;

use crate::audit::Audit;
use crate::catalog::{Catalog, Viewer};
use crate::config::profile::ProfileName;
use crate::fault::Result;
use crate::state_dir::StateDir;

#[derive(Clone)]
pub struct Source {
    pub state: StateDir,
    pub(super) audit: Arc<Audit>,
    catalog: watch::Sender<Arc<Catalog>>,
}

impl Source {
    /// Fails for a profile that cannot be read. One that breaks later exposes nothing until it is mended.
    pub fn open(state: StateDir, profile: Option<ProfileName>) -> Result<Self> {
        let catalog = Catalog::load_for(&state, Viewer { profile, cwd: std::env::current_dir().ok() });
        catalog.profile.as_ref().as_ref().map_err(Clone::clone)?;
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
        self.catalog.borrow().clone()
    }

    /// Reads the files again if they have changed.
    pub fn refresh(&self) {
        if let Some(catalog) = self.current().reload(&self.state) {
            self.catalog.send_replace(prepared(catalog));
        }
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }
}

/// Has the index built now that a first search would otherwise wait for.
fn prepared(catalog: Catalog) -> Arc<Catalog> {
    let catalog = Arc::new(catalog);
    if catalog.is_searched() {
        let catalog = catalog.clone();
        tokio::task::spawn_blocking(move || drop(catalog.search("")));
    }
    catalog
}
