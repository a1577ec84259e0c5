//! What both eras have in common: a task for each request, which ends it exactly once.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, spawn_local};

use super::endpoint::{Endpoint, Failure};
use super::handshake::Sessions;
use super::router::{Awaited, key};
use super::stateless::Mirrors;
use crate::fault::{Code, Fault};
use crate::io::Writer;
use crate::mcp::compose::{
    METHOD_NOT_FOUND, {self},
};
use crate::mcp::message::{
    Message, Request, {self},
};
use crate::mcp::revision::{STATELESS, meta};

pub struct Bridge {
    pub endpoint: Endpoint,
    pub sessions: Sessions,
    pub mirrors: Mirrors,
    pub awaited: Awaited,
    output: RefCell<Writer>,
    tasks: RefCell<HashMap<String, AbortHandle>>,
    /// Until the server has listed its tools, a failure is one of the start, and ends this process.
    has_started: Cell<bool>,
    give_up: mpsc::UnboundedSender<Fault>,
}

impl Bridge {
    pub fn new(endpoint: Endpoint, output: Writer, give_up: mpsc::UnboundedSender<Fault>) -> Self {
        let (sessions, mirrors, tasks, awaited, has_started) = Default::default();
        Self { endpoint, sessions, mirrors, output: output.into(), tasks, awaited, has_started, give_up }
    }

    pub fn emit(&self, line: &str) {
        let mut output = self.output.borrow_mut();
        output.line(line);
        output.flush();
    }

    /// Has the supervisor hold the server against its snapshot again, after a time of not hearing from it.
    pub fn suggest_relisting(&self) {
        self.emit(&compose::notification("notifications/tools/list_changed", "{}"));
    }

    /// Takes a line from the supervisor.
    pub fn forward(self: &Rc<Self>, line: Bytes) {
        match message::parse(&line) {
            Ok((_, Message::Request(request))) => {
                let task = spawn_local(self.clone().see_through(line.clone()));
                self.tasks.borrow_mut().insert(key(request.id), task.abort_handle());
            }
            Ok((_, Message::Notification { method, .. })) if method == "notifications/initialized" => {}
            Ok((_, message)) => {
                if let Message::Notification { method, params } = message
                    && let Some(id) = params.get("requestId").filter(|_| method == "notifications/cancelled")
                {
                    // In the stateless era, closing the response is all there is to a cancellation.
                    self.tasks.borrow_mut().remove(&key(id)).inspect(|task| task.abort());
                    self.forget(id);
                }
                spawn_local(self.clone().tell(line.clone()));
            }
            Err(_) => {}
        }
    }

    async fn see_through(self: Rc<Self>, line: Bytes) {
        let Ok((_, Message::Request(request))) = message::parse(&line) else { return };
        let meta = request.params.object("_meta").unwrap_or_default();
        let is_stateless = meta.string(meta::VERSION).as_deref() == Some(STATELESS);
        let outcome = if is_stateless {
            self.ask_stateless(&request).await
        } else {
            self.ask_in_session(&request).await
        };
        self.tasks.borrow_mut().remove(&key(request.id));
        self.forget(request.id);
        if let Some(reply) =
            outcome.map_or_else(|failure| self.explain(&request, is_stateless, failure), Some)
        {
            self.has_started.update(|has| has || request.method == "tools/list");
            self.emit(&reply);
        }
    }

    /// The reply to a request that has failed.
    fn explain(&self, request: &Request, is_stateless: bool, failure: Failure) -> Option<String> {
        let refusal = |error: &str| Some(compose::response(request.id, Err(error)));
        let fault = match failure {
            Failure::Status { error: Some(error), .. } => return refusal(&error),
            // An older server has no fixed way of refusing the probe.
            Failure::Status { .. } | Failure::Other(Fault { code: Code::UnknownResult, .. })
                if request.method == "server/discover" =>
            {
                return refusal(&compose::error(METHOD_NOT_FOUND, failure.fault().message));
            }
            failure => failure.fault(),
        };
        if !self.has_started.get() && request.method != "subscriptions/listen" {
            let _ = self.give_up.send(match fault.code {
                Code::LoginRequired => fault,
                Code::UnknownResult => {
                    Code::StartFailed.fault(fault.message, "Check that its `url` is that of an MCP server.")
                }
                _ => fault.with_code(Code::StartFailed),
            });
            return None;
        }
        // To a caller, what matters of a missing login is that the call was not delivered.
        let fault =
            if fault.code == Code::LoginRequired { fault.with_code(Code::ToolUnavailable) } else { fault };
        if request.method != "tools/call" {
            return refusal(&compose::fault_as_error(&fault));
        }
        let kind = if is_stateless { r#""resultType":"complete","# } else { "" };
        Some(compose::response(request.id, Ok(&format!("{{{kind}{}}}", compose::fault_as_result(&fault)))))
    }
}
