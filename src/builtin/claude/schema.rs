//! A caller's JSON Schema: converts it to the form that the CLI accepts, and validates the answer against it.
//!
//! The CLI reports success even when the model has ignored a schema, so every answer is validated here.

use std::sync::Arc;

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::fault::{Code, Result};

/// The keywords that the CLI knows, by what they hold.
const OF_SCHEMAS: &str = "additionalItems additionalProperties allOf anyOf contains else if items not oneOf \
    propertyNames then";
const OF_NAMED_SCHEMAS: &str = "$defs definitions dependencies patternProperties properties";
const OF_VALUES: &str = "$comment $ref const default deprecated description enum examples exclusiveMaximum \
    exclusiveMinimum format maxItems maxLength maxProperties maximum minItems minLength minProperties \
    minimum multipleOf pattern readOnly required title type uniqueItems writeOnly";

#[derive(Clone)]
pub struct Schema {
    written: Value,
    validator: Arc<Validator>,
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl Schema {
    pub fn new(written: Value) -> Result<Self> {
        let validator = jsonschema::validator_for(&written).map_err(|error| {
            let message = format!("the schema is not valid: {:.300}", error.to_string());
            Code::InvalidArgument.fault(message, "Give a JSON Schema that refers to no other document.")
        })?;
        Ok(Self { written, validator: validator.into() })
    }

    pub fn parse(text: &str) -> Result<Self> {
        Self::new(serde_json::from_str(text).map_err(|error| {
            let hint = r#"Give a JSON Schema, as in '{"type":"object"}'."#;
            Code::InvalidArgument.fault(format!("the schema is not JSON: {error}"), hint)
        })?)
    }

    /// Whether the schema must be wrapped in an object. The model answers with the arguments of a tool, and
    /// those are always an object.
    fn is_wrapped(&self) -> bool {
        self.written["type"] != "object"
    }

    /// The schema for the CLI, which silently drops a whole schema that has one unknown keyword. So the CLI
    /// gets only the keywords that it can enforce, and the model gets the full schema as a description.
    pub fn for_cli(&self) -> Value {
        let mut schema = self.written.clone();
        if keep_known(&mut schema) {
            schema["description"] = format!("It must fit this JSON Schema: {}", self.written).into();
        }
        if !self.is_wrapped() {
            return schema;
        }
        let mut wrapper = json!({"type": "object", "required": ["value"]});
        for key in ["$defs", "definitions"] {
            if let Some(definitions) = schema.as_object_mut().and_then(|members| members.remove(key)) {
                wrapper[key] = definitions;
            }
        }
        wrapper["properties"]["value"] = schema;
        wrapper
    }

    /// Validates and returns the run's structured output, or else the JSON that the model wrote as its text.
    pub fn check(&self, output: Option<Value>, text: &str) -> Result<Value> {
        let mismatch = |why| {
            Code::SchemaMismatch.fault(why, "Ask for the schema's fields in the prompt, or simplify it.")
        };
        let unwrap = |mut output: Value| match output.get_mut("value") {
            Some(value) if self.is_wrapped() => value.take(),
            _ => output,
        };
        let bare = text.trim().trim_start_matches("```json").trim_matches('`');
        let output = output.map(unwrap).or_else(|| serde_json::from_str(bare).ok());
        let output = output.ok_or_else(|| mismatch("Claude's answer has no structured output".to_owned()))?;
        self.validator.validate(&output).map_err(|error| {
            let at = error.instance_path().to_string();
            let why = error.to_string();
            mismatch(format!("Claude's answer does not fit the schema at `{at}`: {why:.300}"))
        })?;
        Ok(output)
    }
}

/// Removes the keywords that draft 7 lacks, and says whether that may have lost anything.
fn keep_known(schema: &mut Value) -> bool {
    if let Value::Array(schemas) = schema {
        let mut has_lost = false;
        for schema in schemas {
            has_lost |= keep_known(schema);
        }
        return has_lost;
    }
    let Value::Object(members) = schema else { return false };
    let is_in = |keywords: &str, key: &str| keywords.split(' ').any(|keyword| keyword == key);
    // Beside `prefixItems`, `items` applies only to the items after the prefix.
    let is_tuple = members.contains_key("prefixItems");
    let mut has_lost = false;
    members.retain(|key, value| {
        if is_in(OF_SCHEMAS, key) && !(is_tuple && key == "items") {
            has_lost |= keep_known(value);
        } else if is_in(OF_NAMED_SCHEMAS, key) {
            let named = value.as_object_mut().into_iter().flat_map(|named| named.values_mut());
            for schema in named {
                has_lost |= keep_known(schema);
            }
        } else if !is_in(OF_VALUES, key) {
            has_lost |= !is_in("$schema $id", key);
            return false;
        }
        true
    });
    has_lost
}
