//! Stands in for `linux::extras`, which documents each function, on a system that lacks them. A caller that gets no
//! answer has a portable way of its own.

mod shared_memory;

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;

use rustix::process::{Pid, Signal};

pub use self::shared_memory::{memory_file, read_memory_file};

pub const CAN_ADOPT_ORPHANS: bool = false;

pub fn set_subreaper(_: bool) {}

pub fn on_parent_death(_: Signal) {}

pub fn children() -> Vec<Pid> {
    Vec::new()
}

pub fn children_of(_: Pid) -> Vec<Pid> {
    Vec::new()
}

pub const OWN_EXECUTABLE: Option<&str> = None;

pub fn executable_of(_: u32) -> Option<PathBuf> {
    None
}

pub fn path_of_open(_: &File) -> Option<PathBuf> {
    None
}

pub fn inspectable() -> Option<Vec<Pid>> {
    None
}

pub fn stack_address(_: Pid) -> Option<u64> {
    None
}

pub fn ignores(_: Pid, _: Signal) -> bool {
    false
}

pub fn name_and_arguments(_: Pid) -> Option<(String, Vec<String>)> {
    None
}

pub fn reads_terminal(_: Pid, _: BorrowedFd) -> Option<bool> {
    None
}
