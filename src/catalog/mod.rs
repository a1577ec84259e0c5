//! Every enabled tool's offer, merged under the names that clients see.

pub mod entry;
mod index;
pub mod listing;
pub mod names;
mod ranking;
pub mod resources;
pub mod snapshot;
mod strict;
mod uri;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use self::entry::{CatalogEntry, Item};
use self::index::Index;
use self::ranking::Ranking;
use crate::config::profile::{Profile, ProfileName};
use crate::config::{prefix, store};
use crate::fault::{Code, Fault, Result};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// Who is looking. The default sees everything.
#[derive(Clone, Default)]
pub struct Viewer {
    pub profile: Option<ProfileName>,
    pub cwd: Option<PathBuf>,
}

/// Enough of a file's metadata to tell that it has been replaced or edited.
type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}

/// Such a failure, as when descriptors have run out, may pass without any change to the file.
fn is_unread<T>(loaded: &Result<T>) -> bool {
    loaded.as_ref().is_err_and(|fault| fault.code == Code::IoError)
}

#[derive(Clone)]
struct Loaded {
    stamps: [Stamp; 2],
    offer: Result<Arc<CatalogEntry>>,
}

pub struct Catalog {
    viewer: Viewer,
    /// With one that cannot be read, nothing is offered.
    pub profile: Arc<Result<Profile>>,
    profile_stamp: Stamp,
    loaded: BTreeMap<ServerId, Loaded>,
    pub tools: Index,
    pub prompts: Index,
    ranking: OnceLock<Ranking>,
}

impl Catalog {
    pub fn load(state: &StateDir) -> Self {
        Self::load_for(state, Viewer::default())
    }

    pub fn load_for(state: &StateDir, viewer: Viewer) -> Self {
        Self::load_ids(state, viewer, store::ids(state))
    }

    fn load_ids(state: &StateDir, viewer: Viewer, ids: BTreeSet<ServerId>) -> Self {
        let profile_stamp = viewer.profile_stamp(state);
        let profile =
            viewer.profile.as_ref().map_or(Ok(Profile::default()), |name| Profile::load(state, name));
        let loaded = read(state, &viewer, &profile, ids, &BTreeMap::new());
        Self::of(viewer, profile.into(), profile_stamp, loaded)
    }

    /// The catalog as the files now have it; `None` if they are unchanged, or cannot be listed.
    pub fn reload(&self, state: &StateDir) -> Option<Self> {
        let ids = store::try_ids(state)?;
        let is_edited = self.viewer.profile_stamp(state) != self.profile_stamp;
        if is_edited || is_unread(&self.profile) {
            let fresh = Self::load_ids(state, self.viewer.clone(), ids);
            return (is_edited || !is_unread(&fresh.profile)).then_some(fresh);
        }
        let loaded = read(state, &self.viewer, &self.profile, ids, &self.loaded);
        let seen = |(id, loaded): (&ServerId, &Loaded)| (id.clone(), loaded.stamps, is_unread(&loaded.offer));
        let is_same = loaded.iter().map(seen).eq(self.loaded.iter().map(seen));
        (!is_same).then(|| Self::of(self.viewer.clone(), self.profile.clone(), self.profile_stamp, loaded))
    }

    fn of(
        viewer: Viewer,
        profile: Arc<Result<Profile>>,
        profile_stamp: Stamp,
        loaded: BTreeMap<ServerId, Loaded>,
    ) -> Self {
        let offers = || loaded.values().filter_map(|loaded| loaded.offer.as_ref().ok());
        let tools = Index::new(offers(), |offer| &offer.tools);
        let prompts = Index::new(offers(), |offer| &offer.prompts);
        Self { viewer, profile, profile_stamp, loaded, tools, prompts, ranking: OnceLock::new() }
    }

    pub fn is_searched(&self) -> bool {
        self.profile.as_ref().as_ref().is_ok_and(|profile| profile.search)
    }

    /// The listed tools that match, best first.
    pub fn search(&self, query: &str) -> Vec<(&CatalogEntry, &Item)> {
        let listed = || self.offers().flat_map(|offer| self.tools.listed(offer).map(|item| (&**offer, item)));
        let ranked = self.ranking.get_or_init(|| Ranking::new(listed())).rank(query);
        let named = self.tools.find(query.trim()).map(|(_, item)| item.listed_name.as_str());
        let names = named.into_iter().chain(ranked.into_iter().filter(|&name| Some(name) != named));
        names.filter_map(|name| self.tools.find(name)).map(|(offer, item)| (&**offer, item)).collect()
    }

    pub fn is_restricted(&self) -> bool {
        self.profile.as_ref().as_ref().map_or(true, Profile::restricts)
    }

