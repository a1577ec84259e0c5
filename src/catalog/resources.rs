//! Finds the server that a resource URI belongs to.
//!
//! A URI stays as its server wrote it, unless another server claims it too. Then the URI is qualified with the server's
//! id. The qualified form is always accepted, so a link stays valid when the other server is removed.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use wildmatch::WildMatch;

use super::Catalog;
use super::apps::view_uris;
use super::listing::Resources;
use super::strict::{self, Kind};
use super::uri::{pattern, qualify, unqualify};
use crate::config::entry::Share;
use crate::mcp::json::{self, Object};
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;

/// How many links from results are remembered, and how long each may be.
const MAX_LINKS: usize = 4096;
const MAX_LINK_LEN: usize = 4096;

#[derive(Default)]
pub struct ResourceIndex {
    /// What running servers listed last, which is newer than their snapshots.
    live: BTreeMap<ServerId, Resources>,
    servers: Vec<ServerId>,
    /// Whether the one server keeps its own names, so that no URI is a qualified one.
    is_alone: bool,
    exact: HashMap<String, Vec<ServerId>>,
    templates: Vec<(WildMatch, ServerId)>,
    links: Links,
}

/// URIs that appear only in results, oldest first. Sessions that serve the same client in turn share this list.
#[derive(Clone, Default)]
pub struct Links(Arc<Mutex<VecDeque<(String, ServerId)>>>);

impl ResourceIndex {
    pub fn new(catalog: &Catalog, links: Links) -> Self {
        let mut index = Self { links, ..Self::default() };
        index.rebuild(catalog);
        index
    }

    pub fn set_live(&mut self, live: BTreeMap<ServerId, Resources>, catalog: &Catalog) {
        self.live = live;
        self.rebuild(catalog);
    }

    /// Switches to a new catalog. The live list of a server that all clients share is dropped, because that server's
    /// snapshot is updated while it runs.
    pub fn follow(&mut self, catalog: &Catalog) {
        self.live.retain(|id, _| catalog.entry(id).is_some_and(|entry| entry.share != Share::All));
        self.rebuild(catalog);
    }

    fn rebuild(&mut self, catalog: &Catalog) {
        (self.servers, self.exact, self.templates) = Default::default();
        self.is_alone = catalog.only().is_some();
        for entry in catalog.entries().filter(|entry| entry.has_resources) {
            let resources = self.live.get(&entry.id).unwrap_or(&entry.resources);
            let uris = |kind: Kind| {
                let objects = items(resources, kind).filter_map(Object::parse);
                objects.filter_map(move |object| object.string(kind.key()))
            };
            let views = entry.tools.iter().flat_map(|tool| view_uris(&tool.definition));
            for uri in uris(Kind::Resource).chain(uris(Kind::Template)).chain(views.filter_map(json::string))
            {
                let owners = self.exact.entry(uri.into_owned()).or_default();
                if !owners.contains(&entry.id) {
                    owners.push(entry.id.clone());
                }
            }
            self.templates
                .extend(uris(Kind::Template).map(|template| (pattern(&template), entry.id.clone())));
            self.servers.push(entry.id.clone());
        }
    }

    /// The servers with the strongest claim to `uri`. Listing the URI beats linking to it, which beats a template.
    fn owners(&self, uri: &str) -> Vec<&ServerId> {
        if let Some(owners) = self.exact.get(uri) {
            return owners.iter().collect();
        }
        if let Some((_, linker)) = self.links.0.lock().iter().find(|(link, _)| link == uri)
            && let Some(id) = self.servers.iter().find(|&server| server == linker)
        {
            return vec![id];
        }
        let mut owners: Vec<_> =
            self.templates.iter().filter(|(t, _)| t.matches(uri)).map(|(_, id)| id).collect();
        owners.dedup();
        owners
    }

