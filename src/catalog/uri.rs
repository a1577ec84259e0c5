//! Builds and parses qualified resource URIs, which name their server, and matches URI templates. This module does not
//! know which servers exist.

use wildmatch::WildMatch;

use crate::server_id::ServerId;

const QUALIFIED: &str = "chatloop://";
/// Hosts recognise a user interface by the `ui://` scheme, so the qualified form of such a URI has it too.
const QUALIFIED_UI: &str = "ui://chatloop/";

pub fn qualify(id: &ServerId, uri: &str) -> String {
    format!("{}{id}/{uri}", if uri.starts_with("ui://") { QUALIFIED_UI } else { QUALIFIED })
}

/// Splits a qualified URI into the server's id, not yet validated, and that server's own form of the URI.
pub fn unqualify(uri: &str) -> Option<(&str, &str)> {
    uri.strip_prefix(QUALIFIED).or_else(|| uri.strip_prefix(QUALIFIED_UI))?.split_once('/')
}

/// A URI template with `*` for each expression: enough to tell one server's URIs from another's.
pub fn pattern(template: &str) -> WildMatch {
    let literals = template.split('{').map(|part| part.split_once('}').map_or(part, |(_, literal)| literal));
    WildMatch::new(&literals.collect::<Vec<_>>().join("*"))
}
