//! The id of a conversation. The id ends up in file names and arguments, so only a UUID is accepted.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::fault::{Code, Fault};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SessionId(Uuid);

impl SessionId {
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }
}

pub fn unknown(message: impl Into<String>) -> Fault {
    let hint = "Give the `sessionId` of an earlier run that was persisted, or leave it out to start anew.";
    Code::UnknownConversation.fault(message, hint)
}

impl FromStr for SessionId {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        text.trim()
            .parse()
            .map(Self)
            .map_err(|_| unknown(format!("`{text:.80}` is not the id of a conversation")))
    }
}

impl TryFrom<String> for SessionId {
    type Error = Fault;

    fn try_from(text: String) -> Result<Self, Fault> {
        text.parse()
    }
}

impl From<SessionId> for String {
    fn from(id: SessionId) -> Self {
        id.to_string()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
