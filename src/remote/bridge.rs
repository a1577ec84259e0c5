//! Takes the supervisor's messages. Each request runs as a task that sends it by the rules of its era and
//! answers it exactly once, with the server's reply or with an error.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, spawn_local};

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::handshake::HandshakeClient;
use super::legacy;
use super::router::{Router, id_key};
use super::stateless::StatelessClient;
use crate::fault::{Code, Fault};
use crate::io::Writer;
use crate::mcp::compose::{self, METHOD_NOT_FOUND};
use crate::mcp::json::Object;
use crate::mcp::message::{self, Message, Request};
use crate::mcp::revision::{STATELESS, meta};
use crate::mcp::splice::Splice;

const DISCOVER: &str = "server/discover";

pub struct Bridge {
    endpoint: Rc<Endpoint>,
    router: Rc<Router>,
    handshake: Rc<HandshakeClient>,
    stateless: StatelessClient,
    /// The task of each open request, by [`id_key`].
    tasks: RefCell<HashMap<String, AbortHandle>>,
    /// Whether `tools/list` has been answered. Until then, a failed request is a failed start.
    has_started: Cell<bool>,
    /// Why `server/discover` was not authorized. It is the true cause if `initialize` fails as well.
    unauthorized: Cell<Option<Fault>>,
    /// Receives the error of a failed start, which ends this process.
    start_failures: mpsc::UnboundedSender<Fault>,
}

impl Bridge {
    pub fn new(endpoint: Endpoint, output: Writer, start_failures: mpsc::UnboundedSender<Fault>) -> Self {
        let endpoint = Rc::new(endpoint);
        let router = Rc::new(Router::new(output));
        Self {
            handshake: Rc::new(HandshakeClient::new(endpoint.clone(), router.clone())),
            stateless: StatelessClient::new(endpoint.clone(), router.clone()),
            endpoint,
            router,
            tasks: RefCell::default(),
            has_started: Cell::new(false),
            unauthorized: Cell::new(None),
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
        let outcome = match request.method.as_ref() {
            DISCOVER if is_stateless(&request) => self.discover(&request).await,
            _ if is_stateless(&request) => self.stateless.request(&request).await,
            "initialize" => self.initialize(&request).await,
            _ => self.handshake.request(&request).await,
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
            self.router.send_to_supervisor(&self.fit_to_quote(&request, reply));
        }
    }

    /// The supervisor quotes the error of a handshake or a listing in its own errors. Other replies are the server's
    /// own to a client, and stay as they are.
    fn fit_to_quote(&self, request: &Request, reply: String) -> String {
        let is_quoted =
            matches!(&*request.method, "initialize" | DISCOVER) || request.method.ends_with("/list");
        let Some(error) = is_quoted.then(|| Object::parse(&reply)?.get("error")).flatten() else {
            return reply;
        };
        Splice::new(&reply).replace(error, self.endpoint.secrets().redact(error)).finish()
    }

    /// A server of the handshake era has no standard way to reject `server/discover`, so every answer but a reply
    /// makes the supervisor try `initialize`.
    async fn discover(&self, request: &Request<'_>) -> Result<String, Failure> {
        let why = tokio::select! {
            outcome = self.stateless.request(request) => match outcome {
                Err(Failure::Unauthorized(fault)) => {
                    self.unauthorized.set(Some(fault.clone()));
                    fault.message
                }
                Err(failure @ (Failure::Status { error: None, .. }
                    | Failure::Other(Fault { code: Code::UnknownResult, .. }))) => failure.fault().message,
                outcome => return outcome,
            },
            _ = legacy::open_after_silence(&self.endpoint) => "it speaks the HTTP+SSE transport".into(),
        };
        Ok(compose::response(request.id, Err(&compose::error(METHOD_NOT_FOUND, why))))
    }

    async fn initialize(&self, request: &Request<'_>) -> Result<String, Failure> {
        let outcome = self.handshake.request(request).await;
        let is_accepted = |reply: &String| Object::parse(reply).is_some_and(|it| it.get("result").is_some());
        match self.unauthorized.take() {
            Some(fault) if !outcome.as_ref().is_ok_and(is_accepted) => Err(Failure::Unauthorized(fault)),
            _ => outcome,
        }
    }

    /// Returns the reply to a request that has failed, or `None` if the failure ends this process.
    fn on_failure(&self, request: &Request, failure: Failure) -> Option<String> {
        let error_reply = |error: &str| Some(compose::response(request.id, Err(error)));
        if let Failure::Status { error: Some(error), .. } = &failure {
            return error_reply(error);
        }
        if !self.has_started.get() && request.method != "subscriptions/listen" {
            let _ = self
                .start_failures
                .send(self.endpoint.secrets().redact_fault(self.endpoint.start_failure(failure)));
            return None;
        }
        let fault = self.endpoint.secrets().redact_fault(failure.fault());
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
