//! The HTTP client of the tunnel service: polls for commands, posts replies, and decides which failures to
//! retry.

use std::fmt;
use std::time::{Duration, SystemTime};

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, NoProxy, RequestBuilder, Response, StatusCode};
use tokio::time::{Instant, sleep};
use url::Url;

use super::command::{self, Command};
use super::key::Key;
use super::profile::Profile;
use super::reply::Reply;
use crate::fault::Result;
use crate::http_client;
use crate::http_client::backoff::{self, Backoff};
use crate::loopback::is_loopback;
use crate::mcp::MAX_MESSAGE;
use crate::mcp::json::Object;

pub const BACKOFF: Backoff = Backoff::between(Duration::from_millis(200), Duration::from_secs(10));
/// How much longer a poll may take than the service was asked to hold it.
const POLL_MARGIN: Duration = Duration::from_secs(5);
/// The limit for one try at posting, and for reading a poll's body. The largest message fits at 5 Mbit/s.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(120);
/// How long an idle connection is kept. Requests to the service are safe to repeat, so a connection is kept
/// from one poll to the next.
const MAX_IDLE: Duration = Duration::from_secs(60);
const MAX_POLL: usize = 2 * MAX_MESSAGE;
const MAX_ERROR: usize = 64 << 10;
const MAX_TRIES: u32 = 8;
/// Sets `proc_affinity`, because the chats' sessions exist only in this process.
const SERVER_INFO: &str = r#"{"version":1,"channels":[{"name":"main","proc_affinity":true}]}"#;

pub enum Failure {
    /// Nothing was sent.
    Unreachable(String),
    /// The request may have arrived.
    Broken(String),
    Status {
        status: StatusCode,
        code: Option<String>,
        retry_after: Duration,
    },
}

impl Failure {
    pub fn status(&self) -> Option<u16> {
        if let Self::Status { status, .. } = self { Some(status.as_u16()) } else { None }
    }

    pub fn retry_after(&self) -> Duration {
        if let Self::Status { retry_after, .. } = self { *retry_after } else { Duration::ZERO }
    }

    /// Whether `reply` may be posted again. The service accepts only one final reply, but it would show a
    /// repeated notification twice.
    fn allows_repeating(&self, reply: &Reply) -> bool {
        let is_final = !matches!(reply, Reply::Notification(_));
        match (self, self.status()) {
            (Self::Unreachable(_), _) | (_, Some(429)) => true,
            (Self::Broken(_), _) | (_, Some(408 | 502..=504)) => is_final,
            _ => false,
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let cause = http_client::cause(&error);
        if error.is_connect() { Self::Unreachable(cause) } else { Self::Broken(cause) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable(why) => write!(f, "the service cannot be reached: {why}"),
            Self::Broken(why) => write!(f, "the exchange with the service failed: {why}"),
            Self::Status { status, code, .. } => {
                write!(f, "the service answered HTTP {}", status.as_u16())?;
                if let Some(code) = code {
                    write!(f, " ({code})")?;
                }
                match status.as_u16() {
                    401 | 403 => write!(f, "; check that the key has Read and Use for this tunnel"),
                    _ => Ok(()),
                }
            }
        }
    }
}

pub struct Service {
    client: Client,
    poll_url: Url,
    response_url: Url,
    pub poll_timeout: Duration,
}

impl Service {
    pub fn new(profile: &Profile, key: &Key) -> Result<Self> {
        let instance = uuid::Uuid::new_v4().to_string();
        let own = [
            ("x-tunnel-client-name", "chatloop-tools"),
            ("x-tunnel-client-version", env!("CARGO_PKG_VERSION")),
            ("x-tunnel-client-instance-id", &instance),
            ("x-tunnel-mcp-server-info", SERVER_INFO),
        ];
        let mut headers: HeaderMap = profile.headers.clone();
        for (name, value) in own {
            headers.insert(name, HeaderValue::from_str(value).expect("it is printable"));
        }
        headers.insert(AUTHORIZATION, key.bearer());
        let client = http_client::client(|builder| {
            let builder = builder.default_headers(headers).pool_idle_timeout(MAX_IDLE);
            let builder = builder.tls_certs_merge(profile.certificates.clone());
            match profile.proxy.clone() {
                Some(proxy) => builder.proxy(proxy.no_proxy(NoProxy::from_env())),
                // A proxy from the environment would see the key of a plain request.
                None if profile.url.host().is_some_and(|host| is_loopback(&host)) => builder.no_proxy(),
                None => builder,
            }
        })?;
        let [poll_url, response_url] =
            ["poll", "response"].map(|end| profile.url.join(end).expect("it has a path"));
        Ok(Self { client, poll_url, response_url, poll_timeout: profile.poll_timeout })
    }

