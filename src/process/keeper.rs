//! The keeper: the parent of one program, and in the end of everything that the program leaves behind.
//!
//! A keeper is started with the program's pipes as its standard streams, a socket to its parent, and a lock. The end
//! of that socket tells the keeper to stop, so a parent that is killed stops its keepers too. The keeper exits only
//! when it has no descendant left. It never touches a message.

use std::collections::HashSet;
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, timeout};

use super::child::exit_of;
use super::descendants::{Descendant, Descendants};
use super::protocol::{Exit, LINK_FD, LOCK_FD, Launch, Report};
use super::signals::Signals;
use super::timeouts::{EOF_GRACE, KILL_TIMEOUT, POLL_INTERVAL};
use crate::mcp::json;
use crate::os::{self, exe, posix};

/// The one argument that makes this program a keeper. `KeeperHandle` passes it, and `lib.rs` looks for it.
pub const ROLE: &str = "keep";

pub async fn keep() -> io::Result<()> {
    let link = std::os::unix::net::UnixStream::from(inherit(LINK_FD)?);
    link.set_nonblocking(true)?;
    let mut link = BufReader::new(UnixStream::from_std(link)?);
    os::set_name(c"chatloop-keeper");
    // A keeper that someone has frozen must still notice that its parent has gone.
    os::on_parent_death(Signal::CONT);
    let mut child_ended = signal(SignalKind::child())?;
    let mut signals = Signals::listen();

    let mut line = String::new();
    link.read_line(&mut line).await?;
    let launch: Launch = serde_json::from_str(&line)?;
    let _lock = launch.marker.as_ref().map(|_| inherit(LOCK_FD)).transpose()?;
    let remove_marker = || launch.marker.as_ref().map_or(Ok(()), std::fs::remove_file);
    let mut program = match Program::spawn(&launch) {
        Ok(program) => program,
        Err(error) => {
            report(&mut link, Report::Unspawnable(error.to_string())).await;
            return remove_marker();
        }
    };
    let _ = super::detach::release_stdio();
    report(&mut link, Report::Spawned { pid: program.pid.as_raw_pid().unsigned_abs(), birth: program.birth })
        .await;

    let grace = if launch.spec.reads_stdin { EOF_GRACE } else { Duration::ZERO };
    let mut exit = tokio::select! {
        exit = program.wait(&mut child_ended) => Some(exit),
        _ = link.fill_buf() => timeout(grace, program.wait(&mut child_ended)).await.ok(),
        signal = signals.which() => match signal {
            Signal::TERM => None,
            signal => {
                program.signal_group(signal);
                timeout(EOF_GRACE, program.wait(&mut child_ended)).await.ok()
            }
        },
    };
    if let Some(exit) = exit {
        report(&mut link, Report::Exited(exit)).await;
    }
    let mut termination = Termination::begin(&mut program, launch.spec.stop_timeout);
    loop {
        if exit.is_none()
            && let Some(how) = exit_of(program.pid)
        {
            report(&mut link, Report::Exited(*exit.insert(how))).await;
        }
        // The exit is read first: only then have all of the program's children come to us.
        if !termination.signal_remaining(&mut program) && exit.is_some() {
            break;
        }
        sleep(termination.pause()).await;
    }
    program.signal_group(Signal::KILL);
    let _ = process::waitpid(Some(program.pid), WaitOptions::empty());
    remove_marker()
}

fn inherit(fd: RawFd) -> io::Result<OwnedFd> {
    posix::inherit(fd).ok_or_else(|| io::Error::other("a keeper is started only by the supervisor"))
}

async fn report(link: &mut BufReader<UnixStream>, report: Report) {
    // With the parent gone there is nobody to tell, and the work is the same.
    let _ = link.write_all((json::text(&report) + "\n").as_bytes()).await;
}

/// The program's own process. It is reaped last, so until then no stranger can have its pid or its group.
struct Program {
    pid: Pid,
    birth: Option<u64>,
    descendants: Descendants,
}

impl Program {
    fn spawn(launch: &Launch) -> io::Result<Self> {
        let spec = &launch.spec;
        let mut command =
            spec.command.as_ref().map_or_else(exe::this_build, |file| Ok(Command::new(file)))?;
        command.args(&spec.args).current_dir(&spec.cwd).env_clear().envs(spec.env.iter().cloned());
        command.process_group(launch.group);
        if launch.resets_signals {
            posix::with_default_signals(&mut command);
        }
        posix::as_supervised(&mut command, launch.max_files);
        let mut descendants = Descendants::claim(launch.tag.clone());
        let pid = Pid::from_child(&command.spawn()?);
        let birth = descendants.set_child(pid).map(|id| id.birth);
        Ok(Self { pid, birth, descendants })
    }

    async fn wait(&mut self, child_ended: &mut tokio::signal::unix::Signal) -> Exit {
        loop {
            if let Some(exit) = exit_of(self.pid) {
                return exit;
            }
            tokio::select! {
                _ = child_ended.recv() => drop(self.descendants.reap_adopted()),
                never = self.descendants.follow() => match never {},
            }
        }
    }

    fn signal_group(&mut self, signal: Signal) {
        // The signal may end the parents by which a tracked descendant is known.
        self.descendants.look();
        let _ = process::kill_process_group(self.pid, signal);
        if !posix::is_in_group(self.pid, self.pid) {
            let _ = process::kill_process(self.pid, signal);
        }
    }
}

/// Ends a tree: TERM once to each process, and KILL to whatever remains after the stop timeout.
struct Termination {
    kill_at: Instant,
    warned: HashSet<Descendant>,
}

impl Termination {
    fn begin(program: &mut Program, stop_timeout: Duration) -> Self {
        program.signal_group(Signal::TERM);
        program.signal_group(Signal::CONT);
        Self { kill_at: Instant::now() + stop_timeout, warned: HashSet::new() }
    }

    /// Signals the orphans, and says whether any descendant may be left.
    fn signal_remaining(&mut self, program: &mut Program) -> bool {
        let is_late = Instant::now() >= self.kill_at;
        let orphans = program.descendants.orphans();
        if is_late {
            program.signal_group(Signal::KILL);
        }
        // If processes cannot be listed, as in a sandbox, the program's group is all that can be ended.
        let Ok(orphans) = orphans else { return !is_late };
        for &orphan in orphans.iter().flatten() {
            if is_late {
                orphan.signal(Signal::KILL);
            } else if self.warned.insert(orphan) && !posix::is_in_group(orphan.pid(), program.pid) {
                orphan.signal(Signal::TERM);
                orphan.signal(Signal::CONT);
            }
        }
        orphans.is_some()
    }

    /// The time until the next check. A process that KILL does not end may stay for good, so checks then slow down.
    fn pause(&self) -> Duration {
        if self.kill_at.elapsed() > KILL_TIMEOUT { Duration::from_secs(1) } else { POLL_INTERVAL }
    }
}
