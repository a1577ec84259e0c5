//! The keeper: the parent of one tool, and in the end of everything that the tool leaves behind.
//!
//! It is started with the tool's pipes as its standard streams, a socket to the supervisor, and the
//! tool's lock. The end of that socket is the order to stop, so a supervisor that is killed gives it
//! too. The keeper exits only when it has no descendant left. It never touches a message.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{fmt, io};

use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, WaitOptions, {self},
};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, timeout};

use super::signals::Signals;
use super::{RECHECK, os};
use crate::mcp::json;

/// The one argument that makes this program a keeper.
pub const ROLE: &str = "keep";
pub(super) const LINK_FD: RawFd = 3;
pub(super) const LOCK_FD: RawFd = 4;
/// From the closing of the tool's stdin to TERM.
pub(super) const GRACE: Duration = Duration::from_secs(1);

/// Sent over the socket, which keeps secrets out of the keeper's arguments and environment.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    /// `None` for this very program.
    pub command: Option<OsString>,
    pub args: Vec<String>,
    pub cwd: OsString,
    pub env: BTreeMap<String, String>,
    /// Whether the end of its input tells it to exit, so that it is worth waiting for that.
    pub reads_stdin: bool,
    pub stop_timeout: Duration,
    pub marker: OsString,
    /// The process group that it joins; 0 for one of its own.
    pub group: i32,
    /// The supervisor raises its own limit, and old programs break above 1024.
    pub max_files: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Spawned(u32),
    Unspawnable(String),
    Exited(Exit),
}

/// How the tool's own process ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(number) => write!(f, "was killed by signal {number}"),
        }
    }
}

pub async fn keep() -> io::Result<()> {
    let link = std::os::unix::net::UnixStream::from(inherit(LINK_FD)?);
    let _lock = inherit(LOCK_FD)?;
    link.set_nonblocking(true)?;
    let mut link = BufReader::new(UnixStream::from_std(link)?);
    os::set_name(c"chatloop-keeper");
    os::become_subreaper();
    // A keeper that someone has frozen must still see its supervisor go.
    os::on_parent_death(Signal::CONT);
    let mut child_ended = signal(SignalKind::child())?;
    let mut signals = Signals::listen();

    let mut line = String::new();
    link.read_line(&mut line).await?;
    let launch: Launch = serde_json::from_str(&line)?;
    let tool = match Tool::spawn(&launch) {
        Ok(tool) => tool,
        Err(error) => {
            report(&mut link, Report::Unspawnable(error.to_string())).await;
            return std::fs::remove_file(launch.marker);
        }
    };
    let _ = super::detach::release_stdio();
    report(&mut link, Report::Spawned(tool.pid.as_raw_pid().unsigned_abs())).await;

    let mut exit = tokio::select! {
        exit = tool.wait(&mut child_ended) => Some(exit),
        _ = link.fill_buf() => timeout(GRACE * launch.reads_stdin.into(), tool.wait(&mut child_ended)).await.ok(),
        () = signals.next() => None,
    };
    if let Some(exit) = exit {
        report(&mut link, Report::Exited(exit)).await;
    }
    let mut ending = Ending::begin(&tool, launch.stop_timeout);
    loop {
        if exit.is_none()
            && let Some(how) = tool.exit()
        {
            report(&mut link, Report::Exited(*exit.insert(how))).await;
        }
        // The exit is read first: only then have all of the tool's children come to us.
        if !ending.press() && exit.is_some() {
            break;
        }
        sleep(ending.pause()).await;
    }
    tool.signal_group(Signal::KILL);
    let _ = process::waitpid(Some(tool.pid), WaitOptions::empty());
    std::fs::remove_file(launch.marker)
}

