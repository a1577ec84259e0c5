//! What every enabled server offers, merged under the names that clients see.
//!
//! A [`Catalog`] is an immutable value. Only [`loader`], [`snapshot`] and [`sources`] read files.

pub mod apps;
pub mod drift;
pub mod entry;
mod index;
pub mod item;
pub mod listing;
pub mod loader;
pub mod names;
mod ranking;
pub mod resources;
pub mod snapshot;
pub mod sources;
mod stamp;
mod strict;
pub mod synopsis;
mod uri;
mod variation;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use self::entry::{CatalogEntry, Naming};
use self::index::Index;
use self::item::Item;
use self::ranking::Ranking;
use crate::config::prefix;
use crate::config::profile::{self, Detail, Profile};
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::mcp::origin::ResultFormat;
use crate::server_id::ServerId;

pub struct Catalog {
    /// If the profile cannot be read, nothing is listed.
    pub profile: Arc<Result<Profile>>,
    naming: Naming,
    /// Every registered server, with what it offers or the reason why it offers nothing.
    servers: BTreeMap<ServerId, Result<Arc<CatalogEntry>>>,
    pub tools: Index,
    pub prompts: Index,
    /// The tools that views may call, by their servers' own names, which are written into the views.
    view_tools: Index,
    ranking: OnceLock<Ranking>,
}

impl Catalog {
    pub fn new(
        profile: Arc<Result<Profile>>,
        naming: Naming,
        servers: BTreeMap<ServerId, Result<Arc<CatalogEntry>>>,
    ) -> Self {
        let entries = || servers.values().flatten();
        let listed_name = |item: &Item| Some(item.listed_name.clone());
        let own_name =
            |item: &Item| Some(json::string(&item.own_name).filter(|_| item.visibility.app)?.into());
        let tools = Index::new(entries(), |entry| &entry.tools, listed_name);
        let prompts = Index::new(entries(), |entry| &entry.prompts, listed_name);
        let view_tools =
            Index::new(entries().filter(|entry| entry.has_views), |entry| &entry.tools, own_name);
        Self { profile, naming, servers, tools, prompts, view_tools, ranking: OnceLock::new() }
    }

    /// The tool with this listed name, or else the one that a view means by it.
    pub fn find_tool(&self, name: &str) -> Option<(&Arc<CatalogEntry>, &Item)> {
        self.tools.find(name).or_else(|| self.view_tools.find(name).filter(|_| !self.tools.has(name)))
    }

    /// Whether a view of the tool's server reaches the tool by its own name.
    pub fn reaches_by_own_name(&self, tool: &Item) -> bool {
        let found = self.find_tool(&json::string(&tool.own_name).unwrap_or_default());
        found.is_some_and(|(_, found)| std::ptr::eq(found, tool))
    }

    /// What to do if the views of server `id` cannot call one of its tools, because its name means another too.
    pub fn view_advice(&self, id: &ServerId) -> Option<String> {
        let tools = &self.entry(id).filter(|entry| entry.has_views)?.tools;
        let lost = tools.iter().find(|tool| tool.visibility.app && !self.reaches_by_own_name(tool))?;
        Some(format!(
            "The views of {id} call {} by that name, which another tool has too. For those views to work, give {id} a \
             connection of its own: `chatloop-tools mcp --only {id}`.",
            lost.own_name
        ))
    }

    /// The server that this catalog offers alone and under its own names, if it is such a catalog.
    pub fn only(&self) -> Option<&Arc<CatalogEntry>> {
        self.entries().next().filter(|_| self.naming == Naming::Own)
    }

    /// Fails if the profile cannot be read, or if the catalog is for one server and cannot offer that.
    pub fn check_usable(&self) -> Result<()> {
        self.profile.as_ref().as_ref().map_err(Fault::clone)?;
        let Some((id, entry)) = self.registered().next().filter(|_| self.naming == Naming::Own) else {
            return Ok(());
        };
        let entry = entry.map_err(Fault::clone)?;
        if entry.is_plain {
            return Err(Code::InvalidArgument.fault(format!("{id} speaks no MCP"), "Name an MCP server."));
        }
        self.problems_of(id).into_iter().find(|_| entry.info.is_none()).map_or(Ok(()), Err)
    }

    pub fn result_format(&self) -> ResultFormat {
        self.profile.as_ref().as_ref().map_or(ResultFormat::default(), |profile| profile.result_format)
    }

    pub fn max_result(&self) -> Option<usize> {
        self.profile.as_ref().as_ref().ok()?.max_result()
    }

    /// `None` if the tools are listed and not searched.
    pub fn search_detail(&self) -> Option<Detail> {
        self.profile.as_ref().as_ref().ok()?.search()
    }

