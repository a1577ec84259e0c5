//! Profiles: the rules for what one kind of client may list and call.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::{prefix, toml_file};
use crate::mcp::origin::ResultFormat;
use crate::server_id::ServerId;

/// Leaves room for a few letters beside the hash of a shortened name.
const MIN_NAME: usize = 16;

/// Under a profile with `search`, the one tool through which a client calls all others.
pub const CALL_TOOL: &str = "call_tool";

/// A profile's name follows the same rules as a server's id.
pub type ProfileName = ServerId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// The view of the tools that one kind of client gets: `profiles/<name>.toml`. Globs match listed names.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    #[schemars(extend("const" = toml_file::VERSION, "default" = toml_file::VERSION))]
    version: u32,
    /// The names that are offered; by default all.
    allow: Option<Vec<String>>,
    /// The names that are neither listed nor callable, whatever `allow` says.
    deny: Vec<String>,
    /// The names for which the user confirms each call.
    ask: Vec<String>,
    /// The ids of tools of which nothing is offered. `install` and `import` maintain this list.
    pub hide: BTreeSet<ServerId>,
    /// Whether only `search_tools` and `call_tool` are listed.
    pub search: bool,
    /// What the text of a result of the terminal or the Claude engine holds.
    pub result_format: ResultFormat,
    /// The longest name that the client takes.
    max_name: Option<MaxName>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "usize")]
#[schemars(extend("minimum" = MIN_NAME, "maximum" = prefix::MAX_NAME_LEN))]
struct MaxName(usize);

impl TryFrom<usize> for MaxName {
    type Error = String;

    fn try_from(len: usize) -> Result<Self, String> {
        let is_fit = (MIN_NAME..=prefix::MAX_NAME_LEN).contains(&len);
        is_fit
            .then_some(Self(len))
            .ok_or(format!("`max_name` is from {MIN_NAME} to {}", prefix::MAX_NAME_LEN))
    }
}

impl Profile {
    /// A profile that allows everything, with names of at most `max_name` characters.
    pub fn with_max_name(max_name: usize) -> Self {
        Self { max_name: MaxName::try_from(max_name).ok(), ..Self::default() }
    }

    pub fn max_name(&self) -> usize {
        self.max_name.map_or(prefix::MAX_NAME_LEN, |max| max.0)
    }

    /// Whether the profile has any `allow`, `deny` or `ask` rule, which a client could try to get around.
    pub fn restricts(&self) -> bool {
        self.allow.is_some() || !self.deny.is_empty() || !self.ask.is_empty()
    }

    /// Judges one item, given all of its `names`. A rule applies if it matches any of them, so that shortening a name
    /// does not exempt the item from the rule.
    pub fn judge(&self, names: &[&str]) -> Verdict {
        let matches = |globs: &[String]| {
            globs
                .iter()
                .map(|glob| WildMatch::new(glob))
                .any(|glob| names.iter().any(|name| glob.matches(name)))
        };
        if matches(&self.deny) || self.allow.as_deref().is_some_and(|allow| !matches(allow)) {
            Verdict::Deny
        } else if matches(&self.ask) {
            Verdict::Ask
        } else {
            Verdict::Allow
        }
    }
}
