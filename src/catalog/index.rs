//! Finds the server that a listed name belongs to. If two servers claim one name, neither gets it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::entry::CatalogEntry;
use super::item::Item;
use crate::fault::{Code, Fault};
use crate::server_id::ServerId;

/// The tools, or the prompts, of several servers by name.
pub struct Index {
    items: fn(&CatalogEntry) -> &[Item],
    /// The items that have each name. A name with more than one item is a clash, and is not listed.
    claims: FxHashMap<String, Vec<(Arc<CatalogEntry>, usize)>>,
}

impl Index {
    pub(super) fn new<'a>(
        entries: impl Iterator<Item = &'a Arc<CatalogEntry>>,
        items: fn(&CatalogEntry) -> &[Item],
        name: fn(&Item) -> Option<String>,
    ) -> Self {
        let mut claims = FxHashMap::<_, Vec<_>>::default();
        for entry in entries {
            for (at, item) in items(entry).iter().enumerate() {
                if let Some(name) = name(item) {
                    claims.entry(name).or_default().push((entry.clone(), at));
                }
            }
        }
        Self { items, claims }
    }

    pub fn find(&self, name: &str) -> Option<(&Arc<CatalogEntry>, &Item)> {
        let [(entry, at)] = self.claims.get(name)?.as_slice() else { return None };
        Some((entry, &(self.items)(entry)[*at]))
    }

    /// The first two servers that claim `name`, if several do.
    pub(super) fn rivals(&self, name: &str) -> Option<[&ServerId; 2]> {
        let [(first, _), (second, _), ..] = self.claims.get(name)?.as_slice() else { return None };
        Some([&first.id, &second.id])
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.claims.contains_key(name)
    }

    pub fn listed<'a>(&'a self, entry: &'a CatalogEntry) -> impl Iterator<Item = &'a Item> {
        (self.items)(entry).iter().filter(|item| self.find(&item.listed_name).is_some())
    }

    /// The clash over the first of `entry`'s names that another server has too.
    pub(super) fn first_clash(&self, entry: &CatalogEntry) -> Option<Fault> {
        (self.items)(entry).iter().find_map(|item| self.clash(&item.listed_name))
    }

    pub(super) fn clash(&self, name: &str) -> Option<Fault> {
        let [first, second] = self.rivals(name)?;
        let is_renamed = self.claims[name].iter().any(|(entry, at)| (self.items)(entry)[*at].is_renamed);
        Some(Code::NameClash.fault(
            format!("{first} and {second} both offer the name `{name}`, so neither is listed under it"),
            if is_renamed {
                "Choose another `name` in the profile."
            } else {
                "Give one of them another `prefix`."
            },
        ))
    }
}