    /// The longest that a successful poll can take.
    pub fn max_poll_time(&self) -> Duration {
        self.poll_timeout + POLL_MARGIN
    }

    /// Fetches up to `limit` commands. If there are none, the service holds the request for up to `wait`.
    pub async fn poll(&self, limit: usize, wait: Duration) -> Result<Vec<Result<Command, String>>, Failure> {
        let mut url = self.poll_url.clone();
        url.set_query(Some(&format!("limit={limit}&timeout_ms={}", wait.as_millis().max(1))));
        let response = send(self.client.get(url), self.max_poll_time()).await?;
        let arrival = Instant::now();
        if response.status() == StatusCode::NO_CONTENT {
            return Ok(Vec::new());
        }
        let body = within(TRANSFER_TIMEOUT, http_client::body(response, MAX_POLL)).await?;
        let body = body.ok_or_else(|| Failure::Broken(format!("a poll is over {} MiB", MAX_POLL >> 20)))?;
        command::parse_all(&body, arrival)
            .ok_or_else(|| Failure::Broken("its reply is no list of commands".into()))
    }

    /// Posts a reply, and retries with the same bytes where that is safe.
    pub async fn post(&self, command: &Command, reply: &Reply) -> Result<(), Failure> {
        let body = reply.body(command);
        let mut backoff = BACKOFF;
        let mut failures = 0;
        loop {
            let request = self.client.post(self.response_url.clone()).body(body.clone());
            let request = request.header("x-tunnel-shard-token", &command.shard_token);
            let failure = match send(request.header(CONTENT_TYPE, "application/json"), TRANSFER_TIMEOUT).await
            {
                Ok(response) => {
                    // Read the body only so that the connection can be reused.
                    let _ = within(POLL_MARGIN, http_client::body(response, MAX_ERROR)).await;
                    return Ok(());
                }
                Err(failure) => failure,
            };
            failures += 1;
            if failures == MAX_TRIES || !failure.allows_repeating(reply) {
                return Err(failure);
            }
            sleep(backoff.pause().max(failure.retry_after())).await;
        }
    }
}

async fn within<T>(limit: Duration, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
    let silent = |_| Failure::Broken(format!("there was no answer in {} s", limit.as_secs()));
    Ok(tokio::time::timeout(limit, step).await.map_err(silent)??)
}

async fn send(request: RequestBuilder, time_limit: Duration) -> Result<Response, Failure> {
    let response = within(time_limit, request.send()).await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let header = response.headers().get(RETRY_AFTER).and_then(|header| header.to_str().ok());
    let retry_after = backoff::retry_after(header.unwrap_or_default(), SystemTime::now());
    let body = within(POLL_MARGIN, http_client::body(response, MAX_ERROR)).await.ok().flatten();
    Err(Failure::Status { status, code: body.as_deref().and_then(error_code), retry_after })
}

/// Returns the error's code if it looks like one. The error's message is never used, because it may quote the
/// key.
fn error_code(body: &[u8]) -> Option<String> {
    let code = Object::parse(str::from_utf8(body).ok()?)?.object("error")?.string("code")?;
    let is_word = code.len() <= 64 && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    is_word.then(|| code.into_owned())
}
