//! What Linux offers beyond POSIX: adopting orphans, finding processes, and signalling without a race.

use std::ffi::CStr;
use std::fs::File;
use std::io::{
    Read, {self},
};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use procfs::process::{Process, Stat, all_processes};
use procfs::{Current, ProcError, ProcResult, Uptime};
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, {self},
};

use crate::state_dir::names_in;

const EXEC_TIMEOUT: Duration = Duration::from_secs(1);

/// Still this program after its file has been replaced by an upgrade.
pub fn own_executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// The name that `ps` shows, which would otherwise be `exe`.
pub fn set_name(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

/// Descendants that lose their parent become our children instead of init's.
pub fn become_subreaper() {
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

/// It is sent when the parent *thread* ends.
pub fn on_parent_death(signal: Signal) {
    let _ = process::set_parent_process_death_signal(Some(signal));
}

fn everyone() -> impl Iterator<Item = Process> {
    all_processes().into_iter().flatten().flatten()
}

/// Our children, zombies included. Only they can be waited for, which is far cheaper to try than to read a `stat`.
pub fn children() -> Vec<Pid> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let pids = names_in("/proc".as_ref()).filter_map(|name| Pid::from_raw(name.parse().ok()?));
    pids.filter(|&pid| process::waitid(WaitId::Pid(pid), peek).is_ok()).collect()
}

/// A living process of a tagged tree.
pub struct TaggedProcess {
    pub pid: i32,
    pub name: String,
    started: u64,
}

/// `Ok(None)` for a process that has gone or is another user's. Any other error, such as a want of
/// descriptors, must not pass for that.
fn if_visible<T>(read: ProcResult<T>) -> ProcResult<Option<T>> {
    match read {
        Err(ProcError::Io(error, _)) if error.raw_os_error() == Some(libc::ESRCH) => Ok(None),
        Err(error @ ProcError::Io(..)) => Err(error),
        read => Ok(read.ok()),
    }
}

/// The entries, each ended by a NUL. An `exec` cuts the reading short, and the new program has none until it
/// is loaded, so neither may pass for the whole.
fn environment_of(process: &Process) -> ProcResult<Vec<u8>> {
    // The kernel sets `startcode` after it has laid out the environment.
    let has_none = |stat: Stat| stat.vsize == 0 || (stat.startcode != 0 && stat.env_start == stat.env_end);
    let give_up = Instant::now() + EXEC_TIMEOUT;
    loop {
        let (mut file, mut entries) = (process.open_relative("environ")?, Vec::new());
        file.read_to_end(&mut entries)?;
        // The file stays tied to the memory of one program, and is empty once that has gone.
        let is_whole = !entries.is_empty() && file.read_at(&mut [0], 0)? == 1;
        if is_whole || has_none(process.stat()?) || Instant::now() >= give_up {
            return Ok(entries);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The processes whose environment has `name=tag`, and their descendants, which may have cleared it.
/// `None` if that cannot be told.
pub fn carriers(name: &str, tag: &str) -> Option<Vec<TaggedProcess>> {
    let (mut found, mut others, wanted) = (Vec::new(), Vec::new(), format!("{name}={tag}"));
    for process in all_processes().ok()? {
        let Some(process) = if_visible(process).ok()? else { continue };
        let Some(stat) = if_visible(process.stat()).ok()?.filter(|stat| stat.state != 'Z') else { continue };
        let environment = if_visible(environment_of(&process)).ok()?.unwrap_or_default();
        let is_tagged = environment.split(|&byte| byte == 0).any(|entry| entry == wanted.as_bytes());
        let carrier = TaggedProcess { pid: stat.pid, name: stat.comm, started: stat.starttime };
        if is_tagged { found.push(carrier) } else { others.push((stat.ppid, carrier)) }
    }
    let mut searched = 0;
    while let Some(&TaggedProcess { pid, started, .. }) = found.get(searched) {
        let children = others.extract_if(.., |(parent, child)| *parent == pid && child.started >= started);
        found.extend(children.map(|(_, child)| child));
        searched += 1;
    }
    found.retain(|carrier| carrier.pid != process::getpid().as_raw_pid());
    Some(found)
}

impl TaggedProcess {
    /// A pidfd names one process for good, so what is checked after opening it is what gets the signal.
    pub fn signal(&self, signal: Signal) {
        let Some(Ok(pidfd)) =
            Pid::from_raw(self.pid).map(|pid| process::pidfd_open(pid, PidfdFlags::empty()))
        else {
            return;
        };
        if Process::new(self.pid)
            .and_then(|process| process.stat())
            .is_ok_and(|stat| stat.starttime == self.started)
        {
            let _ = process::pidfd_send_signal(pidfd, signal);
        }
    }
}

/// What the trees of tools cost now. It reads every process once, however many are asked about.
pub struct ProcessTable(Vec<Stat>);

impl ProcessTable {
    pub fn take() -> Self {
        Self(everyone().filter_map(|process| process.stat().ok()).collect())
    }

    fn find(&self, pid: i32) -> Option<&Stat> {
        self.0.iter().find(|stat| stat.pid == pid)
    }

    pub fn age(&self, pid: u32) -> Option<Duration> {
        let started = Duration::from_millis(
            self.find(pid.cast_signed())?.starttime * 1000 / procfs::ticks_per_second(),
        );
        Uptime::current().ok()?.uptime_duration().checked_sub(started)
    }

    /// Of all that is under the keeper of `pid`. A page that processes share is divided among them.
    pub fn tree_bytes(&self, pid: u32) -> Option<u64> {
        let (mut tree, mut searched) = (vec![self.find(pid.cast_signed())?.ppid], 0);
        while let Some(&parent) = tree.get(searched) {
            tree.extend(self.0.iter().filter(|stat| stat.ppid == parent).map(|stat| stat.pid));
            searched += 1;
        }
        let share = |&pid| {
            let rollup = Process::new(pid).and_then(|process| process.smaps_rollup()).ok()?;
            rollup.memory_map_rollup.0.first()?.extension.map.get("Pss").copied()
        };
        Some(tree.iter().filter_map(share).sum())
    }
}

/// Whether the file that a process was started from has since been replaced or deleted.
pub fn runs_replaced_file(pid: u32) -> bool {
    std::fs::metadata(format!("/proc/{pid}/exe")).is_ok_and(|file| file.nlink() == 0)
}

/// A path by which our children reach a file that we have open, whatever has become of its name.
pub fn path_of_open(file: &File) -> Option<PathBuf> {
    Some(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_found_also_in_the_middle_of_an_exec() {
        let (tag, script) = (uuid::Uuid::new_v4().to_string(), r#"exec sh -c "$0" "$0""#);
        let mut child =
            std::process::Command::new("sh").args(["-c", script, script]).env("TAG", &tag).spawn().unwrap();
        let misses = (0..200).filter(|_| carriers("TAG", &tag).is_none_or(|found| found.len() != 1)).count();
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(misses, 0);
    }
}
