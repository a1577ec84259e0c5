//! Turns a session's output into an HTTP response: plain JSON if the reply comes first, or else an event stream.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::exchange::Part;
use super::sessions::{Mailbox, Post};
use crate::mcp::compose::{
    self, HEADER_MISMATCH, INVALID_REQUEST, METHOD_NOT_FOUND, MISSING_CAPABILITY, UNSUPPORTED_REVISION,
};
use crate::mcp::json::Object;
use crate::mcp::revision::Era;
use crate::stream::SMALL;

pub const JSON: &str = "application/json";
pub const EVENTS: &str = "text/event-stream";
/// Proxies give up on a response that has been silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The error response to a request that is refused before it reaches a session.
pub struct Rejection(StatusCode, String);

impl Rejection {
    pub fn new(status: StatusCode, why: impl std::fmt::Display) -> Self {
        Self(status, compose::response("null", Err(&compose::error(INVALID_REQUEST, why))))
    }

    pub fn answering(id: &str, error: &str) -> Self {
        Self(StatusCode::BAD_REQUEST, compose::response(id, Err(error)))
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let challenge = (self.0 == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (self.0, challenge, [(CONTENT_TYPE, JSON)], self.1).into_response()
    }
}

/// The receiving end of an exchange. If it is dropped early, it tells the session that the client has hung up.
pub struct Receiver {
    parts: mpsc::UnboundedReceiver<Part>,
    /// `None` once the last part has come.
    session: Option<Mailbox>,
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.parts.close();
        if let Some(session) = &self.session {
            let _ = session.send(Post::Disconnected);
        }
    }
}

impl Receiver {
    pub fn new(parts: mpsc::UnboundedReceiver<Part>, session: Mailbox) -> Self {
        Self { parts, session: Some(session) }
    }

    async fn next(&mut self) -> Option<Part> {
        let part = self.parts.recv().await;
        self.session.take_if(|_| part.as_ref().is_none_or(|part| part.is_last));
        part
    }

    pub async fn respond(mut self, era: Era, streams: bool) -> Response {
        let first =
            if streams { timeout(KEEP_ALIVE, self.next()).await.ok().flatten() } else { self.next().await };
        match first {
            Some(Part { message, is_last: true }) => {
                (status_of(era, &message), [(CONTENT_TYPE, JSON)], message).into_response()
            }
            None if !streams => StatusCode::ACCEPTED.into_response(),
            first => self.stream(first),
        }
    }

    pub fn stream(self, first: Option<Part>) -> Response {
        let rest =
            stream::unfold(self, async |mut receiver| match timeout(KEEP_ALIVE, receiver.next()).await {
                Ok(part) => Some((Some(part?), receiver)),
                Err(_) => Some((None, receiver)),
            });
        let pieces = stream::iter([first]).chain(rest).flat_map(|part| stream::iter(event(part)));
        let headers = [
            (CONTENT_TYPE.as_str(), EVENTS),
            (CACHE_CONTROL.as_str(), "no-cache"),
            ("x-accel-buffering", "no"),
        ];
        (headers, Body::from_stream(pieces.map(Ok::<_, Infallible>))).into_response()
    }
}

/// The pieces of the server-sent event for `part`. For `None`, a comment that keeps the stream alive.
fn event(part: Option<Part>) -> Vec<Bytes> {
    let Some(Part { message, .. }) = part else { return vec![": \n\n".into()] };
    // A server may write a CR as white space, and here it would end the line.
    let message = match memchr::memchr(b'\r', &message) {
        Some(_) => message.iter().copied().filter(|&byte| byte != b'\r').collect(),
        None => message,
    };
    vec!["event: message\ndata: ".into(), message, "\n\n".into()]
}

/// The HTTP status for a reply. The stateless era repeats some JSON-RPC errors in the status.
fn status_of(era: Era, reply: &[u8]) -> StatusCode {
    let may_be_error = era == Era::Stateless && reply.len() <= SMALL;
    let code = || Object::parse(str::from_utf8(reply).ok()?)?.object("error")?.code();
    match may_be_error.then(code).flatten() {
        Some(METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(HEADER_MISMATCH | MISSING_CAPABILITY | UNSUPPORTED_REVISION) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}
