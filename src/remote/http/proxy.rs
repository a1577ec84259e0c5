//! Chooses the proxy for a URL from the proxy variables, by the rules of curl. The one difference is that
//! `HTTP_PROXY` counts in capitals too, as it does for the official SDKs. This module does no I/O.

use std::fmt;
use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
/// The port of a proxy that names none, unless its scheme is `https`.
const DEFAULT_PORT: u16 = 1080;

/// The URL may hold a password, so this type has no `Debug`.
#[derive(Clone)]
pub struct Proxy {
    pub variable: String,
    /// `None` if the variable's value is no proxy. The request then fails: it must not bypass the proxy.
    pub url: Option<Url>,
}

impl Proxy {
    pub fn speaks_http(&self) -> bool {
        self.url.as_ref().is_some_and(|url| url.scheme().starts_with("http"))
    }

    pub fn hint(&self) -> String {
        format!("Check {} and the proxy, or put the server's host in no_proxy.", self.variable)
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.url.as_ref().and_then(|url| url.host_str().zip(url.port_or_known_default()));
        let (host, port) = address.unwrap_or_default();
        write!(f, "the proxy {host}:{port} of {}", self.variable)
    }
}

#[derive(Clone)]
pub struct Proxies {
    http: Option<Proxy>,
    https: Option<Proxy>,
    /// Matches the URLs that `no_proxy` does not exempt. `None` if it exempts all.
    proxied: Option<Arc<Matcher>>,
}

impl Proxies {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let read = |name: &str| {
            let set = |name: String| variable(&name).filter(|it| !it.trim().is_empty()).map(|it| (name, it));
            set(name.to_owned()).or_else(|| set(name.to_uppercase()))
        };
        let proxy = |name| {
            let (variable, value) = read(name).or_else(|| read("all_proxy"))?;
            Some(Proxy { variable, url: parse(value.trim()) })
        };
        let exempt = read("no_proxy").map(|(_, hosts)| hosts.to_lowercase()).unwrap_or_default();
        let exempt = Vec::from_iter(exempt.split([',', ' ', '\t']).filter(|host| !host.is_empty()));
        let matcher = || Matcher::builder().all("http://proxy").no(exempt.join(",")).build().into();
        let proxied = (!exempt.contains(&"*")).then(matcher);
        Self { http: proxy("http_proxy"), https: proxy("https_proxy"), proxied }
    }

    pub fn is_empty(&self) -> bool {
        self.http.is_none() && self.https.is_none()
    }

    pub fn for_url(&self, url: &Url) -> Option<&Proxy> {
        let proxy = if url.scheme() == "https" { &self.https } else { &self.http }.as_ref()?;
        let origin = url.origin().ascii_serialization().parse().ok()?;
        self.proxied.as_ref()?.intercept(&origin).map(|_| proxy)
    }
}

fn parse(value: &str) -> Option<Url> {
    let (scheme, rest) = value.split_once("://").unwrap_or(("http", value));
    let mut url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
    // A URL of a known scheme hides its default port, even if that is written.
    let has_port = Url::parse(&format!("any://{rest}")).ok()?.port().is_some();
    if !has_port && url.scheme() != "https" {
        url.set_port(Some(DEFAULT_PORT)).ok()?;
    }
    (SCHEMES.contains(&url.scheme()) && url.has_host()).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variables_mean_what_they_mean_to_curl() {
        for (variables, url, expected) in [
            ("http_proxy=a:1;HTTP_PROXY=b:2", "http://x", "http://a:1/"),
            ("https_proxy=;HTTPS_PROXY=http://b:80", "https://x", "http://b/"),
            ("http_proxy=a:1", "https://x", "direct"),
            ("https_proxy=a;ALL_PROXY=b", "https://x", "http://a:1080/"),
            ("ALL_PROXY=socks5h://u:p@b", "https://x", "socks5h://u:p@b:1080"),
            ("all_proxy=ftp://a", "https://x", "unusable"),
            ("all_proxy=a:1;no_proxy=*", "http://127.0.0.1", "direct"),
            ("all_proxy=a:1;NO_PROXY=y .Example.com", "https://www.example.com:8443", "direct"),
            ("all_proxy=a:1;no_proxy=example.com", "https://notexample.com", "http://a:1/"),
            ("all_proxy=a:1;no_proxy=10.0.0.0/8,::1", "http://10.1.2.3", "direct"),
            ("all_proxy=a:1;no_proxy=10.0.0.0/8,::1", "http://[::1]:3", "direct"),
            ("all_proxy=a:1;no_proxy=y;NO_PROXY=x", "http://x", "http://a:1/"),
        ] {
            let proxies = Proxies::new(|name| {
                variables.split(';').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
            });
            let chosen = proxies.for_url(&url.parse().unwrap());
            let chosen = chosen.map_or("direct", |proxy| proxy.url.as_ref().map_or("unusable", Url::as_str));
            assert_eq!(chosen, expected, "{variables}");
        }
    }
}
