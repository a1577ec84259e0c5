//! What the sessions of one gateway share: a catalog that follows the files, the audit log, and the kept results.

use std::sync::{Arc, OnceLock};

use tokio::sync::{Notify, watch};

use super::kept_results::KeptResults;
use super::updates;
use crate::audit::{Audit, Tap};
use crate::catalog::Catalog;
use crate::catalog::loader::{Loaded, Viewer};
use crate::config;
use crate::config::profile::ProfileName;
use crate::fault::Result;
use crate::hasher::{self, Hasher};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

#[derive(Clone)]
pub struct SharedState {
    pub state_dir: StateDir,
    pub(super) audit: Arc<Audit>,
    pub(super) results: KeptResults,
    loaded: watch::Sender<Loaded>,
    /// Notified when a client has listed the tools.
    pub(super) listed: Arc<Notify>,
    signer: Arc<OnceLock<Hasher>>,
}

impl SharedState {
    /// For a gateway that offers all servers.
    pub fn open(state_dir: StateDir, tap: Option<Tap>) -> Result<Self> {
        Self::open_for(state_dir, None, None, tap)
    }

    /// Fails if the profile cannot be read, or the `only` server cannot be offered. If that happens later,
    /// nothing is exposed until it is fixed.
    pub fn open_for(
        state_dir: StateDir,
        profile: Option<ProfileName>,
        only: Option<ServerId>,
        tap: Option<Tap>,
    ) -> Result<Self> {
        let loaded = Loaded::new(&state_dir, Viewer { profile, cwd: std::env::current_dir().ok() }, only);
        loaded.catalog.check_usable()?;
        prepare_search(&loaded.catalog);
        let audit = Audit::new(state_dir.audit(), tap).into();
        let shared = Self {
            state_dir,
            audit,
            results: KeptResults::default(),
            loaded: watch::Sender::new(loaded),
            listed: Arc::default(),
            signer: Arc::default(),
        };
        tokio::spawn(shared.clone().look_for_updates());
        let follower = shared.clone();
        tokio::spawn(config::watch::watch(shared.state_dir.clone(), move || {
            follower.reload();
            async {}
        }));
        Ok(shared)
    }

    async fn look_for_updates(self) {
        loop {
            self.listed.notified().await;
            updates::check(&self.state_dir, &self.catalog()).await;
        }
    }

    /// If the key cannot be stored, a signature is valid only in this gateway.
    pub(super) fn sign(&self, parts: &[&str]) -> String {
        let open = || Hasher::open(&self.state_dir.task_key()).unwrap_or_else(|_| Hasher::temporary());
        hasher::short(self.signer.get_or_init(open).hash(parts.iter().map(|part| part.as_bytes())))
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.loaded.borrow().catalog.clone()
    }

    /// Reads the files again if they have changed.
    pub(super) fn reload(&self) {
        let reloaded = self.loaded.borrow().reload(&self.state_dir);
        if let Some(loaded) = reloaded {
            prepare_search(&loaded.catalog);
            self.loaded.send_replace(loaded);
        }
    }

    pub(super) fn changes(&self) -> watch::Receiver<Loaded> {
        self.loaded.subscribe()
    }
}

/// Builds the search index in the background, so that the first search does not wait for it.
fn prepare_search(catalog: &Arc<Catalog>) {
    if catalog.search_detail().is_some() {
        let catalog = catalog.clone();
        tokio::task::spawn_blocking(move || drop(catalog.search("")));
    }
}
