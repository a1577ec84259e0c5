//! Sends the requests of the handshake era, and keeps the session that they need.
//!
//! The supervisor sends `initialize` once. When the server loses the session, this client repeats the
//! handshake without involving the supervisor.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use tokio::sync::{Mutex, oneshot};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::endpoint::{BACKOFF, Endpoint};
use super::failure::{Failure, Refusal};
use super::router::Router;
use super::sender::Sender;
use super::session::Session;
use crate::fault::{Code, Fault};
use crate::mcp::json::Object;
use crate::mcp::message::Request;
use crate::mcp::{compose, headers};
use crate::stderr::log;

/// How long a handshake waits for the session's own event stream to open. It waits because a server drops
/// its messages while no stream is open, and only briefly because some send no headers until the first event.
const STREAM_TIMEOUT: Duration = Duration::from_millis(500);
/// The limit for renewing a session, and for posting a message that has no reply.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(60);
/// The limit for ending a session. On exit, the keeper gives this process one second.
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
    sender: Sender,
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
            sender: Sender::new(endpoint.clone(), router.clone()),
            endpoint,
            router,
            current: Mutex::default(),
            initialize: RefCell::default(),
            settings: RefCell::default(),
        }
    }

    /// Sends a request and returns its reply. If the server has lost the session, a request that cannot have
    /// acted is sent once more in a new one.
    pub async fn request(self: &Rc<Self>, request: &Request<'_>) -> Result<String, Failure> {
        if request.method == "initialize" {
            let (session, reply) = self.establish(request.id, request.line).await?;
            self.initialize.replace(session.is_some().then(|| request.into()));
            *self.current.lock().await = session;
            return Ok(reply);
        }
        let session = self.session().await?;
        let mut outcome = self.sender.request(&session, request.id, request.line).await;
        if let Some(refusal) = Refusal::of(&outcome).filter(|_| session.is_kept())
            && let Some(ping) = self.confirm_lost(&session, &refusal, request.id).await
        {
            outcome = if refusal.shows_undelivered(&ping) || only_reads(&request.method) {
                self.sender.request(&self.session().await?, request.id, request.line).await
            } else {
                Err(self.endpoint.unknown_result("has lost the session, before the call or during it").into())
            };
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
        if let Some(session) = session {
            end(&session).await;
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

    /// Checks with a ping whether `refusal` means that the server has lost the session: a tool that has run can
    /// fail in the same way, but a ping cannot. If so, returns how the ping was refused.
    async fn confirm_lost(
        self: &Rc<Self>,
        session: &Rc<Session>,
        refusal: &Refusal,
        request_id: &str,
    ) -> Option<Refusal> {
        let outcome = self.sender.ping(session, request_id).await?;
        let ping = Refusal::of(&outcome)?;
        let is_lost = outcome.is_err_and(|failure| session.mark_if_lost(&failure))
            || refusal.resembles(&ping) && self.replace(session, refusal, request_id).await;
        is_lost.then_some(ping)
    }

    /// Gives up `old` only if a new session does better. A server that refuses that one too is down, wants a
    /// login or knows no ping, and may well still have the old session.
    async fn replace(self: &Rc<Self>, old: &Session, refusal: &Refusal, request_id: &str) -> bool {
        let mut current = self.current.lock().await;
        if old.lost().is_cancelled() {
            return true;
        }
        let Ok(Ok(new)) = timeout(EXCHANGE_TIMEOUT, self.renew()).await else { return false };
        let unused = new.lost().clone().drop_guard();
        let outcome = self.sender.ping(&new, request_id).await;
        if outcome.is_none_or(|it| Refusal::of(&it).is_some_and(|ping| refusal.resembles(&ping))) {
            end(&new).await;
            return false;
        }
        unused.disarm();
        old.lost().cancel();
        *current = Some(new);
        self.router.suggest_relisting();
        true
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
            let _ = self.sender.request(&session, id, line).await;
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
        let reply = self.sender.initialize(&mut session, id, line).await?;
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

async fn end(session: &Session) {
    if session.has_id() {
        let _ = timeout(DELETE_TIMEOUT, session.delete()).await;
    }
}

/// Whether a request with this method is harmless to repeat.
fn only_reads(method: &str) -> bool {
    method.ends_with("/list") || ["ping", "resources/read", "tasks/get", "tasks/result"].contains(&method)
}
