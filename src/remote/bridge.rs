//! Takes the supervisor's messages. Each request runs as a task that sends it by the rules of its era and
//! answers it exactly once, with the server's reply or with an error.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, spawn_local};

use super::endpoint::{Endpoint, Failure};
use super::handshake::HandshakeClient;
use super::router::{Router, id_key};
use super::stateless::StatelessClient;
use crate::fault::{Code, Fault};
use crate::io::Writer;
use crate::mcp::compose::{self, METHOD_NOT_FOUND};
use crate::mcp::message::{self, Message, Request};
use crate::mcp::revision::{STATELESS, meta};

pub struct Bridge {
    router: Rc<Router>,
    handshake: Rc<HandshakeClient>,
    stateless: StatelessClient,
    /// The task of each open request, by [`id_key`].
    tasks: RefCell<HashMap<String, AbortHandle>>,
    /// Whether `tools/list` has been answered. Until then, a failed request is a failed start.
    has_started: Cell<bool>,
    /// Receives the error of a failed start, which ends this process.
    start_failures: mpsc::UnboundedSender<Fault>,
}

impl Bridge {
    pub fn new(endpoint: Endpoint, output: Writer, start_failures: mpsc::UnboundedSender<Fault>) -> Self {
        let endpoint = Rc::new(endpoint);
        let router = Rc::new(Router::new(output));
        Self {
            handshake: Rc::new(HandshakeClient::new(endpoint.clone(), router.clone())),
            stateless: StatelessClient::new(endpoint, router.clone()),
            router,
            tasks: RefCell::default(),
            has_started: Cell::new(false),
            start_failures,
        }
    }

    /// Forwards one message of the supervisor to the server.
    pub fn forward(self: &Rc<Self>, line: Bytes) {
        match message::parse(&line) {
            Ok((_, Message::Request(request))) => {
                let task = spawn_local(self.clone().run_request(line.clone()));
                self.tasks.borrow_mut().insert(id_key(request.id), task.abort_handle());
            }
            // The handshake client sends its own, in every session.
            Ok((_, Message::Notification { method, .. })) if method == "notifications/initialized" => {}
            Ok((_, message)) => {
                if let Message::Notification { method, params } = message
                    && method == "notifications/cancelled"
                    && let Some(id) = params.get("requestId")
                {
                    self.cancel(id);
                }
                spawn_local(self.handshake.clone().send_one_way(line.clone()));
            }
            Err(_) => {}
        }
    }

    pub async fn close(&self) {
        self.handshake.end_session().await;
    }

    /// Aborts a request's task and so closes its HTTP response, which is how the stateless era cancels.
    fn cancel(&self, id: &str) {
        if let Some(task) = self.tasks.borrow_mut().remove(&id_key(id)) {
            task.abort();
        }
        self.router.forget(id);
    }

    async fn run_request(self: Rc<Self>, line: Bytes) {
        let Ok((_, Message::Request(request))) = message::parse(&line) else { return };
        let outcome = if is_stateless(&request) {
            self.stateless.request(&request).await
        } else {
            self.handshake.request(&request).await
        };
        self.tasks.borrow_mut().remove(&id_key(request.id));
        self.router.forget(request.id);
        let reply = match outcome {
            Ok(reply) => Some(reply),
            Err(failure) => self.on_failure(&request, failure),
        };
        if let Some(reply) = reply {
            if request.method == "tools/list" {
                self.has_started.set(true);
            }
            self.router.send_to_supervisor(&reply);
        }
    }

    /// Returns the reply to a request that has failed, or `None` if the failure ends this process.
    fn on_failure(&self, request: &Request, failure: Failure) -> Option<String> {
        let error_reply = |error: &str| Some(compose::response(request.id, Err(error)));
        let fault = match failure {
            Failure::Status { error: Some(error), .. } => return error_reply(&error),
            // A server of the handshake era has no standard way to reject `server/discover`.
            Failure::Status { .. } | Failure::Other(Fault { code: Code::UnknownResult, .. })
                if request.method == "server/discover" =>
            {
                return error_reply(&compose::error(METHOD_NOT_FOUND, failure.fault().message));
            }
            failure => failure.fault(),
        };
        if !self.has_started.get() && request.method != "subscriptions/listen" {
            let _ = self.start_failures.send(match fault.code {
                Code::LoginRequired => fault,
                Code::UnknownResult => {
                    Code::StartFailed.fault(fault.message, "Check that its `url` is that of an MCP server.")
                }
                _ => fault.with_code(Code::StartFailed),
            });
            return None;
        }
        // A missing login is reported as `ToolUnavailable`, which tells the caller that the call was not
        // delivered.
        let fault =
            if fault.code == Code::LoginRequired { fault.with_code(Code::ToolUnavailable) } else { fault };
        if request.method != "tools/call" {
            return error_reply(&compose::fault_as_error(&fault));
        }
        let kind = if is_stateless(request) { r#""resultType":"complete","# } else { "" };
        Some(compose::response(request.id, Ok(&format!("{{{kind}{}}}", compose::fault_as_result(&fault)))))
    }
}

fn is_stateless(request: &Request) -> bool {
    let meta = request.params.object("_meta").unwrap_or_default();
    meta.string(meta::VERSION).as_deref() == Some(STATELESS)
}
