//! A TMPDIR for each process, which a later start deletes.

use std::fs;
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};

use rustix::io::{FdFlags, fcntl_setfd};

use crate::fault::{Fault, Result};
use crate::{lock, state_dir};

/// Makes a folder in `parent`. The server inherits a lock on it, so a folder that can be locked is of no use any more.
pub fn create(parent: &Path) -> Result<PathBuf> {
    state_dir::create_private(parent)?;
    // No start may find another's folder between its making and its locking.
    let turn = fs::File::open(parent).and_then(|folder| folder.lock().map(|()| folder));
    let _turn = turn.map_err(|error| Fault::io("lock", parent, error))?;
    for folder in state_dir::names_in(parent).map(|name| parent.join(name)) {
        if let Ok(Some(_lock)) = lock::try_folder(&folder) {
            let _ = fs::remove_dir_all(folder);
        }
    }
    // The name is short, since the path of a socket in it has a limit.
    let folder = parent.join(format!("{:08x}", fastrand::u32(..)));
    if let Some(lock) = lock::try_folder(&folder)? {
        fcntl_setfd(&lock, FdFlags::empty()).map_err(|error| Fault::io("lock", &folder, error))?;
        let _ = lock.into_raw_fd();
    }
    Ok(folder)
}
