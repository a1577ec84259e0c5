//! The lock that allows one CLI process for each conversation, across all front ends and processes. The CLI
//! has no lock of its own, and if two processes resume one conversation, the turns of one are lost.
//!
//! The keeper shares the lock, and deletes the file once the whole process tree has gone. A waiter makes the
//! file one byte long, which asks an idle holder to release the lock.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::builtin::claude::session::SessionId;
use crate::fault::{Code, Fault, Result};
use crate::lock;

const TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Lock {
    pub file: File,
    pub path: PathBuf,
}

impl Lock {
    /// Takes the lock, waiting for the holder's turn to end. Cancel safe.
    pub async fn take(folder: &Path, session: SessionId) -> Result<Self> {
        let path = folder.join(format!("locks/{session}"));
        if let Some(file) = lock::within(TIMEOUT, || try_take(&path)).await? {
            return Ok(Self { file, path });
        }
        let message = format!("another process has been working in the conversation {session} for an hour");
        Err(Code::Busy.fault(message, "Wait for it to end, or fork the conversation."))
    }

    pub fn has_waiter(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.len() > 0)
    }
}

fn try_take(path: &Path) -> Result<Option<File>> {
    let Some(file) = lock::try_file(path)? else {
        // A failure is ignored: it means that the holder has just gone.
        let _ = File::options().write(true).open(path).and_then(|held| held.set_len(1));
        return Ok(None);
    };
    let ours =
        file.set_len(0).and_then(|()| file.metadata()).map_err(|error| Fault::io("lock", path, error))?;
    // The last holder may have deleted the file after this process opened it and before it got the lock.
    Ok(fs::metadata(path).is_ok_and(|named| named.ino() == ours.ino()).then_some(file))
}