    /// Every registered tool, with its offer or the reason why it has none.
    pub fn registered(&self) -> impl Iterator<Item = (&ServerId, Result<&Arc<CatalogEntry>, &Fault>)> {
        self.loaded.iter().map(|(id, loaded)| (id, loaded.offer.as_ref()))
    }

    pub fn offers(&self) -> impl Iterator<Item = &Arc<CatalogEntry>> {
        self.registered().filter_map(|(_, offer)| offer.ok())
    }

    pub fn lookup(&self, id: &ServerId) -> Option<Result<&Arc<CatalogEntry>, &Fault>> {
        Some(self.loaded.get(id)?.offer.as_ref())
    }

    pub fn offer(&self, id: &ServerId) -> Option<&Arc<CatalogEntry>> {
        self.lookup(id)?.ok()
    }

    /// Why something that an enabled tool offers is not listed.
    pub fn problems_of(&self, id: &ServerId) -> Vec<Fault> {
        let Some(offer) = self.offer(id).filter(|offer| !offer.is_plain) else { return Vec::new() };
        if offer.server.is_none() {
            let or_login = if offer.is_remote {
                format!(", or `chatloop-tools login {id}` if it wants a login")
            } else {
                String::new()
            };
            let hint = format!("Run `chatloop-tools pin {id}`{or_login}.");
            return vec![Code::InvalidConfig.fault(format!("{id} has no snapshot yet"), hint)];
        }
        let withheld = |why| {
            Code::InvalidConfig.fault(format!("{why}, so it is not listed"), "Tell the server's authors.")
        };
        self.clash_of(id).into_iter().chain(offer.withheld.iter().map(withheld)).collect()
    }

    /// The first name that `id` shares with another tool.
    pub fn clash_of(&self, id: &ServerId) -> Option<Fault> {
        let offer = self.offer(id)?;
        self.tools.first_clash(offer).or_else(|| self.prompts.first_clash(offer))
    }

    /// The tool that `name` points at by its prefix, if that has no snapshot to look it up in yet.
    pub fn find_unpinned<'a>(&self, name: &'a str) -> Option<(&Arc<CatalogEntry>, &'a str)> {
        // A profile or an entry can judge only what is listed.
        let offers = self.offers().filter(|offer| !self.is_restricted() && !offer.is_filtered);
        offers
            .filter(|offer| offer.server.is_none() && !offer.is_plain && !offer.prefix.is_empty())
            .find_map(|offer| Some((offer, name.strip_prefix(&names::join(&offer.prefix, ""))?)))
    }

    /// Why `name` is not in `index`.
    pub fn explain_missing(&self, index: &Index, name: &str) -> Fault {
        let is_meant = |id: &ServerId| name.starts_with(&names::join(&prefix::default_for(id), ""));
        let unusable = || match self.profile.as_ref() {
            Err(fault) => Some(fault.clone()),
            Ok(profile) if profile.restricts() => None,
            Ok(_) => self.registered().find(|(id, _)| is_meant(id))?.1.err().cloned(),
        };
        let fault = index.clash(name).or_else(unusable).unwrap_or_else(|| {
            let message = format!("nothing is listed as {:?}", name.chars().take(200).collect::<String>());
            Code::UnknownTool.fault(message, "List again; `chatloop-tools tools` shows the names.")
        });
        fault.with_code(Code::UnknownTool)
    }
}

impl Viewer {
    fn profile_stamp(&self, state: &StateDir) -> Stamp {
        stamp(&state.profile(self.profile.as_ref()?))
    }

    fn offer(&self, state: &StateDir, id: &ServerId, profile: &Profile) -> Result<CatalogEntry> {
        let entry = store::load_enabled(state, id)?;
        let is_in = |project: &PathBuf| {
            Some(self.cwd.as_ref()?.starts_with(project.canonicalize().as_ref().unwrap_or(project)))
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
        CatalogEntry::load(state, id, &entry, profile)
    }
}

fn read(
    state: &StateDir,
    viewer: &Viewer,
    profile: &Result<Profile>,
    ids: BTreeSet<ServerId>,
    known: &BTreeMap<ServerId, Loaded>,
) -> BTreeMap<ServerId, Loaded> {
    let Ok(profile) = profile else { return BTreeMap::new() };
    let load = |id: ServerId| {
        let stamps = [stamp(&state.entry(&id)), stamp(&state.snapshot(&id))];
        let unchanged =
            known.get(&id).filter(|known| known.stamps == stamps && !is_unread(&known.offer)).cloned();
        let loaded = unchanged
            .unwrap_or_else(|| Loaded { stamps, offer: viewer.offer(state, &id, profile).map(Arc::new) });
        (id, loaded)
    };
    ids.into_iter().map(load).collect()
}
