//! The five tools as clients see them, and the parsing of their arguments. Every word of a listing takes up
//! each client's context, so the schemas are written by hand.

use std::path::PathBuf;
use std::time::Duration;

use rmcp::model::{JsonObject, Tool};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::builtin::claude::mode::Mode;
use crate::fault::{Code, Result};

/// Many clients give up on a call after a minute, and would cancel the run with it.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);
/// The longest wait is below the gateway's own limit for a silent call.
const MAX_WAIT: Duration = Duration::from_secs(9 * 60);

#[derive(PartialEq)]
enum Access {
    ReadOnly,
    ReadWrite,
}

pub fn listing() -> Vec<Tool> {
    let text = |description: &str| json!({"type": "string", "description": description});
    let run_id = json!({"type": "string"});
    let wait_ms = json!({"type": "integer", "description": "Then return `running`. Default 50000"});
    let query = json!({
        "prompt": {"type": "string"},
        "name": text("A lasting conversation: later queries with this name continue it"),
        "resume": text("The sessionId of a conversation to continue"),
        "fork": {"type": "boolean", "description": "Continue a copy of `resume`"},
        "cwd": text("Default: your directory"),
        "model": {"type": "string"},
        "systemPrompt": text("Replaces Claude Code's own"),
        "skills": {"type": "array", "items": {"type": "string"}, "description": "The only skills allowed"},
        "schema": {"type": "object", "description": "JSON Schema for the answer, returned as parsedOutput"},
        "permissionMode": {
            "type": "string",
            "enum": ["plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions"],
            "description": "At most what the user has set, which is the default",
        },
        "waitMs": wait_ms,
    });
    let tool = |name, description, properties: Value, required: Option<&str>, access| {
        let mut tool = json!({
            "name": name, "description": description,
            "inputSchema": {"type": "object", "properties": properties},
        });
        if let Some(required) = required {
            tool["inputSchema"]["required"] = json!([required]);
        }
        if access == Access::ReadOnly {
            tool["annotations"] = json!({"readOnlyHint": true});
        }
        Tool::deserialize(tool).expect("it has a tool's shape")
    };
    let about_query = "Hand a task to Claude Code, an agent that reads, edits and runs commands. Returns \
        status (done, running, failed, cancelled), text, sessionId and runId. If running, call wait.";
    vec![
        tool("query", about_query, query, Some("prompt"), Access::ReadWrite),
        tool(
            "wait",
            "Wait for a run. Returns as query does.",
            json!({"runId": run_id, "waitMs": wait_ms}),
            Some("runId"),
            Access::ReadOnly,
        ),
        tool(
            "cancel",
            "End a run and its commands. The conversation stays usable.",
            json!({"runId": run_id}),
            Some("runId"),
            Access::ReadWrite,
        ),
        tool("list", "List recent runs and named conversations.", json!({}), None, Access::ReadOnly),
        tool("models", "List the models that query takes.", json!({}), None, Access::ReadOnly),
    ]
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    pub prompt: String,
    pub name: Option<String>,
    pub resume: Option<String>,
    pub fork: Option<bool>,
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    pub system_prompt: Option<String>,
    pub skills: Option<Vec<String>>,
    pub schema: Option<Value>,
    pub permission_mode: Option<Mode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RunArguments {
    pub run_id: String,
}

/// Parses a tool's arguments. Nulls and empty strings are dropped, since models often send them for what they
/// mean to leave out.
pub fn read<T: DeserializeOwned>(arguments: Option<JsonObject>) -> Result<T> {
    let mut arguments = arguments.unwrap_or_default();
    arguments.retain(|name, value| !value.is_null() && (value != "" || name == "prompt"));
    serde_json::from_value(arguments.into()).map_err(|error| {
        let message = format!("the arguments do not fit: {:.400}", error.to_string());
        Code::InvalidArgument.fault(message, "See the tool's schema. Nothing was done.")
    })
}

/// Takes `waitMs` out of the arguments.
pub fn time_limit(arguments: &mut Option<JsonObject>) -> Result<Duration> {
    let Some(wait_ms) = arguments.as_mut().and_then(|all| all.remove("waitMs")).filter(|ms| !ms.is_null())
    else {
        return Ok(DEFAULT_WAIT);
    };
    let invalid =
        || Code::InvalidArgument.fault("`waitMs` is not a length of time", "Give 0 or more milliseconds.");
    let wait_ms = wait_ms.as_f64().filter(|ms| *ms >= 0.0).ok_or_else(invalid)?;
    Ok(Duration::from_millis(wait_ms as u64).min(MAX_WAIT))
}
