//! The catalog as one client sees it: the lists that the client gets, and the server behind each name and URI.
//!
//! Lists come from snapshots, so listing starts no server.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use serde_json::json;

use super::audience::Audience;
use super::call::{Method, Target, TaskRole};
use super::client::ClientState;
use super::output::{Output, ResourceQuery};
use super::validation::Refusal;
use super::{tool_list, translation};
use crate::catalog::Catalog;
use crate::catalog::apps::view_uris;
use crate::catalog::entry::CatalogEntry;
use crate::catalog::listing::Resources;
use crate::catalog::resources::{Links, ResourceIndex};
use crate::fault::{Fault, Result};
use crate::mcp::compose::{self, INVALID_PARAMS, RESOURCE_NOT_FOUND};
use crate::mcp::json;
use crate::mcp::revision::Era;
use crate::server_id::ServerId;
use crate::stream::BUDGET;

/// While this many queries are open, resources are listed as they were last seen.
const MAX_FETCHES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum List {
    Tools,
    Prompts,
    Resources,
}

impl List {
    pub const ALL: [Self; 3] = [Self::Tools, Self::Prompts, Self::Resources];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
        }
    }
}

pub struct CatalogView {
    catalog: Arc<Catalog>,
    resources: ResourceIndex,
    /// How many [`ResourceQuery`]s are open.
    fetching: usize,
}

