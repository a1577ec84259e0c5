//! Profiles: the rules for what one kind of client may list and call.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use super::{prefix, toml_file};
use crate::mcp::origin::ResultFormat;
use crate::server_id::ServerId;

/// Leaves room for a few letters beside the hash of a shortened name.
const MIN_NAME: usize = 16;
/// Leaves room for some of a result beside the note on what is left out.
const MIN_RESULT: usize = 100;

/// The tools of a profile with `search`. A client calls all other tools through the last.
pub const SEARCH_TOOLS: &str = "search_tools";
pub const DESCRIBE_TOOL: &str = "describe_tool";
pub const CALL_TOOL: &str = "call_tool";

/// A profile's name follows the same rules as a server's id.
pub type ProfileName = ServerId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Detail {
    /// The whole definition.
    #[default]
    Full,
    /// One line. `describe_tool` gives the definition, and the instructions of the tool's server.
    Brief,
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
    /// Whether only the tools that declare `readOnlyHint` are offered.
    pub read_only: bool,
    /// The ids of tools of which nothing is offered. `install` and `import` maintain this list.
    pub hide: BTreeSet<ServerId>,
    /// Whether `search_tools` and `call_tool` are listed in place of all other tools.
    search: bool,
    /// What a search tells of each match. It has no effect without `search`.
    search_detail: Detail,
    /// What the text of a result of the terminal or the Claude engine holds.
    pub result_format: ResultFormat,
    /// The most characters of a tool's result that the client gets at once. `read_result` gives the rest.
    max_result: Option<MaxResult>,
    /// The longest name that the client takes.
    max_name: Option<MaxName>,
    /// What is listed in place of a tool's name and description, by the name that the tool would have.
    pub tools: BTreeMap<String, ToolOverride>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolOverride {
    /// The whole listed name, to which no prefix is added.
    pub name: Option<NewName>,
    pub description: Option<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[A-Za-z0-9_-]+$", "maxLength" = prefix::MAX_NAME_LEN))]
pub struct NewName(pub String);

impl TryFrom<String> for NewName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if [SEARCH_TOOLS, DESCRIBE_TOOL, CALL_TOOL].contains(&name.as_str()) {
            Err(format!("`{name}` is the name of one of the gateway's own tools"))
        } else if (1..=prefix::MAX_NAME_LEN).contains(&name.len()) && name.chars().all(prefix::is_legal) {
            Ok(Self(name))
        } else {
            Err(format!("a tool's name is up to {} letters, digits, `_` and `-`", prefix::MAX_NAME_LEN))
        }
    }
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

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "usize")]
#[schemars(extend("minimum" = MIN_RESULT))]
struct MaxResult(usize);

impl TryFrom<usize> for MaxResult {
    type Error = String;

    fn try_from(len: usize) -> Result<Self, String> {
        let problem = || format!("`max_result` is at least {MIN_RESULT}; without the key there is no limit");
        (len >= MIN_RESULT).then_some(Self(len)).ok_or_else(problem)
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

    pub fn max_result(&self) -> Option<usize> {
        self.max_result.map(|max| max.0)
    }

    /// `None` if the tools are listed and not searched.
    pub fn search(&self) -> Option<Detail> {
        self.search.then_some(self.search_detail)
    }

    /// Whether the profile has any rule that a client could try to get around.
    pub fn restricts(&self) -> bool {
        self.allow.is_some() || !self.deny.is_empty() || !self.ask.is_empty() || self.read_only
    }

    /// Judges one item, given all of its `names`. A rule applies if it matches any of them, so that shortening or
    /// renaming does not exempt the item from the rule. Only `allow` must spell a `new_name` out, or else a new name
    /// could bring the item under a glob that is meant for others.
    pub fn judge(&self, names: &[String], new_name: Option<&String>) -> Verdict {
        let matches = |globs: &[String], also: Option<&String>| {
            let mut globs = globs.iter().map(|glob| WildMatch::new(glob));
            globs.any(|glob| names.iter().chain(also).any(|name| glob.matches(name)))
        };
        let applies = |globs: &[String]| matches(globs, new_name);
        let is_allowed = self
            .allow
            .as_deref()
            .is_none_or(|allow| matches(allow, None) || new_name.is_some_and(|name| allow.contains(name)));
        if !is_allowed || applies(&self.deny) {
            Verdict::Deny
        } else if applies(&self.ask) {
            Verdict::Ask
        } else {
            Verdict::Allow
        }
    }
}
