//! Registers this program as a client with a provider (RFC 7591).

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::json;
use url::Url;

use super::client::{Client, SecretIn};
use super::exchange::{exchange, text};
use super::provider::Provider;
use crate::fault::{Code, Result};
use crate::remote::http::Http;

/// In the order of preference. A program on the user's machine has no use for a secret.
const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];

pub async fn register(http: &Http, provider: &Provider, redirect: &Url, scopes: &[String]) -> Result<Client> {
    let failed = |problem: String| {
        let hint = "Register a client with the provider, and give its --client-id and --redirect-uri. \
                    A server that takes a fixed key needs `headers` instead.";
        Code::LoginFailed.fault(problem, hint)
    };
    let endpoint = provider.registration_endpoint.as_ref();
    let endpoint = endpoint.ok_or_else(|| failed("its provider registers no clients by itself".into()))?;
    let method = AUTH_METHODS.into_iter().find(|known| provider.auth_methods.iter().any(|it| it == known));
    let method = method.unwrap_or(AUTH_METHODS[0]);
    let mut wanted = json!({
        "client_name": "chatloop-tools", "application_type": "native", "redirect_uris": [redirect],
        "grant_types": ["authorization_code", "refresh_token"], "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    if !scopes.is_empty() {
        wanted["scope"] = scopes.join(" ").into();
    }
    let answer = exchange(http, Method::POST, endpoint, |request| {
        request.header(CONTENT_TYPE, "application/json").body(wanted.to_string())
    });
    let answer = answer.await?;
    let id = text(&answer.body["client_id"]).filter(|_| answer.status.is_success());
    let id =
        id.ok_or_else(|| failed(format!("its provider registered no client: {:.300}", answer.reason())))?;
    let granted = answer.body["token_endpoint_auth_method"].as_str();
    Ok(Client {
        id,
        secret: text(&answer.body["client_secret"]).filter(|_| granted != Some("none")),
        secret_in: (granted.unwrap_or(method) == "client_secret_post").then_some(SecretIn::Body),
        is_preregistered: Some(false),
        ..Client::default()
    })
}
