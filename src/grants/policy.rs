//! The grants of one server, and the folders that belong to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::network::Network;
use super::refusal::Refusal;

/// Lowers the version of Landlock that is used, to show how a server would run on an older kernel.
pub const MAX_ABI_VARIABLE: &str = "CHAT_LOOP_MAX_LANDLOCK_ABI";

/// The paths are absolute.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Grants {
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub network: Network,
}

/// All that is needed to confine one server.
#[derive(Clone, Serialize, Deserialize)]
pub struct Policy {
    pub grants: Grants,
    /// Holds what belongs to the server alone.
    #[serde(with = "crate::encoding")]
    pub folder: PathBuf,
    /// No grant may expose it.
    #[serde(with = "crate::encoding")]
    pub state_dir: PathBuf,
    #[serde(with = "crate::encoding")]
    pub user_home: PathBuf,
    /// From [`MAX_ABI_VARIABLE`].
    pub max_abi: Option<u8>,
}

impl Grants {
    /// All that any of several processes is granted. `None` if there is none, or if one has no sandbox.
    pub fn of_all<'a>(processes: impl Iterator<Item = Option<&'a Self>>) -> Option<Self> {
        let all: Vec<_> = processes.collect::<Option<_>>().filter(|all: &Vec<_>| !all.is_empty())?;
        let network = match all.iter().any(|it| it.network == Network::All) {
            true => Network::All,
            false => Network::Hosts(union(all.iter().map(|it| it.network.hosts()))),
        };
        let read = union(all.iter().map(|it| &it.read[..]));
        Some(Self { read, write: union(all.iter().map(|it| &it.write[..])), network })
    }

    /// By the paths as they are written.
    pub fn allows(&self, refusal: &Refusal) -> bool {
        let covers =
            |granted: &[String], path: &str| granted.iter().any(|it| Path::new(path).starts_with(it));
        match refusal {
            Refusal::Read(path) => covers(&self.read, path) || covers(&self.write, path),
            Refusal::Write(path) => covers(&self.write, path),
            Refusal::Host(rule) => self.network.includes(rule),
        }
    }
}

fn union<'a, T: Clone + Ord + 'a>(lists: impl Iterator<Item = &'a [T]>) -> Vec<T> {
    BTreeSet::from_iter(lists.flatten().cloned()).into_iter().collect()
}

impl Policy {
    /// The server's HOME.
    pub fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    /// Holds the TMPDIR of each process.
    pub fn temporary_dirs(&self) -> PathBuf {
        self.folder.join("tmp")
    }

    /// Holds what has been fetched for `npx` and `uvx`.
    pub fn packages(&self) -> PathBuf {
        self.folder.join("packages")
    }
}
