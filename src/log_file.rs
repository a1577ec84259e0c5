//! Appends to a log of bounded size, which several processes may share. A full log is renamed to `NAME.1`, which
//! replaces the previous file of that name.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{FileExt as _, OpenOptionsExt};
use std::path::PathBuf;

use fs2::FileExt;
use rustix::fs::{OFlags, fcntl_setfl};

use crate::state_dir;

pub struct LogFile {
    path: PathBuf,
    cap: u64,
}

impl LogFile {
    pub fn new(path: PathBuf, cap: u64) -> Self {
        Self { path, cap }
    }

    /// Appends whole lines. If the log cannot be written, as on a full disk, the lines are lost and no error is raised.
    pub fn append(&mut self, lines: &[u8]) {
        let _ = self.try_append(lines);
    }

    /// Makes one write, so that the lines of two processes cannot mix.
    fn try_append(&self, lines: &[u8]) -> io::Result<()> {
        let (mut file, len) = self.with_room_for(lines.len() as u64)?;
        if is_line_start(&file, len) {
            return file.write(lines).map(drop);
        }
        // A writer was killed within a line, or the disk was full.
        let written = file.write(&[b"\n", lines].concat())?;
        // Or else another writer was still at work, or has ended that line too. A space spares readers an empty line.
        let start = file.stream_position()?.saturating_sub(written as u64);
        if written > 0 && is_line_start(&file, start) {
            fcntl_setfl(&file, OFlags::empty())?;
            file.write_all_at(b" ", start)?;
        }
        Ok(())
    }

    /// The file and its length.
    fn with_room_for(&self, more: u64) -> io::Result<(File, u64)> {
        let open = || {
            let file = File::options().read(true).append(true).create(true).mode(0o600).open(&self.path)?;
            file.metadata().map(|metadata| (file, metadata.len()))
        };
        let (file, len) = open()?;
        // Check the length again by path, in case another process has just rotated the file that is open here.
        if len + more > self.cap
            && FileExt::try_lock_exclusive(&file).is_ok()
            && self.path.metadata().is_ok_and(|named| named.len() + more > self.cap)
        {
            fs::rename(&self.path, state_dir::older(&self.path))?;
            return open();
        }
        Ok((file, len))
    }
}

fn is_line_start(file: &File, at: u64) -> bool {
    let mut before = [0];
    at == 0 || file.read_exact_at(&mut before, at - 1).is_err() || before == *b"\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_half_line_of_another_writer_is_ended_first() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let mut log = LogFile::new(path.clone(), 100);
        log.append(b"one\n");
        File::options().append(true).open(&path).unwrap().write_all(b"hal").unwrap();
        log.append(b"two\n");
        log.append(b"three\n");
        assert_eq!(fs::read_to_string(path).unwrap(), "one\nhal\ntwo\nthree\n");
    }

    #[test]
    fn writers_that_overlap_leave_only_their_own_lines() {
        let folder = tempfile::tempdir().unwrap();
        let (path, line) = (folder.path().join("log"), "x".repeat(9999));
        let lines = format!("{line}\n").repeat(4);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    (0..100).for_each(|_| LogFile::new(path.clone(), 1 << 30).append(lines.as_bytes()))
                });
            }
        });
        let text = fs::read_to_string(path).unwrap();
        assert_eq!(text.lines().count(), 1600);
        assert!(text.lines().all(|written| written.trim_start() == line));
    }
}
