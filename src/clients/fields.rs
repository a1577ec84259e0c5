//! Reads the members of a client's server as text. A reason for refusing a member names its key, never its
//! value.

use std::collections::BTreeMap;

use serde_json::Value;

/// A value, or the reason why the server must stay with its client.
pub type Checked<T> = Result<T, String>;

/// Whether `value` is anything but null, false, or an empty array or object.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        _ => true,
    }
}

/// Numbers and booleans reach a server as text.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        // A number is written as JavaScript prints it: 8080.0 is 8080.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|number| number.to_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn scalar(holder: &Value, key: &str) -> Checked<Option<String>> {
    let value = Some(&holder[key]).filter(|value| !value.is_null());
    value.map(|value| text(value).ok_or(format!("its `{key}` is not text"))).transpose()
}

pub fn list(holder: &Value, key: &str) -> Checked<Vec<String>> {
    let items = match &holder[key] {
        Value::Null => Some(Vec::new()),
        value => value.as_array().and_then(|items| items.iter().map(text).collect()),
    };
    items.ok_or(format!("its `{key}` is not a list of texts"))
}

/// Reads an object of texts, passing each through `translate`. A member whose value is null is left out.
pub fn pairs(
    holder: &Value,
    key: &str,
    mut translate: impl FnMut(&str) -> Checked<String>,
) -> Checked<BTreeMap<String, String>> {
    let wrong_type = || format!("its `{key}` is not an object of texts");
    if !holder[key].is_null() && !holder[key].is_object() {
        return Err(wrong_type());
    }
    let members = holder[key].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    members
        .map(|(name, value)| Ok((name.clone(), translate(&text(value).ok_or_else(wrong_type)?)?)))
        .collect()
}
