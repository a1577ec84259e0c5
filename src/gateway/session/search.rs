//! The tools that are listed in place of all others under a profile's `search`.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::json;

use super::instructions;
use crate::catalog::entry::CatalogEntry;
use crate::catalog::item::Item;
use crate::catalog::{Catalog, synopsis};
use crate::config::profile::{CALL_TOOL, DESCRIBE_TOOL, Detail, SEARCH_TOOLS};
use crate::fault::{Code, Fault, Result};
use crate::mcp::compose;
use crate::mcp::json::Object;
use crate::mcp::message::Request;
use crate::mcp::splice::Splice;

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 50;

/// The ids of the servers tell a model what there is to look for.
pub fn definitions(catalog: &Catalog, detail: Detail) -> Vec<String> {
    const MAX_NAMED: usize = 60;
    let servers = catalog.entries().filter(|server| catalog.tools.listed(server).next().is_some());
    let mut ids: Vec<_> = servers.map(|server| server.id.as_str()).collect();
    if ids.len() > MAX_NAMED {
        ids.splice(MAX_NAMED.., ["and more"]);
    }
    let purpose = match detail {
        Detail::Full => format!(", and get their definitions for {CALL_TOOL}"),
        Detail::Brief => format!(
            ". Each match is a line `name(parameters): purpose`. A parameter is a string unless it has a type, `?` marks \
             an optional one, and `…` stands for what only {DESCRIBE_TOOL} tells"
        ),
    };
    let search = json!({
        "name": SEARCH_TOOLS,
        "description": format!("Find tools by keywords{purpose}. There are tools of: {}.", ids.join(", ")),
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
    let describe = json!({
        "name": DESCRIBE_TOOL,
        "description": "Get a tool's whole definition, and the instructions of its server.",
        "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
        "annotations": {"readOnlyHint": true},
    });
    let call = json!({
        "name": CALL_TOOL,
        "description": format!("Call a tool that {SEARCH_TOOLS} has found."),
        "inputSchema": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}},
            "required": ["name"],
        },
    });
    let tools = if detail == Detail::Brief { vec![search, describe, call] } else { vec![search, call] };
    tools.iter().map(ToString::to_string).collect()
}

/// The members of the result of `search_tools`. `fit` makes a definition ready for the client.
pub fn search<'a>(
    catalog: &'a Catalog,
    fit: impl Fn(&CatalogEntry, Cow<'a, str>) -> Cow<'a, str>,
    arguments: &Object,
) -> Result<String> {
    let query = arguments.string("query").ok_or_else(|| {
        Code::InvalidArgument.fault("`query` is missing or is no string", "Say what the tool should do.")
    })?;
    let limit = arguments.get("limit").and_then(|limit| limit.parse().ok()).unwrap_or(DEFAULT_LIMIT);
    let mut found = catalog.search(&query);
    found.truncate(limit.clamp(1, MAX_LIMIT));
    if catalog.search_detail() == Some(Detail::Brief) {
        return Ok(compose::text_content(&[&in_brief(&found)]));
    }
    let definitions = found.iter().map(|(server, tool)| fit(server, tool.definition.as_str().into()));
    let found = format!(r#"{{"tools":[{}]}}"#, Vec::from_iter(definitions).join(","));
    Ok(format!(r#"{},"structuredContent":{found}"#, compose::text_content(&[&found])))
}

fn in_brief(found: &[(&CatalogEntry, &Item)]) -> String {
    let mut lines = Vec::from_iter(found.iter().map(|(_, tool)| synopsis::of(&tool.definition)));
    let instructed = found.iter().filter(|(server, _)| server.instructions().is_some());
    let ids = Vec::from_iter(BTreeSet::from_iter(instructed.map(|(server, _)| server.id.as_str())));
    if found.is_empty() {
        lines.push("No tool matches. Try other words.".into());
    } else if !ids.is_empty() {
        lines.push(format!(
            "Before the first call to {}, get its instructions from {DESCRIBE_TOOL}.",
            ids.join(" or ")
        ));
    }
    lines.join("\n")
}

/// The members of the result of `describe_tool`.
pub fn describe<'a>(
    catalog: &'a Catalog,
    fit: impl Fn(&CatalogEntry, Cow<'a, str>) -> Cow<'a, str>,
    arguments: &Object,
) -> Result<String> {
    let name = arguments.string("name").unwrap_or_default();
    check_for_model(catalog, &name)?;
    let missing = || point_to_search(catalog.explain_missing(&catalog.tools, &name));
    let (server, tool) = catalog.tools.find(&name).ok_or_else(missing)?;
    let definition = fit(server, tool.definition.as_str().into());
    let instructions = instructions::of_server(server);
    Ok(compose::text_content(&Vec::from_iter([&*definition].into_iter().chain(instructions.as_deref()))))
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
