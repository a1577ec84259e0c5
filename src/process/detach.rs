//! Starts the supervisor so that nothing ties it to whoever needed it first.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Stdio;

use crate::os::{exe, posix};
use crate::state_dir::{self, StateDir};

/// Starts a supervisor that inherits the held `lock`, so that no other supervisor can start in between.
/// The supervisor is nobody's child and keeps none of our descriptors. On the returned pipe it reports that it
/// listens, or why it does not.
pub fn supervisor(state: &StateDir, lock: File) -> io::Result<OwnedFd> {
    // Starting this build would let a gateway from before an upgrade bring the old supervisor back.
    let mut command = exe::installed()?;
    command
        .args(["supervise", "--detached"])
        .env_clear()
        .current_dir("/")
        .env(state_dir::VARIABLE, state.path());
    command.stdin(lock).stdout(Stdio::piped()).stderr(Stdio::null());
    posix::as_daemon(&mut command);
    let mut middle = command.spawn()?;
    let report = middle.stdout.take().expect("it was piped");
    // This fails only where SIGCHLD is ignored, and then there is nothing to reap.
    let _ = middle.wait();
    Ok(report.into())
}

/// The lock that [`supervisor`] handed over.
pub fn inherited_lock() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Points the standard streams at `/dev/null`, so that their other ends see them close.
pub fn release_stdio() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}
