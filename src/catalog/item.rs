//! One tool or prompt, as it is listed for a client.

use std::sync::Arc;

use super::apps::Visibility;
use crate::mcp::json::Object;
use crate::mcp::splice::Splice;

pub struct Item {
    pub listed_name: String,
    /// The server's own name for the item, as JSON.
    pub own_name: Arc<str>,
    /// The definition as clients see it, with the listed name.
    pub definition: String,
    /// Whether the listed name is the user's choice.
    pub is_renamed: bool,
    /// Whether the user must confirm each use.
    pub needs_confirmation: bool,
    /// Whether the tool runs only as a task.
    pub requires_task: bool,
    pub has_view: bool,
    pub visibility: Visibility,
}

impl Item {
    /// Whether the tool's results go to a view, which needs them whole.
    pub fn feeds_view(&self) -> bool {
        self.has_view || !self.visibility.model
    }

    /// The definition under the server's own name.
    pub fn with_own_name(&self) -> String {
        Splice::new(&self.definition).replace(written_name(&self.definition), &*self.own_name).finish()
    }
}

/// The name in a definition, as JSON and as a slice of `definition`.
pub(super) fn written_name(definition: &str) -> &str {
    Object::parse(definition).and_then(|object| object.get("name")).unwrap_or(r#""""#)
}

pub(super) fn is_read_only(definition: &str) -> bool {
    Object::parse(definition).and_then(|tool| tool.object("annotations")?.get("readOnlyHint")) == Some("true")
}

/// The definition without its member `key`, and with `value` under that key if there is one.
pub(super) fn with_member(definition: &str, key: &str, value: Option<&str>) -> String {
    let member = value.map(|value| format!(r#""{key}":{value}"#)).unwrap_or_default();
    Splice::new(definition)
        .amend(&Object::parse(definition).unwrap_or_default(), |name| name == key, &member)
        .finish()
}
