//! Looks at other processes through `/proc`, and signals them without a race.

use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use procfs::process::{Process as Entry, Stat, all_processes};
use procfs::{Current, ProcError, ProcResult, Uptime};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::os::process::{Process, ProcessId};

/// How long a process may stay in the middle of an `exec` before its environment is taken as it is.
const EXEC_TIMEOUT: Duration = Duration::from_secs(1);

/// `Ok(None)` for a process that has gone or is another user's. Any other error, such as running out of
/// descriptors, must not be mistaken for a process that has gone.
fn if_visible<T>(read: ProcResult<T>) -> io::Result<Option<T>> {
    match read {
        Err(ProcError::Io(error, _)) if error.raw_os_error() != Some(libc::ESRCH) => Err(error),
        read => Ok(read.ok()),
    }
}

fn describe(entry: ProcResult<Entry>) -> io::Result<Option<Process>> {
    let living =
        if_visible(entry.and_then(|entry| entry.stat()))?.filter(|stat| !matches!(stat.state, 'Z' | 'X'));
    // A process that is being taken apart has the group and session -1.
    let pid = |number: i32| Pid::from_raw(number.max(0));
    Ok(living.and_then(|stat| {
        Some(Process {
            id: ProcessId { pid: pid(stat.pid)?, birth: stat.starttime },
            name: stat.comm,
            parent: pid(stat.ppid),
            group: pid(stat.pgrp),
            session: pid(stat.session),
            parent_birth: None,
        })
    }))
}

/// `None` if the process has exited.
pub fn process(pid: Pid) -> io::Result<Option<Process>> {
    describe(Entry::new(pid.as_raw_pid()))
}

/// Every process that has not exited.
pub fn processes() -> io::Result<Vec<Process>> {
    all_processes().map_err(io::Error::other)?.filter_map(|entry| describe(entry).transpose()).collect()
}

/// The variables with which a process began its program, each ended by a NUL. Empty if the system does not show them.
pub fn environment(pid: Pid) -> io::Result<Vec<u8>> {
    let Some(entry) = if_visible(Entry::new(pid.as_raw_pid()))? else { return Ok(Vec::new()) };
    // macOS hides the environment of its own programs, and the tests must meet that too.
    if cfg!(portable)
        && entry.exe().is_ok_and(|file| file.starts_with("/usr/bin") || file.starts_with("/bin"))
    {
        return Ok(Vec::new());
    }
    Ok(if_visible(whole_environment(&entry))?.unwrap_or_default())
}

/// An `exec` cuts a read short, and the new program has no variables until it is loaded, so in both cases the read is
/// repeated.
fn whole_environment(entry: &Entry) -> ProcResult<Vec<u8>> {
    // The kernel sets `startcode` after it has laid out the environment.
    let has_none = |stat: Stat| stat.vsize == 0 || (stat.startcode != 0 && stat.env_start == stat.env_end);
    let deadline = Instant::now() + EXEC_TIMEOUT;
    loop {
        let (mut file, mut entries) = (entry.open_relative("environ")?, Vec::new());
        file.read_to_end(&mut entries)?;
        // The file stays tied to the memory of one program, and is empty once that has gone.
        let is_whole = !entries.is_empty() && file.read_at(&mut [0], 0)? == 1;
        if is_whole || has_none(entry.stat()?) || Instant::now() >= deadline {
            return Ok(entries);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Signals the process if it still lives, and never another one that has got its pid.
pub fn signal(id: ProcessId, signal: Signal) {
    // A pidfd names one process for good, so what is checked after opening it is what gets the signal.
    if let Ok(pidfd) = pidfd_open(id.pid, PidfdFlags::empty())
        && matches!(process(id.pid), Ok(Some(found)) if found.id == id)
    {
        let _ = pidfd_send_signal(pidfd, signal);
    }
}

pub fn age(pid: Pid) -> Option<Duration> {
    let started = Duration::from_millis(process(pid).ok()??.id.birth * 1000 / procfs::ticks_per_second());
    Uptime::current().ok()?.uptime_duration().checked_sub(started)
}

/// The bytes that a process uses, counted so that those of several processes can be added: a shared page is divided
/// among its processes.
pub fn memory(pid: Pid) -> Option<u64> {
    let rollup = Entry::new(pid.as_raw_pid()).and_then(|entry| entry.smaps_rollup()).ok()?;
    rollup.memory_map_rollup.0.first()?.extension.map.get("Pss").copied()
}

#[cfg(all(test, not(portable)))]
mod tests {
    use super::*;

    #[test]
    fn an_environment_is_read_also_in_the_middle_of_an_exec() {
        let script = r#"exec sh -c "$0" "$0""#;
        let mut child =
            std::process::Command::new("sh").args(["-c", script, script]).env("TAG", "it").spawn().unwrap();
        let has_tag = |entries: Vec<u8>| entries.split(|&byte| byte == 0).any(|entry| entry == b"TAG=it");
        let misses = (0..2000).filter(|_| !environment(Pid::from_child(&child)).is_ok_and(has_tag)).count();
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(misses, 0);
    }
}
