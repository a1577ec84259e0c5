//! The use of `rmcp` that the built-in MCP servers share: the transport, the server's info, and the shape of
//! results.

use std::io;
use std::os::fd::AsFd;

use rmcp::model::{CallToolResult, Implementation, RequestMetaObject, ServerCapabilities, ServerConfig};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ServerHandler, ServiceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::fault::{Code, Fault, Result};
use crate::mcp::MAX_MESSAGE;
use crate::mcp::origin::{self, Origin};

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

pub fn failure(fault: &Fault) -> CallToolResult {
    CallToolResult::structured_error(json!({"error": fault}))
}
