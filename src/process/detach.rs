//! Starts the supervisor so that nothing ties it to whoever needed it first.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::state_dir::{
    StateDir, {self},
};

/// Starts a supervisor that inherits the held `lock`, so no other can come between. It is nobody's
/// child and keeps none of our descriptors. The pipe ends once it listens, and says why if it does not.
pub fn supervisor(state: &StateDir, lock: File) -> io::Result<OwnedFd> {
    // Not this very build, or a gateway from before an upgrade would bring the old supervisor back.
    let mut command = super::under_our_name(super::relay::installed()?)?;
    command
        .args(["supervise", "--detached"])
        .env_clear()
        .current_dir("/")
        .env(state_dir::VARIABLE, state.path());
    command.stdin(lock).stdout(Stdio::piped()).stderr(Stdio::null());
    // SAFETY: only async-signal-safe calls are made between fork and exec.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            match libc::fork() {
                -1 => return Err(io::Error::last_os_error()),
                0 => close_fds::set_fds_cloexec(3, &[]),
                _ => libc::_exit(0),
            }
            Ok(())
        });
    }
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

/// Points the standard streams at `/dev/null`, so that their other ends see us let go.
pub fn release_stdio() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}
