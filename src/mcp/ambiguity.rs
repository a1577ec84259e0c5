//! Detects messages that a server could parse differently from the gateway.
//!
//! Parsers disagree on which of two equal keys counts. Some parsers ignore case, or stop at a NUL. Some readers end a
//! line at a CR, and would take the text between two CRs for a separate message.

use std::collections::HashSet;

use super::json::Object;

const ENVELOPE: [&str; 5] = ["id", "method", "params", "result", "error"];

/// A key as the most lenient parser sees it. Going by upper case turns `ſ` into `s`, as Go does.
fn fold(name: &str) -> String {
    name.split('\0').next().unwrap_or_default().to_uppercase().to_lowercase()
}

fn has_duplicate_keys(object: &Object) -> bool {
    let mut seen = HashSet::new();
    !object.members.iter().all(|member| seen.insert(fold(&member.name())))
}

/// The reason why parsers could disagree on the method or the target of `line`; `None` if they could not.
pub fn in_message(line: &[u8]) -> Option<&'static str> {
    if memchr::memchr(b'\r', line).is_some() {
        return Some("has a carriage return within it");
    }
    let envelope = Object::parse(str::from_utf8(line).ok()?)?;
    let mut names = envelope.members.iter().map(|member| member.name());
    if names.any(|name| fold(&name) != name && ENVELOPE.contains(&fold(&name).as_str())) {
        return Some("has a key that differs from one of JSON-RPC only in its spelling");
    }
    let params = envelope.object("params")?;
    (has_duplicate_keys(&params)
        || params.object("ref").is_some_and(|reference| has_duplicate_keys(&reference)))
    .then_some("has one parameter twice")
}
