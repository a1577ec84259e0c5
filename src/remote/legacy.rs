//! Recognises a server of the HTTP+SSE transport of 2024. Such a server has no defined answer to a POST at its
//! URL, so the only sign is that a GET opens a stream whose first event names where to post.

use std::time::Duration;

use reqwest::Method;
use tokio::time::{sleep, timeout};
use url::Url;

use super::endpoint::{EVENT_STREAM, Endpoint, content_type};
use super::events::{Events, ResumePoint};
use super::failure::Failure;
use crate::fault::{Code, Fault};

/// The type of the event that names where to post.
pub const ENDPOINT_EVENT: &str = "endpoint";
/// How long that event may take. A server of streamable HTTP may open a stream and stay silent.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a POST may go unanswered before the GET is tried beside it.
const SILENCE: Duration = Duration::from_secs(2);

pub struct LegacyStream {
    pub post_url: Url,
    /// Carries all the server's messages.
    pub events: Events,
}

/// Returns `None` if the server does not speak the transport.
pub async fn open(endpoint: &Endpoint) -> Result<Option<LegacyStream>, Failure> {
    timeout(ENDPOINT_TIMEOUT, await_endpoint_event(endpoint)).await.unwrap_or(Ok(None))
}

/// Run this beside a POST that opens the conversation. It resolves only for a server of this transport, which
/// may never answer that POST.
pub async fn open_after_silence(endpoint: &Endpoint) -> LegacyStream {
    sleep(SILENCE).await;
    match open(endpoint).await {
        Ok(Some(stream)) => stream,
        _ => std::future::pending().await,
    }
}

async fn await_endpoint_event(endpoint: &Endpoint) -> Result<Option<LegacyStream>, Failure> {
    let response = match endpoint.send(endpoint.request(Method::GET, endpoint.url())).await {
        Ok(response) if content_type(&response) == EVENT_STREAM => response,
        Ok(_) | Err(Failure::Status { .. } | Failure::Other(Fault { code: Code::UnknownResult, .. })) => {
            return Ok(None);
        }
        Err(failure) => return Err(failure),
    };
    let base = response.url().clone();
    let mut events = Events::new(response, ResumePoint::default());
    while let Some((kind, target)) = events.next().await {
        if kind != ENDPOINT_EVENT {
            continue;
        }
        let Some(post_url) = base.join(target.trim()).ok().filter(|url| url.origin() == base.origin()) else {
            let hint = "If you trust that, make it the `url`.";
            return Err(endpoint.undelivered("wants its messages at another origin", hint).into());
        };
        return Ok(Some(LegacyStream { post_url, events }));
    }
    Ok(None)
}
