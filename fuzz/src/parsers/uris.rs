//! A qualified URI leads back to its server and keeps `ui://`, and a template matches what it expands to.

use super::Parser;
use crate::catalog::uri::{pattern, qualify, unqualify};
use crate::server_id::ServerId;

pub const PARSER: Parser = Parser {
    check,
    seeds: &["file:///{+path}/a{?b,c}", "ui://chart/{id}", "chatloop://far/ui://chatloop/x/y"],
    words: "{|}|{a}|/|*|?|ui://|chatloop://|é",
};

fn check(input: &[u8]) {
    let uri = String::from_utf8_lossy(input);
    let id = ServerId::like(&uri, "");
    let qualified = qualify(&id, &uri);
    assert_eq!(unqualify(&qualified), Some((id.as_str(), &*uri)));
    assert_eq!(qualified.starts_with("ui://"), uri.starts_with("ui://"));

    let (mut expanded, mut is_inside) = (String::new(), false);
    for c in uri.chars() {
        match (c, is_inside) {
            ('{', false) | ('}', true) => is_inside = !is_inside,
            ('{' | '}', _) => return,
            _ => expanded.push(if is_inside { '/' } else { c }),
        }
    }
    assert!(is_inside || pattern(&uri).matches(&expanded));
    assert!(uri.starts_with(['{', '*', '?', '!']) || !pattern(&uri).matches(&format!("!{expanded}")));
}
