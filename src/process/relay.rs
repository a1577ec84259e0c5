//! The roles that last (the stdio gateway, the supervisor and its keepers) are handed to `chatloop-relay`, a
//! build of the same code without TLS, the built-in tools and the other commands. That nearly halves what each has
//! resident. The whole program plays them itself where it has been copied somewhere alone.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use super::os;
use crate::state_dir::{
    StateDir, {self},
};

const PROGRAM: &str = "chatloop-relay";
const RELEASE_VARIABLE: &str = "CHAT_LOOP_RELAY_FOR";
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// In a relay, the program that it stands in for. It is held open against an upgrade.
static WHOLE: OnceLock<(PathBuf, Option<File>)> = OnceLock::new();

/// Becomes the relay, with these arguments. Returns if there is none beside this program.
pub fn hand_over(state: &StateDir, args: &[&str]) {
    // After an upgrade our file is gone, and the relay beside it is the new one.
    if let Some(whole) =
        std::env::current_exe().ok().filter(|whole| whole.exists() && whole.with_file_name(PROGRAM).exists())
    {
        let mut relay = Command::new(whole.with_file_name(PROGRAM));
        let _ = relay
            .arg0(whole)
            .args(args)
            .env(RELEASE_VARIABLE, RELEASE)
            .env(state_dir::VARIABLE, state.path())
            .exec();
    }
}

/// The other end of [`hand_over`]. False if the two are of different releases.
pub fn take_over() -> bool {
    let whole = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    WHOLE.get_or_init(|| (whole.clone(), File::open(whole).ok()));
    std::env::var_os(RELEASE_VARIABLE).is_none_or(|release| release == RELEASE)
}

/// Where the whole program is or was installed, which every process of ours gives as its name.
pub(super) fn name() -> io::Result<PathBuf> {
    let path = WHOLE.get().map_or_else(std::env::current_exe, |(path, _)| Ok(path.clone()))?;
    // So Linux marks a file that has been replaced.
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
}

/// A path that runs the whole program as it is installed now, or else as it was.
pub(super) fn installed() -> io::Result<PathBuf> {
    name().and_then(|path| if path.exists() { Ok(path) } else { whole() })
}

/// A path that runs the whole program.
pub(super) fn whole() -> io::Result<PathBuf> {
    match WHOLE.get() {
        Some((path, file)) => Ok(file.as_ref().and_then(os::path_of_open).unwrap_or(path.clone())),
        None => os::own_executable(),
    }
}
