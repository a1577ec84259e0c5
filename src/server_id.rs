//! The id of a server, validated once so that it is safe in a file name and in a listed name.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::{Code, Fault};

/// Leaves room in a 64-character name for the separator and a shortened tool name.
pub const MAX_LEN: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(rename = "ToolId", extend("pattern" = "^[a-z0-9]+(-[a-z0-9]+)*$", "maxLength" = MAX_LEN))]
pub struct ServerId(Arc<str>);

impl ServerId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The valid id that is closest to `name`, shortened to leave room for the suffix `ending`.
    pub fn like(name: &str, ending: &str) -> Self {
        let legal = |text: &str, max_len: usize| {
            let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            let joined = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
            joined[..joined.len().min(max_len)].trim_end_matches('-').to_owned()
        };
        let ending = legal(ending, MAX_LEN / 2);
        let ending = if ending.is_empty() { ending } else { format!("-{ending}") };
        let stem = Some(legal(name, MAX_LEN - ending.len())).filter(|stem| !stem.is_empty());
        (stem.unwrap_or("server".into()) + &ending).parse().expect("it has been made legal")
    }

    /// The first id that is not taken, trying `name`, then `name` with `origin`, then `name` with a number.
    pub fn free(name: &str, origin: &str, taken: &BTreeSet<Self>) -> Self {
        let endings = [String::new(), origin.into()].into_iter().chain((2..).map(|n: u32| n.to_string()));
        let mut ids = endings.map(|ending| Self::like(name, &ending));
        ids.find(|id| !taken.contains(id)).expect("the numbers never end")
    }
}

impl FromStr for ServerId {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
        };
        if text.len() <= MAX_LEN && text.split('-').all(is_word) {
            return Ok(Self(text.into()));
        }
        Err(Code::InvalidArgument.fault(
            format!("{text:?} is not a tool id"),
            format!("Use up to {MAX_LEN} lower-case letters, digits and single hyphens, as in `my-tool`."),
        ))
    }
}

impl TryFrom<String> for ServerId {
    type Error = Fault;

    fn try_from(text: String) -> Result<Self, Fault> {
        text.parse()
    }
}

impl From<ServerId> for String {
    fn from(id: ServerId) -> Self {
        id.to_string()
    }
}

impl fmt::Display for ServerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
