//! What one server contributes to the lists of a client with a given profile.

use std::collections::HashSet;
use std::time::Duration;

use super::apps::{Visibility, view_uris};
use super::item::{self, Item, written_name};
use super::listing::{Items, Listing, Resources, ServerInfo};
use super::names;
use super::strict::{self, Kind};
use crate::config::entry::{Entry, Share, Span, Start};
use crate::config::prefix;
use crate::config::profile::{Profile, Verdict};
use crate::mcp::json;
use crate::mcp::splice::Splice;
use crate::mcp::task;
use crate::server_id::ServerId;

/// The name under which a profile judges all of a server's resources. A URI has too many spellings to be matched
/// safely.
const RESOURCES: &str = "resources";

/// The names under which a catalog lists its items.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// With each server's prefix, and made legal for every client.
    Merged,
    /// As the catalog's one server has them.
    Own,
}

pub struct CatalogEntry {
    pub id: ServerId,
    pub prefix: String,
    naming: Naming,
    pub start: Start,
    pub share: Share,
    pub call_timeout: Duration,
    pub tell_caller: bool,
    /// Whether the server is a plain process, which speaks no MCP and so lists nothing.
    pub is_plain: bool,
    pub is_remote: bool,
    /// Whether the server's entry leaves some of its tools out.
    pub is_filtered: bool,
    /// `None` until the server has been pinned.
    pub info: Option<ServerInfo>,
    pub tools: Vec<Item>,
    pub prompts: Vec<Item>,
    pub has_tasks: bool,
    /// Whether the server is an MCP App.
    pub has_views: bool,
    pub has_resources: bool,
    pub resources_need_confirmation: bool,
    pub resources: Resources,
    /// For each item that is invalid or a duplicate, why it is not listed.
    pub withheld: Vec<String>,
    /// How many items the server has added while it ran, which are not listed until they are pinned.
    pub unpinned: usize,
    /// The keys of the profile's `tools` that name a tool of this server.
    pub(super) overridden: Vec<String>,
}

impl CatalogEntry {
    /// `pinned` is the server's snapshot, and whether that is sealed.
    pub fn new(
        id: &ServerId,
        entry: &Entry,
        pinned: Option<(Listing, bool)>,
        profile: &Profile,
        naming: Naming,
    ) -> Self {
        let mut server = Self::unpinned(id, entry, naming);
        let Some((mut listing, is_sealed)) = pinned else { return server };
        server.unpinned = listing.unpinned_count();
        server.has_tasks = listing.server.has_tasks();
        if server.is_filtered {
            listing
                .tools
                .retain(|tool| entry.lists(&json::string(written_name(tool.get())).unwrap_or_default()));
        }
        server.tools = server.items(Kind::Tool, &listing.tools, is_sealed, profile);
        server.prompts = server.items(Kind::Prompt, &listing.prompts, is_sealed, profile);
        server.has_views = server.tools.iter().any(Item::feeds_view);
        let verdict = server.judge(profile, RESOURCES, &names::join(&server.prefix, RESOURCES));
        if verdict != Verdict::Deny {
            server.has_resources = listing.server.offers("resources");
            server.resources = listing.resources;
            server.resources_need_confirmation = verdict == Verdict::Ask;
        }
        if profile.restricts()
            && server.tools.is_empty()
            && server.prompts.is_empty()
            && !server.has_resources
        {
            listing.server.instructions = None;
        }
        Self { info: Some(listing.server), ..server }
    }

    fn unpinned(id: &ServerId, entry: &Entry, naming: Naming) -> Self {
        Self {
            id: id.clone(),
            prefix: entry.prefix(id),
            naming,
            start: entry.start,
            share: entry.share,
            call_timeout: entry.call_timeout.0,
            tell_caller: entry.tell_caller,
            is_plain: entry.is_plain_process(),
            is_remote: entry.url.is_some(),
            is_filtered: entry.only_tools.is_some() || !entry.except_tools.is_empty(),
            info: None,
            tools: Vec::new(),
            prompts: Vec::new(),
            has_tasks: false,
            has_views: false,
            has_resources: false,
            resources_need_confirmation: false,
            resources: Resources::default(),
            withheld: Vec::new(),
            unpinned: 0,
            overridden: Vec::new(),
        }
    }

    /// Whether the client may use the tool that the server knows as `own_name`, which is JSON.
    pub fn offers_tool(&self, own_name: &str) -> bool {
        self.tools.iter().any(|tool| json::is_same(&tool.own_name, own_name))
    }

    pub fn instructions(&self) -> Option<&str> {
        self.info.as_ref()?.instructions.as_deref()
    }

