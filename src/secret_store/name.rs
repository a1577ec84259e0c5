//! The name of a secret.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::{Code, Fault};

const MAX_LEN: usize = 128;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct SecretName(String);

impl SecretName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A name that is like `wanted`, and is not `taken`.
    pub fn free(wanted: &str, taken: &BTreeSet<Self>) -> Self {
        let stem = String::from_iter(wanted.chars().filter(|&c| is_allowed(c)).take(MAX_LEN - 8));
        let mut names = [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}-{n}"))).map(Self);
        names.find(|name| !taken.contains(name)).expect("there is no end to them")
    }

    pub(super) fn unknown(&self) -> Fault {
        Code::UnknownSecret
            .fault(format!("there is no secret `{self}`"), format!("Run `chatloop-tools secret set {self}`."))
    }
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-/".contains(c)
}

impl FromStr for SecretName {
    type Err = Fault;

    /// A wrong name is not quoted: it may be `NAME=value`, or the value alone.
    fn from_str(text: &str) -> Result<Self, Fault> {
        if (1..=MAX_LEN).contains(&text.len()) && !text.starts_with('-') && text.chars().all(is_allowed) {
            return Ok(Self(text.into()));
        }
        let hint = format!("Use up to {MAX_LEN} letters, digits, `.`, `_`, `-` and `/`.");
        Err(Code::InvalidArgument.fault("that is not the name of a secret", hint))
    }
}

impl fmt::Display for SecretName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
