//! One session with a server of the handshake era: how to address it, whether the server has lost it, and the
//! event streams that it opens by GET. A GET carries no MCP request, so it is always safe to repeat.

use std::rc::Rc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Body, Method, RequestBuilder, Response, StatusCode};
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::endpoint::{BACKOFF, EVENT_STREAM, Endpoint, content_type};
use super::events::{Events, ResumePoint};
use super::failure::Failure;
use super::legacy::LegacyStream;
use super::router::Router;
use crate::mcp::headers;

/// How many times a stream that broke during a call is requested again.
const RESUME_TRIES: usize = 3;
/// The pause before each try at resuming, unless the server has sent a `retry` field.
const RESUME_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Session {
    endpoint: Rc<Endpoint>,
    /// The session's id and protocol version, once the server has named them.
    headers: HeaderMap,
    /// Where messages are posted on the legacy HTTP+SSE transport. `None` on streamable HTTP.
    post_url: Option<Url>,
    lost: CancellationToken,
}

impl Session {
    pub fn new(endpoint: Rc<Endpoint>) -> Self {
        Self { endpoint, headers: HeaderMap::new(), post_url: None, lost: CancellationToken::new() }
    }

    /// Adds a header to every later request of the session.
    pub fn set_header(&mut self, name: &'static str, value: HeaderValue) {
        self.headers.insert(name, value);
    }

    pub fn has_id(&self) -> bool {
        self.headers.contains_key(headers::SESSION)
    }

    /// Whether the session uses the HTTP+SSE transport of 2024, on which all replies share one event stream.
    pub fn is_legacy(&self) -> bool {
        self.post_url.is_some()
    }

    /// The token that is cancelled when the session is lost. Cancelling it closes the session's own stream.
    pub fn lost(&self) -> &CancellationToken {
        &self.lost
    }

    /// Whether the server keeps the session. One that does not cannot lose it.
    pub fn is_kept(&self) -> bool {
        self.has_id() || self.is_legacy()
    }

    /// Marks the session as lost if `failure` says that the server does not know it, and returns whether it
    /// did. Pass only the failure of a request that runs no tool: a tool can fail with the same status.
    pub fn mark_if_lost(&self, failure: &Failure) -> bool {
        let is_lost = self.is_kept() && failure.is_lost_session();
        if is_lost {
            self.lost.cancel();
        }
        is_lost
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let url = self.post_url.as_ref().unwrap_or(self.endpoint.url());
        self.endpoint.request(method, url).headers(self.headers.clone())
    }

    pub async fn post(&self, message: impl Into<Body>) -> Result<Response, Failure> {
        self.endpoint.send(self.request(Method::POST).body(message)).await
    }

    pub async fn delete(&self) -> Result<Response, Failure> {
        self.endpoint.send(self.request(Method::DELETE)).await
    }

    /// Returns `None` if the server answers the GET with something other than an event stream.
    async fn open_stream(&self, resume_point: ResumePoint) -> Result<Option<Events>, Failure> {
        let mut get = self.request(Method::GET);
        if let Some(last_id) = &resume_point.last_id {
            get = get.header("last-event-id", last_id);
        }
        let response = self.endpoint.send(get).await?;
        Ok((content_type(&response) == EVENT_STREAM).then(|| Events::new(response, resume_point)))
    }

    /// Switches the session to the legacy transport, and routes that transport's stream from now on.
    pub fn use_legacy(&mut self, LegacyStream { post_url, mut events }: LegacyStream, router: Rc<Router>) {
        self.post_url = Some(post_url);
        let lost = self.lost.clone();
        spawn_local(async move {
            lost.run_until_cancelled(router.route_stream(&mut events)).await;
            lost.cancel();
        });
    }

    /// Requests the rest of a call's event stream. The call itself is not sent again.
    pub async fn resume(&self, resume_point: &ResumePoint) -> Option<Events> {
        resume_point.last_id.as_ref()?;
        for _ in 0..RESUME_TRIES {
            sleep(resume_point.retry.unwrap_or(RESUME_PAUSE)).await;
            match self.open_stream(resume_point.clone()).await {
                Ok(events) => return events,
                Err(Failure::Status { status, .. }) if status.is_client_error() => return None,
                Err(_) => {}
            }
        }
        None
    }

    /// Routes the messages that the server sends outside any call, and reopens their stream when it breaks.
    /// Drops `opening` once the first GET has been answered or has failed.
    pub async fn listen(&self, router: &Router, opening: oneshot::Sender<()>) {
        let mut resume_point = ResumePoint::default();
        let mut backoff = BACKOFF;
        let mut opening = Some(opening);
        while !self.is_legacy() {
            let stream = self.open_stream(resume_point.clone()).await;
            // A 404 for the first GET means only that the server offers no such stream.
            let is_first = opening.take().is_some();
            match stream {
                Ok(Some(mut events)) => {
                    router.route_stream(&mut events).await;
                    resume_point = events.resume_point;
                    backoff = BACKOFF;
                }
                Err(failure) if !is_first && self.mark_if_lost(&failure) => return,
                Ok(None) => return,
                Err(Failure::Status { status, .. })
                    if status.is_client_error() && status != StatusCode::CONFLICT =>
                {
                    return;
                }
                Err(_) => {}
            }
            sleep(backoff.pause().max(resume_point.retry.unwrap_or_default())).await;
        }
    }
}
