//! Sends HTTP requests to a remote server with its credentials, and tells from a failure whether the request
//! was delivered.

use std::time::Duration;

use reqwest::header::{
    AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE,
};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use url::Url;

use super::tokens::Tokens;
use crate::config::remote::Remote;
use crate::fault::{Code, Fault, Result};
use crate::http_client;
use crate::http_client::backoff::Backoff;
use crate::mcp::json::{self, Object};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";
/// The pauses before a stream, a subscription or a session is requested again. A call is never retried this
/// way.
pub const BACKOFF: Backoff = Backoff::between(Duration::from_millis(500), Duration::from_secs(30));
const MAX_ERROR_BODY: usize = 64 << 10;

pub enum Failure {
    /// The server answered with a status other than success.
    Status {
        status: StatusCode,
        /// The JSON-RPC error in the response's body.
        error: Option<String>,
        /// Whether the response's body contains the word "session".
        mentions_session: bool,
        fault: Box<Fault>,
    },
    Other(Fault),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Other(fault)
    }
}

impl Failure {
    pub fn fault(self) -> Fault {
        match self {
            Self::Status { fault, .. } => *fault,
            Self::Other(fault) => fault,
        }
    }

    /// Whether the server may have lost the session. The specification prescribes 404 for an unknown session,
    /// but many servers answer 400.
    pub fn is_lost_session(&self) -> bool {
        matches!(
            self,
            Self::Status { status: StatusCode::NOT_FOUND, .. }
                | Self::Status { status: StatusCode::BAD_REQUEST, mentions_session: true, .. }
        )
    }
}

pub struct Endpoint {
    pub id: ServerId,
    pub url: Url,
    client: Client,
    /// The stored OAuth login. `None` if the entry sets its own `Authorization` header.
    tokens: Option<Tokens>,
}

impl Endpoint {
    pub fn new(state: StateDir, id: ServerId, Remote { url, headers: written }: Remote) -> Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in &written {
            let illegal = || {
                Code::InvalidConfig.fault(
                    format!("the header {name:?} of {id} is illegal"),
                    "Correct its name or its value.",
                )
            };
            let name = HeaderName::try_from(name).map_err(|_| illegal())?;
            let value = HeaderValue::try_from(value).map_err(|_| illegal())?;
            headers.insert(name, value);
        }
        let tokens = (!headers.contains_key(AUTHORIZATION)).then(|| Tokens {
            state,
            id: id.clone(),
            url: url.clone(),
        });
        Ok(Self { id, url, tokens, client: http_client::client(|client| client.default_headers(headers))? })
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        match method {
            Method::POST => self
                .client
                .post(url.clone())
                .header(CONTENT_TYPE, JSON)
                .header("accept", format!("{JSON}, {EVENT_STREAM}")),
            method => self.client.request(method, url.clone()).header("accept", EVENT_STREAM),
        }
    }

    /// Sends a request, and returns the response if its status is a success. After a 401, renews the token
    /// and sends the request once more.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let token = match &self.tokens {
            Some(tokens) => tokens.current().await?,
            None => None,
        };
        let mut response = self.send_with(&request, token.as_deref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some((tokens, refused)) = self.tokens.as_ref().zip(token)
            && let Some(renewed) = tokens.renew(refused).await?
        {
            response = self.send_with(&request, Some(&renewed)).await?;
        }
        if response.status().is_success() { Ok(response) } else { Err(self.failure_of(response).await) }
    }

    async fn send_with(&self, request: &RequestBuilder, token: Option<&str>) -> Result<Response> {
        let unsendable = || self.undelivered("cannot be sent this request", "Check its name and arguments.");
        let request = request.try_clone().ok_or_else(unsendable)?;
        let request = if let Some(token) = token { request.bearer_auth(token) } else { request };
        request.send().await.map_err(|error| {
            let cause = http_client::cause(&error);
            if error.is_connect() {
                self.undelivered(&format!("cannot be reached: {cause}"), "Check its `url` and the network.")
            } else {
                self.unknown_result(&format!("broke the connection: {cause}"))
            }
        })
    }

    async fn failure_of(&self, response: Response) -> Failure {
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let status = response.status();
        let challenge = header(WWW_AUTHENTICATE);
        let answered = format!("answered HTTP {status}");
        let wants_login = status == StatusCode::UNAUTHORIZED
            || challenge.is_some_and(|text| text.contains("insufficient_scope"));
        let fault = if wants_login {
            return Failure::Other(self.login_required(&answered, challenge));
        } else if matches!(status, StatusCode::FOUND | StatusCode::SEE_OTHER) {
            // A server may send these two redirects after it has carried out the POST.
            self.unknown_result(&answered)
        } else if status.is_redirection() {
            let target = header(LOCATION).and_then(|target| self.url.join(target).ok());
            let origin = target.map_or("nowhere".into(), |target| target.origin().ascii_serialization());
            self.undelivered(
                &format!("{answered}, to {origin}"),
                "That is not followed. If you trust it, make it the `url`.",
            )
        } else if status == StatusCode::TOO_MANY_REQUESTS {
            let wait =
                header(RETRY_AFTER).map_or(String::new(), |wait| format!(" with Retry-After: {wait:.40}"));
            return Failure::Other(self.undelivered(&(answered + &wait), "Repeat it later."));
        } else if status.is_client_error() {
            self.undelivered(&answered, "Check its `url` and `headers`.")
        } else {
            self.unknown_result(&answered)
        };
        let body = http_client::body(response, MAX_ERROR_BODY).await.ok().flatten().unwrap_or_default();
        let body = String::from_utf8_lossy(&body);
        // An error under a 5xx counts only if it has an id. Without one it may be a proxy's, and does not
        // show that the call did not run.
        let reply = Object::parse(&body)
            .filter(|reply| status.is_client_error() || reply.get("id").is_some_and(|id| id != "null"));
        let error = reply.and_then(|reply| reply.object("error")).filter(|error| error.code().is_some());
        let error = error.and_then(|error| error.text).map(json::on_one_line);
        Failure::Status {
            status,
            error,
            mentions_session: body.to_lowercase().contains("session"),
            fault: fault.into(),
        }
    }

    fn login_required(&self, answered: &str, challenge: Option<&str>) -> Fault {
        let Some(tokens) = &self.tokens else {
            let hint = format!(
                "Correct its `Authorization` header, or remove that and run `chatloop-tools login {}`.",
                self.id
            );
            return self.undelivered(answered, &hint);
        };
        if let Some(challenge) = challenge {
            tokens.record_challenge(challenge);
        }
        self.undelivered(answered, &format!("Run `chatloop-tools login {}`.", self.id))
            .with_code(Code::LoginRequired)
    }

    /// Begins an error message with the server's id and origin. The URL's path and query are left out,
    /// because they may hold a secret.
    fn describe(&self, problem: &str) -> String {
        format!("{} at {} {problem}", self.id, self.url.origin().ascii_serialization())
    }

    /// The error for a request that the server has certainly not carried out.
    pub fn undelivered(&self, problem: &str, hint: &str) -> Fault {
        Code::ToolUnavailable.fault(self.describe(problem), hint)
    }

    pub fn stream_ended(&self) -> Fault {
        self.unknown_result("ended its stream before it had answered")
    }

    /// The error for a request that the server may have carried out.
    pub fn unknown_result(&self, problem: &str) -> Fault {
        Code::UnknownResult
            .fault(self.describe(problem), "The call may have acted: check before repeating it.")
    }
}

/// Returns the media type of a response, in lower case and without parameters.
pub fn content_type(response: &Response) -> String {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    kind.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}
