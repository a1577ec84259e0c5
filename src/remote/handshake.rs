//! Requests of the handshake era, which need a session: on streamable HTTP, or on the older transport where
//! every reply comes on one event stream.
//!
//! The supervisor shakes hands once. When the server forgets the session, that is repeated behind its back.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use reqwest::{Method, StatusCode};
use tokio::sync::{Mutex, oneshot};
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::bridge::Bridge;
use super::endpoint::Failure;
use super::session::Session;
use crate::fault::{Code, Fault};
use crate::mcp::json::{
    Object, {self},
};
use crate::mcp::message::Request;
use crate::mcp::{compose, headers};
use crate::stderr::log;

/// A server drops what it has to say while no stream is open, but some hold back the head of an empty one.
const STREAM_TIMEOUT: Duration = Duration::from_millis(500);
/// For a session to be set up again, and for a message that has no reply to be taken.
const TIMEOUT: Duration = Duration::from_secs(60);
/// The keeper gives this process a second.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(800);

#[derive(Default)]
pub struct Sessions {
    /// Locked while one is being set up.
    current: Mutex<Option<Rc<Session>>>,
    /// The id and the line of the supervisor's `initialize`.
    greeting: RefCell<Option<(String, String)>>,
    /// Likewise the requests whose effect a new session must have too, by what they are about.
    standing: RefCell<BTreeMap<String, (String, String)>>,
}

impl Bridge {
    pub async fn ask_in_session(self: &Rc<Self>, request: &Request<'_>) -> Result<String, Failure> {
        let kept = || (request.id.to_owned(), request.line.to_owned());
        if request.method == "initialize" {
            let (session, reply) = self.establish(request.id, request.line).await?;
            self.sessions.greeting.replace(session.is_some().then(kept));
            *self.sessions.current.lock().await = session;
            return Ok(reply);
        }
        let mut session = self.session().await?;
        let mut outcome = self.ask(&session, request.id, request.line).await;
        if outcome.as_ref().is_err_and(|failure| session.may_be_lost_by(failure))
            && self.is_lost(&session, request.id).await
        {
            session = self.session().await?;
            outcome = self.ask(&session, request.id, request.line).await;
        }
        let (subject, mut standing) =
            (request.params.get("uri").unwrap_or_default(), self.sessions.standing.borrow_mut());
        match request.method.as_ref() {
            "logging/setLevel" | "resources/subscribe" => drop(standing.insert(subject.to_owned(), kept())),
            "resources/unsubscribe" => drop(standing.remove(subject)),
            _ => {}
        }
        outcome
    }

    /// A tool that has run may fail with the same status as a session that is unknown. A ping cannot.
    async fn is_lost(self: &Rc<Self>, session: &Rc<Session>, id: &str) -> bool {
        let id = json::text(&format!("ping for {}", id.trim_matches('"')));
        let pinged = timeout(TIMEOUT, self.ask(session, &id, &compose::request(&id, "ping", "{}"))).await;
        self.forget(&id);
        matches!(pinged, Ok(Err(failure)) if session.was_lost_by(&failure))
    }

    /// Sends a notification or an answer. It means nothing to a later session, or to a stateless server.
    pub async fn tell(self: Rc<Self>, line: Bytes) {
        let Some(session) = self.sessions.current.lock().await.clone() else { return };
        if let Ok(Err(failure)) =
            timeout(TIMEOUT, self.endpoint.send(session.request(&self.endpoint, Method::POST).body(line)))
                .await
        {
            session.was_lost_by(&failure);
            log(failure.fault().message);
        }
    }

    pub async fn end_session(&self) {
        let session = self.sessions.current.try_lock().ok().and_then(|mut session| session.take());
        if let Some(session) = session.filter(|session| session.headers.contains_key(headers::SESSION)) {
            let _ =
                timeout(DRAIN_TIMEOUT, self.endpoint.send(session.request(&self.endpoint, Method::DELETE)))
                    .await;
        }
    }

