//! What Linux offers beyond POSIX: adopting orphans, and looking at other processes through `/proc`.

mod process_table;
mod tagged;
mod terminal;

use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs::process::Process;
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};

pub use self::process_table::ProcessTable;
pub use self::tagged::{TaggedProcess, find_tagged};
pub use self::terminal::{can_see_system_calls, reads_terminal};
use crate::state_dir::names_in;

/// Whether [`set_subreaper`] works. Without it, only a process group can be ended, not a whole tree.
pub const CAN_ADOPT_ORPHANS: bool = true;

/// Whether [`memory_file`] works.
pub const HAS_MEMORY_FILES: bool = true;

/// Where desktop applications keep their settings.
pub fn application_config_dir(home: &Path) -> PathBuf {
    let chosen = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.unwrap_or_else(|| home.join(".config"))
}

/// A path by which this process and its children run this program, even after an upgrade has replaced the file.
pub fn own_executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// As [`own_executable`], for any process to use.
pub fn executable_of(pid: u32) -> Option<PathBuf> {
    Some(format!("/proc/{pid}/exe").into())
}

/// The path of an executable, without the suffix that Linux adds once the file has been replaced.
pub fn original_path(executable: PathBuf) -> PathBuf {
    let original = executable.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(PathBuf::from);
    original.unwrap_or(executable)
}

/// Whether the file that a process was started from has since been replaced or deleted.
pub fn runs_replaced_file(pid: u32) -> bool {
    executable_of(pid).and_then(|path| fs::metadata(path).ok()).is_some_and(|file| file.nlink() == 0)
}

/// A path by which our children reach a file that we have open, whatever has become of its name.
pub fn path_of_open(file: &File) -> Option<PathBuf> {
    Some(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into())
}

/// What a child of this process would inherit besides its environment and directory: namespaces, root, security
/// label, filters and umask. Two processes with equal answers would start equal children, as far as can be seen.
pub fn confinement() -> String {
    let link = |name| fs::read_link(format!("/proc/self/ns/{name}")).ok();
    let namespaces = ["mnt", "net", "pid", "user", "ipc", "uts"].map(link);
    let root = fs::metadata("/").ok().map(|root| (root.dev(), root.ino()));
    let label = fs::read_to_string("/proc/self/attr/current").ok();
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let is_limit =
        |line: &&str| ["Umask", "NoNewPrivs", "Seccomp", "CapEff"].iter().any(|it| line.starts_with(it));
    format!("{namespaces:?} {root:?} {label:?} {:?}", Vec::from_iter(status.lines().filter(is_limit)))
}

/// Sets the name that `ps` shows, which would otherwise be `exe`.
pub fn set_name(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

/// While this is on, descendants that lose their parent become our children instead of init's.
pub fn set_subreaper(is_on: bool) {
    let _ = process::set_child_subreaper(is_on.then(process::getpid));
}

/// The kernel sends this process `signal` when its parent *thread* ends. Async-signal-safe.
pub fn on_parent_death(signal: Signal) {
    let _ = process::set_parent_process_death_signal(Some(signal));
}

pub fn all_pids() -> impl Iterator<Item = Pid> {
    names_in("/proc".as_ref()).filter_map(|name| Pid::from_raw(name.parse().ok()?))
}

/// Our children, zombies included. Only a child can be waited for, and trying that is far cheaper than reading a
/// process's `stat`.
pub fn children() -> Vec<Pid> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    all_pids().filter(|&pid| process::waitid(WaitId::Pid(pid), peek).is_ok()).collect()
}

/// An empty file that has no name and lies on no disk.
pub fn memory_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create(c"handover", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

/// Returns to the system the memory that has been freed. glibc keeps all that lies below a block which is in use.
pub fn release_free_memory() {
    // SAFETY: the call has no preconditions.
    #[cfg(target_env = "gnu")]
    let _ = unsafe { libc::malloc_trim(0) };
}

/// Drops a TCP connection whose peer has accepted no data for `limit`.
pub fn set_send_timeout(socket: BorrowedFd, limit: Duration) -> io::Result<()> {
    Ok(rustix::net::sockopt::set_tcp_user_timeout(socket, limit.as_millis().try_into().unwrap_or(u32::MAX))?)
}

/// Where a process's stack begins. The address changes with each `exec`.
pub fn stack_address(pid: Pid) -> Option<u64> {
    Some(Process::new(pid.as_raw_pid()).and_then(|process| process.stat()).ok()?.startstack)
}

/// A process's name, and its arguments after the first.
pub fn name_and_arguments(pid: Pid) -> Option<(String, Vec<String>)> {
    let process = Process::new(pid.as_raw_pid()).ok()?;
    let arguments = process.cmdline().unwrap_or_default().into_iter().skip(1).collect();
    Some((process.stat().ok()?.comm, arguments))
}
