//! The right to run one instance of a server: a lock on its directory, and the marker `owner.json`.
//!
//! The keeper holds the lock for as long as it lives. The marker stays until the whole process tree has exited, and
//! records the tag that the tree has in its environment. So a marker with no lock means that a keeper was killed, and
//! the tag identifies any processes that the keeper left behind.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::blocking;
use super::timeouts::{self, KILL_TIMEOUT, POLL_INTERVAL};
use super::tracker::Tracker;
use crate::fault::{Code, Fault, Result};
use crate::io::{Descriptor, awake};
use crate::mcp::json;
use crate::os::Process;
use crate::random;
use crate::server_id::ServerId;
use crate::{lock, state_dir};

pub const TAG_VARIABLE: &str = "CHAT_LOOP_PROCESS_TAG";

thread_local! {
    /// The folders whose tree has gone, but whose marker the disk has refused to remove.
    static VACANT: RefCell<BTreeSet<PathBuf>> = RefCell::default();
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Marker {
    version: u32,
    tag: String,
    manager_pid: u32,
    started_at: String,
}

pub fn marker_path(folder: &Path) -> PathBuf {
    folder.join("owner.json")
}

/// Whether the folder has the marker of a tree that is not known to have gone.
pub fn is_marked(folder: &Path) -> bool {
    marker_path(folder).exists() && !VACANT.with_borrow(|vacant| vacant.contains(folder))
}

pub struct Claim {
    id: ServerId,
    folder: PathBuf,
    lock: File,
}

impl Claim {
    /// `None` while a keeper holds the lock.
    pub fn try_take(id: &ServerId, folder: &Path) -> Result<Option<Self>> {
        Ok(lock::try_folder(folder)?.map(|lock| Self { id: id.clone(), folder: folder.to_owned(), lock }))
    }

    /// Takes the lock. Waits for the keeper of an earlier supervisor, which may still be stopping its process tree.
    pub async fn take(id: &ServerId, folder: &Path, stop_timeout: Duration) -> Result<Self> {
        let take = async {
            loop {
                if let Some(claim) = Self::try_take(id, folder)? {
                    return Ok(claim);
                }
                sleep(POLL_INTERVAL).await;
            }
        };
        awake::timeout(timeouts::whole_stop(stop_timeout), take).await.unwrap_or_else(|| {
            let message = format!("an earlier process of {id} is still being ended");
            Err(Code::Timeout
                .fault(message, format!("Wait until `chatloop-tools status {id}` says STOPPED.")))
        })
    }

    /// The claim as a reload hands it over.
    pub fn state(&self) -> Descriptor {
        Descriptor::of(&self.lock)
    }

    pub fn resume(id: &ServerId, folder: &Path, lock: Descriptor) -> io::Result<Self> {
        Ok(Self { id: id.clone(), folder: folder.to_owned(), lock: lock.take()?.into() })
    }

    pub(super) fn lock(&self) -> &File {
        &self.lock
    }

    pub(super) fn marker_path(&self) -> PathBuf {
        marker_path(&self.folder)
    }

    /// Writes the marker for a tree that is about to start, and returns its tag.
    pub(super) fn mark(&self) -> Result<String> {
        let marker = Marker {
            version: 1,
            tag: random::id(),
            manager_pid: std::process::id(),
            started_at: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        };
        state_dir::write_atomically(&self.marker_path(), &(json::text(&marker) + "\n"))?;
        VACANT.with_borrow_mut(|vacant| vacant.remove(&self.folder));
        Ok(marker.tag)
    }

    pub fn unmark(&self) -> Result<()> {
        state_dir::remove(&self.marker_path())
    }

    /// What is left of an earlier tree; `None` if there is no marker.
    async fn leftovers(&self) -> Result<Option<Tracker>> {
        let text = match fs::read(self.marker_path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(|error| Fault::io("read", &self.marker_path(), error))?,
        };
        let marker = serde_json::from_slice(&text).ok().filter(|marker: &Marker| marker.version == 1);
        let tag = format!("{TAG_VARIABLE}={}", marker.ok_or_else(|| self.uncheckable())?.tag);
        self.look_again(Tracker::new(Some(tag))).await.map(Some)
    }

    async fn look_again(&self, mut tracker: Tracker) -> Result<Tracker> {
        // A search waits for each process that is in the middle of an `exec`.
        let search = move || Ok(tracker.remaining().is_ok().then_some(tracker));
        blocking::run(search).await?.ok_or_else(|| self.uncheckable())
    }

    fn uncheckable(&self) -> Fault {
        let id = &self.id;
        Code::IdentityUncertain.fault(
            format!(
                "{} says that {id} may still run, and that cannot be checked",
                self.marker_path().display()
            ),
            format!("Make sure that it does not, then run `chatloop-tools stop {id} --forget`."),
        )
    }

    /// Checks that no process of an earlier tree is left, and then removes the marker.
    pub async fn check_vacant(&self) -> Result<()> {
        self.unmark_unless(self.leftovers().await?.unwrap_or_default().tree.members())
    }

    fn unmark_unless(&self, leftovers: &[Process]) -> Result<()> {
        let id = &self.id;
        if leftovers.is_empty() {
            if self.unmark().is_err() {
                VACANT.with_borrow_mut(|vacant| vacant.insert(self.folder.clone()));
            }
            return Ok(());
        }
        let names: Vec<_> =
            leftovers.iter().take(64).map(|left| format!("{} ({})", left.id.pid, left.name)).collect();
        Err(Code::IdentityUncertain.fault(
            format!("{} processes of {id} outlived their keeper: {}", leftovers.len(), names.join(", ")),
            format!("Run `chatloop-tools stop {id}` to end them."),
        ))
    }

    /// Ends the processes that are left of an earlier tree.
    pub async fn vacate(&self, stop_timeout: Duration) -> Result<()> {
        let mut left = self.leftovers().await?.unwrap_or_default();
        left.signal(Signal::TERM);
        left.signal(Signal::CONT);
        let kill_at = Instant::now() + stop_timeout;
        while !left.tree.members().is_empty() && kill_at.elapsed() < KILL_TIMEOUT {
            if Instant::now() >= kill_at {
                left.signal(Signal::KILL);
            }
            sleep(POLL_INTERVAL).await;
            left = self.look_again(left).await?;
        }
        self.unmark_unless(left.tree.members())
    }
}
