//! A client's server in the terms of an entry, whichever client it came from, and the search for the entry
//! that matches it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use sha2::{Digest, Sha256};
use toml_edit::value;

use super::client::Client;
use super::config::Config;
use super::template::is_name;
use super::timeouts;
use super::variables::Input;
use crate::config::entry::{Drift, Entry, Share, Text};
use crate::config::{remote, search_path, store, template};
use crate::mcp::json;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// The keys that say what runs and what it offers. Two servers that agree in these keys are the same server.
///
/// Entries store the hash of this type, so a new key must be left out where it has its default.
#[derive(Clone, Default, Serialize)]
pub struct Identity {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub command: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expand_args: bool,
    pub url: Option<String>,
    pub cwd: Option<String>,
    pub project: Option<String>,
    pub env_file: Option<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub pass_env: BTreeSet<String>,
    pub only_tools: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub except_tools: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
}

impl Identity {
    pub(super) fn of(entry: &Entry) -> Self {
        let texts =
            |map: &BTreeMap<String, Text>| map.iter().map(|(k, v)| (k.clone(), v.0.clone())).collect();
        Self {
            command: entry.command.clone(),
            args: entry.args.iter().map(|arg| arg.0.clone()).collect(),
            expand_args: entry.expand_args,
            url: entry.url.clone(),
            cwd: entry.cwd.clone(),
            project: entry.project.as_ref().map(|project| project.to_string_lossy().into()),
            env_file: entry.env_file.clone(),
            pass_env: entry.pass_env.iter().cloned().collect(),
            only_tools: entry.only_tools.as_ref().map(|names| names.iter().cloned().collect()),
            except_tools: entry.except_tools.iter().cloned().collect(),
            env: texts(&entry.env),
            headers: texts(&entry.headers),
        }
    }

    pub fn hash(&self) -> String {
        hex::encode(&Sha256::digest(json::text(self))[..16])
    }

    /// The strings in which `${…}` works.
    pub fn templates(&self) -> impl Iterator<Item = &String> {
        let args = self.args.iter().filter(|_| self.expand_args);
        let paths = [&self.url, &self.cwd, &self.env_file].into_iter().flatten();
        args.chain(paths).chain(self.env.values()).chain(self.headers.values())
    }
}

/// All that an imported entry is made from. A definition may hold secrets, so this type has no `Debug`.
pub struct Definition {
    pub identity: Identity,
    pub share: Share,
    pub is_enabled: bool,
    pub start_timeout: Option<Duration>,
    pub call_timeout: Duration,
    /// The headers that the client leaves out if their variable is unset, as the entry writes them. They are no
    /// part of the identity, and neither is `inherited`, so the hashes of earlier imports still match.
    pub optional_headers: BTreeMap<String, String>,
    /// More variables for `pass_env`.
    pub inherited: Vec<String>,
    /// The values that the client takes from a file of its own, for those variables that the server reads.
    pub variables: BTreeMap<String, String>,
    pub inputs: Vec<Input>,
    /// Notes on what the client does for the server and an entry cannot.
    pub notes: Vec<String>,
}

impl Definition {
    pub fn entry(&self, drift: Drift, prefix: Option<&str>) -> String {
        let mut identity = self.identity.clone();
        identity.headers.extend(self.optional_headers.clone());
        identity.pass_env.extend(self.inherited.iter().cloned());
        let mut entry = toml_edit::ser::to_document(&identity).expect("an identity is plain text");
        for key in ["env", "headers"] {
            let table = entry.remove(key).and_then(|item| item.into_table().ok());
            if let Some(table) = table {
                entry.insert(key, table.into());
            }
        }
        entry["start"] = value("on-demand");
        entry["drift"] = value(if drift == Drift::Accept { "accept" } else { "refuse" });
        if !self.is_enabled {
            entry["enabled"] = value(false);
        }
        // Only a timeout above the default is copied: the client goes on applying a shorter one itself.
        let longer =
            |limit: Option<Duration>, usual| limit.filter(|limit| *limit > usual).map(timeouts::written);
        let optional = [
            ("share", (self.share == Share::Project).then(|| "project".to_owned())),
            ("prefix", prefix.map(str::to_owned)),
            ("start_timeout", longer(self.start_timeout, Entry::default().start_timeout.0)),
            ("call_timeout", longer(Some(self.call_timeout), Entry::default().call_timeout.0)),
            // The entry records this shell's PATH, since a desktop client's PATH lacks what version managers
            // add.
            ("path", search_path::recorded().filter(|_| self.identity.url.is_none())),
            ("imported", Some(self.identity.hash())),
        ];
        for (key, text) in optional.into_iter().filter_map(|(key, text)| Some((key, text?))) {
            entry[key] = value(text);
        }
        remote::record_certificates(&mut entry);
        format!("version = 1\n{entry}")
    }
}

/// The registered servers whose entries can be read.
pub struct Registered(BTreeMap<ServerId, Entry>);

impl Registered {
    pub fn load(state: &StateDir) -> Self {
        let entry = |id| store::load(state, &id).ok().map(|entry| (id, entry));
        Self(store::ids(state).into_iter().filter_map(entry).collect())
    }

    pub fn entries(&self) -> impl Iterator<Item = (&ServerId, &Entry)> {
        self.0.iter()
    }

    /// The files of `client` that can be read now: the user's, and those that servers were imported from.
    pub fn files_of(&self, client: Client) -> Vec<Config> {
        let name = Some(client.to_string());
        let sources = self.0.values().flat_map(|entry| &entry.imported_from).filter(|one| one.client == name);
        let files =
            BTreeSet::from_iter(sources.map(|one| PathBuf::from(&one.file)).chain(client.user_files()));
        files.iter().filter_map(|file| Config::named(file, Some(client)).ok()).collect()
    }

    /// The server that was imported from `definition`, however its entry has been edited since, or else a
    /// server that runs the same command.
    pub fn find(&self, definition: &Definition) -> Option<(&ServerId, &Entry)> {
        let hash = definition.identity.hash();
        let is_alike = |entry: &Entry| {
            // `add` records where it ran, whether or not that matters to the server.
            let matters = definition.share != Share::All || definition.identity.cwd.is_some();
            let identity = Identity { cwd: entry.cwd.clone().filter(|_| matters), ..Identity::of(entry) };
            identity.hash() == hash && (entry.share != Share::All || definition.share == Share::All)
        };
        let imported = self.0.iter().find(|(_, entry)| entry.imported.as_ref() == Some(&hash));
        imported.or_else(|| self.0.iter().find(|(_, entry)| is_alike(entry)))
    }

    /// The variables that the server `id` takes from the process that starts it. Some may be globs.
    pub fn variables(&self, id: &ServerId) -> BTreeSet<String> {
        let identity = self.0.get(id).map(Identity::of).unwrap_or_default();
        let passed = identity.pass_env.iter().cloned();
        let read = identity.templates().flat_map(|written| template::variables(written));
        read.filter(|name| is_name(name)).map(str::to_owned).chain(passed).collect()
    }
}
