//! Which executable file this program runs as, and where it turns into a smaller one.
//!
//! Each process pays in memory for all that is linked into its program. So the stdio gateway and the supervisor run in
//! `chatloop-relay`, which has no TLS, built-in servers or other commands, and `run` in `chatloop-window`, which has
//! nothing else. The full program, `chatloop-tools`, plays a role itself if the smaller one is not installed beside it.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, io};

use super::program_file::ProgramFile;
use crate::fault::{Code, Result};
use crate::state_dir::{self, StateDir};

const RELAY: &str = "chatloop-relay";
const WINDOW: &str = "chatloop-window";
/// Tells the relay which build has started it.
const BUILD_VARIABLE: &str = "CHAT_LOOP_RELAY_FOR";
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("CHAT_LOOP_BUILD_ID"));

/// Set only in a smaller program.
static FULL_PROGRAM: OnceLock<ProgramFile> = OnceLock::new();
/// Set only where the system has no path for it.
static OWN_FILE: OnceLock<ProgramFile> = OnceLock::new();

/// The first thing that every program does, while its file is still the one that it runs.
pub fn note_own_file() {
    if super::OWN_EXECUTABLE.is_none()
        && let Ok(path) = super::own_path()
    {
        OWN_FILE.get_or_init(|| ProgramFile::open(path));
    }
}

/// A path by which this process and its children run its file, even after an upgrade has replaced it.
pub fn own_file() -> io::Result<PathBuf> {
    match OWN_FILE.get() {
        Some(file) => file.runnable(BUILD),
        None => super::OWN_EXECUTABLE.map_or_else(super::own_path, |path| Ok(path.into())),
    }
}

/// Replaces this process with the relay. Returns only if no relay can be run.
pub fn exec_relay(state: &StateDir, args: &[&str]) {
    if let Some(mut relay) = beside(RELAY) {
        let _ = relay.args(args).env(BUILD_VARIABLE, BUILD).env(state_dir::VARIABLE, state.path()).exec();
    }
}

/// Replaces this process with the window program, with the same arguments and environment. A server must run whatever
/// is installed, so this returns unless that program, run without arguments, prints our build.
pub fn exec_window() {
    let is_sound = |mut window: Command| window.output().is_ok_and(|it| it.stdout == BUILD.as_bytes());
    if beside(WINDOW).is_some_and(is_sound)
        && let Some(mut window) = beside(WINDOW)
    {
        let _ = window.args(env::args_os().skip(1)).exec();
    }
}

/// Runs a smaller program, which learns the full program's path from its own name.
fn beside(name: &str) -> Option<Command> {
    // After an upgrade, the programs beside this one belong to the new build.
    let program = super::own_path().ok().filter(|_| !super::runs_replaced_file(std::process::id()))?;
    let mut command = Command::new(Some(program.with_file_name(name)).filter(|file| file.exists())?);
    command.arg0(program);
    Some(command)
}

/// The first thing that a smaller program does. Returns the full program's path.
pub fn note_full_program() -> &'static Path {
    let path = PathBuf::from(env::args_os().next().unwrap_or_default());
    &FULL_PROGRAM.get_or_init(|| ProgramFile::open(path)).path
}

/// The relay's side of [`exec_relay`]. Fails if the two programs were built from different sources.
pub fn enter_relay() -> Result<()> {
    let path = note_full_program();
    if let Some(build) = env::var_os(BUILD_VARIABLE).filter(|build| build != BUILD) {
        let message =
            format!("{RELAY} is build {BUILD}, but {} is build {}", path.display(), build.display());
        let hint = format!("Install both again, or delete {}.", path.with_file_name(RELAY).display());
        return Err(Code::IncompatibleVersion.fault(message, hint));
    }
    Ok(())
}

/// Runs the file that this process runs, which may be a smaller program.
pub fn same_file() -> io::Result<Command> {
    command(own_file()?)
}

/// Runs the full program of this build, even after an upgrade has replaced its file.
pub fn this_build() -> io::Result<Command> {
    command(FULL_PROGRAM.get().map_or_else(own_file, |program| program.runnable(BUILD))?)
}

/// Runs the full program as it is installed now, or this build if none is installed.
pub fn installed() -> io::Result<Command> {
    let path = installed_path()?;
    if path.exists() { command(path) } else { this_build() }
}

/// A path by which a process that is not our child can run the file that this process runs.
pub fn path_for_others() -> io::Result<PathBuf> {
    match super::executable_of(std::process::id()) {
        Some(running) if super::runs_replaced_file(std::process::id()) => Ok(running),
        Some(_) => super::own_path(),
        None => own_file(),
    }
}

/// Every process of ours has the installed path as its name, whatever file it runs.
fn command(file: PathBuf) -> io::Result<Command> {
    let mut command = Command::new(file);
    command.arg0(installed_path()?);
    Ok(command)
}

/// Where the full program is or was installed.
pub fn installed_path() -> io::Result<PathBuf> {
    FULL_PROGRAM.get().map_or_else(super::own_path, |program| Ok(program.path.clone()))
}
