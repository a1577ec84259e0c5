//! Reads and writes the CLI's stream-json lines. The CLI's output grows with every release, so a member that
//! is unknown or of an unexpected type is ignored, and is never an error.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::message::{Message, TextKind, Tokens, ToolCall};
use crate::builtin::claude::excerpt;
use crate::builtin::claude::mode::Mode;
use crate::builtin::javascript::{self, items, text};

/// Why a request to the API failed.
#[derive(Clone, Debug, Default)]
pub struct ApiError {
    pub kind: String,
    pub status: Option<u64>,
}

/// The `result` line, which ends a turn.
#[derive(Debug)]
pub struct Report {
    pub is_error: bool,
    /// The answer, or what went wrong.
    pub text: String,
    /// The most specific of the CLI's reasons for the end of the turn.
    pub reason: String,
    pub output: Option<Value>,
    pub tokens: Tokens,
    pub cost: f64,
    pub turns: u64,
    pub denied: Vec<ToolCall>,
    /// The ids of the prompts that the report answers; `None` if the CLI does not say.
    pub prompts: Option<Vec<String>>,
}

#[derive(Debug)]
pub enum Line {
    /// A turn begins, its mode changes, or a compaction begins or ends.
    Status {
        mode: Option<Mode>,
        is_compacting: bool,
        /// Whether the model has the tool for a structured answer, if the line lists its tools.
        has_schema: Option<bool>,
    },
    MessageStart(Message),
    Delta(TextKind, String),
    Usage(Value),
    MessageStop,
    /// The stream broke, and the message will come again from its start.
    Abandoned,
    Assistant(Message),
    User(Message),
    /// A message to or from a subagent.
    Subagent(Message),
    Failed(ApiError),
    Retry {
        error: ApiError,
        attempt: u64,
        delay: Duration,
    },
    Compacted,
    CanUseTool {
        request: String,
        call: ToolCall,
        /// The CLI's ideas for not having to ask again.
        suggestions: Value,
    },
    /// Asks whether an MCP tool is among a run's only tools.
    ToolCheck {
        request: String,
        tool: String,
    },
    /// A control request that this program has not offered to answer.
    Unsupported {
        request: String,
    },
    Withdrawn {
        request: String,
    },
    Reply {
        request: String,
        outcome: Result<Value, String>,
    },
    Result(Box<Report>),
    /// A line that only shows that the CLI is alive.
    Other,
}

impl Report {
    fn read(line: &Value) -> Self {
        let errors = || items(&line["errors"]).iter().map(text).collect::<Vec<_>>().join("; ");
        let reasons = ["startup_failure_reason", "api_error", "terminal_reason", "subtype"];
        // The line's other costs are totals for the whole conversation, and its `usage` lacks the tokens of subagents
        // and of a message that was interrupted.
        let models = line["model_usage_since_last_result"].as_object().into_iter().flat_map(Map::values);
        let tokens = models.clone().map(Tokens::of_model).reduce(Tokens::plus);
        let denial = |denial| {
            let call = ToolCall::read(denial, ["tool_use_id", "tool_name", "tool_input"]);
            ToolCall { input: excerpt::for_result(call.input), ..call }
        };
        let prompts = &line["user_message_uuids"];
        Self {
            is_error: line["is_error"] == true,
            text: line["result"].as_str().map_or_else(errors, String::from),
            reason: reasons.iter().find_map(|key| line[key].as_str()).unwrap_or_default().into(),
            output: line.get("structured_output").filter(|output| !output.is_null()).cloned(),
            tokens: tokens.unwrap_or_else(|| Tokens::default().updated(&line["usage"])),
            cost: models.filter_map(|usage| usage["costUSD"].as_f64()).fold(0.0, |sum, cost| sum + cost),
            turns: line["num_turns"].as_u64().unwrap_or(0),
            denied: items(&line["permission_denials"]).iter().map(denial).collect(),
            prompts: (prompts.is_array() || line["origin"]["kind"] == "task-notification")
                .then(|| items(prompts).iter().map(text).collect()),
        }
    }
}