    async fn ask(self: &Rc<Self>, session: &Rc<Session>, id: &str, line: &str) -> Result<String, Failure> {
        let reply = self.expect_reply(id);
        let response =
            self.endpoint.send(session.request(&self.endpoint, Method::POST).body(line.to_owned())).await?;
        if session.post_url.is_none() {
            return self.await_reply(reply, response, Some(session.clone())).await;
        }
        tokio::select! {
            biased;
            Ok(reply) = reply => Ok(reply),
            () = session.lost.cancelled() => Err(self.endpoint.stream_ended().into()),
        }
    }

    /// The session, which is set up again if it has been lost.
    pub async fn session(self: &Rc<Self>) -> Result<Rc<Session>, Failure> {
        let mut current = self.sessions.current.lock().await;
        if let Some(session) = current.as_ref().filter(|session| !session.lost.is_cancelled()) {
            return Ok(session.clone());
        }
        let unavailable =
            |why: &str| self.endpoint.undelivered(why, "The call was not delivered; repeat it later.");
        let (id, line) =
            self.sessions.greeting.borrow().clone().ok_or_else(|| unavailable("has no session"))?;
        let renew = async {
            let established = self.establish(&id, &line).await.map_err(Failure::fault)?;
            let session = established.0.ok_or_else(|| unavailable("refuses a new session"))?;
            for (id, line) in self.sessions.standing.clone().into_inner().values() {
                let _ = self.ask(&session, id, line).await;
            }
            Ok::<_, Fault>(session)
        };
        let session =
            match timeout(TIMEOUT, renew).await.map_err(|_| unavailable("is slow to give a new session"))? {
                // Whatever became of the handshake, the call behind it has not been sent.
                Err(fault) if fault.code == Code::UnknownResult => {
                    Err(Fault { message: fault.message, ..unavailable("") })
                }
                renewed => renewed,
            }?;
        self.suggest_relisting();
        Ok(current.insert(session).clone())
    }

    /// Sends `initialize`, and returns its reply with the session, unless the reply is a refusal.
    async fn establish(
        self: &Rc<Self>,
        id: &str,
        line: &str,
    ) -> Result<(Option<Rc<Session>>, String), Failure> {
        let (mut session, awaited) = (Session::default(), self.expect_reply(id));
        // A session that is not completed must not leave its stream open.
        let unfinished = session.lost.clone().drop_guard();
        let reply = match self
            .endpoint
            .send(session.request(&self.endpoint, Method::POST).body(line.to_owned()))
            .await
        {
            Ok(response) => {
                if let Some(key) = response.headers().get(headers::SESSION) {
                    session.headers.insert(headers::SESSION, key.clone());
                }
                self.await_reply(awaited, response, None).await?
            }
            Err(
                refusal @ Failure::Status {
                    status: StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED,
                    ..
                },
            ) => {
                session.post_url = Some(self.open_older_transport(&session).await?.ok_or(refusal)?);
                self.ask(&Rc::new(session.clone()), id, line).await?
            }
            Err(failure) => return Err(failure),
        };
        let Some(result) = Object::parse(&reply).and_then(|reply| reply.object("result")) else {
            return Ok((None, reply));
        };
        if let Some(version) = result.string("protocolVersion").and_then(|version| version.parse().ok()) {
            session.headers.insert(headers::VERSION, version);
        }
        let session = Rc::new(session);
        self.endpoint
            .send(
                session
                    .request(&self.endpoint, Method::POST)
                    .body(compose::notification("notifications/initialized", "{}")),
            )
            .await?;
        let (opened, is_open) = oneshot::channel();
        spawn_local(self.clone().maintain(session.clone(), opened).boxed_local());
        let _ = timeout(STREAM_TIMEOUT, is_open).await;
        unfinished.disarm();
        Ok((Some(session), reply))
    }
}
