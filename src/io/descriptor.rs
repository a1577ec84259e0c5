//! An open descriptor as a part of what one program hands over to the next in the same process.

use std::cell::RefCell;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};

use serde::{Deserialize, Serialize, Serializer};

use crate::os::posix;

thread_local! {
    static SERIALIZED: RefCell<Vec<RawFd>> = RefCell::default();
}

/// Only a number: its owner must keep the descriptor open until the `exec`.
#[derive(Clone, Copy, Deserialize)]
pub struct Descriptor(RawFd);

impl Descriptor {
    pub fn of(fd: impl AsFd) -> Self {
        Self(fd.as_fd().as_raw_fd())
    }

    /// In the next program. Succeeds once.
    pub fn take(self) -> io::Result<OwnedFd> {
        posix::inherit(self.0)
            .ok_or_else(|| io::Error::other(format!("descriptor {} was not inherited", self.0)))
    }

    /// Runs `serialize`, and also returns every descriptor that it has written. So none can be forgotten.
    pub fn collect<T>(serialize: impl FnOnce() -> T) -> (T, Vec<RawFd>) {
        (serialize(), SERIALIZED.take())
    }
}

impl Serialize for Descriptor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SERIALIZED.with_borrow_mut(|fds| fds.push(self.0));
        self.0.serialize(serializer)
    }
}
