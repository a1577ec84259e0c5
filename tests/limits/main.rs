//! What happens at the end of memory, disk space and descriptors.
//!
//! These tests are a program of their own, so that no other runs beside them: 500 gateways use up the file
//! watches and pipe buffers that the system grants a user. They need namespaces and `prlimit`, so macOS skips them.

#![cfg(target_os = "linux")]

mod descriptors;
mod disk;
mod floods;
#[allow(dead_code, unused_imports, unused_macros, reason = "most of it serves the other tests")]
#[path = "../product/harness/mod.rs"]
mod harness;
mod memory;

use std::sync::Mutex;

use procfs::process::Process;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use self::harness::eventually;
use self::harness::processes::Known;

/// Held by the test that uses up the file watches, and by those that need one.
static WATCHES: Mutex<()> = Mutex::new(());

/// It opens its file watch a moment after it has started. From then on, only its work takes descriptors.
fn settled(process: Known) -> Known {
    let threads =
        || Process::new(process.pid).unwrap().tasks().unwrap().flatten().flat_map(|task| task.stat());
    eventually("it watches the entries", || threads().any(|thread| thread.comm.starts_with("notify")));
    process
}

/// Sets the soft limit of a running process. What it starts from now on inherits that.
fn cap(process: Known, resource: Resource, limit: u64) {
    assert!(process.is_alive());
    let limit = Rlimit { current: Some(limit), ..getrlimit(resource) };
    prlimit(Some(Pid::from_raw(process.pid).unwrap()), resource, limit).unwrap();
}
