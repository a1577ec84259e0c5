//! Makes a definition acceptable to a strict client, which refuses a whole list for one bad item.
//!
//! A valid definition is not changed. An optional member of the wrong type is dropped, and an input schema is
//! completed. A definition that cannot be repaired is withheld, with the reason.

use std::borrow::Cow;

use serde_json::Value;

use crate::mcp::json::Object;
use crate::mcp::splice::Splice;

/// The version of these rules. Raise it whenever they get stricter, so that sealed snapshots are checked again.
pub const RULES: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Tool,
    Prompt,
    Resource,
    Template,
}

impl Kind {
    /// The member by which a client refers to an item.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tool | Self::Prompt => "name",
            Self::Resource => "uri",
            Self::Template => "uriTemplate",
        }
    }
}

/// The definition as it may be listed, or why it may not.
pub fn vet(kind: Kind, definition: &str) -> Result<Cow<'_, str>, String> {
    let value: Value =
        serde_json::from_str(definition).map_err(|error| format!("is not portable JSON ({error})"))?;
    let object = Object::parse(definition).ok_or("is no object")?;
    if let Some(key) = [kind.key(), "name"].into_iter().find(|key| !value[key].is_string()) {
        return Err(format!("has no `{key}`"));
    }
    let mut splice = Splice::new(definition);
    let mut added = "";
    if kind == Kind::Tool {
        match (object.object("inputSchema"), &value["inputSchema"]) {
            (Some(schema), parsed) => mend_schema(&mut splice, &schema, parsed)?,
            (None, Value::Null) => added = r#""inputSchema":{"type":"object"}"#,
            (None, _) => return Err("has an `inputSchema` that is no object".into()),
        }
    }
    let is_unsound = |key: &str| !is_sound(key, &value[key]);
    splice.amend(&object, is_unsound, added);
    Ok(if splice.is_unchanged() { definition.into() } else { splice.finish().into() })
}

fn mend_schema(splice: &mut Splice, schema: &Object, parsed: &Value) -> Result<(), String> {
    let is_untyped = parsed["type"].is_null();
    if !is_untyped && parsed["type"] != "object" {
        return Err("has an `inputSchema` whose type is not `object`".into());
    }
    let is_unsound = |key: &str| match key {
        "type" => is_untyped,
        "properties" => !parsed[key].is_object(),
        "required" => !is_list_of(&parsed[key], Value::is_string),
        _ => false,
    };
    splice.amend(schema, is_unsound, if is_untyped { r#""type":"object""# } else { "" });
    for property in schema.object("properties").unwrap_or_default().members {
        match property.value {
            "true" => splice.replace(property.value, "{}"),
            "false" => splice.replace(property.value, r#"{"not":{}}"#),
            value if value.starts_with('{') => continue,
            _ => return Err(format!("has a property {} that is no schema", property.key)),
        };
    }
    Ok(())
}

fn is_list_of(value: &Value, is_item: impl Fn(&Value) -> bool) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(is_item))
}

/// Whether a member has the type that MCP gives it. A member that MCP does not define always passes.
fn is_sound(key: &str, value: &Value) -> bool {
    let members_are_sound =
        |value: &Value| value.as_object().is_some_and(|map| map.iter().all(|(k, v)| is_sound(k, v)));
    match key {
        "title" | "description" | "mimeType" => value.is_string(),
        "readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint" | "required" => {
            value.is_boolean()
        }
        "size" | "priority" => value.is_number(),
        "_meta" | "inputSchema" => value.is_object(),
        "annotations" | "execution" => members_are_sound(value),
        "taskSupport" => matches!(value.as_str(), Some("required" | "optional" | "forbidden")),
        "icons" => is_list_of(value, |icon| icon["src"].is_string() && members_are_sound(icon)),
        "arguments" => {
            is_list_of(value, |argument| argument["name"].is_string() && members_are_sound(argument))
        }
        "outputSchema" => {
            let properties = value["properties"].as_object();
            value.is_object()
                && properties.is_none_or(|map| map.values().all(Value::is_object))
                && compiles(value, value)
        }
        _ => true,
    }
}

/// Whether a schema is free of the mistakes that make a client throw. Clients compile every output schema when they
/// list tools.
fn compiles(schema: &Value, root: &Value) -> bool {
    let Some(keywords) = schema.as_object() else { return schema.is_boolean() };
    let is_type = |name: &Value| {
        matches!(
            name.as_str(),
            Some("object" | "array" | "string" | "number" | "integer" | "boolean" | "null")
        )
    };
    let is_schema = |value: &Value| compiles(value, root);
    keywords.iter().all(|(keyword, value)| match keyword.as_str() {
        "type" => is_type(value) || is_list_of(value, is_type),
        "required" => is_list_of(value, Value::is_string),
        "enum" => value.as_array().is_some_and(|choices| !choices.is_empty()),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "$ref" => value.as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)).is_some(),
        "properties" | "$defs" | "definitions" => {
            value.as_object().is_some_and(|map| map.values().all(is_schema))
        }
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => is_list_of(value, is_schema),
        "items" | "additionalProperties" | "not" => is_schema(value) || is_list_of(value, is_schema),
        _ => true,
    })
}
