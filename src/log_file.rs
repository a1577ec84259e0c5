//! Appends to a log of bounded size, which several processes may share. A full log is renamed to `NAME.1`, which
//! replaces the previous file of that name.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use fs2::FileExt;

use crate::state_dir;

pub struct LogFile {
    path: PathBuf,
    cap: u64,
    /// Whether the last write stopped within a line. The next write then starts a new line first.
    is_torn: bool,
}

impl LogFile {
    pub fn new(path: PathBuf, cap: u64) -> Self {
        Self { path, cap, is_torn: false }
    }

    /// Appends whole lines. If the log cannot be written, as on a full disk, the lines are lost and no error is raised.
    pub fn append(&mut self, lines: &[u8]) {
        let Ok(mut file) = self.with_room_for(lines.len() as u64) else { return };
        if self.is_torn && file.write_all(b"\n").is_err() {
            return;
        }
        // One write, so that the lines of two processes cannot mix.
        self.is_torn = lines[..file.write(lines).unwrap_or(0)].last().is_some_and(|&last| last != b'\n');
    }

    fn with_room_for(&self, len: u64) -> io::Result<File> {
        let open = || File::options().append(true).create(true).mode(0o600).open(&self.path);
        let file = open()?;
        // Check the length again by path, in case another process has just rotated the file that is open here.
        if file.metadata()?.len() + len > self.cap
            && FileExt::try_lock_exclusive(&file).is_ok()
            && self.path.metadata().is_ok_and(|named| named.len() + len > self.cap)
        {
            fs::rename(&self.path, state_dir::older(&self.path))?;
            return open();
        }
        Ok(file)
    }
}
