//! The HTTP headers in which the stateless era repeats parts of a request, for both ends of a connection.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::json::{self, Object};

pub const SESSION: &str = "mcp-session-id";
pub const VERSION: &str = "mcp-protocol-version";
pub const METHOD: &str = "mcp-method";
pub const NAME: &str = "mcp-name";
const PARAM: &str = "mcp-param-";
const ANNOTATION: &str = "x-mcp-header";

/// An argument that the tool's schema asks to have repeated in a header.
pub struct Mirrored {
    pub header: String,
    path: Vec<String>,
}

impl Mirrored {
    /// The value that the header must have; `None` if the header must be absent.
    pub fn value(&self, params: &Object) -> Option<String> {
        let step = |value, key: &String| Object::parse(value)?.get(key);
        let value = self.path.iter().try_fold(params.get("arguments")?, step)?;
        match json::string(value) {
            Some(text) => Some(text.into()),
            None if value == "null" => None,
            None => Some(value.strip_suffix(".0").unwrap_or(value).into()),
        }
    }
}

/// The arguments that a tool's definition asks to have repeated in headers, or why no HTTP client may list the tool.
pub fn mirrored(definition: &str) -> Result<Vec<Mirrored>, &'static str> {
    let mut found = Vec::new();
    if definition.contains(ANNOTATION) {
        let tool: Value = serde_json::from_str(definition).unwrap_or_default();
        collect(&tool["inputSchema"], Some(&[]), &mut found)?;
    }
    let mut names = HashSet::new();
    if found.iter().all(|one| names.insert(one.header.clone())) {
        Ok(found)
    } else {
        Err("names one header twice")
    }
}

/// Collects the annotated arguments. `path` is `None` if `schema` was reached through any keyword but `properties`.
fn collect(schema: &Value, path: Option<&[String]>, found: &mut Vec<Mirrored>) -> Result<(), &'static str> {
    let Some(keywords) = schema.as_object() else {
        return schema.as_array().into_iter().flatten().try_for_each(|item| collect(item, None, found));
    };
    keywords.iter().try_for_each(|(keyword, value)| match (keyword.as_str(), value) {
        (ANNOTATION, name) => {
            let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
            let name = name.as_str().filter(|name| !name.is_empty() && name.chars().all(is_token));
            let header = format!("{PARAM}{}", name.ok_or("names an illegal header")?.to_lowercase());
            let is_plain = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
            let kind = &schema["type"];
            let is_plain = is_plain(kind)
                || kind
                    .as_array()
                    .is_some_and(|kinds| kinds.iter().all(|kind| is_plain(kind) || kind == "null"));
            let path = path
                .filter(|path| !path.is_empty() && is_plain)
                .ok_or("puts in a header what cannot go there")?;
            found.push(Mirrored { header, path: path.to_vec() });
            Ok(())
        }
        ("properties", Value::Object(properties)) => properties.iter().try_for_each(|(name, property)| {
            collect(property, path.map(|path| [path, std::slice::from_ref(name)].concat()).as_deref(), found)
        }),
        ("default" | "const" | "enum" | "examples", _) => Ok(()),
        _ => collect(value, None, found),
    })
}

/// The value that the [`NAME`] header must have; `None` for a method without that header.
pub fn name(method: &str, params: &Object) -> Option<String> {
    match method {
        "tools/call" | "prompts/get" => params.string("name").map(String::from),
        "resources/read" => params.string("uri").map(String::from),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params.string("taskId").map(String::from),
        _ => None,
    }
}

fn wrapped(value: &str) -> Option<&str> {
    value.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub fn encode(value: &str) -> String {
    let is_safe = value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && value.trim() == value;
    if is_safe && wrapped(value).is_none() {
        value.into()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(value))
    }
}

pub fn decode(header: &str) -> Option<String> {
    wrapped(header)
        .map_or(Some(header.into()), |encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok())
}
