//! Enough of a file's metadata to tell that the file has been replaced or edited.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// `None` for a file that is missing.
pub type Stamp = Option<(u64, u64, i64, i64)>;

pub fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
}
