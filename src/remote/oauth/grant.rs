//! Asks a provider's token endpoint for tokens, and reads them as leniently as providers require.

use std::time::SystemTime;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use serde_json::Value;
use url::Url;
use url::form_urlencoded::Serializer;

use super::assertion;
use super::client::{Client, SecretIn, encoded};
use super::exchange::{Answer, exchange, text, words};
use super::store::{Audience, Login, Token};
use crate::fault::{Code, Fault, Result};
use crate::remote::http::Http;
use crate::secrets::Secrets;

/// The errors that providers give for a secret that is not where they expect it.
const CLIENT_ERRORS: [&str; 3] = ["invalid_client", "unauthorized_client", "invalid_request"];

#[derive(Clone, Copy)]
pub enum Grant<'a> {
    Code { code: &'a str, verifier: &'a str, redirect: &'a Url },
    Refresh(&'a str),
    ClientCredentials,
}

pub enum Denial {
    /// The provider no longer honours the code or the refresh token.
    Spent(Fault),
    /// The provider has refused for another reason, which repeating the request does not mend.
    Refused(Fault),
    Unavailable(Fault),
}

impl Denial {
    pub fn fault(self) -> Fault {
        let (Self::Spent(fault) | Self::Refused(fault) | Self::Unavailable(fault)) = self;
        fault
    }
}

pub fn seconds_since_epoch() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// Obtains tokens for the client of `login`, and puts them there.
pub async fn obtain(
    http: &Http,
    login: &mut Login,
    audience: Audience,
    grant: Grant<'_>,
) -> Result<(), Denial> {
    let scope = login.credentials.granted_scopes.join(" ");
    let mut form = match grant {
        Grant::Code { code, verifier, redirect } => vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect.as_str()),
        ],
        Grant::Refresh(token) => vec![("grant_type", "refresh_token"), ("refresh_token", token)],
        Grant::ClientCredentials => vec![("grant_type", "client_credentials"), ("scope", &scope)],
    };
    form.retain(|(_, value)| !value.is_empty());
    form.push(("resource", &audience.resource));
    let answer = post_as_client(http, login, &audience.token_endpoint, &form).await;
    let answer = answer.map_err(Denial::Unavailable)?;
    let Some(mut token) = token_in(&answer.body).filter(|_| answer.status.is_success()) else {
        return Err(denial(&answer, &login.client, &form));
    };
    if let Grant::Refresh(used) = grant {
        token.refresh_token.get_or_insert(used.into());
    }
    // The client-credentials grant repeats its request, so it keeps the scopes that it asked for.
    let granted = words(&answer.body["scope"]);
    if !granted.is_empty() && !login.client.acts_for_itself {
        login.credentials.granted_scopes = granted;
    }
    login.credentials.token_response = Some(token);
    login.credentials.token_received_at = Some(seconds_since_epoch());
    login.audience = Some(audience);
    Ok(())
}

/// Posts `form` with the client's proof, and notes in `login` where the provider has taken a secret.
async fn post_as_client(http: &Http, login: &mut Login, url: &Url, form: &[(&str, &str)]) -> Result<Answer> {
    let post = async |proof: &[(&str, &str)], basic: Option<[String; 2]>| {
        let body = Serializer::new(String::new()).extend_pairs(form).extend_pairs(proof).finish();
        let answer = exchange(http, Method::POST, url, |request| {
            let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body);
            if let Some([id, secret]) = basic { request.basic_auth(id, Some(secret)) } else { request }
        });
        answer.await
    };
    let client = &mut login.client;
    let id = ("client_id", client.id.as_str());
    if let Some(pem) = &client.private_key {
        let issuer = login.credentials.issuer.as_deref().unwrap_or(url.as_str());
        let jwt = assertion::sign(client, pem, issuer, seconds_since_epoch())?;
        return post(&[id, ("client_assertion_type", assertion::TYPE), ("client_assertion", &jwt)], None)
            .await;
    }
    let Some(secret) = &client.secret else { return post(&[id], None).await };
    let mut first_refusal = None;
    for place in client.places_for_secret() {
        let answer = match place {
            SecretIn::Body => post(&[id, ("client_secret", secret)], None).await?,
            SecretIn::EncodedHeader => post(&[], Some([encoded(&client.id), encoded(secret)])).await?,
            SecretIn::PlainHeader => post(&[], Some([client.id.clone(), secret.clone()])).await?,
        };
        if !refuses_client(&answer) {
            client.secret_in = Some(place);
            return Ok(answer);
        }
        first_refusal.get_or_insert(answer);
    }
    Ok(first_refusal.expect("there is a place"))
}

fn refuses_client(answer: &Answer) -> bool {
    answer.error().map_or(answer.status == StatusCode::UNAUTHORIZED, |error| CLIENT_ERRORS.contains(&error))
}

fn token_in(body: &Value) -> Option<Token> {
    let lifetime = body["expires_in"].as_f64().or_else(|| body["expires_in"].as_str()?.parse().ok());
    Some(Token {
        access_token: text(&body["access_token"])?,
        token_type: "bearer".into(),
        expires_in: lifetime.map(|seconds| seconds as u64).filter(|seconds| *seconds > 0),
        refresh_token: text(&body["refresh_token"]),
    })
}

fn denial(answer: &Answer, client: &Client, form: &[(&str, &str)]) -> Denial {
    // A provider may quote what it refuses.
    let sent = form.iter().filter(|(name, _)| ["code", "refresh_token"].contains(name));
    let secrets = Vec::from_iter(sent.map(|(_, value)| (*value).to_owned()).chain(client.secret.clone()));
    let reason = Secrets::new(&secrets).redact(&answer.reason());
    let fault = |hint| Code::LoginFailed.fault(format!("its provider gave no token: {reason:.300}"), hint);
    match (answer.error(), answer.status.as_u16()) {
        (Some("invalid_grant"), _) => Denial::Spent(fault("Log in again.")),
        (_, 408 | 429 | 500..) | (None, 200..=299) => Denial::Unavailable(fault("Try again later.")),
        _ => Denial::Refused(fault("Check the client's id, secret and scopes with the provider.")),
    }
}
