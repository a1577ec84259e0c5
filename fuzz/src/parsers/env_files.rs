//! An env file reads alike with any line ends, what it sets can be written back, and any value can be quoted.

use super::Parser;
use crate::config::env_file::parse;

pub const PARSER: Parser = Parser {
    check,
    seeds: &["# note\nA=b c # note\nexport B = 'x\"y'\n\nC=\"a\\n\\\"\\q\nb\" # note\nD=`$x`\nE=\nF=a#b"],
    words: "\n|\r|=|#| #|\"|'|`|\\|\t|export |é|\u{a0}",
};

fn line(name: &str, value: &str) -> String {
    format!("export {name}=\"{}\"\n", value.replace('\\', r"\\").replace('"', "\\\""))
}

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input).replace('\r', "");
    assert_eq!(parse(&line("A", &text)), Ok(vec![("A".into(), text.clone())]));

    let read = parse(&text);
    assert!(["\r\n", "\r"].iter().all(|end| parse(&text.replace('\n', end)) == read));
    match read {
        Ok(variables) => {
            let written: String = variables.iter().map(|(name, value)| line(name, value)).collect();
            assert_eq!(parse(&written), Ok(variables));
        }
        Err(number) => {
            let (before, from): (Vec<_>, Vec<_>) =
                (text.lines().take(number - 1).collect(), text.lines().skip(number - 1).collect());
            assert!(parse(&before.join("\n")).is_ok());
            assert_eq!(parse(&from.join("\n")), Err(1));
        }
    }
}
