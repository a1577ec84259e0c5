//! JSON reads as serde_json reads it, and a string of any UTF-16 units as the standard library decodes them.

use super::{JSON_WORDS, Parser, value};
use crate::builtin::javascript::parse;

pub const PARSER: Parser = Parser {
    check,
    seeds: &[r#"{"a":"\ud83d\ude00 \\ud83d","\ude00":["\ud83d\n"]}"#, "\u{feff}[1]"],
    words: JSON_WORDS,
};

fn check(input: &[u8]) {
    let read = parse(input).ok();
    assert!(value(input).is_none_or(|tree| Some(tree) == read));

    // A byte beyond ASCII stands for a surrogate.
    let unit = |&byte: &u8| if byte < 0x80 { byte.into() } else { 0xd800 + u16::from(byte - 0x80) * 16 };
    let units: Vec<u16> = input.iter().map(unit).collect();
    let escaped = units.iter().map(|&unit| match u8::try_from(unit) {
        Ok(b'\\') => r"\\".into(),
        Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte).into(),
        _ => format!(r"\u{unit:04x}"),
    });
    let string = format!("\"{}\"", escaped.collect::<String>());
    assert_eq!(parse(string.as_bytes()).unwrap(), String::from_utf16_lossy(&units));
}
