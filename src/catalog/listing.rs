//! A server's lists, exactly as the server wrote them, and the comparison of two such listings.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::mcp::json::{self, Object};
use crate::mcp::revision::{Era, TASKS};
use crate::receipt::Diff;
use crate::visible;

pub type Items = Vec<Box<RawValue>>;

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub server: ServerInfo,
    pub tools: Items,
    pub prompts: Items,
    /// Resources are data rather than definitions. They come and go in ordinary use, so they are not pinned.
    pub resources: Resources,
}

/// What a server says of itself in its handshake, and how it has behaved after that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerInfo {
    pub era: Era,
    pub capabilities: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// The server's name and version. No model is shown these, so they are not pinned. A snapshot of an earlier
    /// release gains them when its server next starts.
    #[serde(rename = "serverInfo", default, skip_serializing_if = "Option::is_none")]
    pub implementation: Option<Value>,
    /// Whether the server was told that its client has MCP Apps. Release 0.5.0 did not tell it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub told_of_apps: bool,
    /// Whether the server asks for roots as it starts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_for_roots: bool,
    /// The [names](Listing::names) of the items, pinned or not, that the server adds or changes after its start.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub late: BTreeSet<String>,
    /// The names of the items, pinned or not, that the server lists at its start and then removes.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub early: BTreeSet<String>,
    /// The [places](super::variation::places) at which two processes of the server have been seen to differ.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub varying: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Resources {
    pub listed: Items,
    pub templates: Items,
}

impl ServerInfo {
    pub fn offers(&self, capability: &str) -> bool {
        !self.capabilities[capability].is_null()
    }

    /// Whether a tool call may create a task.
    pub fn has_tasks(&self) -> bool {
        match self.era {
            Era::Handshake => self.capabilities["tasks"]["requests"]["tools"]["call"].is_object(),
            Era::Stateless => self.capabilities["extensions"][TASKS].is_object(),
        }
    }

    /// Whether the server is known to ask for roots, as it starts or later.
    pub fn uses_roots(&self) -> bool {
        // These ask in their first call, which nothing shows beforehand.
        const LATE_ASKERS: [&str; 1] = ["Playwright"];
        let is_named = |name| self.implementation.as_ref().is_some_and(|told| told["name"] == name);
        self.asks_for_roots || LATE_ASKERS.into_iter().any(is_named)
    }
}

impl Resources {
    /// Whether both have the same URIs and templates. The rest of a resource, such as its size, may change at any time.
    pub fn has_uris_of(&self, other: &Self) -> bool {
        fn uris(resources: &Resources) -> BTreeSet<&str> {
            let items = resources.listed.iter().chain(&resources.templates);
            let objects = items.filter_map(|item| Object::parse(item.get()));
            objects.filter_map(|object| object.get("uri").or(object.get("uriTemplate"))).collect()
        }
        uris(self) == uris(other)
    }
}

impl Listing {
    /// Takes over what the server was seen to do under its old snapshot, which one listing cannot show.
    pub fn keep_habits_of(&mut self, pinned: Option<&Self>) {
        let before = pinned.map(|pinned| pinned.server.clone()).unwrap_or_default();
        // An item that has come late once may be missing from any first listing.
        let late = Vec::from_iter(before.late.intersection(&self.names()).cloned());
        self.server.late.extend(late);
        self.server.early.extend(before.early);
        self.server.varying = before.varying;
    }

    /// Each definition, under a name such as `tools/echo`.
    fn definitions(&self) -> impl Iterator<Item = (String, &str)> {
        [("tools", &self.tools), ("prompts", &self.prompts)].into_iter().flat_map(|(kind, definitions)| {
            definitions.iter().map(move |definition| {
                let name = Object::parse(definition.get()).and_then(|object| object.string("name"));
                (format!("{kind}/{}", name.unwrap_or_default()), definition.get())
            })
        })
    }

    /// The names of the tools and prompts, as in `tools/echo`.
    pub fn names(&self) -> BTreeSet<String> {
        self.definitions().map(|(name, _)| name).collect()
    }

