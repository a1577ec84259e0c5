//! The form of a resource URI that names its tool, and URI templates. It does not know which tools there are.

use wildmatch::WildMatch;

use crate::server_id::ServerId;

const QUALIFIED: &str = "chatloop://";
/// Hosts recognise an interface by its scheme, so that one is kept.
const QUALIFIED_UI: &str = "ui://chatloop/";

pub fn qualify(id: &ServerId, uri: &str) -> String {
    format!("{}{id}/{uri}", if uri.starts_with("ui://") { QUALIFIED_UI } else { QUALIFIED })
}

/// What stands in the place of the id, and the URI as that tool knows it.
pub fn unqualify(uri: &str) -> Option<(&str, &str)> {
    uri.strip_prefix(QUALIFIED).or_else(|| uri.strip_prefix(QUALIFIED_UI))?.split_once('/')
}

/// A URI template with `*` for each expression: enough to tell one server's URIs from another's.
pub fn pattern(template: &str) -> WildMatch {
    let literals = template.split('{').map(|part| part.split_once('}').map_or(part, |(_, literal)| literal));
    WildMatch::new(&literals.collect::<Vec<_>>().join("*"))
}
