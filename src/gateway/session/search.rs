//! The two tools that are listed in place of all others under a profile's `search`.

use std::borrow::Cow;

use crate::catalog::Catalog;
pub use crate::config::profile::{CALL_TOOL, SEARCH_TOOLS};
use crate::fault::{Code, Fault, Result};
use crate::mcp::json::{self, Object};
use crate::mcp::message::Request;
use crate::mcp::splice::Splice;

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 50;

/// The definitions of the two tools. The ids of the servers tell a model what there is to look for.
pub fn definitions(catalog: &Catalog) -> [String; 2] {
    const MAX_NAMED: usize = 60;
    let servers = catalog.entries().filter(|server| catalog.tools.listed(server).next().is_some());
    let mut ids: Vec<_> = servers.map(|server| server.id.as_str()).collect();
    if ids.len() > MAX_NAMED {
        ids.splice(MAX_NAMED.., ["and more"]);
    }
    let search = serde_json::json!({
        "name": SEARCH_TOOLS,
        "description": format!("Find tools by keywords, and get their definitions for {CALL_TOOL}. There are tools of: {}.", ids.join(", ")),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What the tool should do, or its name"},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT},
            },
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": true},
    });
    let call = serde_json::json!({
        "name": CALL_TOOL,
        "description": format!("Call a tool that {SEARCH_TOOLS} has found."),
        "inputSchema": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}},
            "required": ["name"],
        },
    });
    [search.to_string(), call.to_string()]
}

/// The query and the limit in the params of a call of `search_tools`.
pub fn query<'a>(params: &Object<'a>) -> Result<(Cow<'a, str>, usize)> {
    let arguments = params.object("arguments").unwrap_or_default();
    let query = arguments.string("query").ok_or_else(|| {
        Code::InvalidArgument.fault("`query` is missing or is no string", "Say what the tool should do.")
    })?;
    let limit = arguments.get("limit").and_then(|limit| limit.parse().ok()).unwrap_or(DEFAULT_LIMIT);
    Ok((query, limit.clamp(1, MAX_LIMIT)))
}

/// The members of the result of `search_tools`.
pub fn result<'a>(definitions: impl Iterator<Item = Cow<'a, str>>) -> String {
    let found = format!(r#"{{"tools":[{}]}}"#, Vec::from_iter(definitions).join(","));
    format!(r#""content":[{{"type":"text","text":{}}}],"structuredContent":{found}"#, json::text(&found))
}

/// Rewrites a call of `call_tool` as the call that it describes.
pub fn unwrap_call(request: &Request) -> Result<String> {
    let described = request.params.object("arguments").unwrap_or_default();
    let arguments = described.get("arguments").filter(|arguments| *arguments != "null").unwrap_or("{}");
    let Some(name) = described.get("name").filter(|name| name.starts_with('"') && arguments.starts_with('{'))
    else {
        let hint = format!("Give a `name` from {SEARCH_TOOLS}, and its `arguments` as an object.");
        return Err(Code::InvalidArgument.fault("`name` is no string, or `arguments` no object", hint));
    };
    let members = format!(r#""name":{name},"arguments":{arguments}"#);
    Ok(Splice::new(request.line)
        .amend(&request.params, |key| matches!(key, "name" | "arguments"), &members)
        .finish())
}

/// Fails if `name` is a tool that only views may call, or the name by which only they call it.
pub fn check_for_model(catalog: &Catalog, name: &str) -> Result<()> {
    match catalog.find_tool(name).filter(|(_, tool)| !tool.visibility.model || tool.listed_name != name) {
        Some(_) => {
            Err(point_to_search(Code::UnknownTool.fault(format!("nothing is listed as {name:?}"), "")))
        }
        None => Ok(()),
    }
}

/// The usual hint for an unknown name is to list again, which under `search` would not help.
pub fn point_to_search(mut fault: Fault) -> Fault {
    if fault.code == Code::UnknownTool {
        fault.hint = format!("Find its name with {SEARCH_TOOLS}.");
    }
    fault
}
