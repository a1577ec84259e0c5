//! Sends HTTP requests to a remote server with its credentials, and tells from a failure whether the request
//! was delivered.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use url::Url;

use super::failure::Failure;
use super::http::{Http, Unanswered};
use super::oauth::challenge::Challenge;
use super::oauth::tokens::Tokens;
use crate::fault::{Code, Fault, Result};
use crate::http_client;
use crate::http_client::backoff::Backoff;
use crate::mcp::json::{self, Object};
use crate::secrets::Secrets;
use crate::state_dir::StateDir;

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";
/// The pauses before a stream, a subscription or a session is requested again. A call is never retried this
/// way.
pub const BACKOFF: Backoff = Backoff::between(Duration::from_millis(500), Duration::from_secs(30));
const MAX_ERROR_BODY: usize = 64 << 10;
/// How long a 401 causes no renewal, once the server has refused a new token too.
const RENEWAL_PAUSE: Duration = Duration::from_secs(5);

pub struct Endpoint {
    http: Rc<Http>,
    /// The stored OAuth login. `None` if the entry sets its own `Authorization` header.
    tokens: Option<Tokens>,
    /// When the server last refused a token that had just been renewed, unless it has accepted one since.
    refused_renewal: Cell<Option<Instant>>,
    /// Those of the entry.
    secrets: Vec<String>,
    /// The OAuth token that was last sent, which the supervisor does not know and so cannot redact.
    last_token: RefCell<String>,
}

impl Endpoint {
    pub fn new(state: StateDir, http: Http, secrets: Vec<String>) -> Self {
        let http = Rc::new(http);
        let tokens = (!http.headers.contains_key(AUTHORIZATION)).then(|| Tokens::new(state, http.clone()));
        Self { http, tokens, refused_renewal: Cell::new(None), secrets, last_token: RefCell::default() }
    }

    /// What the server may quote, and no error of ours may repeat.
    pub fn secrets(&self) -> Secrets {
        Secrets::new(&[&self.secrets[..], &[self.last_token.borrow().clone()]].concat())
    }

    pub fn url(&self) -> &Url {
        &self.http.url
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        let request = self.http.request(method.clone(), url);
        match method {
            Method::POST => {
                request.header(CONTENT_TYPE, JSON).header("accept", format!("{JSON}, {EVENT_STREAM}"))
            }
            _ => request.header("accept", EVENT_STREAM),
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
            && self.refused_renewal.get().is_none_or(|then| then.elapsed() > RENEWAL_PAUSE)
            && let Some((tokens, refused)) = self.tokens.as_ref().zip(token)
            && let Some(renewed) = tokens.renew(refused, Challenge::of(response.headers())).await?
        {
            response = self.send_with(&request, Some(&renewed)).await?;
            self.refused_renewal.set((response.status() == StatusCode::UNAUTHORIZED).then(Instant::now));
        }
        if !response.status().is_success() {
            return Err(self.failure_of(response).await);
        }
        self.refused_renewal.set(None);
        Ok(response)
    }

    async fn send_with(&self, request: &RequestBuilder, token: Option<&str>) -> Result<Response> {
        let unsendable = || self.undelivered("cannot be sent this request", "Check its name and arguments.");
        let request = request.try_clone().ok_or_else(unsendable)?;
        let request = if let Some(token) = token { request.bearer_auth(token) } else { request };
        token.unwrap_or_default().clone_into(&mut self.last_token.borrow_mut());
        self.http.send(request).await.map_err(|Unanswered { problem, hint }| match hint {
            Some(hint) => self.undelivered(&problem, &hint),
            None => self.unknown_result(&problem),
        })
    }

    async fn failure_of(&self, response: Response) -> Failure {
        let (status, challenge) = (response.status(), Challenge::of(response.headers()));
        let answered = format!("answered HTTP {status}");
        let proxy = self.http.answering_proxy(response.url());
        let fault = match (status.as_u16(), proxy) {
            _ if challenge.lacks_scope => return self.login_required(&answered, challenge).into(),
            (401, _) => return Failure::Unauthorized(self.login_required(&answered, challenge)),
            (407, Some(proxy)) => {
                let hint = format!("Put USER:PASSWORD@ before the host in {}.", proxy.variable);
                return self.undelivered(&format!("is behind {proxy}, which {answered}"), &hint).into();
            }
            (502..=504, Some(proxy)) => self.unknown_result(&format!("is behind {proxy}, which {answered}")),
            (429, _) => {
                let wait = response.headers().get(RETRY_AFTER).and_then(|wait| wait.to_str().ok());
                let wait = wait.map_or(String::new(), |wait| format!(" with Retry-After: {wait:.40}"));
                return self.undelivered(&(answered + &wait), "Repeat it later.").into();
            }
            // A server may send these two redirects after it has carried out the POST.
            (302 | 303, _) => {
                self.unknown_result(&format!("{answered}, to {}", self.http.redirect_target(&response)))
            }
            (300..=399, _) => self.undelivered(
                &format!("{answered}, to {}", self.http.redirect_target(&response)),
                "That is not followed. If you trust it, make it the `url`.",
            ),
            (400..=499, _) => self.undelivered(&answered, "Check its `url` and `headers`."),
            _ => self.unknown_result(&answered),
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

    fn login_required(&self, answered: &str, challenge: Challenge) -> Fault {
        let login = format!("`chatloop-tools login {}`", self.http.id);
        let Some(tokens) = &self.tokens else {
            let hint = format!("Correct its `Authorization` header, or remove that and run {login}.");
            return self.undelivered(answered, &hint);
        };
        let problem = match challenge.scopes.join(" ") {
            scopes if challenge.lacks_scope && !scopes.is_empty() => {
                format!("{answered}, since it needs the scope {scopes:.200}")
            }
            _ => answered.to_owned(),
        };
        tokens.store.record_challenge(challenge);
        self.undelivered(&problem, &format!("Run {login}.")).with_code(Code::LoginRequired)
    }

    /// The error of a start that `failure` has ended. No call is at stake then, so only the cause matters.
    pub fn start_failure(&self, failure: Failure) -> Fault {
        let status = failure.status().map(|status| status.as_u16());
        let fault = failure.fault();
        let hint = match (fault.code, status, self.http.answering_proxy(self.url())) {
            (Code::LoginRequired, ..) => return fault,
            (_, Some(502..=504), Some(proxy)) => proxy.hint(),
            (_, Some(500..), _) => "The server is failing or down. Try again later.".into(),
            (_, Some(302 | 303), _) => "If that is the server, and no login page, make it the `url`.".into(),
            (Code::UnknownResult, ..) => "Check that its `url` is that of an MCP server.".into(),
            _ => fault.hint,
        };
        Code::StartFailed.fault(fault.message, hint)
    }

    /// Begins an error message with the server's id and origin. The URL's path and query are left out,
    /// because they may hold a secret.
    fn describe(&self, problem: &str) -> String {
        format!("{} at {} {problem}", self.http.id, self.url().origin().ascii_serialization())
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
