//! File locks between processes. A lock lasts until its file is closed, so it never outlives its holder.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use fs2::FileExt;
use tokio::time::{Instant, sleep};

use crate::fault::{Fault, Result};
use crate::state_dir;

const RETRY: Duration = Duration::from_millis(10);

/// Locks the file at `path`, and creates it if necessary. `None` if another process holds the lock.
pub fn try_file(path: &Path) -> Result<Option<File>> {
    state_dir::create_private(path.parent().expect("a file lies in a folder"))?;
    let created = File::options().append(true).create(true).mode(0o600).open(path);
    // A file that cannot be written can still be locked. Writing comes first because NFS asks for it.
    try_opened(created.or_else(|error| File::open(path).map_err(|_| error)), path)
}

/// As [`try_file`], for a folder.
pub fn try_folder(path: &Path) -> Result<Option<File>> {
    state_dir::create_private(path)?;
    try_opened(File::open(path), path)
}

/// Repeats `attempt` until it has the lock. `None` once `limit` has passed.
pub async fn within(limit: Duration, attempt: impl Fn() -> Result<Option<File>>) -> Result<Option<File>> {
    let deadline = Instant::now() + limit;
    loop {
        match attempt()? {
            None if Instant::now() < deadline => sleep(RETRY).await,
            lock => return Ok(lock),
        }
    }
}

fn try_opened(file: io::Result<File>, path: &Path) -> Result<Option<File>> {
    match file.and_then(|file| file.try_lock_exclusive().map(|()| file)) {
        Ok(file) => Ok(Some(file)),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        Err(error) => Err(Fault::io("lock", path, error)),
    }
}
