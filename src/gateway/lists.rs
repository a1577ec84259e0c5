//! What a session answers from snapshots, and how its client hears that they have changed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::requests::{Incoming, invalid};
use super::{Event, Session, bridge, search};
use crate::catalog::Catalog;
use crate::catalog::entry::{CatalogEntry, Item};
use crate::catalog::listing::Resources;
use crate::catalog::resources::interface_uris;
use crate::config::caller::Caller;
use crate::control::client::{self, Found};
use crate::control::protocol::{Reply, Request};
use crate::fault::{Fault, Result};
use crate::mcp::revision::Era;
use crate::mcp::{compose, json};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::stream::BUDGET;

/// All of it whatever is registered now, because a tool that has it may be added while the client runs.
const CAPABILITIES: &str = concat!(
    r#""capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"#,
    r#""resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}}"#
);
/// Past either limit, resources are listed as they were last seen.
const MAX_FETCHES: usize = 16;
const FETCH_TIMEOUT: Duration = Duration::from_secs(4);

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

/// A request for resources or their templates, with what the running servers have now.
pub struct LiveResources {
    id: String,
    era: Era,
    wants_templates: bool,
    live: Option<BTreeMap<ServerId, Resources>>,
}

impl Session {
    /// Our capabilities and the servers' instructions, as members of a handshake's result.
    pub(super) fn self_description(&self) -> String {
        let sections = self.catalog.entries().filter_map(|offer| {
            let (id, text) = (&offer.id, offer.info.as_ref()?.instructions.as_ref()?);
            Some(match offer.prefix.as_str() {
                "" => format!("# {id}\n\n{text}"),
                prefix => format!("# {id} (its names begin with `{prefix}__`)\n\n{text}"),
            })
        });
        match sections.collect::<Vec<_>>().join("\n\n") {
            instructions if instructions.is_empty() => CAPABILITIES.to_owned(),
            instructions => format!(r#"{CAPABILITIES},"instructions":{}"#, json::text(&instructions)),
        }
    }

    pub(super) fn list(&mut self, Incoming { request, era, .. }: &Incoming) -> Result<()> {
        if request.params.string("cursor").is_some_and(|cursor| !cursor.is_empty()) {
            return Err(invalid("`cursor` is not one of ours: every list has one page"));
        }
        self.refresh();
        let catalog = self.catalog.clone();
        match request.method.as_ref() {
            "tools/list" => {
                self.send_list(request.id, *era, "tools", &self.items(&catalog, List::Tools, *era))
            }
            "prompts/list" => {
                self.send_list(request.id, *era, "prompts", &self.items(&catalog, List::Prompts, *era))
            }
            method => {
                let (id, wants_templates) = (request.id.to_owned(), method != "resources/list");
                self.fetch_resources(LiveResources { id, era: *era, wants_templates, live: None });
            }
        }
        Ok(())
    }

    /// A list may be megabytes, so its items are copied once, straight into the reply.
    fn send_list(&mut self, id: &str, era: Era, key: &str, items: &[Cow<str>]) {
        let len = items.iter().map(|item| item.len() + 1).sum();
        if !self.client.has_room_for(len) {
            return self.client.reject(id, &Fault::unread("chatloop-tools", BUDGET));
        }
        let hints = if era == Era::Stateless { bridge::NOT_CACHED } else { "" };
        let empty = compose::response(
            id,
            Ok(&bridge::own_result(era, &bridge::join(&[&format!(r#""{key}":[]"#), hints]))),
        );
        let (head, tail) = empty.split_at(empty.rfind(']').expect("it has just been written"));
        self.client.respond_with(id.as_bytes(), |out| {
            out.reserve(len + empty.len() + 1);
            let items =
                items.iter().enumerate().flat_map(|(at, item)| [if at == 0 { "" } else { "," }, item]);
            [head]
                .into_iter()
                .chain(items)
                .chain([tail])
                .for_each(|part| out.extend_from_slice(part.as_bytes()));
        });
    }

    fn items<'a>(&self, catalog: &'a Catalog, list: List, era: Era) -> Vec<Cow<'a, str>> {
        let index = match list {
            List::Tools if catalog.is_searched() => return vec![search::definitions(catalog).into()],
            List::Tools => &catalog.tools,
            List::Prompts => &catalog.prompts,
            List::Resources => {
                return self
                    .resources
                    .resources(catalog)
                    .into_iter()
                    .chain(self.resources.templates(catalog))
                    .map(Cow::Owned)
                    .collect();
            }
        };
        catalog
            .entries()
            .flat_map(|offer| index.listed(offer).map(|item| self.definition(offer, item, era)))
            .collect()
    }

    /// As this client is to see it.
    pub(super) fn definition<'a>(&self, offer: &CatalogEntry, item: &'a Item, era: Era) -> Cow<'a, str> {
        let uris = interface_uris(&item.definition);
        bridge::definition(era, self.resources.with_outward(&offer.id, &item.definition, uris))
    }

    fn fetch_resources(&mut self, mut request: LiveResources) {
        self.fetching += 1;
        if self.fetching > MAX_FETCHES || !self.catalog.entries().any(|offer| offer.has_resources) {
            return self.list_resources(request);
        }
        let (state, caller, events) = (self.source.state.clone(), self.caller.clone(), self.events.clone());
        self.spawn(async move {
            request.live =
                tokio::time::timeout(FETCH_TIMEOUT, running_resources(&state, caller)).await.ok().flatten();
            let _ = events.send(Event::Resources(request)).await;
        });
    }

    pub(super) fn list_resources(&mut self, request: LiveResources) {
        self.fetching -= 1;
        if let Some(live) = request.live {
            self.resources.set_live(live, &self.catalog);
        }
        let (key, items) = match request.wants_templates {
            true => ("resourceTemplates", self.resources.templates(&self.catalog)),
            false => ("resources", self.resources.resources(&self.catalog)),
        };
        self.send_list(&request.id, request.era, key, &Vec::from_iter(items.into_iter().map(Cow::Owned)));
    }

    /// Does not wait to hear that the files have changed.
    pub(super) fn refresh(&mut self) {
        self.source.refresh();
        self.follow_catalog();
    }

    /// Takes up the newest catalog, and announces each list that differs.
    pub(super) fn follow_catalog(&mut self) {
        let catalog = self.source.current();
        if Arc::ptr_eq(&catalog, &self.catalog) {
            return;
        }
        let old = std::mem::replace(&mut self.catalog, catalog.clone());
        let before = List::ALL.map(|list| self.items(&old, list, Era::Stateless));
        self.resources.follow(&self.catalog);
        self.end_forbidden_subscriptions();
        for (list, before) in List::ALL.into_iter().zip(before) {
            if self.items(&catalog, list, Era::Stateless) != before {
                self.announce(list);
            }
        }
    }
}

/// Starts nothing, not even a supervisor.
async fn running_resources(state: &StateDir, caller: Caller) -> Option<BTreeMap<ServerId, Resources>> {
    let Found::Supervisor(mut supervisor) = client::find(state).await.ok()? else {
        return Some(BTreeMap::new());
    };
    match supervisor.ask(Request::Resources { caller }, drop).await {
        Ok(Reply::Resources(live)) => Some(live),
        _ => None,
    }
}
