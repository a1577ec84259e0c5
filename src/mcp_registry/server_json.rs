//! The format of `server.json`. Files of every schema are still served, so unknown fields are ignored, and the
//! snake_case names from before 2025-09-16 are read too.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::config::entry::Text;

const OFFICIAL_META: &str = "io.modelcontextprotocol.registry/official";

#[derive(Deserialize)]
pub struct Server {
    pub name: String,
    pub version: String,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub packages: Vec<Package>,
    #[serde(default)]
    pub remotes: Vec<Transport>,
    #[serde(skip)]
    pub standing: Standing,
}

/// What the registry itself says of one version.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Standing {
    pub status: String,
    pub status_message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Package {
    #[serde(alias = "registry_type")]
    pub registry_type: String,
    #[serde(alias = "registry_base_url")]
    pub registry_base_url: Option<String>,
    pub identifier: String,
    pub version: String,
    pub transport: Option<Transport>,
    #[serde(alias = "runtime_arguments")]
    pub runtime_arguments: Vec<Input>,
    #[serde(alias = "package_arguments")]
    pub package_arguments: Vec<Input>,
    #[serde(alias = "environment_variables")]
    pub environment_variables: Vec<Input>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Transport {
    #[serde(rename = "type", alias = "transport_type")]
    pub kind: String,
    pub url: String,
    pub headers: Vec<Input>,
    pub variables: BTreeMap<String, Input>,
}

/// An argument, an environment variable, a header, or a variable within one of those.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Input {
    /// Of an argument: `named` or `positional`.
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    #[serde(alias = "value_hint")]
    pub value_hint: String,
    pub description: String,
    /// Fixed by the publisher, but for the `variables` in it.
    pub value: Option<Text>,
    pub variables: BTreeMap<String, Input>,
    pub default: Option<Text>,
    pub choices: Vec<Text>,
    pub format: String,
    #[serde(alias = "is_required")]
    pub is_required: bool,
    #[serde(alias = "is_secret")]
    pub is_secret: bool,
    #[serde(alias = "is_repeated")]
    pub is_repeated: bool,
}

impl Server {
    /// Reads a `server.json`, or the item in which a registry serves one.
    pub fn of(mut item: Value) -> serde_json::Result<Self> {
        drop_nulls(&mut item);
        let standing = Standing::deserialize(&item["_meta"][OFFICIAL_META]).unwrap_or_default();
        Ok(Self { standing, ..Self::deserialize(item.get("server").unwrap_or(&item))? })
    }

    pub fn is_deleted(&self) -> bool {
        self.standing.status == "deleted"
    }

    pub fn is_deprecated(&self) -> bool {
        self.standing.status == "deprecated"
    }

    /// Versions that are not semantic have no order.
    pub fn is_older_than(&self, version: &str) -> bool {
        let parse = |text: &str| semver::Version::parse(text.trim_start_matches('v')).ok();
        parse(&self.version)
            .zip(parse(version))
            .is_some_and(|(own, other)| own.cmp_precedence(&other).is_lt())
    }
}

/// The registry writes an empty list as `null`.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
