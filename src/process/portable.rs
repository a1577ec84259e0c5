//! The counterpart of `linux.rs` for systems with POSIX alone, where only a process group can be ended.

use std::ffi::CStr;
use std::io;
use std::path::PathBuf;

use rustix::process::{Pid, Signal};

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn set_name(_: &CStr) {}

pub fn become_subreaper() {}

pub fn on_parent_death(_: Signal) {}

/// Nothing is ever adopted.
pub fn children() -> Vec<Pid> {
    Vec::new()
}

pub struct TaggedProcess {
    pub pid: i32,
    pub name: String,
}

/// There is no telling.
pub fn carriers(_: &str, _: &str) -> Option<Vec<TaggedProcess>> {
    None
}

impl TaggedProcess {
    pub fn signal(&self, _: Signal) {}
}

pub struct ProcessTable;

impl ProcessTable {
    pub fn take() -> Self {
        Self
    }

    pub fn age(&self, _: u32) -> Option<std::time::Duration> {
        None
    }

    pub fn tree_bytes(&self, _: u32) -> Option<u64> {
        None
    }
}

pub fn runs_replaced_file(_: u32) -> bool {
    false
}

pub fn path_of_open(_: &std::fs::File) -> Option<PathBuf> {
    None
}