    /// The name that a client sees called in place of each tool's own, if there is one.
    pub fn called_as(&self) -> Option<&'static str> {
        self.search_detail().map(|_| profile::CALL_TOOL)
    }

    /// The tools for the model that match, best first.
    pub fn search(&self, query: &str) -> Vec<(&CatalogEntry, &Item)> {
        let listed =
            || self.entries().flat_map(|entry| self.tools.listed(entry).map(|item| (&**entry, item)));
        let ranked = self.ranking.get_or_init(|| Ranking::new(listed())).rank(query);
        let named = self.tools.find(query.trim()).map(|(_, item)| item.listed_name.as_str());
        let names = named.into_iter().chain(ranked.into_iter().filter(|&name| Some(name) != named));
        let found = names.filter_map(|name| self.tools.find(name)).filter(|(_, item)| item.visibility.model);
        found.map(|(entry, item)| (&**entry, item)).collect()
    }

    pub fn is_restricted(&self) -> bool {
        self.profile.as_ref().as_ref().map_or(true, Profile::restricts)
    }

    /// Every registered server, with its catalog entry or the reason why it has none.
    pub fn registered(&self) -> impl Iterator<Item = (&ServerId, Result<&Arc<CatalogEntry>, &Fault>)> {
        self.servers.iter().map(|(id, entry)| (id, entry.as_ref()))
    }

    pub fn entries(&self) -> impl Iterator<Item = &Arc<CatalogEntry>> {
        self.registered().filter_map(|(_, entry)| entry.ok())
    }

    pub fn lookup(&self, id: &ServerId) -> Option<Result<&Arc<CatalogEntry>, &Fault>> {
        Some(self.servers.get(id)?.as_ref())
    }

    pub fn entry(&self, id: &ServerId) -> Option<&Arc<CatalogEntry>> {
        self.lookup(id)?.ok()
    }

    /// The reasons why items of an enabled server are not listed.
    pub fn problems_of(&self, id: &ServerId) -> Vec<Fault> {
        let Some(entry) = self.entry(id).filter(|entry| !entry.is_plain) else { return Vec::new() };
        if entry.info.is_none() {
            let or_login = if entry.is_remote {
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
        let unpinned = (entry.unpinned > 0).then(|| {
            let how = format!("{} added while it ran, and not listed", entry.unpinned);
            Fault { message: format!("{id} offers more than was pinned ({how})"), ..Fault::drifted(id, "") }
        });
        self.clash_of(id).into_iter().chain(entry.withheld.iter().map(withheld)).chain(unpinned).collect()
    }

    /// Fails if an entry of the profile's `tools` names no tool, or gives a name that another tool has too.
    pub fn check_overrides(&self) -> Result<()> {
        let profile = self.profile.as_ref().as_ref().map_err(Fault::clone)?;
        let names_none = |key: &&String| !self.entries().any(|entry| entry.overridden.contains(key));
        if let Some(key) = profile.tools.keys().find(names_none) {
            let hint = "`chatloop-tools tools` shows the names. Use one of those, or remove that table.";
            return Err(Code::InvalidConfig.fault(format!("`[tools.{key}]` names no tool"), hint));
        }
        let mut renamed = self.entries().flat_map(|entry| &entry.tools).filter(|tool| tool.is_renamed);
        renamed.find_map(|tool| self.tools.clash(&tool.listed_name)).map_or(Ok(()), Err)
    }

    /// The clash over the first name that server `id` shares with another server.
    pub fn clash_of(&self, id: &ServerId) -> Option<Fault> {
        let entry = self.entry(id)?;
        self.tools.first_clash(entry).or_else(|| self.prompts.first_clash(entry))
    }

    /// The server whose prefix `name` has, and the rest of `name`, if that server has no snapshot yet.
    pub fn find_unpinned<'a>(&self, name: &'a str) -> Option<(&Arc<CatalogEntry>, &'a str)> {
        // The rules of a profile or an entry can be applied only to listed items.
        let entries = self.entries().filter(|entry| !self.is_restricted() && !entry.is_filtered);
        let entries = entries.filter(|_| self.naming == Naming::Merged);
        entries
            .filter(|entry| entry.info.is_none() && !entry.is_plain && !entry.prefix.is_empty())
            .find_map(|entry| Some((entry, name.strip_prefix(&names::join(&entry.prefix, ""))?)))
    }

    /// Why `name` is not in `index`.
    pub fn explain_missing(&self, index: &Index, name: &str) -> Fault {
        let is_meant = |id: &ServerId| name.starts_with(&names::join(&prefix::default_for(id), ""));
        let unusable = || match self.profile.as_ref() {
            Err(fault) => Some(fault.clone()),
            Ok(profile) if profile.restricts() => None,
            Ok(_) if self.naming == Naming::Own => self.check_usable().err(),
            Ok(_) => self.registered().find(|(id, _)| is_meant(id))?.1.err().cloned(),
        };
        let of_views = || {
            let [first, second] = self.view_tools.rivals(name)?;
            let hint =
                "Give the server of this view a connection of its own, with `chatloop-tools mcp --only`.";
            Some(
                Code::NameClash
                    .fault(format!("the views of {first} and of {second} both call a tool `{name}`"), hint),
            )
        };
        let fault = index.clash(name).or_else(of_views).or_else(unusable).unwrap_or_else(|| {
            let message = format!("nothing is listed as {:?}", name.chars().take(200).collect::<String>());
            Code::UnknownTool.fault(message, "List again; `chatloop-tools tools` shows the names.")
        });
        fault.with_code(Code::UnknownTool)
    }
}
