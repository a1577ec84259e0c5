//! One session with a server of the handshake era: how to address it, and whether it has been lost.

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::endpoint::{Endpoint, Failure};
use crate::mcp::headers;

#[derive(Clone, Default)]
pub struct Session {
    pub headers: HeaderMap,
    /// Where messages go on the older transport.
    pub post_url: Option<Url>,
    pub lost: CancellationToken,
}

impl Session {
    pub fn request(&self, endpoint: &Endpoint, method: Method) -> RequestBuilder {
        endpoint
            .request(method, self.post_url.as_ref().unwrap_or(&endpoint.url))
            .headers(self.headers.clone())
    }

    pub fn may_be_lost_by(&self, failure: &Failure) -> bool {
        failure.is_lost_session() && (self.headers.contains_key(headers::SESSION) || self.post_url.is_some())
    }

    /// For the failure of something that runs no tool. A session that it calls unknown is given up.
    pub fn was_lost_by(&self, failure: &Failure) -> bool {
        let is_lost = self.may_be_lost_by(failure);
        if is_lost {
            self.lost.cancel();
        }
        is_lost
    }
}