impl CatalogView {
    pub fn new(catalog: Arc<Catalog>, links: Links) -> Self {
        Self { resources: ResourceIndex::new(&catalog, links), catalog, fetching: 0 }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn is_fetching(&self) -> bool {
        self.fetching > 0
    }

    /// Switches to `catalog`, and returns the lists that have changed; `None` if it is the catalog in use.
    pub fn replace(&mut self, catalog: Arc<Catalog>) -> Option<Vec<List>> {
        if Arc::ptr_eq(&catalog, &self.catalog) {
            return None;
        }
        let old = mem::replace(&mut self.catalog, catalog);
        let before = List::ALL.map(|list| (list, self.items(&old, list, Audience::WIDEST)));
        self.resources.follow(&self.catalog);
        let changed = before
            .into_iter()
            .filter(|(list, items)| self.items(&self.catalog, *list, Audience::WIDEST) != *items);
        Some(changed.map(|(list, _)| list).collect())
    }

    /// Routes a tool or a prompt. `written` is its listed name, as JSON.
    pub fn route_name<'a>(&self, method: Method, written: &'a str) -> Result<Target<'a>> {
        let name = json::string(written).unwrap_or_default();
        let index = if method == Method::CallTool { &self.catalog.tools } else { &self.catalog.prompts };
        let found =
            if method == Method::CallTool { self.catalog.find_tool(&name) } else { index.find(&name) };
        if let Some((server, item)) = found {
            let own_name = item.own_name.clone();
            return Ok(Target {
                server: server.clone(),
                written,
                own_name,
                needs_confirmation: item.needs_confirmation,
                task: if item.requires_task { TaskRole::Required } else { TaskRole::Unknown },
            });
        }
        let (server, own_name) =
            self.catalog.find_unpinned(&name).ok_or_else(|| self.catalog.explain_missing(index, &name))?;
        Ok(Target {
            server: server.clone(),
            written,
            own_name: json::text(own_name).into(),
            needs_confirmation: false,
            task: TaskRole::Unknown,
        })
    }

    /// The server that has a resource, and the URI as that server knows it.
    pub fn route_uri<'a>(&self, era: Era, uri: &'a str) -> Result<(Arc<CatalogEntry>, &'a str), Refusal> {
        let (server, own_uri) = self.resources.route(uri).map_err(|claimants| {
            let code = if era == Era::Handshake { RESOURCE_NOT_FOUND } else { INVALID_PARAMS };
            let message = match claimants.as_slice() {
                [] => "Resource not found".to_owned(),
                claimants => format!("Several tools have this resource; ask for {}", claimants.join(" or ")),
            };
            Refusal::Error(compose::error_with(code, message, json!({"uri": uri})))
        })?;
        Ok((self.catalog.entry(&server).expect("the index follows the catalog").clone(), own_uri))
    }

    /// Remembers that a result of `server` links to `uri`, and returns the URI that the client is to see.
    pub fn link<'a>(&mut self, server: &ServerId, uri: &'a str) -> Cow<'a, str> {
        self.resources.link(server, uri)
    }

    /// Answers `tools/list` or `prompts/list`.
    pub fn list(
        &self,
        out: &mut impl Output,
        client: &mut ClientState,
        request_id: &str,
        audience: Audience,
        list: List,
    ) {
        send_list(
            out,
            client,
            request_id,
            audience.era,
            list.name(),
            &self.items(&self.catalog, list, audience),
        );
    }

    /// Answers a query with what the supervisor knows of the running servers, whose resources change at any time.
    pub fn list_resources(&mut self, out: &mut impl Output, client: &mut ClientState, query: ResourceQuery) {
        if self.fetching < MAX_FETCHES && self.catalog.entries().any(|server| server.has_resources) {
            self.fetching += 1;
            out.fetch_resources(query);
        } else {
            self.send_resources(out, client, query);
        }
    }

    pub fn on_resources(
        &mut self,
        out: &mut impl Output,
        client: &mut ClientState,
        query: ResourceQuery,
        live: Option<BTreeMap<ServerId, Resources>>,
    ) {
        self.fetching -= 1;
        if let Some(live) = live {
            self.resources.set_live(live, &self.catalog);
        }
        self.send_resources(out, client, query);
    }

    fn send_resources(&self, out: &mut impl Output, client: &mut ClientState, query: ResourceQuery) {
        let (key, items) = if query.wants_templates {
            ("resourceTemplates", self.resources.templates(&self.catalog))
        } else {
            ("resources", self.resources.resources(&self.catalog))
        };
        send_list(
            out,
            client,
            &query.request_id,
            query.era,
            key,
            &Vec::from_iter(items.into_iter().map(Cow::Owned)),
        );
    }

    fn items<'a>(&self, catalog: &'a Catalog, list: List, audience: Audience) -> Vec<Cow<'a, str>> {
        match list {
            List::Tools => {
                tool_list::items(catalog, audience, |server, tool| self.fit(server, tool, audience))
            }
            List::Prompts => {
                let prompts = catalog.entries().flat_map(|server| catalog.prompts.listed(server));
                prompts.map(|prompt| prompt.definition.as_str().into()).collect()
            }
            List::Resources => {
                let both = [self.resources.resources(catalog), self.resources.templates(catalog)];
                both.into_iter().flatten().map(Cow::Owned).collect()
            }
        }
    }

    /// A tool's definition as this client is to see it.
    pub fn fit<'a>(
        &self,
        server: &CatalogEntry,
        definition: Cow<'a, str>,
        audience: Audience,
    ) -> Cow<'a, str> {
        let uris = if server.has_views { view_uris(&definition) } else { Vec::new() };
        match self.resources.with_outward(&server.id, &definition, uris) {
            Cow::Owned(qualified) => audience.fit(server, qualified.into()),
            Cow::Borrowed(_) => audience.fit(server, definition),
        }
    }
}

/// A list may be megabytes long, so its items are copied once, straight into the reply.
fn send_list(
    out: &mut impl Output,
    client: &mut ClientState,
    request_id: &str,
    era: Era,
    key: &str,
    items: &[Cow<str>],
) {
    let len = items.iter().map(|item| item.len() + 1).sum();
    if !client.has_room_for(out, len) {
        return client.refuse(out, request_id, Fault::unread("chatloop-tools", BUDGET));
    }
    let hints = if era == Era::Stateless { translation::NOT_CACHED } else { "" };
    let members = translation::join(&[&format!(r#""{key}":[]"#), hints]);
    let empty =
        compose::response(request_id, Ok(&translation::own_result(era, &client.server_info, &members)));
    let (head, tail) = empty.split_at(empty.rfind(']').expect("the bracket has just been written"));
    client.respond_with(out, request_id.as_bytes(), |buffer| {
        buffer.reserve(len + empty.len() + 1);
        buffer.extend_from_slice(head.as_bytes());
        for (at, item) in items.iter().enumerate() {
            if at > 0 {
                buffer.push(b',');
            }
            buffer.extend_from_slice(item.as_bytes());
        }
        buffer.extend_from_slice(tail.as_bytes());
    });
}
