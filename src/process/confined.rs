//! How a launch is handed to the process that confines itself and then becomes the server; see `sandbox`.
//!
//! That process is not confined yet, so the server's variables travel under other names. One such as `LD_PRELOAD` would
//! otherwise run the server's code in it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use crate::fault::{Code, Result};
use crate::grants::Policy;
use crate::mcp::json;

/// The first argument of that process. The server's command follows.
pub const ROLE: &str = "confine";
const POLICY_VARIABLE: &str = "CHAT_LOOP_SANDBOX";
const PREFIX: &str = "CHAT_LOOP_SANDBOX_";

pub type Variables = BTreeMap<OsString, OsString>;

pub(super) fn pack(policy: &Policy, env: Vec<(OsString, OsString)>) -> Vec<(OsString, OsString)> {
    let renamed = env.into_iter().map(|(name, value)| (OsString::from_iter([PREFIX.into(), name]), value));
    renamed.chain([(POLICY_VARIABLE.into(), json::text(policy).into())]).collect()
}

/// The policy of a launch with these variables; `None` if it has no sandbox.
pub(super) fn policy_in(env: &[(OsString, OsString)]) -> Option<Policy> {
    let (_, policy) = env.iter().find(|(name, _)| name == POLICY_VARIABLE)?;
    serde_json::from_slice(policy.as_encoded_bytes()).ok()
}

/// The policy and the server's variables, as this process was given them.
pub fn received() -> Result<(Policy, Variables)> {
    let env = Vec::from_iter(std::env::vars_os());
    let policy = policy_in(&env)
        .ok_or_else(|| Code::InvalidArgument.fault("only a keeper runs this", "Use `run --sandbox`."))?;
    let unpack = |(name, value): (OsString, _)| {
        Some((OsString::from_vec(name.as_encoded_bytes().strip_prefix(PREFIX.as_bytes())?.into()), value))
    };
    Ok((policy, env.into_iter().filter_map(unpack).chain(own_variables()).collect()))
}

/// What the keeper has added, such as the tag by which the tree is found.
pub fn own_variables() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().starts_with(POLICY_VARIABLE.as_bytes()))
}
