//! Everything that is settled before a process starts. A restart after a crash reuses it as it is.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use sha2::{Digest, Sha256};

use super::instance::Handle;
use crate::config::caller::Caller;
use crate::config::entry::{Entry, Share};
use crate::config::environment::Environment;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// Names one process that a tool may have.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub id: ServerId,
    /// `None` for the one that all clients share.
    pub key: Option<String>,
}

impl Name {
    /// The instance that serves `caller`.
    pub fn serving(id: &ServerId, share: Share, caller: &Caller) -> Self {
        let hash = |bytes: &[u8]| hex::encode(&Sha256::digest(bytes)[..8]);
        let key = match share {
            Share::All => None,
            Share::Client => Some(format!("client-{}", hash(caller.client.as_bytes()))),
            Share::Project => {
                let folder = Path::new(&caller.cwd).file_name().unwrap_or_default().to_string_lossy();
                let legible: String = folder.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
                Some(format!("project-{legible}-{}", hash(caller.cwd.as_bytes())))
            }
        };
        Self { id: id.clone(), key }
    }

    pub fn share(&self) -> Share {
        match &self.key {
            None => Share::All,
            Some(key) if key.starts_with("client-") => Share::Client,
            Some(_) => Share::Project,
        }
    }

    /// Where its lock, marker and log are.
    pub fn folder(&self, state: &StateDir) -> PathBuf {
        self.key.as_ref().map_or_else(|| state.tool(&self.id), |key| state.instances(&self.id).join(key))
    }
}

pub struct Plan {
    pub entry: Entry,
    pub environment: Environment,
    /// The client's directory, for a process that is not shared by all.
    pub root: Option<PathBuf>,
    pub needs: Vec<(Rc<Handle>, Rc<Plan>)>,
}
