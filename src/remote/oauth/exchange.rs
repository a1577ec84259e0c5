//! Makes one request of the OAuth protocol, within limits, and reads its JSON answer.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use url::Url;

use crate::fault::{Code, Result};
use crate::http_client;
use crate::remote::http::{Http, Unanswered};

pub const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_BODY: usize = 1 << 20;

pub struct Answer {
    pub status: StatusCode,
    /// Null if the body is no JSON, or is too long.
    pub body: Value,
}

impl Answer {
    /// The OAuth error code. Some providers send one under a 200.
    pub fn error(&self) -> Option<&str> {
        self.body["error"].as_str()
    }

    /// The provider's own words for a refusal.
    pub fn reason(&self) -> String {
        match (self.error(), self.body["error_description"].as_str()) {
            (Some(error), Some(description)) => format!("{error} ({description})"),
            (Some(error), None) => error.into(),
            (None, _) => format!("HTTP {}", self.status),
        }
    }
}

/// `complete` adds the request's body and its other headers.
pub async fn exchange(
    http: &Http,
    method: Method,
    url: &Url,
    complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<Answer> {
    let failed = |problem: String, hint: Option<String>| {
        let message = format!("{} {problem}", url.origin().ascii_serialization());
        Code::LoginFailed.fault(message, hint.unwrap_or("Try again.".into()))
    };
    let request = complete(http.request(method, url).header("accept", "application/json").timeout(TIMEOUT));
    let response = http.send(request).await.map_err(|Unanswered { problem, hint }| failed(problem, hint))?;
    let status = response.status();
    let body = http_client::body(response, MAX_BODY).await;
    let body =
        body.map_err(|it| failed(format!("broke off its answer: {}", http_client::cause(&it)), None))?;
    Ok(Answer { status, body: serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default() })
}

/// The words of a member that providers give as an array or as one string.
pub fn words(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).flat_map(str::split_whitespace).map(str::to_owned).collect()
}

/// The text of a member. Providers give an empty string for one that they lack.
pub fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}
