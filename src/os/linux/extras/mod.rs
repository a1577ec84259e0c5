//! What Linux has and macOS lacks: adopting orphans, a signal at a parent's death, running a deleted file, and a view
//! of other processes' system calls.

mod terminal;

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

use procfs::process::Process;
use rustix::process::{self, Pid, Signal};

pub use self::terminal::reads_terminal;
use crate::os::process::peek_at;
use crate::state_dir::names_in;

/// Whether [`set_subreaper`], [`children`] and [`on_parent_death`] work. Without them, a tree must be tracked.
pub const CAN_ADOPT_ORPHANS: bool = true;

/// While this is on, descendants that lose their parent become our children instead of init's.
pub fn set_subreaper(is_on: bool) {
    let _ = process::set_child_subreaper(is_on.then(process::getpid));
}

/// The kernel sends this process `signal` when its parent *thread* ends. Async-signal-safe.
pub fn on_parent_death(signal: Signal) {
    let _ = process::set_parent_process_death_signal(Some(signal));
}

fn all_pids() -> impl Iterator<Item = Pid> {
    names_in("/proc".as_ref()).filter_map(|name| Pid::from_raw(name.parse().ok()?))
}

/// Our children, zombies included. Only a child can be waited for, and trying that is far cheaper than reading a
/// process's `stat`.
pub fn children() -> Vec<Pid> {
    all_pids().filter(|&pid| peek_at(pid).is_ok()).collect()
}

/// Another process's children, as far as the system lists them.
pub fn children_of(parent: Pid) -> Vec<Pid> {
    let threads = Process::new(parent.as_raw_pid()).and_then(|process| process.tasks()).into_iter().flatten();
    let children = threads.flatten().flat_map(|thread| thread.children().unwrap_or_default());
    children.filter_map(|child| Pid::from_raw(child.try_into().ok()?)).collect()
}

/// A path by which this process and its children run this program, even after an upgrade has replaced the file.
pub const OWN_EXECUTABLE: Option<&str> = Some("/proc/self/exe");

/// As [`OWN_EXECUTABLE`], for any process to use.
pub fn executable_of(pid: u32) -> Option<PathBuf> {
    Some(format!("/proc/{pid}/exe").into())
}

/// A path by which our children reach a file that we have open, whatever has become of its name.
pub fn path_of_open(file: &File) -> Option<PathBuf> {
    Some(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into())
}

/// A file that has no name and lies on no disk.
pub fn memory_file(contents: &[u8]) -> io::Result<OwnedFd> {
    let mut file = File::from(rustix::fs::memfd_create(c"handover", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all(contents)?;
    file.rewind()?;
    Ok(file.into())
}

/// The contents of a [`memory_file`]. NULs may follow them.
pub fn read_memory_file(file: OwnedFd) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    File::from(file).read_to_end(&mut contents)?;
    Ok(contents)
}

/// Every process, for [`reads_terminal`]. `None` if the system shows no system calls.
pub fn inspectable() -> Option<Vec<Pid>> {
    fs::exists("/proc/self/syscall").unwrap_or(false).then(|| all_pids().collect())
}

/// Where a process's stack begins. The address changes with each `exec`.
pub fn stack_address(pid: Pid) -> Option<u64> {
    Some(Process::new(pid.as_raw_pid()).and_then(|process| process.stat()).ok()?.startstack)
}

pub fn ignores(pid: Pid, signal: Signal) -> bool {
    let stat = Process::new(pid.as_raw_pid()).and_then(|process| process.stat());
    stat.is_ok_and(|stat| stat.sigignore >> (signal.as_raw() - 1) & 1 == 1)
}

/// A process's name, and its arguments after the first.
pub fn name_and_arguments(pid: Pid) -> Option<(String, Vec<String>)> {
    let process = Process::new(pid.as_raw_pid()).ok()?;
    let arguments = process.cmdline().unwrap_or_default().into_iter().skip(1).collect();
    Some((process.stat().ok()?.comm, arguments))
}
