//! The platform functions for macOS. `linux` documents each one; the comments here name the file of XNU, the kernel,
//! that a call relies on.

mod forks;
mod processes;
pub mod sandbox;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::time::Duration;

pub use apple_native_keyring_store::keychain::Store as Keyring;
use rustix::fs::Mode;
use rustix::process::umask;

pub use self::forks::Forks;
pub use self::processes::{age, environment, memory, process, processes, runs_replaced_file, signal};

// These are in libSystem, but not in the `libc` crate.
unsafe extern "C" {
    fn malloc_zone_pressure_relief(zone: *mut c_void, goal: usize) -> usize;
    fn sandbox_check(pid: libc::pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
}

pub const UTF8_LOCALE: &str = "en_US.UTF-8";

/// launchd and the Dock give a program a PATH without Homebrew, where tmux, Node and uv usually are.
pub fn search_path(callers: Option<&str>) -> &str {
    match callers {
        None | Some("/usr/bin:/bin:/usr/sbin:/sbin") => {
            "/usr/bin:/bin:/usr/sbin:/sbin:/opt/homebrew/bin:/usr/local/bin"
        }
        Some(chosen) => chosen,
    }
}

pub fn application_config_dir(home: &Path) -> PathBuf {
    home.join("Library/Application Support")
}

pub fn dot_config_dir(home: &Path) -> PathBuf {
    home.join(".config")
}

/// The system gives the path by which the program was started. That may be a link, which an upgrade moves, so the first
/// answer is kept.
pub fn own_path() -> io::Result<PathBuf> {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    let started = std::env::current_exe()?;
    Ok(PATH.get_or_init(|| started.canonicalize().unwrap_or(started)).clone())
}

/// One sandbox cannot be compared with another, so a process that is in one equals no other process.
pub fn confinement() -> String {
    let pid = std::process::id().cast_signed();
    // SAFETY: without an operation, the call takes no further argument and says whether there is a sandbox at all.
    let is_sandboxed = unsafe { sandbox_check(pid, null(), 0) } != 0;
    // The mask can be read only by setting it. A file that another thread creates meanwhile is private.
    let mask = umask(Mode::RWXG | Mode::RWXO);
    umask(mask);
    format!("{:?} {:o}", is_sandboxed.then_some(pid), mask.bits())
}

/// `ps` shows the name of the file, which a process cannot change.
pub fn set_name(_: &CStr) {}

/// `FIONREAD` is 0 on the write end, but `fstat` gives the count of the read end (`sys_pipe.c`).
pub fn unread_bytes(write_end: BorrowedFd) -> io::Result<u64> {
    Ok(rustix::fs::fstat(write_end)?.st_size.unsigned_abs())
}

pub fn release_free_memory() {
    // SAFETY: a null zone means every zone, and a goal of 0 means as much as possible.
    unsafe { malloc_zone_pressure_relief(null_mut(), 0) };
}

/// One option is for a peer that reads nothing, and one for a peer that has vanished. Both take seconds (`tcp.h`,
/// `tcp_usrreq.c`).
pub fn set_send_timeout(socket: BorrowedFd, limit: Duration) -> io::Result<()> {
    const PERSIST_TIMEOUT: c_int = 0x40;
    const TCP_RXT_CONNDROPTIME: c_int = 0x80;
    let seconds = c_int::try_from(limit.as_secs()).map_err(io::Error::other)?;
    for option in [PERSIST_TIMEOUT, TCP_RXT_CONNDROPTIME] {
        let (value, len) = ((&raw const seconds).cast(), size_of::<c_int>() as libc::socklen_t);
        // SAFETY: the pointer is to `len` bytes.
        if unsafe { libc::setsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, option, value, len) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
