//! The variables that a process has taken from the caller that started it. A caller with other values must not use the
//! process, or it would act with the first one's credentials.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::entry::Entry;
use super::template;
use super::variables::{is_base, is_per_window};
use crate::fault::{Code, Result};
use crate::secrets::is_named_as_secret;
use crate::server_id::ServerId;

/// It names another socket in each login, with the same user's keys behind it.
const SSH_AGENT: &str = "SSH_AUTH_SOCK";

/// It holds secrets, so it has no `Debug`.
#[derive(Default, Serialize, Deserialize)]
pub struct Borrowed(BTreeMap<String, String>);

impl Borrowed {
    /// `env` is the environment of the caller that starts the process.
    pub fn by(entry: &Entry, env: &BTreeMap<String, String>) -> Self {
        let named = entry.templates().flat_map(template::variables);
        let named = Vec::from_iter(named.chain(entry.pass_env.iter().map(String::as_str)));
        let is_passed = |name: &str| entry.pass_env.iter().any(|glob| WildMatch::new(glob).matches(name));
        let is_borrowed = |name: &str| {
            (named.contains(&name) || is_passed(name) && may_name_account(name))
                && !(is_base(name) || is_per_window(name) || name == SSH_AGENT)
        };
        let taken = env.iter().filter(|(name, value)| !value.is_empty() && is_borrowed(name));
        Self(taken.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails if a caller with `env` has another value for one of the variables. A caller that lacks a variable has no other
    /// account in mind.
    pub fn check(&self, id: &ServerId, env: &BTreeMap<String, String>) -> Result<()> {
        let differs = |(name, value): &(&String, &String)| {
            env.get(*name).is_some_and(|own| !own.is_empty() && own != *value)
        };
        let names = Vec::from_iter(self.0.iter().filter(differs).map(|(name, _)| name.as_str()));
        if names.is_empty() {
            return Ok(());
        }
        Err(Code::ToolUnavailable.fault(
            format!("{id} runs with another value of {} than this client has", names.join(" and ")),
            format!(
                "To give each client its own process, run `chatloop-tools set {id} share client`. \
                 Then, or if the old value is out of date, run `chatloop-tools restart {id}` where the new one is set."
            ),
        ))
    }
}

/// A glob such as `AWS_*` also passes on settings that may well differ between clients.
fn may_name_account(name: &str) -> bool {
    is_named_as_secret(name) && !name.ends_with("_TOKENS") || name.ends_with("PROFILE")
}
