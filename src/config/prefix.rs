//! The prefix of a server's listed names, and the limits on those names that every client accepts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::server_id::{self, ServerId};

pub const MAX_NAME_LEN: usize = 64;

pub fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// The prefix of a server whose entry sets none.
pub fn default_for(id: &ServerId) -> String {
    id.as_str().replace('-', "_")
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[A-Za-z0-9_-]*$", "maxLength" = server_id::MAX_LEN))]
pub struct Prefix(pub(super) String);

impl TryFrom<String> for Prefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() <= server_id::MAX_LEN && text.chars().all(is_legal) {
            return Ok(Self(text));
        }
        Err(format!("a prefix is up to {} letters, digits, `_` and `-`", server_id::MAX_LEN))
    }
}
