//! Decides which redirects are followed. A request is repeated unchanged, only if the server has not carried it
//! out, and never at another host or port, which would get its credentials. This module does no I/O.

use reqwest::{Method, StatusCode};
use url::Url;

/// A shorter segment of a path, such as `mcp` or `v1`, is no secret.
const MIN_SECRET: usize = 6;

/// Returns the URL at which to repeat a request that `from` has redirected to `to`.
pub fn follow(status: StatusCode, method: &Method, from: &Url, mut to: Url) -> Option<Url> {
    // A server behind a TLS proxy often does not know that its own address begins with https.
    if from.scheme() == "https" && to.scheme() == "http" {
        to.set_scheme("https").ok()?;
    }
    let is_upgrade =
        to.scheme() == "https" && to.host() == from.host() && to.port().or(from.port()).is_none();
    let is_same_path = to.path().trim_end_matches('/') == from.path().trim_end_matches('/');
    let has_not_run = match status.as_u16() {
        301 | 307 | 308 => true,
        // A server may send these after it has carried out a POST, but not merely to correct its address.
        302 | 303 => method == Method::GET || is_same_path && to.query() == from.query() && to != *from,
        _ => false,
    };
    (has_not_run && (to.origin() == from.origin() || is_upgrade)).then_some(to)
}

/// Returns `target` without its query, and without the segments of `own`'s path that may be secrets.
pub fn shown(target: &Url, own: &Url) -> String {
    let is_secret = |part: &str| part.len() >= MIN_SECRET && own.as_str().contains(part);
    let path = Vec::from_iter(target.path().split('/').map(|part| if is_secret(part) { "…" } else { part }));
    let query = if target.query().is_some() { "?…" } else { "" };
    format!("{}{:.200}{query}", target.origin().ascii_serialization(), path.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_post_is_repeated_only_where_it_has_not_run_and_its_credentials_belong() {
        for (status, from, to, expected) in [
            (301, "https://a/mcp", "https://a/v2", Some("https://a/v2")),
            (307, "https://a/mcp", "http://a/mcp/", Some("https://a/mcp/")),
            (301, "http://a/mcp", "https://a/mcp", Some("https://a/mcp")),
            (302, "https://a/mcp", "https://a/mcp/", Some("https://a/mcp/")),
            (302, "https://a/mcp", "https://a/done", None),
            (303, "https://a/mcp", "https://a/mcp", None),
            (303, "https://a/mcp", "https://a/mcp/?job=1", None),
            (308, "https://a/mcp", "https://b/mcp", None),
            (308, "http://a:1/mcp", "https://a/mcp", None),
            (201, "https://a/mcp", "https://a/new", None),
        ] {
            let [from, to] = [from, to].map(|url| Url::parse(url).unwrap());
            let followed = follow(StatusCode::from_u16(status).unwrap(), &Method::POST, &from, to);
            assert_eq!(followed.as_ref().map(Url::as_str), expected, "{status} from {from}");
        }
    }
}
