//! Stores named conversations. Each has one file, with the conversation's id and the settings of its last
//! run. The turns themselves are in the CLI's transcript.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::builtin::claude::session::SessionId;
use crate::builtin::javascript;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::state_dir;

const VERSION: u32 = 1;
const MAX_NAME: usize = 200;
/// Beyond this number of names, the least recently used is forgotten.
const MAX_NAMES: usize = 1000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NamedConversation {
    version: u32,
    pub name: String,
    pub session_id: SessionId,
    #[serde(flatten)]
    pub settings: Settings,
}

/// The settings that a later query need not repeat. A schema and a permission mode hold for one run only.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    /// Empty for Claude Code's own prompt in place of an earlier one.
    pub system_prompt: Option<String>,
    pub skills: Option<Vec<String>>,
}

impl Settings {
    pub fn or(self, earlier: Self) -> Self {
        Self {
            cwd: self.cwd.or(earlier.cwd),
            model: self.model.or(earlier.model),
            system_prompt: self.system_prompt.or(earlier.system_prompt),
            skills: self.skills.or(earlier.skills),
        }
    }
}

impl NamedConversation {
    pub fn new(name: String, session_id: SessionId, settings: Settings) -> Self {
        Self { version: VERSION, name, session_id, settings }
    }
}

#[derive(Clone)]
pub struct NameStore(PathBuf);

impl NameStore {
    pub fn new(folder: &Path) -> Self {
        Self(folder.join("conversations"))
    }

    /// The file's name is a hash, so that any text can be a name, and no two names share a file where the
    /// file system ignores case.
    fn path(&self, name: &str) -> PathBuf {
        self.0.join(hex::encode(&Sha256::digest(name)[..16]) + ".json")
    }

    pub fn get(&self, name: &str) -> Result<Option<NamedConversation>> {
        if name.len() > MAX_NAME {
            return Err(Code::InvalidArgument
                .fault(format!("the name is longer than {MAX_NAME} bytes"), "Shorten it."));
        }
        read(&self.path(name))
    }

    /// Stores `named` if it is new or has changed, and marks it as used.
    pub async fn put(&self, named: NamedConversation) -> Result<()> {
        let path = self.path(&named.name);
        if read(&path)?.is_some_and(|stored| stored == named) {
            let touched = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            return touched.map_err(|error| Fault::io("write", &path, error));
        }
        // The write waits for the disk, so it runs on another thread, where it holds up no run.
        let store = move || state_dir::write_among_newest(&path, &(json::text(&named) + "\n"), MAX_NAMES);
        tokio::task::spawn_blocking(store).await.expect("a panic ends the process")
    }

    /// All named conversations, the most recently used first.
    pub fn all(&self) -> impl Iterator<Item = NamedConversation> + use<> {
        state_dir::all_but_newest(&self.0, 0).into_iter().rev().filter_map(|path| read(&path).ok()?)
    }
}

fn read(path: &Path) -> Result<Option<NamedConversation>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(|error| Fault::io("read", path, error))?,
    };
    let named = javascript::parse(&bytes).and_then(serde_json::from_value::<NamedConversation>).ok();
    named.filter(|named| named.version == VERSION).map(Some).ok_or_else(|| {
        let message = format!("{} is broken, or was written by a later version", path.display());
        Code::InvalidConfig.fault(message, "Delete it to use the name anew.")
    })
}
