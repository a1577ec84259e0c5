//! Sends the requests of the handshake era, which need a session, on streamable HTTP or on the legacy
//! HTTP+SSE transport.
//!
//! The supervisor sends `initialize` once. When the server loses the session, this client repeats the
//! handshake without involving the supervisor.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use reqwest::StatusCode;
use tokio::sync::{Mutex, oneshot};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::endpoint::{BACKOFF, Endpoint, Failure};
use super::response::ResponseReader;
use super::router::Router;
use super::session::Session;
use crate::fault::{Code, Fault};
use crate::mcp::json::{self, Object};
use crate::mcp::message::Request;
use crate::mcp::{compose, headers};
use crate::stderr::log;

/// How long a handshake waits for the session's own event stream to open. It waits because a server drops
/// its messages while no stream is open, and only briefly because some send no headers until the first event.
const STREAM_TIMEOUT: Duration = Duration::from_millis(500);
/// The limit for renewing a session, for a ping, and for posting a message that has no reply.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(60);
/// The limit for ending the session on exit. The keeper gives this process one second.
const DELETE_TIMEOUT: Duration = Duration::from_millis(800);

/// A request that is sent again in each new session.
#[derive(Clone)]
struct StoredRequest {
    id: String,
    line: String,
}

impl From<&Request<'_>> for StoredRequest {
    fn from(request: &Request) -> Self {
        Self { id: request.id.to_owned(), line: request.line.to_owned() }
    }
}

pub struct HandshakeClient {
    endpoint: Rc<Endpoint>,
    router: Rc<Router>,
    /// Locked while a session is being renewed, so that other requests wait for the new one.
    current: Mutex<Option<Rc<Session>>>,
    /// The supervisor's `initialize`, if the server accepted it.
    initialize: RefCell<Option<StoredRequest>>,
    /// The subscriptions by URI, and the log level under the empty key. A new session must have them too.
    settings: RefCell<BTreeMap<String, StoredRequest>>,
}

impl HandshakeClient {
    pub fn new(endpoint: Rc<Endpoint>, router: Rc<Router>) -> Self {
        Self {
            endpoint,
            router,
            current: Mutex::default(),
            initialize: RefCell::default(),
            settings: RefCell::default(),
        }
    }

    /// Sends a request and returns its reply. If the server has lost the session, the request is sent once
    /// more in a new one.
    pub async fn request(self: &Rc<Self>, request: &Request<'_>) -> Result<String, Failure> {
        if request.method == "initialize" {
            let (session, reply) = self.establish(request.id, request.line).await?;
            self.initialize.replace(session.is_some().then(|| request.into()));
            *self.current.lock().await = session;
            return Ok(reply);
        }
        let mut session = self.session().await?;
        let mut outcome = self.exchange(&session, request.id, request.line).await;
        if outcome.as_ref().is_err_and(|failure| session.may_be_lost_by(failure))
            && self.confirm_lost(&session, request.id).await
        {
            session = self.session().await?;
            outcome = self.exchange(&session, request.id, request.line).await;
        }
        self.record_setting(request);
        outcome
    }

    /// Sends a notification, or a reply to a request of the server. The message is dropped if there is no
    /// session, and never repeated: it means nothing to a stateless server or to a later session.
    pub async fn send_one_way(self: Rc<Self>, line: Bytes) {
        let Some(session) = self.current.lock().await.clone() else { return };
        if let Ok(Err(failure)) = timeout(EXCHANGE_TIMEOUT, session.post(line)).await {
            session.mark_if_lost(&failure);
            log(failure.fault().message);
        }
    }

    pub async fn end_session(&self) {
        let session = self.current.try_lock().ok().and_then(|mut current| current.take());
        if let Some(session) = session.filter(|session| session.has_id()) {
            let _ = timeout(DELETE_TIMEOUT, session.delete()).await;
        }
    }

    fn record_setting(&self, request: &Request) {
        let uri = request.params.get("uri").unwrap_or_default();
        let mut settings = self.settings.borrow_mut();
        match request.method.as_ref() {
            "logging/setLevel" | "resources/subscribe" => {
                settings.insert(uri.to_owned(), request.into());
            }
            "resources/unsubscribe" => {
                settings.remove(uri);
            }
            _ => {}
        }
    }

    /// Checks with a ping that the server has lost the session. A tool that has run can fail with the same
    /// status as an unknown session, but a ping cannot.
    async fn confirm_lost(&self, session: &Rc<Session>, request_id: &str) -> bool {
        let id = json::text(&format!("ping for {}", request_id.trim_matches('"')));
        let ping = compose::request(&id, "ping", "{}");
        let outcome = timeout(EXCHANGE_TIMEOUT, self.exchange(session, &id, &ping)).await;
        self.router.forget(&id);
        matches!(outcome, Ok(Err(failure)) if session.mark_if_lost(&failure))
    }

