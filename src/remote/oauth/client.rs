//! This program as a client of one provider, and the ways in which it proves that at the token endpoint.

use serde::{Deserialize, Serialize};
use url::Url;
use url::form_urlencoded::byte_serialize;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretIn {
    /// HTTP Basic, with the id and the secret form-encoded as RFC 6749 prescribes.
    EncodedHeader,
    /// `client_secret_post`.
    Body,
    /// HTTP Basic as the TypeScript SDK sends it, for a provider that does not decode it.
    PlainHeader,
}

/// The type holds secrets, so it has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Client {
    /// A login file has the id among its credentials.
    #[serde(skip)]
    pub id: String,
    #[serde(rename = "clientSecret")]
    pub secret: Option<String>,
    /// Where the provider has last accepted the secret, or is expected to.
    pub secret_in: Option<SecretIn>,
    /// The PEM text of the key that signs the client's assertions, in place of a secret.
    pub private_key: Option<String>,
    pub key_id: Option<String>,
    /// Whether the user has registered the client. `None` in a file that does not say.
    pub is_preregistered: Option<bool>,
    /// Whether the client gets its tokens with the client-credentials grant.
    pub acts_for_itself: bool,
    /// Where the browser is redirected to, if the user has chosen that.
    pub redirect_uri: Option<Url>,
}

impl Client {
    /// Where to send the secret, in the order of trying. A provider's metadata lists the methods of all its
    /// clients, and does not say which of them this one was registered with.
    pub fn places_for_secret(&self) -> Vec<SecretIn> {
        let mut places = vec![SecretIn::EncodedHeader, SecretIn::Body];
        if [&self.id].into_iter().chain(&self.secret).any(|text| encoded(text) != *text) {
            places.push(SecretIn::PlainHeader);
        }
        places.sort_by_key(|place| Some(*place) != self.secret_in);
        places
    }

    /// Prefers the body if the provider's `methods` have no header.
    pub fn expect_methods(&mut self, methods: &[String]) {
        let has = |name| methods.iter().any(|method| method == name);
        if self.secret_in.is_none() && has("client_secret_post") && !has("client_secret_basic") {
            self.secret_in = Some(SecretIn::Body);
        }
    }
}

pub fn encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}
