//! What a keeper and its parent say to each other: one [`Launch`], then [`Report`]s, as JSON lines on a socket.
//!
//! After a reload, a supervisor hears keepers of earlier releases. So [`Report::Exited`] never changes shape.

use std::ffi::OsString;
use std::fmt;
use std::os::fd::RawFd;

use serde::{Deserialize, Serialize};

use super::spec::LaunchSpec;

/// The descriptors under which a keeper inherits the socket and the lock.
pub const LINK_FD: RawFd = 3;
pub const LOCK_FD: RawFd = 4;

/// The status by which a shell says that a program cannot be run.
pub const CANNOT_RUN: u8 = 126;

/// Sent over the socket, which keeps secrets out of the keeper's arguments and environment.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub spec: LaunchSpec,
    /// Whether the program handles the signals that the keeper's starter ignored, as under `nohup`.
    pub resets_signals: bool,
    /// The file that the keeper deletes once the tree has gone. A keeper without one inherits no lock.
    pub marker: Option<OsString>,
    /// `NAME=value` from the program's environment, by which its descendants can be found.
    pub tag: Option<String>,
    /// The process group that the program joins; 0 for a group of its own.
    pub group: i32,
    /// The program's limit on open files. The supervisor raises its own, and old programs break above 1024.
    pub max_files: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// `birth` completes the program's id, where orphans are not adopted.
    Spawned {
        pid: u32,
        birth: Option<u64>,
    },
    Unspawnable(String),
    Exited(Exit),
}

/// How the program's own process ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

impl Exit {
    /// The status that a shell would report.
    pub fn code(self) -> u8 {
        match self {
            Self::Status(status) => status as u8,
            Self::Signal(number) => 128 | number as u8,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(number) => write!(f, "was killed by signal {number}"),
        }
    }
}