fn inherit(fd: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `fcntl` accepts any number. A descriptor without close-on-exec was not opened by Rust,
    // so it was inherited and has no other owner in this process.
    unsafe {
        if libc::fcntl(fd, libc::F_GETFD) != 0 || libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) != 0 {
            return Err(io::Error::other("a keeper is started only by the supervisor"));
        }
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

async fn report(link: &mut BufReader<UnixStream>, report: Report) {
    // With the supervisor gone there is nobody to tell, and the work is the same.
    let _ = link.write_all((json::text(&report) + "\n").as_bytes()).await;
}

/// The tool's own process. It is reaped last, so until then no stranger can have its pid or its group.
struct Tool {
    pid: Pid,
}

impl Tool {
    fn spawn(launch: &Launch) -> io::Result<Self> {
        let mut command =
            launch.command.as_ref().map_or_else(super::this_program, |file| Ok(Command::new(file)))?;
        command.args(&launch.args).current_dir(&launch.cwd).env_clear().envs(&launch.env);
        command.process_group(launch.group);
        let limit = Rlimit { current: launch.max_files, ..process::getrlimit(Resource::Nofile) };
        // SAFETY: only async-signal-safe calls are made between fork and exec.
        unsafe {
            command.pre_exec(move || {
                // A signal that the supervisor's starter ignored (`nohup`, `&`) would stay ignored.
                for number in 1..32 {
                    libc::signal(number, libc::SIG_DFL);
                }
                os::on_parent_death(Signal::KILL);
                Ok(process::setrlimit(Resource::Nofile, limit)?)
            });
        }
        Ok(Self { pid: Pid::from_child(&command.spawn()?) })
    }

    fn exit(&self) -> Option<Exit> {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = process::waitid(WaitId::Pid(self.pid), peek).ok()??;
        Some(match status.terminating_signal() {
            Some(number) => Exit::Signal(number),
            None => Exit::Status(status.exit_status().unwrap_or_default()),
        })
    }

    async fn wait(&self, child_ended: &mut tokio::signal::unix::Signal) -> Exit {
        loop {
            if let Some(exit) = self.exit() {
                return exit;
            }
            child_ended.recv().await;
            for orphan in self.adopted() {
                reap(orphan);
            }
        }
    }

    fn adopted(&self) -> impl Iterator<Item = Pid> {
        os::children().into_iter().filter(|&child| child != self.pid)
    }

    fn signal_group(&self, signal: Signal) {
        let _ = process::kill_process_group(self.pid, signal);
        if process::getpgid(Some(self.pid)) != Ok(self.pid) {
            let _ = process::kill_process(self.pid, signal);
        }
    }
}

/// Whether the child had ended.
pub(super) fn reap(child: Pid) -> bool {
    !matches!(process::waitpid(Some(child), WaitOptions::NOHANG), Ok(None))
}

/// Ending a tree: TERM once to each process, and KILL to whatever remains after the stop timeout.
struct Ending<'a> {
    tool: &'a Tool,
    kill_at: Instant,
    warned: HashSet<Pid>,
}

impl<'a> Ending<'a> {
    fn begin(tool: &'a Tool, stop_timeout: Duration) -> Self {
        tool.signal_group(Signal::TERM);
        tool.signal_group(Signal::CONT);
        Self { tool, kill_at: Instant::now() + stop_timeout, warned: HashSet::new() }
    }

    /// Signals the adopted children, and says whether there were any.
    fn press(&mut self) -> bool {
        let is_late = Instant::now() >= self.kill_at;
        if is_late {
            self.tool.signal_group(Signal::KILL);
        }
        let adopted: Vec<_> = self.tool.adopted().collect();
        for &child in adopted.iter().filter(|&&child| !reap(child)) {
            if is_late {
                let _ = process::kill_process(child, Signal::KILL);
            } else if self.warned.insert(child) && process::getpgid(Some(child)) != Ok(self.tool.pid) {
                let _ = process::kill_process(child, Signal::TERM);
                let _ = process::kill_process(child, Signal::CONT);
            }
        }
        !adopted.is_empty()
    }

    /// A process that KILL does not end may stay for good, and is not worth the CPU.
    fn pause(&self) -> Duration {
        if self.kill_at.elapsed() > super::KILL_TIMEOUT { Duration::from_secs(1) } else { RECHECK }
    }
}