    /// A hash of each definition's text, by name.
    pub fn fingerprints(&self) -> BTreeMap<String, u64> {
        self.definitions().map(|(name, text)| (name, FxBuildHasher.hash_one(text))).collect()
    }

    /// How many items the server has added by itself, and the user has not pinned.
    pub fn unpinned_count(&self) -> usize {
        if self.server.late.is_empty() { 0 } else { self.server.late.difference(&self.names()).count() }
    }

    /// Everything that a model is shown, by name, in a form that ignores order and JSON formatting.
    pub(super) fn canonical(&self) -> BTreeMap<String, Value> {
        let mut items = BTreeMap::new();
        for (name, text) in self.definitions() {
            let mut value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
            sort(&mut value);
            // Of two items with the same name, only the first is ever listed.
            items.entry(name).or_insert(value);
        }
        if let Some(text) = self.server.instructions.as_deref() {
            items.insert("instructions".into(), text.into());
        }
        items
    }

    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(json::text(&self.canonical())))
    }

    /// Each tool's name, with the hash of its input schema.
    pub fn schemas(&self) -> BTreeMap<String, String> {
        let hash = |(name, tool): (String, Value)| {
            let hash = hex::encode(Sha256::digest(tool["inputSchema"].to_string()));
            Some((name.strip_prefix("tools/")?.to_owned(), hash))
        };
        self.canonical().into_iter().filter_map(hash).collect()
    }

    /// How this listing differs from `pinned`; `None` if it does not.
    pub fn diff(&self, pinned: Option<&Self>) -> Option<Diff> {
        self.diff_ignoring(pinned, |_, _, _| false)
    }

    /// As [`Self::diff`], without the items for which `is_ignored` holds. It gets the name, the pinned item and the
    /// present one.
    pub fn diff_ignoring(
        &self,
        pinned: Option<&Self>,
        is_ignored: impl Fn(&str, Option<&Value>, Option<&Value>) -> bool,
    ) -> Option<Diff> {
        let old = pinned.map(Self::canonical).unwrap_or_default();
        let new = self.canonical();
        let mut diff = Diff::default();
        for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
            match (old.get(name), new.get(name)) {
                (before, after) if before == after || is_ignored(name, before, after) => continue,
                (None, _) => diff.added.push(name.clone()),
                (_, None) => diff.removed.push(name.clone()),
                _ => diff.changed.push(name.clone()),
            }
            let [before, after] =
                [&old, &new].map(|side| side.get(name).map_or(String::new(), |value| format!("{value:#}\n")));
            let mut options = diffy::DiffOptions::new();
            options
                .set_original_filename(format!("pinned/{name}"))
                .set_modified_filename(format!("now/{name}"));
            diff.text += &visible::escape(&options.create_patch(&before, &after).to_string());
        }
        (!diff.text.is_empty()).then_some(diff)
    }
}

/// Sorts keys, and the arrays that JSON Schema treats as sets: servers build those from hash sets.
fn sort(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(sort),
        Value::Object(members) => {
            members.sort_keys();
            for (key, member) in members {
                sort(member);
                if let ("required" | "enum" | "type", Value::Array(set)) = (key.as_str(), member) {
                    set.sort_by_cached_key(Value::to_string);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(tools: &str) -> Listing {
        Listing { tools: serde_json::from_str(tools).unwrap(), ..Listing::default() }
    }

    #[test]
    fn a_difference_is_shown_as_a_unified_diff() {
        let pinned = listing(r#"[{"name":"a","description":"old"}]"#);
        let now = listing(r#"[{"description":"new","name":"a"},{"name":"b"}]"#);
        let expected = r#"--- pinned/tools/a
+++ now/tools/a
@@ -1,4 +1,4 @@
 {
-  "description": "old",
+  "description": "new",
   "name": "a"
 }
--- pinned/tools/b
+++ now/tools/b
@@ -0,0 +1,3 @@
+{
+  "name": "b"
+}
"#;
        assert_eq!(now.diff(Some(&pinned)).unwrap().text, expected);
    }
}
