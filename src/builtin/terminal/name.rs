//! The name of a session, validated once so that it is safe as a file name and as a tmux session name.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::fault::{Code, Fault};
use crate::mcp::origin::Origin;

const MAX_LEN: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// The name of a caller's default session. Each gateway has one, and so has each directory in which
    /// `call` runs.
    pub fn of_caller(origin: &Origin) -> Self {
        let (kind, key) = origin.client.as_ref().map_or(("dir", &origin.cwd), |client| ("client", client));
        Self(format!("{kind}-{}", hex::encode(&Sha256::digest(key)[..5])))
    }

    /// The session's name in tmux, which would read a full stop as the start of a pane's name.
    pub fn in_tmux(&self) -> String {
        self.0.replace('.', ",")
    }

    /// The session as a tmux target. Without `=`, tmux would accept any session whose name begins with this
    /// one.
    pub fn tmux_target(&self) -> String {
        format!("={}:", self.in_tmux())
    }
}

impl FromStr for Name {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
        let has_legal_start = text.starts_with(|c: char| c.is_ascii_alphanumeric());
        if has_legal_start && text.len() <= MAX_LEN && text.chars().all(is_legal) {
            return Ok(Self(text.into()));
        }
        Err(Code::InvalidArgument.fault(
            format!("{:?} is not a session name", format!("{text:.100}")),
            format!("Use up to {MAX_LEN} letters, digits and `-_.@`, beginning with a letter or digit."),
        ))
    }
}

impl TryFrom<String> for Name {
    type Error = Fault;

    fn try_from(text: String) -> Result<Self, Fault> {
        text.parse()
    }
}

impl AsRef<Path> for Name {
    fn as_ref(&self) -> &Path {
        self.0.as_ref()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
