//! Reads what a server asks for in its `WWW-Authenticate` headers. This module does no I/O.

use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Challenge {
    /// The address of the server's protected resource metadata, which may be relative.
    pub resource_metadata: Option<String>,
    pub scopes: Vec<String>,
    /// Whether the token is valid, and only lacks a scope.
    #[serde(skip)]
    pub lacks_scope: bool,
}

impl Challenge {
    pub fn of(headers: &HeaderMap) -> Self {
        let values = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        Self::parse(&Vec::from_iter(values).join(", "))
    }

    pub fn parse(header: &str) -> Self {
        let parameters = parameters(header);
        let get = |name: &str| parameters.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|it| it.1);
        Self {
            resource_metadata: get("resource_metadata").map(str::to_owned),
            scopes: get("scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
            lacks_scope: get("error") == Some("insufficient_scope"),
        }
    }

    /// Adds what an `earlier` challenge has asked for. Not every response of a server repeats all of it.
    pub fn with(mut self, earlier: Self) -> Self {
        self.resource_metadata = self.resource_metadata.or(earlier.resource_metadata);
        if self.scopes.is_empty() {
            self.scopes = earlier.scopes;
        }
        self
    }
}

/// The `name=value` and `name="value"` pairs of all the header's schemes.
fn parameters(mut rest: &str) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    while let Some((before, after)) = rest.split_once('=') {
        let (name, after) = (before.trim_end().rsplit([' ', ',']).next(), after.trim_start());
        let value;
        (value, rest) = match after.strip_prefix('"') {
            Some(quoted) => {
                let end = quoted.match_indices('"').find(|(at, _)| !quoted[..*at].ends_with('\\'));
                end.map_or((quoted, ""), |(at, _)| (&quoted[..at], &quoted[at + 1..]))
            }
            None => after.split_once([' ', ',']).unwrap_or((after, "")),
        };
        found.push((name.unwrap_or_default(), value));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_found_in_any_scheme_quoted_or_not_but_not_inside_another() {
        let header = r#"Basic realm="a, \"scope=no\"", Bearer error=insufficient_scope,Scope = "a b" resource_metadata=/m?x=1"#;
        let (resource_metadata, scopes) = (Some("/m?x=1".into()), vec!["a".into(), "b".into()]);
        assert_eq!(Challenge::parse(header), Challenge { resource_metadata, scopes, lacks_scope: true });
        assert_eq!(Challenge::parse(r#"Bearer realm="é"#), Challenge::default());
    }
}
