//! What a provider's metadata says, and the checks of MCP's specification on it. This module does no I/O.

use serde_json::Value;
use url::Url;

use super::exchange::{text, words};
use crate::fault::{Code, Fault, Result};
use crate::loopback::is_loopback;

/// Stands for the user's tenant in the issuer of Microsoft Entra's shared endpoints.
const ANY_TENANT: &str = "{tenantid}";

pub struct Provider {
    pub issuer: Option<String>,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    pub scopes: Vec<String>,
    pub auth_methods: Vec<String>,
    pub takes_metadata_documents: bool,
    /// Whether the metadata came from the issuer's own origin. Any server can claim any issuer.
    pub is_vouched_for: bool,
    pkce_methods: Vec<String>,
    always_names_itself: bool,
}

impl Provider {
    /// `None` if `metadata`, which was read from `source`, is not that of a provider.
    pub fn parse(metadata: &Value, source: &Url) -> Option<Self> {
        let url = |name| source.join(&text(&metadata[name])?).ok().filter(is_web_address);
        let issuer = text(&metadata["issuer"]);
        let issuer_url = issuer.as_ref().and_then(|issuer| Url::parse(issuer).ok());
        Some(Self {
            issuer,
            authorization_endpoint: url("authorization_endpoint"),
            token_endpoint: url("token_endpoint")?,
            registration_endpoint: url("registration_endpoint"),
            scopes: words(&metadata["scopes_supported"]),
            auth_methods: words(&metadata["token_endpoint_auth_methods_supported"]),
            takes_metadata_documents: metadata["client_id_metadata_document_supported"] == true,
            is_vouched_for: issuer_url.is_some_and(|issuer| issuer.origin() == source.origin()),
            pkce_methods: words(&metadata["code_challenge_methods_supported"]),
            always_names_itself: metadata["authorization_response_iss_parameter_supported"] == true,
        })
    }

    /// The issuer, or for a provider that names none its token endpoint.
    pub fn name(&self) -> &str {
        self.issuer.as_deref().unwrap_or(self.token_endpoint.as_str())
    }

    /// Refuses a token endpoint that would expose the credentials of a `server` that is itself encrypted.
    pub fn check_encryption(&self, server: &Url) -> Result<()> {
        let is_safe = |url: &Url| url.scheme() == "https" || url.host().is_some_and(|it| is_loopback(&it));
        if server.scheme() == "https" && !is_safe(&self.token_endpoint) {
            return Err(unfit("its provider's token endpoint does not use https"));
        }
        Ok(())
    }

    /// Returns the page at which a user logs in. Many providers that have PKCE do not say so, so only one that
    /// lists its methods without S256 is refused.
    pub fn login_page(&self) -> Result<Url> {
        if !self.pkce_methods.is_empty() && !self.pkce_methods.iter().any(|method| method == "S256") {
            return Err(unfit("its provider does not support PKCE with S256"));
        }
        self.authorization_endpoint.clone().ok_or_else(|| {
            Code::LoginFailed.fault("its provider has no login page", "Log in with --client-credentials.")
        })
    }

    /// Checks the `iss` of a redirect, by which RFC 9207 tells this provider's answer from another's.
    pub fn check_iss(&self, iss: Option<&str>) -> Result<()> {
        let is_own = |(issuer, iss): (&str, &str)| match issuer.split_once(ANY_TENANT) {
            Some((start, end)) => iss
                .strip_prefix(start)
                .and_then(|rest| rest.strip_suffix(end))
                .is_some_and(|tenant| !tenant.is_empty() && !tenant.contains('/')),
            None => issuer == iss,
        };
        if self.issuer.as_deref().zip(iss).map_or(!self.always_names_itself, is_own) {
            return Ok(());
        }
        let message = format!("the answer's `iss` does not name {:.200}, so it is not used", self.name());
        Err(Code::LoginFailed.fault(message, "Try again, and tell the server's operators if it recurs."))
    }
}

/// The error for a server whose OAuth setup the user cannot mend.
pub fn unfit(problem: impl Into<String>) -> Fault {
    Code::LoginFailed.fault(problem, "Tell the server's operators.")
}

pub fn is_web_address(url: &Url) -> bool {
    matches!(url.scheme(), "https" | "http")
}

/// Whether a token for `resource` is meant for `server`: the same address or a parent, with any trailing slash.
pub fn covers(resource: &str, server: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource)
        .is_ok_and(|it| it.origin() == server.origin() && folder(server).starts_with(&folder(&it)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_resource_covers_its_own_address_and_those_below_it() {
        let server = Url::parse("https://a/team/mcp?key=1").unwrap();
        let covered = ["https://a", "https://a/team/", "https://a/team/mcp/", "https://A:443/team/mcp"];
        assert!(covered.iter().all(|resource| covers(resource, &server)));
        let foreign = ["https://b/team/mcp", "http://a", "https://a/te", "https://a/team/mcp/x", "a"];
        assert!(!foreign.iter().any(|resource| covers(resource, &server)));
    }

    #[test]
    fn credentials_of_an_encrypted_server_leave_the_machine_only_encrypted() {
        let server = Url::parse("https://a").unwrap();
        for (endpoint, is_safe) in [("/token", true), ("http://localhost/token", true), ("http://a/t", false)]
        {
            let provider = Provider::parse(&json!({"token_endpoint": endpoint}), &server).unwrap();
            assert_eq!(provider.check_encryption(&server).is_ok(), is_safe, "{endpoint}");
        }
    }
}
