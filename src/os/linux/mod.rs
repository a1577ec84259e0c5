//! The platform functions for Linux.

#[cfg(not(portable))]
mod extras;
mod forks;
mod processes;
pub mod sandbox;

use std::ffi::CStr;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

pub use zbus_secret_service_keyring_store::Store as Keyring;

#[cfg(not(portable))]
pub use self::extras::*;
pub use self::forks::Forks;
pub use self::processes::{age, environment, memory, process, processes, signal};

/// What the kernel adds to the path of a program whose file has lost that name. A count of links would miss this:
/// uv and pnpm install hard links into their caches.
const DELETED: &str = " (deleted)";

/// A UTF-8 locale that every system has.
pub const UTF8_LOCALE: &str = "C.UTF-8";

/// Where the programs of registered servers are sought, given the caller's PATH.
pub fn search_path(callers: Option<&str>) -> &str {
    callers.unwrap_or("/usr/local/bin:/usr/bin:/bin")
}

/// Where desktop applications keep their settings.
pub fn application_config_dir(home: &Path) -> PathBuf {
    dot_config_dir(home)
}

/// `~/.config`, for a program that lets `XDG_CONFIG_HOME` move it on Linux alone.
pub fn dot_config_dir(home: &Path) -> PathBuf {
    let chosen = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.unwrap_or_else(|| home.join(".config"))
}

/// The path of this program's file, with no link in it. The file may have been replaced or deleted since.
pub fn own_path() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(DELETED)).map_or(path.clone(), PathBuf::from))
}

/// Whether the file that a process was started from has since been replaced or deleted.
pub fn runs_replaced_file(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|path| path.to_string_lossy().ends_with(DELETED))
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

/// How many of the bytes that were written to a pipe are still in it.
pub fn unread_bytes(write_end: BorrowedFd) -> io::Result<u64> {
    Ok(rustix::io::ioctl_fionread(write_end)?)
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
