//! Confines a process on macOS, with Seatbelt. None of this has been run on a Mac.

use std::io;
use std::path::Path;
use std::process::Command;

use crate::os::rules::Rules;
use crate::os::seatbelt;

/// By its full path, since a server's PATH is not to be trusted.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// `/System` is not whole, since the user's files are also below `/System/Volumes/Data`.
pub const SYSTEM_FILES: &str = "/usr /bin /sbin /private/etc /private/var/db/timezone /private/var/db/dyld \
    /private/var/select /System/Library /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Developer \
    /Library/Frameworks /Library/Java /opt/homebrew/Cellar /opt/homebrew/bin /opt/homebrew/etc /opt/homebrew/lib \
    /opt/homebrew/share /opt/local /nix/store";
pub const ROOT_SECRETS: &str = "/private/etc/master.passwd /private/etc/ssh";
pub const DEVICES: &str = "/dev/null /dev/zero /dev/random /dev/urandom /dev/dtracehelper /dev/fd";

pub fn mechanism(_: Option<u8>) -> io::Result<String> {
    match Path::new(SANDBOX_EXEC).exists() {
        true => Ok("Seatbelt, with a profile that has not been tested on a Mac".into()),
        false => Err(io::Error::other(format!("{SANDBOX_EXEC} is missing"))),
    }
}

/// `sandbox-exec` gives the program its path as its name.
pub fn command(program: &Path, _name: &Path, rules: Rules, _max_abi: Option<u8>) -> Command {
    let mut command = Command::new(SANDBOX_EXEC);
    command.args(seatbelt::arguments(&rules)).arg(program);
    command
}

/// The profile leaves a process only the proxy's port, so it needs no network of its own.
pub fn check_private_network() -> io::Result<()> {
    Ok(())
}

pub fn enter_private_network() -> io::Result<bool> {
    Ok(false)
}
