//! Finds a server's OAuth provider: through its protected resource metadata (RFC 9728), or else at its own origin
//! as MCP 2025-03-26 has it.

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::challenge::Challenge;
use super::exchange::{self, exchange, text, words};
use super::provider::{Provider, covers, is_web_address, unfit};
use crate::fault::{Code, Result};
use crate::mcp::compose;
use crate::remote::http::Http;

pub struct Discovered {
    pub provider: Provider,
    /// The server's name for itself, which a token is requested for.
    pub resource: String,
    /// The scopes that the server asks for.
    pub scopes: Vec<String>,
}

/// `challenge` is what the server has last asked for.
pub async fn discover(http: &Http, challenge: Challenge) -> Result<Discovered> {
    let challenge = match challenge.resource_metadata {
        Some(_) => challenge,
        None => challenge.with(provoke_challenge(http).await),
    };
    let mut server = http.url.clone();
    server.set_query(None);
    let own_name = format!("{}{}", server.origin().ascii_serialization(), server.path());
    let named = challenge.resource_metadata.and_then(|url| server.join(&url).ok()).filter(is_web_address);
    let usual = [server.path(), ""].map(|path| well_known(&http.url, "oauth-protected-resource", path));
    let is_metadata =
        |it: Value, _: &Url| (it["resource"].is_string() || issuer_in(&it).is_some()).then_some(it);
    let metadata = first_of(http, named.into_iter().chain(usual), is_metadata).await;
    // Some servers fail on any path that they do not know, and yet are their own provider.
    let (metadata, outage) = match metadata {
        Ok(metadata) => (metadata.unwrap_or_default(), None),
        Err(fault) => (Value::Null, Some(fault)),
    };

    let resource = text(&metadata["resource"]).unwrap_or(own_name);
    if !covers(&resource, &server) {
        let other = Url::parse(&resource).map_or("no URL".into(), |url| http.shown(&url));
        let message = format!("its metadata is that of another resource, {other}");
        return Err(Code::LoginFailed.fault(message, "If that is the same server, make it the `url`."));
    }
    let provider = match issuer_in(&metadata) {
        Some(issuer) => named_provider(http, &issuer).await?,
        None => {
            let origin = server.join("/").expect("it is a web address");
            match (read_provider(http, &origin).await?, outage) {
                (Some(provider), _) => provider,
                (None, Some(fault)) => return Err(fault),
                (None, None) => default_provider(&origin),
            }
        }
    };
    provider.check_encryption(&server)?;
    let asked = Some(challenge.scopes).filter(|scopes| !scopes.is_empty());
    Ok(Discovered { provider, resource, scopes: asked.unwrap_or(words(&metadata["scopes_supported"])) })
}

/// Sends harmless requests without a token, until the server refuses one. Many name their metadata only then, and
/// only for the method that they serve.
async fn provoke_challenge(http: &Http) -> Challenge {
    let post = http.request(Method::POST, &http.url).header(CONTENT_TYPE, "application/json");
    for request in [post.body(compose::request(0, "ping", "{}")), http.request(Method::GET, &http.url)] {
        let request = request.header("accept", "application/json, text/event-stream");
        match http.send(request.timeout(exchange::TIMEOUT)).await {
            Ok(response) if response.status() == StatusCode::UNAUTHORIZED => {
                return Challenge::of(response.headers());
            }
            _ => {}
        }
    }
    Challenge::default()
}

fn issuer_in(metadata: &Value) -> Option<Url> {
    Url::parse(words(&metadata["authorization_servers"]).first()?).ok().filter(is_web_address)
}

async fn named_provider(http: &Http, issuer: &Url) -> Result<Provider> {
    let Some(provider) = read_provider(http, issuer).await? else { return Ok(default_provider(issuer)) };
    // The specification wants the very same issuer. Real providers differ in a slash or a tenant, and only another
    // origin would let one provider pass for another.
    if provider.issuer.is_some() && !provider.is_vouched_for {
        let [asked, found] = [&http.shown(issuer), provider.name()];
        return Err(unfit(format!("the metadata of its provider {asked} is that of {found:.200}")));
    }
    Ok(provider)
}

async fn read_provider(http: &Http, issuer: &Url) -> Result<Option<Provider>> {
    let path = issuer.path().trim_end_matches('/');
    let mut appended = issuer.clone();
    appended.set_path(&format!("{path}/.well-known/openid-configuration"));
    let inserted =
        ["oauth-authorization-server", "openid-configuration"].map(|it| well_known(issuer, it, path));
    first_of(http, inserted.into_iter().chain([appended]), |metadata, url| Provider::parse(&metadata, url))
        .await
}

/// The endpoints of a provider that has no metadata.
fn default_provider(issuer: &Url) -> Provider {
    let metadata = json!({
        "authorization_endpoint": "/authorize", "token_endpoint": "/token", "registration_endpoint": "/register",
    });
    Provider::parse(&metadata, issuer).expect("it has a token endpoint")
}

fn well_known(base: &Url, name: &str, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("/.well-known/{name}{}", path.trim_end_matches('/')));
    url
}

/// Returns the first document that `accept` takes. Fails if there is none, and one address could not be read.
async fn first_of<T>(
    http: &Http,
    urls: impl Iterator<Item = Url>,
    accept: impl Fn(Value, &Url) -> Option<T>,
) -> Result<Option<T>> {
    let mut urls = Vec::from_iter(urls);
    urls.dedup();
    let mut outage = None;
    for url in urls {
        match exchange(http, Method::GET, &url, |request| request).await {
            Ok(answer) if answer.status.is_success() => {
                if let Some(found) = accept(answer.body, &url) {
                    return Ok(Some(found));
                }
            }
            Ok(answer) if answer.status.is_server_error() => {
                let message = format!("{} answered HTTP {}", http.shown(&url), answer.status);
                outage.get_or_insert(Code::LoginFailed.fault(message, "Try again later."));
            }
            Ok(_) => {}
            Err(fault) => _ = outage.get_or_insert(fault),
        }
    }
    outage.map_or(Ok(None), Err)
}
