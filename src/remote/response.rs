//! Reads the HTTP response to one request, which is a JSON body or an event stream, until the request's reply
//! has arrived.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use reqwest::{Response, StatusCode};
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::endpoint::{BACKOFF, EVENT_STREAM, Endpoint, JSON, content_type};
use super::events::{Events, ResumePoint};
use super::failure::Failure;
use super::router::Router;
use super::session::Session;
use crate::fault::{Code, Fault};
use crate::http_client;
use crate::mcp::MAX_MESSAGE;

/// How long a stream is still read after its reply. A connection can be reused only if its response was read
/// to the end.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub struct ResponseReader {
    endpoint: Rc<Endpoint>,
    router: Rc<Router>,
    /// The session in which an event stream that breaks is resumed.
    session: Option<Rc<Session>>,
    is_answered: Cell<bool>,
}

impl ResponseReader {
    pub fn new(endpoint: Rc<Endpoint>, router: Rc<Router>) -> Self {
        Self { endpoint, router, session: None, is_answered: Cell::new(false) }
    }

    pub fn resuming_in(self, session: Rc<Session>) -> Self {
        Self { session: Some(session), ..self }
    }

    /// Reads `response` until the router delivers `reply`, or until the response ends without it.
    pub async fn await_reply(
        self,
        mut reply: oneshot::Receiver<String>,
        response: Response,
    ) -> Result<String, Failure> {
        let reader = Rc::new(self);
        let mut reading = Box::pin(reader.clone().read(response));
        tokio::select! {
            biased;
            Ok(reply) = &mut reply => {
                reader.is_answered.set(true);
                spawn_local(timeout(DRAIN_TIMEOUT, reading));
                Ok(reply)
            }
            failure = &mut reading => reply.try_recv().map_err(|_| failure),
        }
    }

    /// Routes every message of the response. Returns the error to report if the reply was not among them.
    async fn read(self: Rc<Self>, response: Response) -> Failure {
        let problem = match content_type(&response).as_str() {
            JSON => return self.read_json(response).await,
            EVENT_STREAM => return self.read_events(response).await,
            "" => format!("answered HTTP {} with nothing", response.status()),
            other => format!("answered with {other:.60}, which is not MCP"),
        };
        self.endpoint.unknown_result(&problem).into()
    }

    async fn read_json(&self, response: Response) -> Failure {
        let problem = match http_client::body(response, MAX_MESSAGE).await {
            Ok(Some(body)) => match str::from_utf8(&body) {
                Ok(text) => match self.router.route(text) {
                    Some(error) => return self.turned_away(error),
                    None => "answered with something other than the reply".into(),
                },
                Err(_) => "answered with text that is not UTF-8".into(),
            },
            Ok(None) => return self.too_large().into(),
            Err(error) => format!("broke off its answer: {}", http_client::cause(&error)),
        };
        self.endpoint.unknown_result(&problem).into()
    }

    async fn read_events(&self, response: Response) -> Failure {
        let mut events = Events::new(response, ResumePoint::default());
        let mut backoff = BACKOFF;
        loop {
            let previous_id = events.resume_point.last_id.clone();
            if let Some(error) = self.router.route_response(&mut events).await {
                return self.turned_away(error);
            }
            if events.has_overflowed() {
                return self.too_large().into();
            }
            // Let `await_reply` see a reply that was just routed, so that its stream is not resumed.
            tokio::task::yield_now().await;
            // A server may close stream after stream while it works. Back off while no event arrives.
            if previous_id.is_some() && events.resume_point.last_id == previous_id {
                sleep(backoff.pause()).await;
            }
            let resumed = match &self.session {
                Some(session) if !self.is_answered.get() => session.resume(&events.resume_point).await,
                _ => None,
            };
            let Some(resumed) = resumed else { return self.endpoint.stream_ended().into() };
            events = resumed;
        }
    }

    fn turned_away(&self, error: String) -> Failure {
        let fault = self.endpoint.unknown_result("answered with an error that names no request").into();
        Failure::Status { status: StatusCode::OK, error: Some(error), mentions_session: false, fault }
    }

    fn too_large(&self) -> Fault {
        let problem = format!("sent more than {} MiB in one message", MAX_MESSAGE >> 20);
        Fault {
            hint: "The call has run. Ask for less.".into(),
            ..self.endpoint.unknown_result(&problem).with_code(Code::ResultTooLarge)
        }
    }
}