    fn reader(&self) -> ResponseReader {
        ResponseReader::new(self.endpoint.clone(), self.router.clone())
    }

    /// Posts one request in `session`, and waits for its reply.
    async fn exchange(&self, session: &Rc<Session>, id: &str, line: &str) -> Result<String, Failure> {
        let reply = self.router.expect_reply(id);
        let response = session.post(line.to_owned()).await?;
        if !session.is_legacy() {
            return self.reader().resuming_in(session.clone()).await_reply(reply, response).await;
        }
        tokio::select! {
            biased;
            Ok(reply) = reply => Ok(reply),
            () = session.lost().cancelled() => Err(self.endpoint.stream_ended().into()),
        }
    }

    /// Returns the current session, or a new one if the server has lost it.
    async fn session(self: &Rc<Self>) -> Result<Rc<Session>, Failure> {
        let mut current = self.current.lock().await;
        if let Some(session) = current.as_ref().filter(|session| !session.lost().is_cancelled()) {
            return Ok(session.clone());
        }
        let session = match timeout(EXCHANGE_TIMEOUT, self.renew()).await {
            // The result of the handshake is unknown, but the call that waits for it was never sent.
            Ok(Err(fault)) if fault.code == Code::UnknownResult => {
                Err(Fault { message: fault.message, ..self.unavailable("") })
            }
            Ok(renewed) => renewed,
            Err(_) => Err(self.unavailable("is slow to give a new session")),
        }?;
        self.router.suggest_relisting();
        Ok(current.insert(session).clone())
    }

    /// Repeats the supervisor's handshake, and then its subscriptions and its log level.
    async fn renew(self: &Rc<Self>) -> Result<Rc<Session>, Fault> {
        let initialize =
            self.initialize.borrow().clone().ok_or_else(|| self.unavailable("has no session"))?;
        let (session, _) = self.establish(&initialize.id, &initialize.line).await.map_err(Failure::fault)?;
        let session = session.ok_or_else(|| self.unavailable("refuses a new session"))?;
        let settings = self.settings.borrow().clone();
        for StoredRequest { id, line } in settings.values() {
            let _ = self.exchange(&session, id, line).await;
        }
        Ok(session)
    }

    fn unavailable(&self, problem: &str) -> Fault {
        self.endpoint.undelivered(problem, "The call was not delivered; repeat it later.")
    }

    /// Performs the handshake. Returns the new session and the reply to `initialize`. There is no session if
    /// that reply is an error.
    async fn establish(
        self: &Rc<Self>,
        id: &str,
        line: &str,
    ) -> Result<(Option<Rc<Session>>, String), Failure> {
        let mut session = Session::new(self.endpoint.clone());
        // If the handshake fails or is cancelled, the guard closes the session's event stream.
        let unfinished = session.lost().clone().drop_guard();
        let reply = self.send_initialize(&mut session, id, line).await?;
        let Some(result) = Object::parse(&reply).and_then(|reply| reply.object("result")) else {
            return Ok((None, reply));
        };
        if let Some(version) = result.string("protocolVersion").and_then(|version| version.parse().ok()) {
            session.set_header(headers::VERSION, version);
        }
        let session = Rc::new(session);
        session.post(compose::notification("notifications/initialized", "{}")).await?;
        let (opening, opened) = oneshot::channel();
        spawn_local(self.clone().maintain(session.clone(), opening).boxed_local());
        let _ = timeout(STREAM_TIMEOUT, opened).await;
        unfinished.disarm();
        Ok((Some(session), reply))
    }

    /// Tries streamable HTTP, and then the legacy transport if the server rejects the POST.
    async fn send_initialize(&self, session: &mut Session, id: &str, line: &str) -> Result<String, Failure> {
        let reply = self.router.expect_reply(id);
        match session.post(line.to_owned()).await {
            Ok(response) => {
                if let Some(session_id) = response.headers().get(headers::SESSION) {
                    session.set_header(headers::SESSION, session_id.clone());
                }
                self.reader().await_reply(reply, response).await
            }
            Err(
                rejection @ Failure::Status {
                    status: StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED,
                    ..
                },
            ) => {
                if !session.try_legacy_transport(self.router.clone()).await? {
                    return Err(rejection);
                }
                self.exchange(&Rc::new(session.clone()), id, line).await
            }
            Err(failure) => Err(failure),
        }
    }

    /// Listens to `session` until it is lost, and then renews it, so that subscriptions resume without
    /// waiting for the next call.
    async fn maintain(self: Rc<Self>, session: Rc<Session>, opening: oneshot::Sender<()>) {
        session.lost().run_until_cancelled(session.listen(&self.router, opening)).await;
        session.lost().cancelled().await;
        let mut backoff = BACKOFF;
        sleep(backoff.pause()).await;
        while self.session().await.is_err() {
            sleep(backoff.pause()).await;
        }
    }
}
