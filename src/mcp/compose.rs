//! Builds the messages that this program writes itself. Ids, params and results are passed as JSON text.

use std::fmt::Display;
use std::path::Path;

use serde_json::{Value, json};

use super::json;
use super::revision::{IMPLEMENTATION, LATEST_HANDSHAKE};
use crate::fault::{Code, Fault};

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
/// Used in the handshake era only. The stateless era uses `INVALID_PARAMS` instead.
pub const RESOURCE_NOT_FOUND: i32 = -32002;
/// Used in the handshake era only.
pub const URL_ELICITATION_REQUIRED: i32 = -32042;
pub const HEADER_MISMATCH: i32 = -32020;
pub const MISSING_CAPABILITY: i32 = -32021;
pub const UNSUPPORTED_REVISION: i32 = -32022;

pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
pub const INITIALIZED: &str = "notifications/initialized";
pub const CANCELLED: &str = "notifications/cancelled";

pub fn request(id: impl Display, method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{},"params":{params}}}"#, json::text(method))
}

pub fn notification(method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params}}}"#)
}

/// The params of our own `initialize`.
pub fn hello(capabilities: &str) -> String {
    format!(
        r#"{{"protocolVersion":"{LATEST_HANDSHAKE}","capabilities":{capabilities},"clientInfo":{IMPLEMENTATION}}}"#
    )
}

pub fn cancellation(id: impl Display, reason: &str) -> String {
    notification(CANCELLED, &format!(r#"{{"requestId":{id},"reason":{}}}"#, json::text(reason)))
}

pub fn response(id: impl Display, outcome: Result<&str, &str>) -> String {
    match outcome {
        Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        Err(error) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#),
    }
}

pub fn error(code: i32, message: impl Display) -> String {
    json!({"code": code, "message": message.to_string()}).to_string()
}

pub fn error_with(code: i32, message: impl Display, data: Value) -> String {
    json!({"code": code, "message": message.to_string(), "data": data}).to_string()
}

/// A JSON-RPC error that has the fault's code as its message.
pub fn fault_as_error(fault: &Fault) -> String {
    let number = match fault.code {
        Code::UnknownTool | Code::InvalidArgument | Code::NotInitialized => INVALID_PARAMS,
        _ => INTERNAL_ERROR,
    };
    error_with(number, fault.code, json!(fault))
}

/// A JSON-RPC error that has the whole fault as its message, which is all that clients show the model.
pub fn fault_in_words(fault: &Fault) -> String {
    error_with(INTERNAL_ERROR, format!("{}: {fault}", fault.code), json!(fault))
}

/// A fault as the members of a tool's result. Unlike a JSON-RPC error, a result is shown to the model.
pub fn fault_as_result(fault: &Fault) -> String {
    format!(r#"{},"isError":true"#, text_content(&[&fault.code.to_string(), &fault.to_string()]))
}

/// The member `content` of a tool's result, with a block for each text.
pub fn text_content(texts: &[&str]) -> String {
    format!(r#""content":[{}]"#, Vec::from_iter(texts.iter().map(|text| text_block(text))).join(","))
}

pub fn text_block(text: &str) -> String {
    json!({"type": "text", "text": text}).to_string()
}

/// The result of `roots/list` for a client that works in `folder`.
pub fn roots(folder: &Path) -> String {
    let root = url::Url::from_file_path(folder).ok().map(|uri| json!({"uri": uri.as_str()}));
    json!({"roots": Vec::from_iter(root)}).to_string()
}
