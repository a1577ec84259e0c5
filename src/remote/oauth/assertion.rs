//! Signs the JWT with which a client proves itself by a private key (`private_key_jwt`, RFC 7523).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::client::Client;
use crate::fault::{Code, Result};

pub const TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const LIFETIME_SECS: u64 = 300;

enum Key {
    Ecdsa(&'static str, EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl Key {
    fn parse(pem: &str) -> Option<Self> {
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()?;
        let der = key.secret_der();
        let on_curve = |name, curve| {
            EcdsaKeyPair::from_pkcs8(curve, der, &SystemRandom::new()).map(|pair| Self::Ecdsa(name, pair))
        };
        on_curve("ES256", &signature::ECDSA_P256_SHA256_FIXED_SIGNING)
            .or_else(|_| on_curve("ES384", &signature::ECDSA_P384_SHA384_FIXED_SIGNING))
            .or_else(|_| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).map(Self::Ed25519))
            .or_else(|_| RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)).map(Self::Rsa))
            .ok()
    }

    fn algorithm(&self) -> &'static str {
        match self {
            Self::Ecdsa(name, _) => name,
            Self::Ed25519(_) => "EdDSA",
            Self::Rsa(_) => "RS256",
        }
    }

    fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        let random = SystemRandom::new();
        match self {
            Self::Ecdsa(_, pair) => Some(pair.sign(&random, message).ok()?.as_ref().to_vec()),
            Self::Ed25519(pair) => Some(pair.sign(message).as_ref().to_vec()),
            Self::Rsa(pair) => {
                let mut signed = vec![0; pair.public().modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut signed).ok().map(|()| signed)
            }
        }
    }
}

/// `now` is in seconds since the epoch.
pub fn sign(client: &Client, pem: &str, audience: &str, now: u64) -> Result<String> {
    let unusable = || {
        let hint = "Give an RSA, P-256, P-384 or Ed25519 key as `openssl pkcs8 -topk8 -nocrypt` writes it.";
        Code::LoginFailed.fault("the client's private key cannot be used", hint)
    };
    let key = Key::parse(pem).ok_or_else(unusable)?;
    let mut header = json!({"alg": key.algorithm(), "typ": "JWT"});
    if let Some(key_id) = &client.key_id {
        header["kid"] = json!(key_id);
    }
    let claims = json!({
        "iss": client.id, "sub": client.id, "aud": audience, "iat": now, "exp": now + LIFETIME_SECS,
        "jti": uuid::Uuid::new_v4().to_string(),
    });
    let message = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signed = key.sign(message.as_bytes()).ok_or_else(unusable)?;
    Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signed)))
}
