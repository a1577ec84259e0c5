//! In a client's JSON, a server can be taken out, replaced and put back, and nothing else changes.

use serde_json::{Value, json};

use super::{Parser, value};
use crate::clients::syntax::{Syntax, SyntaxError};

pub const PARSER: Parser = Parser {
    check,
    seeds: &[
        r#"{"s":{"a":{"n":[1.10]},"b":{},"a":{"é":"\n"}},"z":null}"#,
        "\u{feff}// one\r\n{\r\n\t\"s\": { // two\r\n\t\t\"a\": {} /* , */ ,\r\n\t\t\"b\": {},\r\n\t},\r\n}",
        "{\n  \"s\": null\n}\n",
        "/* only a comment */",
        "{\"s\": { // a\r}}\n",
    ],
    words: "\n|\r|\t| |,|//|// a\n|/*|*/|/* a */|\"s\":{},|\"c\":{},|,\"c\":{}|null|{|}|\\u0061|\u{2028}|\u{a0}",
};

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Some(strict) = value(&*text).filter(Value::is_object) {
        assert_eq!(Syntax::Json.parse(&text).unwrap(), strict);
    }
    edit(Syntax::Json, &text).unwrap();
}

/// Does to the servers under `s` what `install` and `uninstall` would.
pub fn edit(syntax: Syntax, text: &str) -> Result<(), SyntaxError> {
    let original = match syntax.parse(text) {
        Ok(original) if original["s"].is_object() || original["s"].is_null() => original,
        Ok(_) => return Ok(()),
        Err(flaw) => {
            assert!((1..=text.split('\n').count()).contains(&flaw.line));
            return Ok(());
        }
    };
    let keys = |name: &str| ["s".to_owned(), name.to_owned()];
    let gateway = json!({"command": "a\"b\n", "args": ["c"], "env": {"d": "e"}});
    let cleared = syntax.remove(text, &keys("chatloop"))?;
    let installed = syntax.add(&cleared, &keys("chatloop"), gateway.as_object().unwrap())?;
    let mut expected = original.clone();
    expected["s"]["chatloop"] = gateway;
    assert_eq!(syntax.parse(&installed).unwrap(), expected, "{installed}");
    assert_eq!(installed.starts_with('\u{feff}'), text.starts_with('\u{feff}'));

    let servers = original["s"].as_object().into_iter().flatten();
    for (name, _) in servers.filter(|(name, server)| server.is_object() && *name != "chatloop").take(3) {
        let (removed, mut without) = (syntax.remove(&installed, &keys(name))?, expected.clone());
        without["s"].as_object_mut().unwrap().remove(name);
        assert_eq!(syntax.parse(&removed).unwrap(), without, "{removed}");
        let mut left = installed.chars();
        assert!(removed.chars().all(|c| left.any(|other| other == c)), "more than a cut: {removed}");
        let restored = syntax.copy(&removed, &keys(name), text)?;
        assert_eq!(syntax.parse(&restored).unwrap(), expected, "{restored}");
    }
    Ok(())
}
