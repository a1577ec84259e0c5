//! The five tools as clients see them, and the parsing of their arguments. Every word of a listing takes up
//! each client's context, so the schemas are written by hand.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use rmcp::model::{JsonObject, Tool};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::builtin::claude::mode::Mode;
use crate::builtin::rmcp::{FORMAT, format_schema};
use crate::fault::{Code, Result};

/// Many clients give up on a call after a minute, and would cancel the run with it.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);
/// The longest wait is below the gateway's own limit for a silent call.
const MAX_WAIT: Duration = Duration::from_secs(9 * 60);

/// The lists of tools become arguments of the CLI.
const MAX_TOOL_LISTS: usize = 32 << 10;

#[derive(PartialEq)]
enum Access {
    ReadOnly,
    ReadWrite,
}

pub fn listing() -> Vec<Tool> {
    let text = |description: &str| json!({"type": "string", "description": description});
    let names =
        |description: &str| json!({"type": "array", "items": {"type": "string"}, "description": description});
    let run_id = json!({"type": "string"});
    let wait_ms = json!({"type": "integer", "description": "Then return `running`. Default 50000"});
    let query = json!({
        "prompt": {"type": "string"},
        "name": text("A lasting conversation: later queries with this name continue it"),
        "resume": text("The sessionId of a conversation to continue"),
        "fork": {"type": "boolean", "description": "Continue an unnamed copy of `resume` or `name`"},
        "cwd": text("Default: your directory"),
        "model": {"type": "string"},
        "systemPrompt": text("Replaces Claude Code's own"),
        "skills": names("The only skills allowed"),
        "schema": {"type": "object", "description": "JSON Schema for the answer, returned as parsedOutput"},
        "permissionMode": {
            "type": "string",
            "enum": ["plan", "dontAsk", "default", "acceptEdits", "auto", "bypassPermissions"],
            "description": "At most what the user has set, which is the default",
        },
        "maxTurns": {"type": "integer"},
        "maxCostUsd": {"type": "number"},
        "allowedTools": names("The only tools allowed. Grants no permission"),
        "disallowedTools": names("Tools or rules to deny"),
        "waitMs": wait_ms,
        FORMAT: format_schema(),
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
            json!({"runId": run_id, "waitMs": wait_ms, FORMAT: format_schema()}),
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
    pub max_turns: Option<NonZeroU32>,
    pub max_cost_usd: Option<f64>,
    pub allowed_tools: Option<Vec<String>>,
    pub disallowed_tools: Option<Vec<String>>,
}

impl Query {
    pub fn check_limits(&self) -> Result<()> {
        let invalid = |message: String, hint| Err(Code::InvalidArgument.fault(message, hint));
        let mut tools = self.allowed_tools.iter().chain(&self.disallowed_tools).flatten();
        let is_name = |name: &&String| {
            name.trim_end_matches("__*").chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
        };
        if self.max_cost_usd.is_some_and(|cost| cost <= 0.0) {
            invalid("`maxCostUsd` is not more than 0".into(), "Give an amount in US dollars.")
        } else if tools.clone().map(String::len).sum::<usize>() > MAX_TOOL_LISTS
            || tools.any(|tool| tool.contains('\0'))
        {
            invalid(
                format!("the lists of tools are longer than {MAX_TOOL_LISTS} bytes, or hold a NUL"),
                "Correct them.",
            )
        } else if let Some(rule) = self.allowed_tools.iter().flatten().find(|name| !is_name(name)) {
            let hint = "Give names such as Bash or mcp__SERVER. `disallowedTools` takes rules, and only the user grants permission.";
            invalid(format!("`allowedTools` has `{rule:.80}`, which is no tool's name"), hint)
        } else {
            Ok(())
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RunArguments {
    pub run_id: String,
}

/// Parses a tool's arguments. Nulls and empty strings are dropped, since models often send them for what they
/// mean to leave out. An empty `systemPrompt` stays, because it ends a named conversation's own.
pub fn read<T: DeserializeOwned>(arguments: Option<JsonObject>) -> Result<T> {
    let mut arguments = arguments.unwrap_or_default();
    arguments.retain(|name, value| {
        !value.is_null() && (value != "" || name == "prompt" || name == "systemPrompt")
    });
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
