//! What each HTTP method does.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::exchange::Exchange;
use super::guard::Guard;
use super::inspect::{Destination, inspect};
use super::listener::SEND_TIMEOUT;
use super::meter::Meter;
use super::response::{EVENTS, JSON, Receiver, Rejection};
use super::sessions::{Mailbox, Post, Sessions};
use crate::mcp::revision::Era;
use crate::mcp::{MAX_MESSAGE, headers, json};

pub const PATH: &str = "/mcp";
/// The limit for a whole body, however steadily it arrives.
const BODY_TIMEOUT: Duration = Duration::from_secs(300);
/// The limit on the bytes of all requests that have not been answered yet.
const MAX_HELD: usize = 4 * MAX_MESSAGE;

struct AppState {
    guard: Arc<Guard>,
    sessions: Sessions,
    held: Meter,
}

type Outcome = Result<Response, Rejection>;

pub fn router(guard: Arc<Guard>, sessions: Sessions) -> Router {
    let app = Arc::new(AppState { guard, sessions, held: Meter::default() });
    let healthz = get(async || "ok\n");
    Router::new().route(PATH, get(listen).post(post).delete(leave)).route("/healthz", healthz).with_state(app)
}

async fn post(State(app): State<Arc<AppState>>, request: Request) -> Outcome {
    let (head, body) = request.into_parts();
    app.guard.admit(&head.headers)?;
    // A web page can post any other content type without a CORS preflight.
    if !text(&head.headers, CONTENT_TYPE.as_str())
        .is_some_and(|kind| kind.to_ascii_lowercase().starts_with(JSON))
    {
        return Err(Rejection::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            format!("send `Content-Type: {JSON}`"),
        ));
    }
    let body = read(body, &app.held).await?;
    let (destination, ids) = inspect(&body, &head.headers, &app.sessions.pooled.shared.catalog())?;
    let crowded =
        || Rejection::new(StatusCode::SERVICE_UNAVAILABLE, "too many clients are at work; repeat it later");
    let (era, new_key, session) = match destination {
        Destination::Nowhere => return Ok(StatusCode::ACCEPTED.into_response()),
        Destination::Stateless(issuer) => {
            (Era::Stateless, None, app.sessions.borrow(issuer.as_deref()).ok_or_else(crowded)?)
        }
        Destination::ExistingSession => (Era::Handshake, None, app.session(&head.headers)?),
        Destination::NewSession => {
            let (key, session) = app.sessions.begin(Era::Handshake).ok_or_else(crowded)?;
            (Era::Handshake, Some([(headers::SESSION, key)]), session)
        }
    };
    if ids.is_empty() {
        let _ = session.send(Post::Messages(body, None));
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    let streams = accepts_events(&head.headers);
    Ok((new_key, exchange(session, body, ids, streams).respond(era, streams).await).into_response())
}

async fn listen(State(app): State<Arc<AppState>>, headers: HeaderMap) -> Outcome {
    app.guard.admit(&headers)?;
    if !headers.contains_key(headers::SESSION) || !accepts_events(&headers) {
        return Err(Rejection::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "a GET opens the event stream of a session",
        ));
    }
    Ok(exchange(app.session(&headers)?, Bytes::new(), Vec::new(), true).stream(None))
}

async fn leave(State(app): State<Arc<AppState>>, headers: HeaderMap) -> Outcome {
    app.guard.admit(&headers)?;
    let Some(key) = text(&headers, headers::SESSION) else {
        return Err(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, "a DELETE ends a session"));
    };
    if app.sessions.end(key) { Ok(StatusCode::OK.into_response()) } else { Err(no_such_session()) }
}

impl AppState {
    fn session(&self, headers: &HeaderMap) -> Result<Mailbox, Rejection> {
        let missing =
            || Rejection::new(StatusCode::BAD_REQUEST, "send `initialize` first, then its Mcp-Session-Id");
        self.sessions.find(text(headers, headers::SESSION).ok_or_else(missing)?).ok_or_else(no_such_session)
    }
}

fn no_such_session() -> Rejection {
    Rejection::new(StatusCode::NOT_FOUND, "the session has ended; send `initialize` again")
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn accepts_events(headers: &HeaderMap) -> bool {
    text(headers, ACCEPT.as_str())
        .is_none_or(|accepted| accepted.contains(EVENTS) || accepted.contains("*/*"))
}

fn exchange(session: Mailbox, body: Bytes, ids: Vec<String>, streams: bool) -> Receiver {
    let (parts, received) = mpsc::unbounded_channel();
    let _ = session.send(Post::Messages(body, Some(Exchange { ids, streams, parts })));
    Receiver::new(received, session)
}

/// The body, on one line.
async fn read(mut body: Body, held: &Meter) -> Result<Bytes, Rejection> {
    let (mut read, deadline) = (held.count(Vec::new()), Instant::now() + BODY_TIMEOUT);
    let too_slow = |_| Rejection::new(StatusCode::REQUEST_TIMEOUT, "the body is too slow in coming");
    while !body.is_end_stream() {
        if (read.as_ref().len() as u64).saturating_add(body.size_hint().lower()) > MAX_MESSAGE as u64 {
            return Err(Rejection::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("a message may be {} MiB", MAX_MESSAGE >> 20),
            ));
        }
        if held.held() > MAX_HELD {
            return Err(Rejection::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "too many large requests are open; repeat it later",
            ));
        }
        let next =
            timeout_at(deadline.min(Instant::now() + SEND_TIMEOUT), body.frame()).await.map_err(too_slow)?;
        let Some(frame) = next else { break };
        let frame = frame.map_err(|error| Rejection::new(StatusCode::BAD_REQUEST, error))?;
        read.extend(frame.data_ref().map_or(&[], |data| data));
    }
    let read = read.into_bytes();
    let message = read.slice_ref(read.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&read).trim_ascii());
    Ok(json::joined(&message).map_or(message, |line| held.count(line.into_bytes()).into_bytes()))
}
