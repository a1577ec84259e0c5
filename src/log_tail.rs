//! Reads a log as it grows, through its rotations.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::state_dir;

pub struct Tail {
    path: PathBuf,
    file: Option<BufReader<File>>,
}

impl Tail {
    /// Starts with the rotated file, `NAME.1`. Neither that file nor the current one needs to exist.
    pub fn new(path: PathBuf) -> Self {
        Self { file: File::open(state_dir::older(&path)).ok().map(BufReader::new), path }
    }

    /// Calls `take` with each new whole line, without its line break.
    pub fn read(&mut self, mut take: impl FnMut(&str)) {
        // Open the path before draining. If the old file has been rotated by now, the drain reads all that it will
        // hold.
        let named = File::open(&self.path).ok();
        self.drain(&mut take);
        let inode = |file: &File| file.metadata().ok().map(|metadata| metadata.ino());
        if let Some(named) =
            named.filter(|named| inode(named) != self.file.as_ref().and_then(|file| inode(file.get_ref())))
        {
            self.file = Some(BufReader::new(named));
            self.drain(&mut take);
        }
    }

    fn drain(&mut self, take: &mut impl FnMut(&str)) {
        let Some(file) = &mut self.file else { return };
        let mut line = Vec::new();
        // Start again if the file has been truncated.
        if file.get_ref().metadata().is_ok_and(|now| Some(now.len()) < file.stream_position().ok()) {
            let _ = file.rewind();
        }
        while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            take(String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']));
            line.clear();
        }
        let _ = Seek::seek_relative(file, -(line.len() as i64));
    }
}
