//! The replies that the tunnel posts to the service. The JSON-RPC message in a reply is passed on as text.

use bytes::Bytes;
use serde_json::json;

use super::command::{Command, SESSION_HEADER};
use crate::fault::Fault;
use crate::mcp::compose::{self, INTERNAL_ERROR};
use crate::mcp::json;

#[derive(Clone)]
pub enum Reply {
    /// A JSON-RPC response from the gateway or from the tunnel, with the status that an HTTP server would
    /// give it.
    Response(u16, String),
    /// The response to `initialize`, and the id of the session that it begins.
    Initialized(String, String),
    /// A JSON-RPC notification. This is the only reply that does not end its command.
    Notification(String),
    Acknowledged(u16),
    SessionEnded(u16),
}

impl Reply {
    /// An error response. Its status is 200 because the request did arrive: a 5xx would invite a retry, which
    /// could run the call twice.
    pub fn error(id: &str, fault: &Fault) -> Self {
        Self::Response(200, compose::response(id, Err(&compose::fault_as_error(fault))))
    }

    /// The response to a call whose gateway could not start, or ended before it answered.
    pub fn transport_closed(id: &str, why: &str) -> Self {
        let failure =
            json!({"version": 1, "source": "transport_closed", "upstream_response_received": false});
        let error = compose::error_with(INTERNAL_ERROR, why, json!({"tunnel_failure": failure}));
        Self::Response(502, compose::response(id, Err(&error)))
    }

    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Response(_, line) | Self::Initialized(line, _) | Self::Notification(line) => Some(line),
            Self::Acknowledged(_) | Self::SessionEnded(_) => None,
        }
    }

    pub fn body(&self, command: &Command) -> Bytes {
        let (kind, code) = match *self {
            Self::Response(code, _) => ("jsonrpc_response", code),
            Self::Initialized(..) => ("jsonrpc_response", 200),
            Self::Notification(_) => ("jsonrpc_notify", 200),
            Self::Acknowledged(code) => ("notify_ack", code),
            Self::SessionEnded(code) => ("session_termination_response", code),
        };
        let mut head = json!({
            "request_id": command.id, "channel": command.channel, "resp_type": kind, "resp_code": code,
        });
        let Some(message) = self.message() else { return json::text(&head).into() };
        head["resp_headers"] = json!({"Content-Type": ["application/json"]});
        if let Self::Initialized(_, session) = self {
            head["resp_headers"][SESSION_HEADER] = json!([session]);
        }
        let head = json::text(&head);
        [&head[..head.len() - 1], r#","resp_json":"#, message, "}"].concat().into()
    }
}
