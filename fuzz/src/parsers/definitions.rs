//! A definition that has been mended is sound, needs no more mending, and is still called what it was.

use super::{Parser, value};
use crate::catalog::strict::{Kind, vet};

pub const PARSER: Parser = Parser {
    check,
    seeds: &[
        r#"{"name":"a","title":1,"inputSchema":{"type":null,"properties":{"a":true,"b":{}},"required":[1]}}"#,
        r##"{"name":"a","outputSchema":{"type":["object"],"$defs":{"a":{"$ref":"#/$defs"}},"anyOf":[true]}}"##,
        r#"{"name":"a","arguments":[{"name":"b","required":true}],"icons":[{"src":"c"}],"inputSchema":{}}"#,
        r#"{"name":"a","uri":"b","uriTemplate":"c","size":1,"annotations":{"priority":1},"_meta":{}}"#,
    ],
    words: r#"null|false|{}|[]| |"inputSchema":null,|"inputSchema":{},|"type":"object",|"type":1,|"properties":[],|"properties":{"a":false},|"description":2,|"execution":{"taskSupport":"x"},|"enum":[],"#,
};

fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for kind in [Kind::Tool, Kind::Prompt, Kind::Resource, Kind::Template] {
        let Ok(mended) = vet(kind, &text) else { continue };
        assert_eq!(vet(kind, &mended).as_ref(), Ok(&mended));
        let (before, after) = (value(&*text).unwrap(), value(&*mended).unwrap());
        assert!(after[kind.key()].is_string() && after[kind.key()] == before[kind.key()]);
        for (key, kept) in after.as_object().unwrap() {
            assert!(*kept == before[key] || key == "inputSchema");
        }
        if kind == Kind::Tool {
            let schema = &after["inputSchema"];
            assert_eq!(schema["type"], "object");
            let mut properties =
                schema.get("properties").into_iter().flat_map(|all| all.as_object().unwrap());
            assert!(properties.all(|(_, property)| property.is_object()));
        }
    }
}
