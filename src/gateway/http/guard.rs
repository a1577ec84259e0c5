//! Decides which HTTP requests to admit. A request needs the token, and must not come from a foreign web page.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use subtle::ConstantTimeEq;
use url::{Host, Url};

use super::options::Options;
use super::response::Rejection;
use crate::fault::{Code, Result};
use crate::loopback::is_loopback;

pub struct Guard {
    token: Option<String>,
    public_hosts: Vec<Host>,
}

impl Guard {
    pub fn new(options: &Options) -> Result<Self> {
        if options.token_file.is_none() && !options.address.ip().is_loopback() {
            let message = format!("--no-auth would open every tool to whoever reaches {}", options.address);
            return Err(Code::InvalidArgument.fault(message, "Listen on loopback, or use the token."));
        }
        let public_host = |name: &String| {
            let invalid = || {
                Code::InvalidArgument.fault(format!("{name:?} is no host"), "Write it as `mcp.example.com`.")
            };
            host_of(name).ok_or_else(invalid)
        };
        Ok(Self {
            public_hosts: options.public_hosts.iter().map(public_host).collect::<Result<_>>()?,
            token: options.token_file.as_deref().map(super::token::read_or_make).transpose()?,
        })
    }

    pub fn with_token(token: String) -> Self {
        Self { token: Some(token), public_hosts: Vec::new() }
    }

    /// Puts the guard before every route of `router`.
    pub fn protect(self: Arc<Self>, router: Router) -> Router {
        let admit = async |State(guard): State<Arc<Self>>, request: Request, next: Next| {
            guard.admit(request.headers())?;
            Ok::<_, Rejection>(next.run(request).await)
        };
        router.route_layer(middleware::from_fn_with_state(self, admit))
    }

    pub fn admit(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        // DNS rebinding needs a host name, so any IP address is accepted as the host.
        let is_address = |host: &Host| !matches!(host, Host::Domain(_));
        if !header(HOST).and_then(host_of).is_some_and(|host| is_address(&host) || self.is_known(&host)) {
            let why = "the Host is not this machine's; name a proxy's with --public-host";
            return Err(Rejection::new(StatusCode::FORBIDDEN, why));
        }
        if header(ORIGIN).is_some_and(|origin| !host_of(origin).is_some_and(|host| self.is_known(&host))) {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                "the Origin is neither loopback nor a --public-host",
            ));
        }
        let Some(token) = &self.token else { return Ok(()) };
        let (scheme, given) =
            header(AUTHORIZATION).and_then(|value| value.split_once(' ')).unwrap_or_default();
        if scheme.eq_ignore_ascii_case("bearer") && given.trim().as_bytes().ct_eq(token.as_bytes()).into() {
            return Ok(());
        }
        Err(Rejection::new(StatusCode::UNAUTHORIZED, "send `Authorization: Bearer` with the token"))
    }

    fn is_known(&self, host: &Host) -> bool {
        self.public_hosts.contains(host) || is_loopback(host)
    }
}

/// The host of a URL, or of a `host` or `host:port`.
pub fn host_of(text: &str) -> Option<Host> {
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
    Some(url.ok()?.host()?.to_owned())
}
