//! Reads the tunnel's profile, which has the format of OpenAI's tunnel-client. The profile gives the
//! service's address and the tunnel's identity.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Proxy};
use url::Url;

use super::entry::Variables;
use super::yaml::{self, Section};
use crate::config::text_file::read_text;
use crate::fault::{Code, Result};
use crate::home;
use crate::loopback::is_loopback;

pub const DEFAULT_BASE_URL: &str = "https://api.openai.com";
const POLL_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_POLL_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_ACTIVE: usize = 32;

/// A parsed profile. The type may hold secrets, so it has no `Debug`.
pub struct Profile {
    pub id: String,
    /// The URL of this tunnel at the service.
    pub url: Url,
    /// The `api_key` setting, with `env:` or `file:` not yet resolved.
    pub api_key: Option<String>,
    pub headers: HeaderMap,
    pub proxy: Option<Proxy>,
    pub certificates: Vec<Certificate>,
    pub poll_timeout: Duration,
    pub max_active: usize,
    /// Messages for the user about settings that have no effect in this program.
    pub notes: Vec<String>,
}

pub fn path(variables: &Variables) -> PathBuf {
    home::dir(variables).join(".chat-loop/tunnel/profiles/chat-loop.yaml")
}

impl Profile {
    pub fn load(variables: &Variables) -> Result<Self> {
        let path = path(variables);
        let missing = || {
            let hint = "Create a tunnel at OpenAI, then run `chatloop-tools tunnel init --tunnel-id ID`.";
            Code::ProfileNotFound.fault(format!("there is no tunnel profile {}", path.display()), hint)
        };
        Self::parse(&path, &read_text(&path, yaml::MAX_LEN)?.ok_or_else(missing)?, variables)
    }

    pub fn parse(path: &Path, text: &str, variables: &Variables) -> Result<Self> {
        let mut top = Section::parse(path, text, variables)?;
        top.read("config_version", "1, which is the format that this build reads", |n| {
            (n == "1").then_some(())
        })?;
        let mut plane = top.section("control_plane")?;
        let mut mcp = top.section("mcp")?;

        let id = plane.read("tunnel_id", "`tunnel_` and then letters and digits", |id| {
            is_id(id).then(|| id.to_owned())
        })?;
        let base = plane.read("base_url", "an https:// URL, or http:// on loopback", base_url)?;
        let prefix = plane.read("url_path", "a path such as /gateway", |path| {
            (path.starts_with('/') && !path.contains(['?', '#'])).then(|| path.to_owned())
        })?;
        let poll_timeout = plane.read("poll_timeout", "a time such as 30s, up to 10m", |text| {
            humantime::parse_duration(text).ok().filter(|&time| !time.is_zero() && time <= MAX_POLL_TIMEOUT)
        })?;
        let max_active = mcp.read("max_concurrent_requests", "from 1 to 1024", |text| {
            text.parse().ok().filter(|count| (1..=1024).contains(count))
        })?;
        let proxy = |section: &mut Section| section.read("http_proxy", "a URL", |url| Proxy::all(url).ok());
        let proxy = proxy(&mut plane)?.or(proxy(&mut top)?);
        let certificates = certificates(&mut top)?;
        let api_key = plane.raw("api_key")?;
        let headers = headers(&mut plane)?;
        if plane.raw("client_cert")?.is_some() {
            let hint = "Run OpenAI's own client as an entry, as docs/tunnel.md shows.";
            return Err(plane.invalid("client_cert", "is not supported", hint));
        }

        let mut notes = Vec::from_iter(note_on_other_server(&mut mcp));
        let no_id = plane.invalid("tunnel_id", "is missing", "Add the id that OpenAI shows for the tunnel.");
        let ignored = [top.finish()?, plane.finish()?, mcp.finish()?].concat().join(", ");
        if !ignored.is_empty() {
            notes.push(format!("These settings have no effect here: {ignored}."));
        }

        let id = id.ok_or(no_id)?;
        let mut url = base.unwrap_or_else(|| DEFAULT_BASE_URL.parse().expect("it is a URL"));
        // As in OpenAI's client, a path in the base URL is ignored.
        url.set_path(&format!("{}/v1/tunnels/{id}/", prefix.unwrap_or_default().trim_end_matches('/')));
        let poll_timeout = poll_timeout.unwrap_or(POLL_TIMEOUT);
        let max_active = max_active.unwrap_or(MAX_ACTIVE);
        Ok(Self { id, url, api_key, headers, proxy, certificates, poll_timeout, max_active, notes })
    }
}

fn is_id(text: &str) -> bool {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    text.strip_prefix("tunnel_").is_some_and(|rest| !rest.is_empty() && rest.bytes().all(is_legal))
}

/// Accepts plain HTTP only on loopback, because the key must not cross a network unencrypted.
fn base_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let is_local = url.host().is_some_and(|host| is_loopback(&host));
    (url.scheme() == "https" || url.scheme() == "http" && is_local).then_some(url)
}

fn certificates(top: &mut Section) -> Result<Vec<Certificate>> {
    let Some(pem) = top.file("ca_bundle")? else { return Ok(Vec::new()) };
    let certificates = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
    certificates.ok_or_else(|| top.invalid("ca_bundle", "holds no certificate", "Name a file in PEM format."))
}

fn headers(plane: &mut Section) -> Result<HeaderMap> {
    let value = |section: &mut Section, key: &str| {
        section.read(key, "one line of text", |text| HeaderValue::from_str(text).ok())
    };
    let mut headers = HeaderMap::new();
    let mut extra = plane.section("extra_headers")?;
    for key in extra.keys() {
        let name = HeaderName::try_from(&key)
            .map_err(|_| extra.invalid(&key, "is no name of a header", "Use letters, digits and hyphens."))?;
        headers.extend(value(&mut extra, &key)?.map(|value| (name, value)));
    }
    let organization = HeaderName::from_static("openai-organization");
    headers.extend(value(plane, "organization_id")?.map(|value| (organization, value)));
    Ok(headers)
}

/// Returns a note for the user if the profile names an MCP server other than this program.
fn note_on_other_server(mcp: &mut Section) -> Option<String> {
    let is_ours = |target: &serde_json::Value| {
        let command = target["command"].as_str().unwrap_or_default();
        command.contains("chatloop-tools") || command.contains("chat-loop-local")
    };
    let lists = [mcp.take("commands"), mcp.take("server_urls")];
    let mut targets = lists.iter().flatten().filter_map(|list| list.as_array()).flatten();
    let note = "The profile names an MCP server of its own, but this tunnel serves only the gateway. \
        To expose that server, register it with `chatloop-tools add` and allow it in profiles/tunnel.toml.";
    targets.any(|target| !is_ours(target)).then(|| note.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_error_quotes_the_key(before in "[ \t\"'\\[{&*!|-]{0,3}", after in "[ \n\t\"'\\]},#]{0,3}") {
            let key = format!("{before}sk-made-up{after}");
            let text = format!("control_plane:\n  api_key: {key}\n  tunnel_id: sk-made-up\n");
            let fault = Profile::parse("p".as_ref(), &text, &Variables::new()).err().unwrap();
            prop_assert!(!fault.to_string().contains("sk-made-up"), "{}", fault);
        }
    }
}
