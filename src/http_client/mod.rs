//! Builds HTTP clients that use the system's certificates and proxy settings, and reads their responses.

pub mod backoff;

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Response, StatusCode};
use rustls::crypto::CryptoProvider;

use crate::fault::{Code, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long an idle connection is kept. Servers keep one longer, which matters because a request on a
/// connection that is just closing may or may not arrive.
const MAX_IDLE: Duration = Duration::from_secs(4);
pub const MAX_REDIRECTS: usize = 5;

/// Builds a client that follows only redirects that repeat the request unchanged at the same origin, so that
/// no credential reaches another origin.
pub fn client(configure: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Result<Client> {
    crypto_provider();
    let redirects = Policy::custom(|attempt| {
        let repeats =
            matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let stays = attempt.url().origin() == attempt.previous()[0].origin();
        if repeats && stays && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let builder = Client::builder().user_agent(concat!("chatloop-tools/", env!("CARGO_PKG_VERSION")));
    let builder = builder.redirect(redirects).connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(MAX_IDLE);
    // Decompression takes memory, so a client has it only if it asks.
    configure(builder.no_gzip().no_deflate()).build().map_err(|error| {
        let hint = "Check the proxy settings, and that the system has CA certificates.";
        Code::StartFailed.fault(format!("HTTP cannot be set up: {}", cause(&error)), hint)
    })
}

/// Returns the cryptography for TLS, which it also makes the default of this process.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc takes minutes to compile")]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default().expect("one is installed").clone()
}

/// Returns the innermost cause of an error. The outer errors quote the URL, which may hold a secret.
pub fn cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map_or("the request failed".into(), ToString::to_string)
}

/// Reads a response's body. Returns `None` if the body is longer than `limit` bytes.
pub async fn body(mut response: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}