    pub fn can_time_out(&self) -> bool {
        self.call_timeout < Span::NEVER.0
    }

    /// Every name by which a profile may mean the item that the merged gateway lists as `merged`. So a profile that is
    /// written for that gateway holds under either naming.
    fn spellings(&self, own: &str, merged: &str) -> [String; 5] {
        let [in_full, by_id] =
            [&self.prefix, &prefix::default_for(&self.id)].map(|prefix| names::join(prefix, own));
        let unshortened = names::assign(&self.prefix, &[own], prefix::MAX_NAME_LEN).concat();
        let listed = if self.naming == Naming::Own { own } else { merged };
        [listed.into(), merged.into(), unshortened, in_full, by_id]
    }

    /// For what is no tool of the server, and so cannot be renamed.
    pub fn judge(&self, profile: &Profile, own: &str, merged: &str) -> Verdict {
        if profile.restricts() { profile.judge(&self.spellings(own, merged), None) } else { Verdict::Allow }
    }

    fn items(&mut self, kind: Kind, definitions: &Items, is_sealed: bool, profile: &Profile) -> Vec<Item> {
        let mut sound = Vec::new();
        for definition in definitions.iter().map(|definition| definition.get()) {
            match if is_sealed { Ok(definition.into()) } else { strict::vet(kind, definition) } {
                Ok(definition) => sound.push(definition),
                Err(why) => self.withheld.push(format!("{} of {} {why}", written_name(definition), self.id)),
            }
        }
        let mut seen = HashSet::new();
        let mut distinct = Vec::new();
        for definition in &sound {
            let written = written_name(definition);
            let name = json::string(written).unwrap_or_default();
            if seen.insert(name.clone()) {
                distinct.push((definition, written, name));
            } else {
                self.withheld.push(format!("{written} of {} is listed twice", self.id));
            }
        }
        let own_names: Vec<_> = distinct.iter().map(|(.., name)| name.as_ref()).collect();
        let merged_names = names::assign(&self.prefix, &own_names, profile.max_name());
        let mut items = Vec::new();
        for ((definition, written, own), merged) in distinct.iter().zip(merged_names) {
            items.extend(self.item(kind, profile, (definition, written), (own, merged)));
        }
        items
    }

    /// `None` if the profile leaves the item out. `written` is the slice of the definition that holds the `own` name.
    fn item(
        &mut self,
        kind: Kind,
        profile: &Profile,
        (definition, written): (&str, &str),
        (own, merged): (&str, String),
    ) -> Option<Item> {
        let is_tool = matches!(kind, Kind::Tool);
        let spellings =
            (profile.restricts() || !profile.tools.is_empty()).then(|| self.spellings(own, &merged));
        let key = spellings.iter().flatten().find(|name| is_tool && profile.tools.contains_key(*name));
        let change = key.map(|key| &profile.tools[key]);
        self.overridden.extend(key.cloned());
        let new_name = change.and_then(|change| Some(&change.name.as_ref()?.0));
        let verdict = spellings.map_or(Verdict::Allow, |names| profile.judge(&names, new_name));
        if verdict == Verdict::Deny || is_tool && profile.read_only && !item::is_read_only(definition) {
            return None;
        }
        let listed_name = match (new_name, self.naming) {
            (Some(name), _) => names::assign("", &[name], profile.max_name()).concat(),
            (None, Naming::Own) => own.into(),
            (None, Naming::Merged) => merged,
        };
        let mut splice = Splice::new(definition);
        if listed_name != own {
            splice.replace(written, json::text(&listed_name));
        }
        let support = task::support(definition);
        // The gateway declares tasks for all its servers, so a client would ask this one for a task too.
        if let Some(support) = support.filter(|_| !self.has_tasks) {
            splice.replace(support, task::FORBIDDEN);
        }
        let mut definition = splice.finish();
        if let Some(description) = change.and_then(|change| change.description.as_ref()) {
            definition = item::with_member(&definition, "description", Some(&json::text(description)));
        }
        let mut item = Item {
            listed_name,
            own_name: written.into(),
            is_renamed: new_name.is_some(),
            has_view: !view_uris(&definition).is_empty(),
            visibility: Visibility::of(&definition),
            requires_task: self.has_tasks && support == Some(task::REQUIRED),
            definition,
            needs_confirmation: verdict == Verdict::Ask,
        };
        // A result that is cut may lose its `structuredContent`, which an output schema promises.
        if profile.max_result().is_some() && !item.feeds_view() {
            item.definition = item::with_member(&item.definition, "outputSchema", None);
        }
        Some(item)
    }
}
