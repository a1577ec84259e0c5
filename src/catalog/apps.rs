//! What a tool's definition says under MCP Apps: which view shows the tool, and who may call it.

use crate::mcp::json::{self, Object};
use crate::mcp::splice::Splice;

/// Who may call a tool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Visibility {
    pub model: bool,
    /// The views of the same connection.
    pub app: bool,
}

impl Visibility {
    pub const MODEL: Self = Self { model: true, app: false };
    pub const APP: Self = Self { model: false, app: true };

    pub fn of(definition: &str) -> Self {
        let tool = Some(definition).filter(|text| text.contains(r#""visibility""#)).and_then(Object::parse);
        let stated =
            tool.and_then(|tool| json::array(tool.object("_meta")?.object("ui")?.get("visibility")?));
        let has = |who| {
            stated
                .as_ref()
                .is_none_or(|stated| stated.iter().any(|it| json::string(it).as_deref() == Some(who)))
        };
        Self { model: has("model"), app: has("app") }
    }

    /// The definition with this visibility.
    pub fn apply(self, definition: &str) -> String {
        let callers = [("model", self.model), ("app", self.app)].into_iter().filter(|(_, may)| *may);
        let mut member =
            format!(r#""visibility":{}"#, json::text(&Vec::from_iter(callers.map(|(who, _)| who))));
        let tool = Object::parse(definition).unwrap_or_default();
        let meta = tool.object("_meta");
        let ui = meta.as_ref().and_then(|meta| meta.object("ui"));
        // The member goes into the innermost of these objects that exists.
        let (object, key) = match (&meta, &ui) {
            (_, Some(ui)) => (ui, "visibility"),
            (Some(meta), None) => {
                member = format!(r#""ui":{{{member}}}"#);
                (meta, "ui")
            }
            (None, None) => {
                member = format!(r#""_meta":{{"ui":{{{member}}}}}"#);
                (&tool, "_meta")
            }
        };
        Splice::new(definition).amend(object, |name| name == key, &member).finish()
    }
}

/// The `ui://` strings in the `_meta` of a definition or a result, whichever host's key holds them.
pub fn view_uris(text: &str) -> Vec<&str> {
    if !text.contains("\"ui:") {
        return Vec::new();
    }
    let meta = Object::parse(text).and_then(|object| object.object("_meta")).unwrap_or_default();
    let nested = meta.object("ui").unwrap_or_default();
    let values = meta.members.iter().chain(&nested.members).map(|member| member.value);
    values.filter(|value| json::string(value).is_some_and(|uri| uri.starts_with("ui://"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_visibility_is_put_in_whatever_the_definition_has_already() {
        for meta in [
            "",
            r#","_meta":{}"#,
            r#","_meta":{"ui":null}"#,
            r#","_meta":{"ui":{"visibility":["model"],"a":1}}"#,
        ] {
            let definition = format!(r#"{{"name":"x"{meta}}}"#);
            assert!(Visibility::of(&definition).model);
            let applied = Visibility::APP.apply(&definition);
            assert_eq!(
                (Visibility::of(&applied), applied.matches("visibility").count()),
                (Visibility::APP, 1)
            );
            assert_eq!(applied.contains(r#""a":1"#), meta.contains(r#""a":1"#));
        }
    }
}
