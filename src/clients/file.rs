//! Replaces a client's file, which the client may be writing at the same time.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use super::config::{Config, MAX_LEN};
use crate::config::text_file::read_as_saved;
use crate::fault::{Code, Fault, Result};
use crate::lock;
use crate::state_dir::{self, StateDir};

/// Takes a lock that keeps other `chatloop-tools` commands from working on `what` until the file is dropped.
pub fn lock(state: &StateDir, what: &str) -> Result<File> {
    lock::try_file(&state.clients().join(format!("{what}.lock")))?.ok_or_else(|| {
        Code::Busy.fault("another command is doing this just now", "Run this one again when that has ended.")
    })
}

/// Replaces the file atomically, and keeps its mode, its owner, and any link that leads to it. `None` removes
/// the file.
pub(super) fn replace(config: &Config, text: Option<&str>) -> Result<()> {
    let path = config.path.canonicalize().unwrap_or_else(|_| config.path.clone());
    let old = path.symlink_metadata().ok();
    if old.as_ref().is_some_and(|old| old.permissions().readonly() || old.is_symlink()) {
        let message = format!("{} is read-only, or a link that leads nowhere", config.path.display());
        let hint = "Make it a file that you can write, or add what `--dry-run` shows where it is generated.";
        return Err(Code::IoError.fault(message, hint));
    }
    let folder = path.parent().unwrap_or(Path::new("/"));
    state_dir::create_private(folder)?;
    let prepare = |text: &str| -> io::Result<_> {
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(text.as_bytes())?;
        if let Some(old) = &old {
            // A failure is ignored: only root can change a file's owner, and only root needs to.
            let _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
            new.as_file().set_permissions(old.permissions())?;
        }
        new.as_file().sync_all().map(|()| new)
    };
    let unwritable = |error| Fault::io("write", &path, error);
    let new = text.map(prepare).transpose().map_err(unwritable)?;
    // The check comes as late as possible, since a running client rewrites its file at any time.
    if read_as_saved(&path, MAX_LEN)? != config.text {
        let message = format!("{} changed while it was being edited, and has been left so", path.display());
        return Err(Code::Busy.fault(message, "Run this command again."));
    }
    match new {
        Some(new) => new.persist(&path).map(drop).map_err(|error| unwritable(error.error)),
        None => fs::remove_file(&path).map_err(unwritable),
    }
}
