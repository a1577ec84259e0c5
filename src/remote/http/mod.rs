//! The HTTP client for one remote server and its OAuth provider. It applies the entry's proxies, certificates
//! and headers, keeps cookies, follows safe redirects, and names the true cause of a request that fails.

mod cookies;
mod proxy;
mod redirect;
mod trust;

use std::cell::RefCell;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, Request, RequestBuilder, Response, StatusCode};
use url::Url;

use self::cookies::Cookies;
use self::proxy::Proxies;
pub use self::proxy::Proxy;
use self::trust::Trust;
use crate::config::remote::Remote;
use crate::fault::{Code, Result};
use crate::http_client;
use crate::server_id::ServerId;

/// Why a request has no response.
pub struct Unanswered {
    /// Words that follow the peer's name, as in "cannot be reached".
    pub problem: String,
    /// What to do about it. `None` if the request may have arrived.
    pub hint: Option<String>,
}

pub struct Http {
    pub id: ServerId,
    /// The server's URL, as the entry has it.
    pub url: Url,
    /// The entry's headers, which go to the server's origin only.
    pub headers: HeaderMap,
    client: Client,
    proxies: Proxies,
    trust: Trust,
    /// The last URL that has moved for good, and where to.
    moved: RefCell<Option<(Url, Url)>>,
}

impl Http {
    /// `variable` reads the environment of the server's bridge.
    pub fn new(id: ServerId, remote: Remote, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in &remote.headers {
            let illegal = || {
                let message = format!("the header {name:?} of {id} is illegal");
                Code::InvalidConfig.fault(message, "Correct its name or its value.")
            };
            let name = HeaderName::try_from(name).map_err(|_| illegal())?;
            headers.insert(name, HeaderValue::try_from(value).map_err(|_| illegal())?);
        }
        let (proxies, trust) = (Proxies::new(&variable), Trust::new(remote.ca_certs, &variable));
        let client = http_client::client(|builder| {
            let builder = builder.redirect(Policy::none()).gzip(true).deflate(true);
            let builder = builder.cookie_provider(Cookies::default().into());
            let (builder, proxies) = (builder.tls_backend_preconfigured(trust.tls()), proxies.clone());
            if proxies.is_empty() {
                // macOS has proxy settings of its own, which the library applies.
                return builder;
            }
            builder.proxy(reqwest::Proxy::custom(move |url| proxies.for_url(url)?.url.clone()))
        })?;
        Ok(Self { id, url: remote.url, headers, client, proxies, trust, moved: RefCell::default() })
    }

    pub fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone())
    }

    /// The proxy that reads a request for `url`, and so may answer in the server's place.
    pub fn answering_proxy(&self, url: &Url) -> Option<&Proxy> {
        self.proxies.for_url(url).filter(|proxy| url.scheme() == "http" && proxy.speaks_http())
    }

    /// Sends a request. A redirect that cannot be followed is returned as the response.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Unanswered> {
        let mut request = request.build().map_err(|_| unsendable())?;
        if request.url().origin() == self.url.origin() {
            for (name, value) in &self.headers {
                request.headers_mut().entry(name).or_insert_with(|| value.clone());
            }
        }
        let asked = request.url().clone();
        if let Some((_, to)) = self.moved.borrow().clone().filter(|(from, _)| *from == asked) {
            *request.url_mut() = to;
        }
        let mut is_permanent = true;
        for _ in 0..http_client::MAX_REDIRECTS {
            let response = self.send_once(&request).await?;
            let status = response.status();
            let target = location(&response);
            let target = target.and_then(|to| redirect::follow(status, request.method(), request.url(), to));
            let Some(target) = target else { return Ok(response) };
            is_permanent &= matches!(status, StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT);
            if is_permanent {
                self.moved.replace(Some((asked.clone(), target.clone())));
            }
            *request.url_mut() = target;
        }
        self.send_once(&request).await
    }

    /// Returns `url` without anything of the server's URL that may be a secret.
    pub fn shown(&self, url: &Url) -> String {
        redirect::shown(url, &self.url)
    }

    pub fn redirect_target(&self, response: &Response) -> String {
        location(response).map_or("nowhere".into(), |target| self.shown(&target))
    }

    async fn send_once(&self, request: &Request) -> Result<Response, Unanswered> {
        let proxy = self.proxies.for_url(request.url());
        if let Some(Proxy { variable, url: None }) = proxy {
            let hint = "Write it as http://HOST:PORT, or with https, socks4, socks4a, socks5 or socks5h.";
            let problem = format!("cannot be reached, since {variable} names no proxy that can be used");
            return Err(Unanswered { problem, hint: Some(hint.into()) });
        }
        let sent = self.client.execute(request.try_clone().ok_or_else(unsendable)?).await;
        sent.map_err(|error| self.explain(&error, proxy))
    }

    fn explain(&self, error: &reqwest::Error, proxy: Option<&Proxy>) -> Unanswered {
        let cause = http_client::cause(error);
        let through = proxy.map_or(String::new(), |proxy| format!(" through {proxy}"));
        if !error.is_connect() {
            return Unanswered { problem: format!("broke the connection{through}: {cause}"), hint: None };
        }
        let (problem, hint) = match (cause.strip_prefix("invalid peer certificate: "), proxy) {
            (Some(flaw), _) => self.trust.explain(flaw),
            (None, Some(proxy)) => {
                let cause = cause.replace("tunnel error: unsuccessful", "the proxy did not connect to it");
                (format!("cannot be reached{through}: {cause}"), proxy.hint())
            }
            (None, None) => {
                (format!("cannot be reached: {cause}"), "Check its `url` and the network.".into())
            }
        };
        Unanswered { problem, hint: Some(hint) }
    }
}

fn location(response: &Response) -> Option<Url> {
    response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok()
}

fn unsendable() -> Unanswered {
    let hint = Some("Check its name and arguments.".into());
    Unanswered { problem: "cannot be sent this request".into(), hint }
}
