//! The records of one launch on disk: a file for each kind of client.
//!
//! A server may repeat a secret in what it lists. So a record is encrypted under a key that derives from the launch,
//! and only a process that has the same secrets can read it. Records are a cache: one that cannot be read is missing.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use super::launch::Facts;
use super::proxy::Record;
use crate::hasher::{self, Hasher};
use crate::mcp::json;
use crate::random;
use crate::state_dir;

/// Authenticated with each record, so that a record of another format does not open.
const FORMAT: &str = "record 1";
/// For each server, over all its launches.
const MAX_RECORDS: usize = 256;

pub struct Store {
    folder: PathBuf,
    hasher: Hasher,
    /// How the name of each of this launch's files starts.
    prefix: String,
    key: LessSafeKey,
    /// The file of this client's kind, once that is known.
    file: Option<PathBuf>,
}

impl Store {
    pub fn new(run_dir: &Path, hasher: Hasher, facts: &Facts) -> Self {
        let key =
            UnboundKey::new(&CHACHA20_POLY1305, &hasher.hash_facts("key", facts)).expect("it has 32 bytes");
        let prefix = hasher::short(hasher.hash_facts("name", facts));
        Self { folder: run_dir.join("records"), hasher, prefix, key: LessSafeKey::new(key), file: None }
    }

    /// Whether any kind of client has left a record.
    pub fn has_any(&self) -> bool {
        state_dir::names_in(&self.folder).any(|name| name.starts_with(&self.prefix))
    }

    pub fn load(&mut self, kind: &str) -> Option<Record> {
        let name = format!("{}-{}", self.prefix, hasher::short(self.hasher.hash([kind.as_bytes()])));
        let mut bytes = fs::read(self.file.insert(self.folder.join(name))).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let text =
            self.key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(FORMAT), sealed).ok()?;
        serde_json::from_slice(text).ok()
    }

    /// Does not wait for the disk, since a file that a power cut has torn does not open.
    pub fn save(&self, record: &Record) -> io::Result<()> {
        let Some(path) = &self.file else { return Ok(()) };
        let (nonce, mut sealed) = (random::bytes(), json::text(record).into_bytes());
        self.key
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(FORMAT), &mut sealed)
            .expect("a record is far below the cipher's limit");
        if !path.exists() {
            state_dir::create_private(&self.folder).map_err(|fault| io::Error::other(fault.message))?;
            for old in state_dir::all_but_newest(&self.folder, MAX_RECORDS - 1) {
                let _ = fs::remove_file(old);
            }
        }
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&nonce[..], &sealed].concat())?;
        Ok(file.persist(path).map(drop)?)
    }
}
