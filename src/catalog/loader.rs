//! Builds a catalog from the entries, snapshots and profile on disk, and builds it again when they change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::entry::{CatalogEntry, Naming};
use super::stamp::{Stamp, stamp};
use super::{Catalog, snapshot};
use crate::config::profile::{Profile, ProfileName};
use crate::config::store;
use crate::fault::{Code, Result};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// Whom a catalog is for. The default viewer sees everything.
#[derive(Clone, Default)]
pub struct Viewer {
    pub profile: Option<ProfileName>,
    pub cwd: Option<PathBuf>,
}

/// A catalog, with the stamps of the files that it was read from.
pub struct Loaded {
    pub catalog: Arc<Catalog>,
    viewer: Viewer,
    profile_stamp: Stamp,
    /// The stamps of each server's entry and snapshot.
    stamps: BTreeMap<ServerId, [Stamp; 2]>,
}

pub fn load(state: &StateDir) -> Arc<Catalog> {
    load_for(state, Viewer::default())
}

pub fn load_for(state: &StateDir, viewer: Viewer) -> Arc<Catalog> {
    Loaded::new(state, viewer, None).catalog
}

/// The catalog under a profile that need not be stored.
pub fn load_under(state: &StateDir, profile: Profile, cwd: Option<PathBuf>) -> Catalog {
    let viewer = Viewer { profile: None, cwd };
    let read = |id: ServerId| (id.clone(), read_server(state, &viewer, &profile, Naming::Merged, &id));
    let servers = store::ids(state).into_iter().map(read).collect();
    Catalog::new(Ok(profile).into(), Naming::Merged, servers)
}

impl Loaded {
    /// With `only`, the catalog has that one server, under its own names.
    pub fn new(state: &StateDir, viewer: Viewer, only: Option<ServerId>) -> Self {
        match only {
            Some(id) => Self::read_all(state, viewer, Naming::Own, [id].into()),
            None => Self::read_all(state, viewer, Naming::Merged, store::ids(state)),
        }
    }

    fn read_all(state: &StateDir, viewer: Viewer, naming: Naming, ids: BTreeSet<ServerId>) -> Self {
        let profile_stamp = profile_stamp(state, &viewer);
        let profile =
            viewer.profile.as_ref().map_or(Ok(Profile::default()), |name| store::load_profile(state, name));
        let stamps = stamps(state, ids);
        let mut servers = BTreeMap::new();
        if let Ok(profile) = &profile {
            let read = |id: &ServerId| (id.clone(), read_server(state, &viewer, profile, naming, id));
            servers.extend(stamps.keys().map(read));
        }
        Self { catalog: Catalog::new(profile.into(), naming, servers).into(), viewer, profile_stamp, stamps }
    }

    /// The catalog as the files now have it; `None` if the files are unchanged, or cannot be listed.
    pub fn reload(&self, state: &StateDir) -> Option<Self> {
        let naming = self.catalog.naming;
        let ids = match naming {
            Naming::Own => self.stamps.keys().cloned().collect(),
            Naming::Merged => store::try_ids(state)?,
        };
        let is_profile_edited = profile_stamp(state, &self.viewer) != self.profile_stamp;
        if is_profile_edited || is_transient(&self.catalog.profile) {
            let fresh = Self::read_all(state, self.viewer.clone(), naming, ids);
            return (is_profile_edited || !is_transient(&fresh.catalog.profile)).then_some(fresh);
        }
        let profile = self.catalog.profile.as_ref().as_ref().ok()?;
        let stamps = stamps(state, ids);
        let mut is_changed = stamps != self.stamps;
        let mut servers = BTreeMap::new();
        for (id, stamp) in &stamps {
            let known = self.catalog.servers.get(id).filter(|_| self.stamps.get(id) == Some(stamp));
            let server = match known {
                Some(known) if !is_transient(known) => known.clone(),
                _ => {
                    let server = read_server(state, &self.viewer, profile, naming, id);
                    is_changed |= !is_transient(&server);
                    server
                }
            };
            servers.insert(id.clone(), server);
        }
        is_changed.then(|| Self {
            catalog: Catalog::new(self.catalog.profile.clone(), naming, servers).into(),
            viewer: self.viewer.clone(),
            profile_stamp: self.profile_stamp,
            stamps,
        })
    }
}

/// Whether a read failed for a reason that may go away with no change to the file, such as a lack of descriptors.
fn is_transient<T>(read: &Result<T>) -> bool {
    read.as_ref().is_err_and(|fault| fault.code == Code::IoError)
}

fn profile_stamp(state: &StateDir, viewer: &Viewer) -> Stamp {
    stamp(&state.profile(viewer.profile.as_ref()?))
}

/// Stamps are taken before the files are read, so an edit in between is seen by the next reload.
fn stamps(state: &StateDir, ids: BTreeSet<ServerId>) -> BTreeMap<ServerId, [Stamp; 2]> {
    let of_server = |id: ServerId| {
        let stamps = [stamp(&state.entry(&id)), stamp(&state.snapshot(&id))];
        (id, stamps)
    };
    ids.into_iter().map(of_server).collect()
}

fn read_server(
    state: &StateDir,
    viewer: &Viewer,
    profile: &Profile,
    naming: Naming,
    id: &ServerId,
) -> Result<Arc<CatalogEntry>> {
    let entry = store::load_enabled(state, id)?;
    if profile.hide.contains(id) {
        let hint = "Use the client's own server, or take this one off `hide` in the profile.";
        return Err(Code::DisabledTool.fault(format!("{id} is hidden from this client"), hint));
    }
    let is_in = |project: &PathBuf| {
        Some(viewer.cwd.as_ref()?.starts_with(project.canonicalize().as_ref().unwrap_or(project)))
    };
    if let Some(project) = entry.except_projects.iter().find(|project| is_in(project) == Some(true)) {
        let message = format!("{id} is not offered in {}", project.display());
        let hint = "Work elsewhere, or take that off `except_projects` in its entry.";
        return Err(Code::DisabledTool.fault(message, hint));
    }
    if let Some(project) = entry.project.as_ref().filter(|project| is_in(project) == Some(false)) {
        let message = format!("{id} is offered only in {}", project.display());
        return Err(Code::DisabledTool.fault(message, "Work there, or remove `project` from its entry."));
    }
    let pinned = if entry.is_plain_process() { None } else { snapshot::load_sealed(state, id)? };
    Ok(CatalogEntry::new(id, &entry, pinned, profile, naming).into())
}
