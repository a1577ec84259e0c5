//! The name of one process that a server may have.

use std::ffi::OsStr;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::entry::Share;
use crate::server_id::ServerId;

const CLIENT_PREFIX: &str = "client-";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InstanceId {
    pub server: ServerId,
    pub scope: Scope,
}

/// Whom an instance serves. A key names the instance in receipts, and names its folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scope {
    All,
    Client(String),
    Project(String),
}

impl InstanceId {
    pub fn shared(server: &ServerId) -> Self {
        Self { server: server.clone(), scope: Scope::All }
    }

    /// The instance that serves the client with this random id and this directory.
    pub fn serving(server: &ServerId, share: Share, client: &str, cwd: &OsStr) -> Self {
        let hash = |bytes: &[u8]| hex::encode(&Sha256::digest(bytes)[..8]);
        let scope = match share {
            Share::All => Scope::All,
            Share::Client => Scope::Client(format!("{CLIENT_PREFIX}{}", hash(client.as_bytes()))),
            Share::Project => {
                let folder = Path::new(cwd).file_name().unwrap_or_default().to_string_lossy();
                let legible: String = folder.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
                Scope::Project(format!("project-{legible}-{}", hash(cwd.as_encoded_bytes())))
            }
        };
        Self { server: server.clone(), scope }
    }

    pub fn from_key(server: &ServerId, key: String) -> Self {
        let scope = if key.starts_with(CLIENT_PREFIX) { Scope::Client(key) } else { Scope::Project(key) };
        Self { server: server.clone(), scope }
    }

    pub fn key(&self) -> Option<&str> {
        match &self.scope {
            Scope::All => None,
            Scope::Client(key) | Scope::Project(key) => Some(key),
        }
    }

    pub fn share(&self) -> Share {
        match self.scope {
            Scope::All => Share::All,
            Scope::Client(_) => Share::Client,
            Scope::Project(_) => Share::Project,
        }
    }
}