    fn named_in<'a>(&self, uri: &'a str) -> Option<(&ServerId, &'a str)> {
        let (id, own) = unqualify(uri).filter(|_| !self.is_alone)?;
        Some((self.servers.iter().find(|server| server.as_str() == id)?, own))
    }

    /// The server to ask for `uri`, and that server's own form of the URI. If there is no single such server, the error
    /// holds the qualified URI for each server that claims it.
    pub fn route<'a>(&self, uri: &'a str) -> Result<(ServerId, &'a str), Vec<String>> {
        if let Some((id, own)) = self.named_in(uri) {
            return Ok((id.clone(), own));
        }
        match (self.owners(uri).as_slice(), self.servers.as_slice()) {
            (&[id], _) | ([], [id]) => Ok((id.clone(), uri)),
            (owners, _) => Err(owners.iter().map(|id| qualify(id, uri)).collect()),
        }
    }

    /// The URI under which clients reach the resource that server `id` calls `uri`.
    pub fn outward<'a>(&self, id: &ServerId, uri: &'a str) -> Cow<'a, str> {
        // A server may be another gateway, whose qualified URIs would be taken for ours.
        let is_contested = self.named_in(uri).is_some() || self.owners(uri).iter().any(|&owner| owner != id);
        if is_contested && self.servers.contains(id) { qualify(id, uri).into() } else { uri.into() }
    }

    /// As [`Self::outward`], for a URI in a result, which may be listed nowhere.
    pub fn link<'a>(&mut self, id: &ServerId, uri: &'a str) -> Cow<'a, str> {
        if self.servers.contains(id) && uri.len() <= MAX_LINK_LEN && self.owners(uri).is_empty() {
            let mut links = self.links.0.lock();
            links.retain(|(link, _)| link != uri);
            links.push_back((uri.to_owned(), id.clone()));
            if links.len() > MAX_LINKS {
                links.pop_front();
            }
        }
        self.outward(id, uri)
    }

    /// Replaces each of `uris`, which are JSON strings within `text`, with its [`Self::outward`] form.
    pub fn with_outward<'a>(&self, id: &ServerId, text: &'a str, uris: Vec<&str>) -> Cow<'a, str> {
        let mut splice = Splice::new(text);
        for written in uris {
            if let Some(Cow::Owned(uri)) = json::string(written).as_deref().map(|uri| self.outward(id, uri)) {
                splice.replace(written, json::text(&uri));
            }
        }
        if splice.is_unchanged() { text.into() } else { splice.finish().into() }
    }

    pub fn resources(&self, catalog: &Catalog) -> Vec<String> {
        self.list(catalog, Kind::Resource)
    }

    pub fn templates(&self, catalog: &Catalog) -> Vec<String> {
        self.list(catalog, Kind::Template)
    }

    fn list(&self, catalog: &Catalog, kind: Kind) -> Vec<String> {
        let mut list = Vec::new();
        for entry in catalog.entries().filter(|entry| entry.has_resources) {
            let resources = self.live.get(&entry.id).unwrap_or(&entry.resources);
            for item in items(resources, kind).filter_map(|item| strict::vet(kind, item).ok()) {
                let uri = Object::parse(&item).and_then(|object| object.get(kind.key()));
                list.push(self.with_outward(&entry.id, &item, Vec::from_iter(uri)).into_owned());
            }
        }
        list
    }
}

fn items(resources: &Resources, kind: Kind) -> impl Iterator<Item = &str> {
    let items = if kind == Kind::Template { &resources.templates } else { &resources.listed };
    items.iter().map(|item| item.get())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_that_another_gateway_has_qualified_leads_back_to_that_gateway() {
        let [far, files]: [ServerId; 2] = ["far", "files"].map(|id| id.parse().unwrap());
        let index = ResourceIndex { servers: vec![far.clone(), files], ..ResourceIndex::default() };
        let theirs = "chatloop://files/file:///a";
        assert_eq!(index.route(&index.outward(&far, theirs)), Ok((far, theirs)));
    }
}
