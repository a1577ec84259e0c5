//! Keeps other web pages away from this one, and this one away from everything else.

use axum::extract::Request;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderName, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::gateway::http::host_of;
use crate::loopback::is_loopback;

/// With trusted types and no policy for them, the browser refuses to turn any string into markup or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'";
const HEADERS: [(HeaderName, &str); 5] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "same-origin"),
    (CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub async fn check(request: Request, next: Next) -> Response {
    let response = match refusal(&request) {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    (HEADERS, response).into_response()
}

/// The port is not checked, since ssh may forward another one.
fn refusal(request: &Request) -> Option<&'static str> {
    let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(HOST).unwrap_or_default();
    if !host_of(host).is_some_and(|host| is_loopback(&host)) {
        return Some("The Host is not loopback. Open the address that `chatloop-tools ui` has printed.\n");
    }
    let is_foreign = header(ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host));
    is_foreign.then_some("The Origin is not this page's.\n")
}
