//! A tool in one line: its name, its parameters, and the first sentence of its description.

use serde_json::Value;

use crate::mcp::json::{self, Object};

/// The optional parameters that are named. The required ones always are.
const MAX_OPTIONAL: usize = 5;
/// In bytes.
const MAX_SENTENCE: usize = 160;
const MAX_CHOICES: usize = 40;

/// As in `files__read(path, head?: number, …): Reads a file.` A parameter with no type is a string.
pub fn of(definition: &str) -> String {
    let tool = Object::parse(definition).unwrap_or_default();
    let schema = tool.object("inputSchema").unwrap_or_default();
    let required = Vec::from_iter(schema.items("required").into_iter().filter_map(json::string));
    let properties = schema.object("properties").unwrap_or_default().members;
    let (needed, optional): (Vec<_>, Vec<_>) =
        properties.iter().partition(|it| required.contains(&it.name()));
    let parameter =
        |member: &&json::Member, mark| match kind(&member.value.parse().unwrap_or_default()).as_str() {
            "string" => format!("{}{mark}", member.name()),
            kind => format!("{}{mark}: {kind}", member.name()),
        };
    let mut parameters = Vec::from_iter(needed.iter().map(|it| parameter(it, "")));
    parameters.extend(optional.iter().take(MAX_OPTIONAL).map(|it| parameter(it, "?")));
    let is_composed = ["$ref", "allOf", "anyOf", "oneOf"].iter().any(|key| schema.get(key).is_some());
    parameters.extend((is_composed || optional.len() > MAX_OPTIONAL).then(|| "…".into()));
    let about =
        ["description", "title"].iter().find_map(|key| tool.string(key).filter(|it| !it.trim().is_empty()));
    let about = about.map(|text| format!(": {}", first_sentence(&text))).unwrap_or_default();
    let line = format!("{}({}){about}", tool.string("name").unwrap_or_default(), parameters.join(", "));
    Vec::from_iter(line.split_whitespace()).join(" ")
}

/// The type of a parameter, with `…` for what only the definition can tell.
fn kind(schema: &Value) -> String {
    let either = |options: &[Value], spell: fn(&Value) -> String| {
        let options = Vec::from_iter(options.iter().map(spell).filter(|it| it != "null")).join("|");
        if options.len() > MAX_CHOICES { "…".into() } else { options }
    };
    match (&schema["enum"], schema.get("anyOf").or(schema.get("oneOf")), &schema["type"]) {
        (Value::Array(values), ..) => either(values, Value::to_string),
        (_, Some(Value::Array(schemas)), _) => either(schemas, kind),
        (.., Value::Array(names)) => either(names, |name| name.as_str().unwrap_or("…").into()),
        (.., Value::String(name)) => match name.as_str() {
            "array" => format!("[{}]", kind(&schema["items"])),
            "object" => "{…}".into(),
            _ => name.clone(),
        },
        _ => "…".into(),
    }
}

fn first_sentence(text: &str) -> String {
    let paragraph = text.trim().split("\n\n").next().unwrap_or_default();
    let text = Vec::from_iter(paragraph.split_whitespace()).join(" ");
    // The full stop of an abbreviation is seldom followed by a capital.
    let is_end = |&(at, stop): &(usize, &str)| {
        stop == "。"
            || text[at + 1..].strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    let end = text.match_indices(['.', '。']).find(is_end).map_or(text.len(), |(at, stop)| at + stop.len());
    if end > MAX_SENTENCE {
        format!("{}…", &text[..text.floor_char_boundary(MAX_SENTENCE)])
    } else {
        text[..end].into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn required_parameters_come_first_and_what_is_left_out_is_marked() {
        let properties = json!({
            "a": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "b": {"type": "string", "enum": ["x", "y"]},
            "c": {"type": "array", "items": {"type": "object"}},
            "d": {"type": "boolean"},
            "da": {},
            "db": {"type": "string"},
            "e": {"$ref": "#/$defs/e"},
            "path": {"type": ["string", "null"]},
        });
        let tool = json!({"name": "t", "inputSchema": {"properties": properties, "required": ["path", "e"]}});
        assert_eq!(
            of(&tool.to_string()),
            r#"t(e: …, path, a?: integer, b?: "x"|"y", c?: [{…}], d?: boolean, da?: …, …)"#
        );
    }

    #[test]
    fn a_description_ends_with_its_first_sentence() {
        let long = "é".repeat(MAX_SENTENCE);
        for (description, sentence) in [
            ("\n  Reads a file,\n  e.g. a log. Then more.", "Reads a file, e.g. a log."),
            ("Lists v1.2 files\n\nArgs: none", "Lists v1.2 files"),
            ("读取文件。其他", "读取文件。"),
            (&long, &format!("{}…", &long[..MAX_SENTENCE])),
        ] {
            assert_eq!(
                of(&json!({"name": "t", "description": description}).to_string()),
                format!("t(): {sentence}")
            );
        }
    }
}
