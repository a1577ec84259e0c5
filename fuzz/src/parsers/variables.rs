//! An entry reads a client's string as the same text around the same variables.

use super::Parser;
use crate::clients::template::{Piece, Template, VariableSyntax, is_name};
use crate::config::template as entry;

pub const PARSER: Parser = Parser {
    check,
    seeds: &["Bearer ${TOKEN} $HOME/pa$sword ${no name}", "$${A} $$${ a}{B} ${input}"],
    words: "$|${|$${|{|}|A|_1|${input}|é",
};

/// A path that the user has chosen, and that an entry must name in a reference.
const FILE: &str = "/state/{a}";

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for syntax in [VariableSyntax::None, VariableSyntax::Braced, VariableSyntax::BracedOrBare] {
        let mut meant = Vec::new();
        let template = Template::read(&text, syntax, |inner| {
            let reference = if inner == "input" { format!("file:{FILE}") } else { inner.into() };
            meant.extend(is_name(inner).then(|| reference.clone()));
            Ok(is_name(inner).then_some(Piece::Reference(reference)))
        });
        let template = template.unwrap();
        assert_eq!(template.literal(), meant.is_empty().then_some(&*text));
        let Ok(written) = template.to_entry_text() else {
            assert!(text.contains("$$") || text.contains("${input}"));
            continue;
        };
        let (mut rest, mut meant) = (&*text, meant.iter());
        for piece in entry::pieces(&written).unwrap() {
            rest = match piece {
                entry::Piece::Text(text) => rest.strip_prefix(text).unwrap(),
                reference => {
                    let name = meant.next().unwrap();
                    assert_eq!(reference, entry::Piece::of_reference(name));
                    if rest.starts_with("${") {
                        rest.split_once('}').unwrap().1
                    } else {
                        &rest[1 + name.len()..]
                    }
                }
            };
        }
        assert_eq!((rest, meant.next()), ("", None));
    }
}
