//! One HTTP request to a remote server, with its credentials, and what a failure says about delivery.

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
use crate::mcp::json::{
    Object, {self},
};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";
/// For what may be asked again: a stream, a subscription or a session, and never a call.
pub const BACKOFF: Backoff = Backoff::between(Duration::from_millis(500), Duration::from_secs(30));
const MAX_ERROR_BODY: usize = 64 << 10;

pub enum Failure {
    /// The server has answered with this status.
    Status {
        status: StatusCode,
        /// The JSON-RPC error in its body.
        error: Option<String>,
        /// Whether that body speaks of a session.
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

    /// The specification says 404 for a session that the server does not know, and many servers say 400.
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
    /// `None` if the entry has an `Authorization` header of its own.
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
            let (name, value) =
                HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()).ok_or_else(illegal)?;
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

    /// The response, if its status is one of success.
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
        request.send().await.map_err(|error| match error.is_connect() {
            true => self.undelivered(
                &format!("cannot be reached: {}", http_client::cause(&error)),
                "Check its `url` and the network.",
            ),
            false => self.unknown_result(&format!("broke the connection: {}", http_client::cause(&error))),
        })
    }

    async fn failure_of(&self, response: Response) -> Failure {
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let (status, challenge) = (response.status(), header(WWW_AUTHENTICATE));
        let answered = format!("answered HTTP {status}");
        let wants_login = status == StatusCode::UNAUTHORIZED
            || challenge.is_some_and(|text| text.contains("insufficient_scope"));
        let fault = if wants_login {
            return Failure::Other(self.login_required(&answered, challenge));
        } else if matches!(status, StatusCode::FOUND | StatusCode::SEE_OTHER) {
            // These may follow a POST that has been carried out.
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
        // From a proxy, or with no id, an error under a server's 5xx does not say that the call did not run.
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
        challenge.into_iter().for_each(|challenge| tokens.record_challenge(challenge));
        self.undelivered(answered, &format!("Run `chatloop-tools login {}`.", self.id))
            .with_code(Code::LoginRequired)
    }

    /// Only the origin is named: a path or a query may hold a secret.
    fn describe(&self, what: &str) -> String {
        format!("{} at {} {what}", self.id, self.url.origin().ascii_serialization())
    }

    pub fn undelivered(&self, what: &str, hint: &str) -> Fault {
        Code::ToolUnavailable.fault(self.describe(what), hint)
    }

    pub fn stream_ended(&self) -> Fault {
        self.unknown_result("ended its stream before it had answered")
    }

    pub fn unknown_result(&self, what: &str) -> Fault {
        Code::UnknownResult.fault(self.describe(what), "The call may have acted: check before repeating it.")
    }
}

/// In lower case, without its parameters.
pub fn content_type(response: &Response) -> String {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    kind.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}