impl Line {
    pub fn read(bytes: &[u8]) -> Self {
        let line = javascript::parse(bytes).unwrap_or_default();
        let error = |status: &str| ApiError { kind: text(&line["error"]), status: line[status].as_u64() };
        let request = text(&line["request_id"]);
        let response = &line["response"];
        match (line["type"].as_str().unwrap_or_default(), line["subtype"].as_str().unwrap_or_default()) {
            ("control_request", _) if line["request"]["subtype"] == "can_use_tool" => Self::CanUseTool {
                request,
                call: ToolCall::read(&line["request"], ["tool_use_id", "tool_name", "input"]),
                // No rule keeps the CLI from asking about a protected file.
                suggestions: match line["request"]["decision_reason_type"] == "safetyCheck" {
                    true => Value::Null,
                    false => line["request"]["permission_suggestions"].clone(),
                },
            },
            ("control_request", _) if line["request"]["subtype"] == "hook_callback" => {
                Self::ToolCheck { request, tool: text(&line["request"]["input"]["tool_name"]) }
            }
            ("control_request", _) => Self::Unsupported { request },
            ("control_cancel_request", _) => Self::Withdrawn { request },
            ("control_response", _) => Self::Reply {
                request: text(&response["request_id"]),
                outcome: match response["subtype"] == "success" {
                    true => Ok(response["response"].clone()),
                    false => Err(text(&response["error"])),
                },
            },
            ("assistant" | "user", _) if !line["parent_tool_use_id"].is_null() => {
                Self::Subagent(Message::read(&line["message"]))
            }
            _ if !line["parent_tool_use_id"].is_null() => Self::Other,
            ("stream_event", _) if line["abandoned_blocks"].is_object() => Self::Abandoned,
            ("stream_event", _) => Self::read_event(&line["event"]),
            ("assistant", _) if line["is_api_error_message"] == true => {
                Self::Failed(error("api_error_status"))
            }
            ("assistant", _) => Self::Assistant(Message::read(&line["message"])),
            ("user", _) => Self::User(Message::read(&line["message"])),
            ("result", _) => Self::Result(Report::read(&line).into()),
            ("system", "init" | "status") => Self::Status {
                mode: line["permissionMode"].as_str().and_then(Mode::named),
                is_compacting: line["status"] == "compacting",
                has_schema: line["tools"].as_array().map(|tools| tools.contains(&"StructuredOutput".into())),
            },
            ("system", "api_retry") => Self::Retry {
                error: error("error_status"),
                attempt: line["attempt"].as_u64().unwrap_or(1),
                delay: Duration::from_millis(line["retry_delay_ms"].as_f64().unwrap_or(0.0) as u64),
            },
            ("system", "compact_boundary") => Self::Compacted,
            _ => Self::Other,
        }
    }

    fn read_event(event: &Value) -> Self {
        let delta = &event["delta"];
        match (event["type"].as_str().unwrap_or_default(), delta["type"].as_str()) {
            ("message_start", _) => Self::MessageStart(Message::read(&event["message"])),
            (_, Some("text_delta")) => Self::Delta(TextKind::Text, text(&delta["text"])),
            (_, Some("thinking_delta")) => Self::Delta(TextKind::Thinking, text(&delta["thinking"])),
            ("message_delta", _) => Self::Usage(event["usage"].clone()),
            ("message_stop", _) => Self::MessageStop,
            _ => Self::Other,
        }
    }
}

/// The line that sends a prompt. `client_composed` makes the CLI take the prompt as plain text. Otherwise
/// `/clear` would run, and `@file` would attach any file without asking.
pub fn prompt(id: &str, content: &Value) -> Value {
    json!({"type": "user", "uuid": id, "client_composed": true, "message": {"role": "user", "content": content}})
}

/// A control request. The subtype serves as the id, since no two requests of one subtype are ever open.
pub fn request(subtype: &str, mut request: Value) -> Value {
    request["subtype"] = subtype.into();
    json!({"type": "control_request", "request_id": subtype, "request": request})
}

/// The reply to [`Line::ToolCheck`]. A tool that passes still needs permission.
pub fn tool_verdict(request: &str, passes: bool) -> Value {
    let denial = json!({
        "hookEventName": "PreToolUse", "permissionDecision": "deny",
        "permissionDecisionReason": "This tool is not among those allowed for this task.",
    });
    reply(request, Ok(if passes { json!({}) } else { json!({"hookSpecificOutput": denial}) }))
}

pub fn reply(request: &str, outcome: Result<Value, &str>) -> Value {
    let response = match outcome {
        Ok(response) => json!({"subtype": "success", "request_id": request, "response": response}),
        Err(error) => json!({"subtype": "error", "request_id": request, "error": error}),
    };
    json!({"type": "control_response", "response": response})
}
