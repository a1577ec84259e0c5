//! What one server contributes to the lists of a client with a given profile.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::apps::{Visibility, view_uris};
use super::listing::{Items, Listing, Resources, ServerInfo};
use super::names;
use super::strict::{self, Kind};
use crate::config::entry::{Entry, Share, Span, Start};
use crate::config::prefix;
use crate::config::profile::{Profile, Verdict};
use crate::mcp::json::{self, Object};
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

/// One tool or prompt of a server.
pub struct Item {
    pub listed_name: String,
    /// The server's own name for the item, as JSON.
    pub own_name: Arc<str>,
    /// The definition as clients see it, with the listed name.
    pub definition: String,
    /// Whether the user must confirm each use.
    pub needs_confirmation: bool,
    /// Whether the tool runs only as a task.
    pub requires_task: bool,
    pub has_view: bool,
    pub visibility: Visibility,
}

impl Item {
    /// The definition under the server's own name.
    pub fn with_own_name(&self) -> String {
        Splice::new(&self.definition).replace(written_name(&self.definition), &*self.own_name).finish()
    }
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
        server.has_views = server.tools.iter().any(|tool| tool.has_view || !tool.visibility.model);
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
        }
    }

    /// Whether the client may use the tool that the server knows as `own_name`, which is JSON.
    pub fn offers_tool(&self, own_name: &str) -> bool {
        self.tools.iter().any(|tool| json::is_same(&tool.own_name, own_name))
    }

    pub fn can_time_out(&self) -> bool {
        self.call_timeout < Span::NEVER.0
    }

    /// A rule that names an item as the merged gateway lists it holds under either naming.
    pub fn judge(&self, profile: &Profile, own: &str, merged: &str) -> Verdict {
        if !profile.restricts() {
            return Verdict::Allow;
        }
        let [in_full, by_id] =
            [&self.prefix, &prefix::default_for(&self.id)].map(|prefix| names::join(prefix, own));
        let unshortened = names::assign(&self.prefix, &[own], prefix::MAX_NAME_LEN).concat();
        let listed = if self.naming == Naming::Own { own } else { merged };
        profile.judge(&[listed, merged, &unshortened, &in_full, &by_id])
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
        let rename = |((definition, written, name), merged_name): (&(&Cow<str>, &str, Cow<str>), String)| {
            let verdict =
                Some(self.judge(profile, name, &merged_name)).filter(|&verdict| verdict != Verdict::Deny)?;
            let mut splice = Splice::new(definition);
            let listed_name = match self.naming {
                Naming::Own => name.to_string(),
                Naming::Merged => {
                    splice.replace(written, json::text(&merged_name));
                    merged_name
                }
            };
            let support = task::support(definition);
            // The gateway declares tasks for all its servers, so a client would ask this one for a task too.
            if let Some(support) = support.filter(|_| !self.has_tasks) {
                splice.replace(support, task::FORBIDDEN);
            }
            let definition = splice.finish();
            Some(Item {
                listed_name,
                own_name: (*written).into(),
                has_view: !view_uris(&definition).is_empty(),
                visibility: Visibility::of(&definition),
                requires_task: self.has_tasks && support == Some(task::REQUIRED),
                definition,
                needs_confirmation: verdict == Verdict::Ask,
            })
        };
        distinct.iter().zip(merged_names).filter_map(rename).collect()
    }
}

/// The name in a definition, as JSON and as a slice of `definition`.
fn written_name(definition: &str) -> &str {
    Object::parse(definition).and_then(|object| object.get("name")).unwrap_or(r#""""#)
}
