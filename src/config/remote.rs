//! The URL, headers and certificates of a remote server. Such a server runs as a bridge process from stdio to
//! HTTP. The bridge receives these settings in its environment, because they may hold secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toml_edit::{Array, DocumentMut, value};
use url::Url;

use super::entry::Entry;
use super::references::References;
use crate::fault::{Code, Result};
use crate::secrets::parts;

/// The subcommand that runs the bridge.
pub const ROLE: &str = "remote";
pub const VARIABLE: &str = "CHAT_LOOP_REMOTE";
/// The variables by which OpenSSL, Node, Python and curl are told of certificates to trust.
const CERTIFICATE_VARIABLES: [&str; 5] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

#[derive(Serialize, Deserialize)]
pub struct Remote {
    pub url: Url,
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    pub ca_certs: Vec<PathBuf>,
}

impl Remote {
    /// `None` for an entry with a command.
    pub fn resolve(
        entry: &Entry,
        references: &References,
        secrets: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let References { id, caller, .. } = references;
        let Some(written) = &entry.url else { return Ok(None) };
        let url = Url::parse(&references.resolve("url", written, secrets)?).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Code::InvalidConfig
                .fault(format!("the `url` of {id} is no URL"), "Begin it with https:// or http://.")
        })?;
        let mut headers = BTreeMap::new();
        for (name, written) in &entry.headers {
            let value = references.resolve(&format!("headers.{name}"), &written.0, secrets)?;
            // This makes a header such as `${KEY:-}` optional.
            if value.trim().is_empty() && value != written.0 {
                continue;
            }
            headers.insert(name.clone(), value);
        }
        let ca_certs = entry.ca_certs.iter().map(|path| caller.locate(path)).collect();
        let remote = Self { url, headers, ca_certs };
        secrets.extend(remote.secrets());
        Ok(Some(remote))
    }

    /// What the server gets that it must not be quoted with. One that refuses `Bearer KEY` quotes the key alone.
    pub fn secrets(&self) -> Vec<String> {
        let in_headers = self.headers.values().flat_map(|value| parts::of_private(value));
        parts::of_urls(self.url.as_str()).chain(in_headers).map(str::to_owned).collect()
    }

    /// The settings in a bridge's environment, which `variable` reads.
    pub fn passed(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        serde_json::from_str(&variable(VARIABLE)?).ok()
    }
}

/// The files and folders that the certificate variables name.
pub fn certificate_paths(variable: impl Fn(&str) -> Option<String>) -> BTreeSet<PathBuf> {
    let values = Vec::from_iter(CERTIFICATE_VARIABLES.into_iter().filter_map(variable));
    values.iter().flat_map(std::env::split_paths).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// Gives a new entry of a remote server the certificates that this shell trusts, since a desktop client has none
/// of the shell's variables.
pub fn record_certificates(entry: &mut DocumentMut) {
    let paths = certificate_paths(|name| std::env::var(name).ok());
    let absolute = |path| std::path::absolute(path).ok()?.into_os_string().into_string().ok();
    let paths = Array::from_iter(paths.into_iter().filter_map(absolute));
    if entry.contains_key("url") && !paths.is_empty() {
        entry["ca_certs"] = value(paths);
    }
}
