//! Sends one request in a session and waits for its reply, on streamable HTTP or on the legacy HTTP+SSE transport.
//! `initialize` finds out which of the two the server speaks.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::timeout;

use super::endpoint::Endpoint;
use super::failure::Failure;
use super::legacy;
use super::response::ResponseReader;
use super::router::Router;
use super::session::Session;
use crate::fault::Code;
use crate::mcp::{compose, headers, json};

/// The limit for a ping, which delays the answer to the request that has caused it.
const PING_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Sender {
    endpoint: Rc<Endpoint>,
    router: Rc<Router>,
}

impl Sender {
    pub fn new(endpoint: Rc<Endpoint>, router: Rc<Router>) -> Self {
        Self { endpoint, router }
    }

    /// Posts one request in `session`, and waits for its reply.
    pub async fn request(&self, session: &Rc<Session>, id: &str, line: &str) -> Result<String, Failure> {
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

    /// Returns `None` if the server does not answer in time.
    pub async fn ping(&self, session: &Rc<Session>, request_id: &str) -> Option<Result<String, Failure>> {
        let id = json::text(&format!("ping for {}", request_id.trim_matches('"')));
        let ping = compose::request(&id, "ping", "{}");
        let outcome = timeout(PING_TIMEOUT, self.request(session, &id, &ping)).await;
        self.router.forget(&id);
        outcome.ok()
    }

    /// Tries streamable HTTP, and then the legacy transport if the server gives the POST no reply.
    pub async fn initialize(&self, session: &mut Session, id: &str, line: &str) -> Result<String, Failure> {
        let stream = tokio::select! {
            outcome = self.post_initialize(session, id, line) => match outcome {
                Ok(reply) => return Ok(reply),
                // The server cannot be reached, or asks for patience.
                Err(Failure::Other(fault)) if fault.code != Code::UnknownResult => return Err(fault.into()),
                Err(rejection) => legacy::open(&self.endpoint).await?.ok_or(rejection)?,
            },
            stream = legacy::open_after_silence(&self.endpoint) => stream,
        };
        session.use_legacy(stream, self.router.clone());
        self.request(&Rc::new(session.clone()), id, line).await
    }

    async fn post_initialize(&self, session: &mut Session, id: &str, line: &str) -> Result<String, Failure> {
        let reply = self.router.expect_reply(id);
        let response = session.post(line.to_owned()).await?;
        let session_id = response.headers().get(headers::SESSION).cloned();
        let reply = self.reader().await_reply(reply, response).await?;
        if let Some(session_id) = session_id {
            session.set_header(headers::SESSION, session_id);
        }
        Ok(reply)
    }

    fn reader(&self) -> ResponseReader {
        ResponseReader::new(self.endpoint.clone(), self.router.clone())
    }
}
