//! An entry's string is the sum of its pieces, and text that has been escaped refers to nothing.

use super::Parser;
use crate::config::template::{Piece, escape, pieces};

pub const PARSER: Parser = Parser {
    check,
    seeds: &["Bearer ${TOKEN} ${A:-b:-c}${file:~/a:-b}", "$${A} $$$${B} ${project}/$x ${"],
    words: "$|${|$${|}|:-|file:|secret:|cmd:|project|é",
};

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let unescaped: Option<String> = pieces(&escape(&text))
        .unwrap()
        .into_iter()
        .map(|piece| match piece {
            Piece::Text(text) => Some(text),
            _ => None,
        })
        .collect();
    assert_eq!(unescaped.as_deref(), Some(&*text));

    let Some(pieces) = pieces(&text) else { return assert!(text.rsplit('}').next().unwrap().contains("${")) };
    let written = pieces.into_iter().map(|piece| match piece {
        Piece::Text(text) => escape(text),
        Piece::Project => "${project}".into(),
        Piece::File(path) => format!("${{file:{path}}}"),
        Piece::Secret(name) => format!("${{secret:{name}}}"),
        Piece::Command(line) => format!("${{cmd:{line}}}"),
        Piece::Variable(name, None) => format!("${{{name}}}"),
        Piece::Variable(name, Some(default)) => format!("${{{name}:-{default}}}"),
    });
    assert_eq!(written.collect::<String>(), text);
}
