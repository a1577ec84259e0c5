//! The platform functions for macOS and any other system but Linux. They use POSIX alone, so only a process group
//! can be ended, and most questions about other processes have no answer. `linux` documents each function.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, Signal};

pub const CAN_ADOPT_ORPHANS: bool = false;
pub const HAS_MEMORY_FILES: bool = false;

pub fn application_config_dir(home: &Path) -> PathBuf {
    home.join("Library/Application Support")
}

pub fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn executable_of(_: u32) -> Option<PathBuf> {
    None
}

pub fn original_path(executable: PathBuf) -> PathBuf {
    executable
}

pub fn runs_replaced_file(_: u32) -> bool {
    false
}

pub fn path_of_open(_: &File) -> Option<PathBuf> {
    None
}

pub fn confinement() -> String {
    String::new()
}

pub fn set_name(_: &CStr) {}

pub fn set_subreaper(_: bool) {}

pub fn on_parent_death(_: Signal) {}

pub fn all_pids() -> impl Iterator<Item = Pid> {
    std::iter::empty()
}

pub fn children() -> Vec<Pid> {
    Vec::new()
}

pub fn memory_file() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn release_free_memory() {}

pub fn set_send_timeout(_: BorrowedFd, _: Duration) -> io::Result<()> {
    Ok(())
}

pub struct TaggedProcess {
    pub pid: i32,
    pub name: String,
}

impl TaggedProcess {
    pub fn signal(&self, _: Signal) {}
}

pub fn find_tagged(_: &str, _: &str) -> Option<Vec<TaggedProcess>> {
    None
}

pub struct ProcessTable;

impl ProcessTable {
    pub fn take() -> Self {
        Self
    }

    pub fn age(&self, _: u32) -> Option<Duration> {
        None
    }

    pub fn tree_bytes(&self, _: u32) -> Option<u64> {
        None
    }
}

pub fn can_see_system_calls() -> bool {
    false
}

pub fn stack_address(_: Pid) -> Option<u64> {
    None
}

pub fn name_and_arguments(_: Pid) -> Option<(String, Vec<String>)> {
    None
}

pub fn reads_terminal(_: Pid, _: BorrowedFd) -> Option<bool> {
    None
}
