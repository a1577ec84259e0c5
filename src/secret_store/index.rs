//! `secrets.json`, which names every secret, and is also the file store.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::keyring::Item;
use super::name::SecretName;
use crate::config::text_file::read_text;
use crate::fault::{Code, Fault, Result};
use crate::lock;
use crate::mcp::json::Object;
use crate::state_dir::{self, StateDir};

const VERSION: u32 = 1;
const MAX_LEN: usize = 16 << 20;
/// The lock's holder may be waiting for the keyring.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// It holds secrets, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct Index {
    version: u32,
    pub secrets: BTreeMap<SecretName, Place>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "store", rename_all = "lowercase")]
pub enum Place {
    Keyring(Item),
    File { value: String },
}

impl Place {
    pub fn item(&self) -> Option<&Item> {
        if let Self::Keyring(item) = self { Some(item) } else { None }
    }
}

impl Index {
    pub fn load(state: &StateDir) -> Result<Self> {
        let path = state.secrets();
        let Some(text) = read_text(&path, MAX_LEN)? else {
            return Ok(Self { version: VERSION, secrets: BTreeMap::new() });
        };
        let version = Object::parse(&text).and_then(|index| index.get("version")?.parse::<u32>().ok());
        if let Some(version) = version.filter(|&version| version != VERSION) {
            return Err(Fault::other_format(&path, version, VERSION));
        }
        // The parser's own message may quote a value.
        serde_json::from_str(&text).map_err(|error| {
            let message = format!("{} is broken at line {}", path.display(), error.line());
            Code::InvalidConfig.fault(message, "Correct it, or move it away and set your secrets again.")
        })
    }

    /// Loads the index for a change. No other process changes it until the returned file is dropped.
    pub async fn lock(state: &StateDir) -> Result<(File, Self)> {
        let path = state.secrets().with_extension("lock");
        let busy = || Code::Busy.fault("another command is still changing a secret", "Run this one again.");
        let lock = lock::within(LOCK_TIMEOUT, || lock::try_file(&path)).await?.ok_or_else(busy)?;
        Ok((lock, Self::load(state)?))
    }

    pub fn save(&self, state: &StateDir) -> Result<()> {
        let text = serde_json::to_string_pretty(self).expect("an index serialises") + "\n";
        if text.len() > MAX_LEN {
            let message = format!("the secrets would take more than {} MiB", MAX_LEN >> 20);
            return Err(Code::InvalidArgument.fault(message, "Remove some first."));
        }
        state_dir::write_atomically(&state.secrets(), &text)
    }
}
