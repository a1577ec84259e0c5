//! The use of `rmcp` that the built-in MCP servers share: the transport, the server's info, and the shape of
//! results.

use std::io;
use std::os::fd::AsFd;

use rmcp::model::{
    CallToolResult, ContentBlock, Implementation, JsonObject, RequestMetaObject, ServerCapabilities,
    ServerConfig,
};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ServerHandler, ServiceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::fault::{Code, Fault, Result};
use crate::mcp::MAX_MESSAGE;
use crate::mcp::origin::{self, Origin, ResultFormat};

/// The argument by which a call chooses its [`ResultFormat`].
pub const FORMAT: &str = "format";

/// Serves MCP until the input ends. The standard streams must be pipes, as the supervisor makes them.
pub async fn serve(handler: impl ServerHandler) -> Result<()> {
    let pipes = || -> io::Result<_> {
        let input = Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
        Ok((input, Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?))
    };
    let unusable = |why: String| {
        Code::IoError
            .fault(format!("MCP cannot be served on stdio: {why}"), "Run it with `chatloop-tools start`.")
    };
    let (input, output) = pipes().map_err(|error| unusable(error.to_string()))?;
    let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(2 * MAX_MESSAGE);
    let service = handler.serve(transport).await.map_err(|error| unusable(error.to_string()))?;
    service.waiting().await.map(drop).map_err(|error| unusable(error.to_string()))
}

/// The configuration of a server that offers only tools.
pub fn info(name: &str) -> ServerConfig {
    ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
        .with_server_info(Implementation::new(name, env!("CARGO_PKG_VERSION")))
}

/// Where a call comes from. A call that does not say so is taken to come from this process's directory.
pub fn origin(meta: &RequestMetaObject) -> Origin {
    meta.get(origin::KEY).and_then(|told| Origin::deserialize(told).ok()).unwrap_or_else(|| Origin {
        cwd: std::env::current_dir().unwrap_or_default().to_string_lossy().into(),
        ..Origin::default()
    })
}

/// A result that has all of `value` as `structuredContent`, and the same JSON as text.
pub fn structured(value: &impl Serialize) -> CallToolResult {
    CallToolResult::structured(json!(value))
}

/// As [`structured`], with `as_text` in place of the JSON if the caller has asked for text.
pub fn structured_in(
    format: ResultFormat,
    value: &impl Serialize,
    as_text: impl FnOnce() -> String,
) -> CallToolResult {
    let mut result = structured(value);
    if format == ResultFormat::Text {
        result.content = vec![ContentBlock::text(as_text())];
    }
    result
}

pub fn failure(format: ResultFormat, fault: &Fault) -> CallToolResult {
    let mut result = structured_in(format, &json!({"error": fault}), || format!("{}: {fault}", fault.code));
    result.is_error = Some(true);
    result
}

/// `text`, and on a line of its own the `facts` in brackets.
pub fn with_status_line(text: &str, facts: impl IntoIterator<Item = Option<String>>) -> String {
    let line_break = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{text}{line_break}[{}]", Vec::from_iter(facts.into_iter().flatten()).join("; "))
}

pub fn format_schema() -> Value {
    json!({"type": "string", "enum": ["json", "text"]})
}

/// Takes [`FORMAT`] out of a call's arguments. It overrules the format of the caller's profile.
pub fn take_format(arguments: &mut JsonObject, origin: &mut Origin) -> Result<()> {
    if let Some(format) = arguments.remove(FORMAT).filter(|format| !format.is_null() && format != "") {
        origin.format = ResultFormat::deserialize(format).map_err(|_| {
            Code::InvalidArgument
                .fault("`format` is neither `json` nor `text`", "Correct it. Nothing was done.")
        })?;
    }
    Ok(())
}
