//! The `requestState` that the gateway gives a stateless client, to find the call again when the client returns.
//!
//! A state names its session and has a random part. It is valid for one request, until the call's deadline.

use crate::fault::{Code, Fault};

const PREFIX: &str = "chatloop-";

pub fn new(session_key: &str, random_id: &str) -> String {
    format!("{PREFIX}{session_key}-{random_id}")
}

/// Any other state comes from a server, and is passed on to it.
pub fn is_ours(state: &str) -> bool {
    state.starts_with(PREFIX)
}

pub fn session_key(state: &str) -> Option<&str> {
    Some(state.strip_prefix(PREFIX)?.split_once('-')?.0)
}

pub fn unknown() -> Fault {
    let hint = "Send the request without it to begin a new call; the earlier one may have acted.";
    Code::InvalidArgument
        .fault("`requestState` has expired, has been used, or belongs to another request", hint)
}
