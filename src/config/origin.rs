//! The `[from]` table of an entry: which `server.json` the entry was made from, and how.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the user has given for each input, written as a value of `env` is.
pub type Answers = BTreeMap<String, Vec<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A package that npx runs
    Npm,
    /// A package that uvx runs
    Pypi,
    /// A server at a URL
    Remote,
}

/// Written by `add --from`, and read by `update`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub name: String,
    pub version: String,
    pub kind: Kind,
    /// The `server.json`, if it was read from a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The registry's base URL, if that was not the public one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registry: Option<String>,
    #[serde(default)]
    pub inputs: Answers,
    #[serde(default)]
    pub written: Launch,
}

/// The keys that were made from the `server.json`. Where the entry differs from them, the user has edited it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Launch {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
}
