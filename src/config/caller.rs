//! The process on whose behalf a server is started, and which of its variables every server inherits.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::home;

/// The variables that every server inherits: who and where the user is, and how the machine reaches the network.
const BASE: &str = "HOME PATH USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE LC_* XDG_* \
    DISPLAY WAYLAND_DISPLAY XAUTHORITY \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE";

/// The command or gateway on whose behalf a server is started. It may hold secrets, so it has no `Debug`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Caller {
    /// Random, and the same for the life of one client.
    pub client: String,
    pub cwd: OsString,
    pub env: BTreeMap<String, String>,
}

impl Caller {
    pub fn this_process() -> Self {
        let as_text =
            |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
        Self {
            client: uuid::Uuid::new_v4().simple().to_string(),
            cwd: std::env::current_dir().ok().or_else(std::env::home_dir).unwrap_or("/".into()).into(),
            env: std::env::vars_os().filter_map(as_text).collect(),
        }
    }

    pub(super) fn home(&self) -> PathBuf {
        home::dir(&self.env)
    }

    /// Resolves a path from an entry. `~` is the caller's HOME, which is also the base of a relative path.
    pub(super) fn locate(&self, written: &str) -> PathBuf {
        home::locate(written, &self.env).components().collect()
    }
}

pub(super) fn is_base(name: &str) -> bool {
    BASE.split(' ').any(|base| base.strip_suffix('*').map_or(base == name, |start| name.starts_with(start)))
}
