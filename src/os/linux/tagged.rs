//! Finds the processes of a tree by a tag in their environment, and signals them without a race.

use std::io::Read;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use procfs::process::{Process, Stat, all_processes};
use procfs::{ProcError, ProcResult};
use rustix::process::{self, Pid, PidfdFlags, Signal};

/// How long a process may stay in the middle of an `exec` before its environment is taken as it is.
const EXEC_TIMEOUT: Duration = Duration::from_secs(1);

/// A living process of a tagged tree.
pub struct TaggedProcess {
    pub pid: i32,
    pub name: String,
    started: u64,
}

/// `Ok(None)` for a process that has gone or is another user's. Any other error, such as running out of
/// descriptors, must not be mistaken for a process that has gone.
fn if_visible<T>(read: ProcResult<T>) -> ProcResult<Option<T>> {
    match read {
        Err(ProcError::Io(error, _)) if error.raw_os_error() == Some(libc::ESRCH) => Ok(None),
        Err(error @ ProcError::Io(..)) => Err(error),
        read => Ok(read.ok()),
    }
}

/// The process's variables, each ended by a NUL. An `exec` cuts a read short, and the new program has no variables
/// until it is loaded, so in both cases the read is repeated.
fn environment_of(process: &Process) -> ProcResult<Vec<u8>> {
    // The kernel sets `startcode` after it has laid out the environment.
    let has_none = |stat: Stat| stat.vsize == 0 || (stat.startcode != 0 && stat.env_start == stat.env_end);
    let deadline = Instant::now() + EXEC_TIMEOUT;
    loop {
        let (mut file, mut entries) = (process.open_relative("environ")?, Vec::new());
        file.read_to_end(&mut entries)?;
        // The file stays tied to the memory of one program, and is empty once that has gone.
        let is_whole = !entries.is_empty() && file.read_at(&mut [0], 0)? == 1;
        if is_whole || has_none(process.stat()?) || Instant::now() >= deadline {
            return Ok(entries);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// The processes whose environment has `name=tag`, and their descendants, which may have cleared it.
/// `None` if the processes cannot be read.
pub fn find_tagged(name: &str, tag: &str) -> Option<Vec<TaggedProcess>> {
    let (mut found, mut others, wanted) = (Vec::new(), Vec::new(), format!("{name}={tag}"));
    for process in all_processes().ok()? {
        let Some(process) = if_visible(process).ok()? else { continue };
        let Some(stat) = if_visible(process.stat()).ok()?.filter(|stat| stat.state != 'Z') else { continue };
        let environment = if_visible(environment_of(&process)).ok()?.unwrap_or_default();
        let is_tagged = environment.split(|&byte| byte == 0).any(|entry| entry == wanted.as_bytes());
        let member = TaggedProcess { pid: stat.pid, name: stat.comm, started: stat.starttime };
        if is_tagged { found.push(member) } else { others.push((stat.ppid, member)) }
    }
    let mut searched = 0;
    while let Some(&TaggedProcess { pid, started, .. }) = found.get(searched) {
        let children = others.extract_if(.., |(parent, child)| *parent == pid && child.started >= started);
        found.extend(children.map(|(_, child)| child));
        searched += 1;
    }
    found.retain(|member| member.pid != process::getpid().as_raw_pid());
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_found_also_in_the_middle_of_an_exec() {
        let (tag, script) = (uuid::Uuid::new_v4().to_string(), r#"exec sh -c "$0" "$0""#);
        let mut child =
            std::process::Command::new("sh").args(["-c", script, script]).env("TAG", &tag).spawn().unwrap();
        let misses =
            (0..200).filter(|_| find_tagged("TAG", &tag).is_none_or(|found| found.len() != 1)).count();
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(misses, 0);
    }
}
