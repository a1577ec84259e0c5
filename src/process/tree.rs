//! The supervisor's hold on one tool's process tree, by way of its keeper.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{
    Pid, Resource, Signal, {self},
};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::Child;
use tokio::time::{Instant, sleep, timeout};

use super::claim::{Claim, TAG_VARIABLE};
use super::keeper::{
    Launch, Report, {self},
};
use super::{KILL_TIMEOUT, RECHECK, os};
use crate::config::entry::Entry;
use crate::config::environment::Environment;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;

thread_local! {
    /// The children that the supervisor knows. Any other was adopted from a keeper that died.
    static KNOWN: RefCell<HashSet<Pid>> = RefCell::default();
    static TOOLS_MAX_FILES: Cell<Option<u64>> = Cell::new(process::getrlimit(Resource::Nofile).current);
}

/// Readies this process to be the parent of keepers, and to have many clients.
pub fn prepare() {
    KNOWN.with_borrow_mut(|known| known.extend(os::children()));
    os::become_subreaper();
    TOOLS_MAX_FILES.set(super::raise_file_limit());
}

/// How long a keeper may take to end its tree.
pub(super) fn stop_deadline(stop_timeout: Duration) -> Duration {
    keeper::GRACE + stop_timeout + KILL_TIMEOUT
}

/// Our ends of the tool's standard streams.
pub struct Pipes {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

/// The command for a keeper that shares `lock`, with our ends of its link and of its tool's streams.
pub(super) fn keeper_command(lock: &File, whole: bool) -> io::Result<(Command, UnixStream, Pipes)> {
    let (link, keepers_link) = UnixStream::pair()?;
    let ((tools_stdin, stdin), (stdout, tools_stdout)) = (io::pipe()?, io::pipe()?);
    let (stderr, tools_stderr) = io::pipe()?;
    let mut command = super::ourselves(keeper::ROLE, whole)?;
    command.stdin(tools_stdin).stdout(tools_stdout).stderr(tools_stderr);
    let mappings = vec![
        FdMapping { parent_fd: keepers_link.into_std()?.into(), child_fd: keeper::LINK_FD },
        FdMapping { parent_fd: lock.try_clone()?.into(), child_fd: keeper::LOCK_FD },
    ];
    command.fd_mappings(mappings).map_err(io::Error::other)?;
    Ok((command, link, Pipes { stdin: stdin.into(), stdout: stdout.into(), stderr: stderr.into() }))
}

pub struct Tree {
    keeper: Child,
    keeper_pid: Pid,
    link: Lines<BufReader<UnixStream>>,
    /// What the keeper has yet to be told.
    launch: Option<Launch>,
    stop_timeout: Duration,
    exit: Option<String>,
}

impl Tree {
    /// Starts the keeper, which waits for [`Self::launch`].
    pub fn plant(claim: &Claim, entry: &Entry, environment: &Environment) -> Result<(Self, Pipes)> {
        let mut env = environment.variables.clone();
        env.insert(TAG_VARIABLE.into(), claim.mark()?);
        let launch = Launch {
            command: environment.command.clone().map(Into::into),
            args: environment.args.clone(),
            cwd: environment.cwd.clone().into(),
            env,
            reads_stdin: entry.ready.is_none(),
            stop_timeout: entry.stop_timeout.0,
            marker: claim.marker_path().into(),
            group: 0,
            max_files: TOOLS_MAX_FILES.get(),
        };
        Self::spawn_keeper(claim, launch).map_err(|error| {
            let _ = claim.unmark();
            out_of_resources(error)
        })
    }

    fn spawn_keeper(claim: &Claim, launch: Launch) -> io::Result<(Self, Pipes)> {
        let (mut command, link, pipes) = keeper_command(claim.lock(), launch.command.is_none())?;
        // SAFETY: `setsid` is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(process::setsid().map(drop)?)) };
        let keeper = tokio::process::Command::from(command).spawn()?;
        let keeper_pid =
            keeper.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("it has just started");
        KNOWN.with_borrow_mut(|known| known.insert(keeper_pid));
        let (link, stop_timeout) = (BufReader::new(link).lines(), launch.stop_timeout);
        let tree = Self { keeper, keeper_pid, link, launch: Some(launch), stop_timeout, exit: None };
        Ok((tree, pipes))
    }

    /// Starts the tool, and returns its pid or why it could not be started.
    pub async fn launch(&mut self) -> Result<u32, String> {
        let _ = self.link.get_mut().write_all((json::text(&self.launch.take()) + "\n").as_bytes()).await;
        match self.report().await {
            Some(Report::Spawned(pid)) => Ok(pid),
            Some(Report::Unspawnable(why)) => Err(format!("could not be run: {why}")),
            _ => Err(KEEPER_DIED.into()),
        }
    }

    async fn report(&mut self) -> Option<Report> {
        serde_json::from_str(&self.link.next_line().await.ok()??).ok()
    }

    /// Waits for the tool's own process to end, and says how it did. Cancel safe.
    pub async fn exit(&mut self) -> String {
        while self.exit.is_none() {
            self.exit = match self.report().await {
                Some(Report::Exited(how)) => Some(how.to_string()),
                Some(_) => None,
                None => Some(KEEPER_DIED.into()),
            };
        }
        self.exit.clone().unwrap_or_default()
    }

    /// Tells the keeper to end the tree, and returns how long that may take.
    pub async fn begin_stop(&mut self) -> Duration {
        let _ = self.link.get_mut().shutdown().await;
        // It has not been reaped, so the pid is still its own.
        let _ = process::kill_process(self.keeper_pid, Signal::CONT);
        stop_deadline(self.stop_timeout)
    }

    /// Returns once nothing is left of the tree. A keeper that is not done within `time_limit` is replaced
    /// by ourselves.
    pub async fn finish(mut self, claim: &Claim, time_limit: Duration) -> Result<()> {
        let ended_well =
            matches!(timeout(time_limit, self.keeper.wait()).await, Ok(Ok(status)) if status.success());
        let _ = timeout(KILL_TIMEOUT, self.keeper.kill()).await;
        KNOWN.with_borrow_mut(|known| known.remove(&self.keeper_pid));
        if !ended_well {
            kill_adopted().await;
        }
        claim.check_vacant()
    }
}

const KEEPER_DIED: &str = "was killed along with its keeper";

pub fn out_of_resources(error: impl std::fmt::Display) -> Fault {
    let hint = "Check the limits on processes, memory and open files (`ulimit -a`).";
    Code::StartFailed.fault(format!("no process could be started: {error}"), hint)
}

async fn kill_adopted() {
    let give_up = Instant::now() + KILL_TIMEOUT;
    while Instant::now() < give_up {
        let mut adopted = os::children();
        KNOWN.with_borrow(|known| adopted.retain(|child| !known.contains(child)));
        if adopted.is_empty() {
            return;
        }
        for child in adopted.into_iter().filter(|&child| !keeper::reap(child)) {
            let _ = process::kill_process(child, Signal::KILL);
        }
        sleep(RECHECK).await;
    }
}
