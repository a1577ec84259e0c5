//! Spawning, signalling and reaping: all of the `unsafe`, and every signal that is ever sent.
//!
//! A pid proves nothing, because pids are reused. So a signal goes only to a child that has not been
//! reaped, to the group that such a child leads, or through a pidfd to a process that carries our tag.

#![allow(unsafe_code)]

pub mod agent;
pub mod claim;
pub mod detach;
pub mod keeper;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod os;
pub mod pane;
pub mod relay;
pub mod signals;
pub mod tree;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

pub use os::{ProcessTable, runs_replaced_file, set_name};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// How often a tree that is being ended is looked at. A process that is adopted sends no signal.
const RECHECK: Duration = Duration::from_millis(10);
/// How long a killed process may take to go. One that stays is stuck in the kernel or is not ours.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// Makes room for many clients, and returns the limit as it was.
pub fn raise_file_limit() -> Option<u64> {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    limit.current
}

/// This very program, also after an upgrade has replaced its file.
pub fn this_program() -> io::Result<Command> {
    under_our_name(relay::whole()?)
}

fn under_our_name(file: PathBuf) -> io::Result<Command> {
    let mut command = Command::new(file);
    command.arg0(relay::name()?);
    Ok(command)
}

/// This program in another role, with an empty environment. Only a `whole` one can start a built-in tool.
fn ourselves(role: &str, whole: bool) -> io::Result<Command> {
    let mut command = if whole { this_program()? } else { under_our_name(os::own_executable()?)? };
    command.arg(role).env_clear().current_dir("/");
    Ok(command)
}
