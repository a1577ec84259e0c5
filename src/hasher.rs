//! Keyed hashes, by which a launch is recognised although none of its values is stored, and a task id is signed.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use ring::hmac;

use crate::random;

pub type Hash = [u8; 32];

#[derive(Clone)]
pub struct Hasher(hmac::Key);

impl Hasher {
    /// Reads the key at `path`, or makes one.
    pub fn open(path: &Path) -> io::Result<Self> {
        if !path.exists() {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().expect("a file lies in a folder"))?;
            file.write_all(&random::bytes::<32>())?;
            file.as_file().sync_all()?;
            // If another process has made a key meanwhile, that one is read.
            let _ = file.persist_noclobber(path);
        }
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &fs::read(path)?)))
    }

    /// With a key that only this value has.
    pub fn temporary() -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, &random::bytes::<32>()))
    }

    pub fn hash<'a>(&self, parts: impl IntoIterator<Item = &'a [u8]>) -> Hash {
        let mut context = hmac::Context::with_key(&self.0);
        for part in parts {
            context.update(&part.len().to_le_bytes());
            context.update(part);
        }
        context.sign().as_ref().try_into().expect("SHA-256 has 32 bytes")
    }

    /// Hashes for different `purposes` tell nothing of each other.
    pub fn hash_facts(&self, purpose: &str, facts: &BTreeMap<String, Vec<u8>>) -> Hash {
        let parts = facts.iter().flat_map(|(name, value)| [name.as_bytes(), value]);
        self.hash([purpose.as_bytes()].into_iter().chain(parts))
    }
}

/// Enough of a hash to name a file, or to sign.
pub fn short(hash: Hash) -> String {
    hex::encode(&hash[..12])
}
