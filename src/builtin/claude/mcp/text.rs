//! Turns the description of a run into a tool's result, and words its text block.

use rmcp::model::CallToolResponse;
use serde::Deserialize;
use serde_json::Value;

use crate::builtin::javascript::{items, text};
use crate::builtin::rmcp::{structured_in, with_status_line};
use crate::fault::Fault;
use crate::mcp::origin::ResultFormat;

/// How many of the changed files the status line names.
const MAX_FILES: usize = 20;

pub fn result(mut run: Value, format: ResultFormat) -> CallToolResponse {
    // A sum of prices has a tail such as 0.00028000000000000003, which tells a reader nothing.
    if let Some(cost) = run.pointer_mut("/usage/cost") {
        *cost = cost.as_f64().map(|cost| (cost * 1e6).round() / 1e6).into();
    }
    let mut result = structured_in(format, &run, || for_model(&run));
    result.is_error = Some(run["status"] == "failed");
    result.into()
}

fn for_model(run: &Value) -> String {
    let named = |name: &str| run[name].as_str().map(|value| format!("{name} {value}"));
    let list =
        |what: &str, names: Vec<String>| (!names.is_empty()).then(|| format!("{what} {}", names.join(", ")));
    let files = items(&run["filesChanged"]);
    let others = files.len().checked_sub(MAX_FILES + 1).map(|count| format!("and {} more", count + 1));
    let facts = [
        Some(text(&run["status"])),
        run["activity"].as_str().map(String::from),
        named("runId"),
        named("sessionId"),
        run["usage"]["cost"].as_f64().map(|cost| format!("${cost:.4}")),
        list("used", items(&run["toolsUsed"]).iter().map(text).collect()),
        list("changed", files.iter().take(MAX_FILES).map(text).chain(others).collect()),
        list("denied", items(&run["denied"]).iter().map(|call| text(&call["tool"])).collect()),
        Fault::deserialize(&run["error"]).ok().map(|fault| format!("{}: {fault}", fault.code)),
        run["note"].as_str().map(String::from),
    ];
    with_status_line(&run.get("parsedOutput").map_or_else(|| text(&run["text"]), Value::to_string), facts)
}
