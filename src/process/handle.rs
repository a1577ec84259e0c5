//! The parent's side of a keeper: starts the keeper, hears its reports, and has it end its tree.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout, timeout_at};

use super::child::Child;
use super::claim::{self, Claim};
use super::protocol::{Exit, LINK_FD, LOCK_FD, Launch, Report};
use super::resources::out_of_resources;
use super::spec::LaunchSpec;
use super::timeouts::{self, KILL_TIMEOUT};
use super::tracker::Tracker;
use super::{keeper, orphans};
use crate::fault::Result;
use crate::io::Descriptor;
use crate::mcp::json;
use crate::os::{self, ProcessId, exe, posix};
use crate::random;

/// Not the variable of a server's tag: an agent's tree may be part of a server's, and must keep both tags.
const AGENT_TAG_VARIABLE: &str = "CHAT_LOOP_AGENT_TAG";

/// A lock that the keeper holds for as long as its tree lives.
pub struct SharedLock<'a> {
    pub file: &'a File,
    /// The keeper deletes this file once the tree has gone.
    pub marker: &'a Path,
}

/// Our ends of the program's standard streams.
pub struct Pipes {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

#[derive(Clone, Copy)]
pub enum Stop {
    /// The program's input is closed, so the program gets a moment to exit by itself.
    Gently,
    AtOnce,
    /// The program gets this signal, which is TERM, INT or HUP, and then a moment to exit by itself.
    By(Signal),
}

/// What became of the program's own process, shown as words that follow its name, as in "exited with
/// status 1".
#[derive(Clone, Copy)]
pub enum Fate {
    Exited(Exit),
    KeeperDied,
}

impl Fate {
    pub fn exit(self) -> Exit {
        match self {
            Self::Exited(exit) => exit,
            // The kernel or the handle sends the program this signal when its keeper dies.
            Self::KeeperDied => Exit::Signal(Signal::KILL.as_raw()),
        }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(exit) => exit.fmt(f),
            Self::KeeperDied => f.write_str("was killed along with its keeper"),
        }
    }
}

enum Role {
    /// The keeper and the program each get a group of their own. The supervisor adopts what a dead keeper leaves.
    Server,
    /// As an agent, but with nothing added to its environment, and in our directory. We adopt what a dead keeper
    /// leaves.
    Private,
    /// The program joins our process group, where a host that kills an engine expects it. The keeper stays outside,
    /// so that it survives to clean up. Nobody adopts what a dead keeper leaves.
    Agent,
    /// As an agent, but in a session of its own, which has no terminal.
    Helper,
}

impl Role {
    /// What finds the processes that a dead keeper leaves; `None` if they are adopted.
    fn tracker(&self, keeper: Pid, tag: Option<String>) -> Option<Box<Tracker>> {
        (matches!(self, Self::Agent | Self::Helper) || !os::CAN_ADOPT_ORPHANS).then(|| {
            let mut tracker = Box::new(Tracker::new(tag));
            tracker.tree.add_root(keeper);
            tracker
        })
    }
}

/// Dropping the handle ends the tree, without waiting for that.
pub struct KeeperHandle {
    child: Child,
    link: Lines<BufReader<UnixStream>>,
    /// Held for a private server. The supervisor has its own.
    _adoption: Option<orphans::Adoption>,
    tracker: Option<Box<Tracker>>,
    /// What the keeper has yet to be told.
    launch: Option<Launch>,
    stop_timeout: Duration,
    fate: Option<Fate>,
}

/// The keeper of a running server, as a reload hands it over.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeeperState {
    pid: u32,
    link: Descriptor,
    stop_timeout: Duration,
    /// Only where orphans are not adopted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
}

impl KeeperHandle {
    /// Starts a keeper for a server of the supervisor. The keeper waits for [`Self::launch`].
    pub fn for_server(claim: &Claim, mut spec: LaunchSpec) -> Result<(Self, Pipes)> {
        let tag = spec.tag(claim::TAG_VARIABLE, &claim.mark()?);
        let lock = SharedLock { file: claim.lock(), marker: &claim.marker_path() };
        Self::spawn(Role::Server, spec, Some(tag), Some(lock)).map_err(|error| {
            let _ = claim.unmark();
            out_of_resources(error)
        })
    }

    /// Starts a keeper for a server that is to inherit from this process all that a child would. The keeper waits for
    /// [`Self::launch`].
    pub fn for_private(spec: LaunchSpec) -> io::Result<(Self, Pipes)> {
        Self::spawn(Role::Private, LaunchSpec { cwd: ".".into(), ..spec }, None, None)
    }

    /// Starts a keeper and its program for a built-in server, and returns the program's pid too.
    ///
    /// An agent runs shell commands in POSIX sessions of their own, which without a keeper would outlive it.
    pub async fn for_agent(
        mut spec: LaunchSpec,
        lock: Option<SharedLock<'_>>,
    ) -> io::Result<(Self, u32, Pipes)> {
        let tag = agent_tag(&mut spec);
        let (mut keeper, pipes) = Self::spawn(Role::Agent, spec, Some(tag), lock)?;
        let pid = keeper
            .launch()
            .await
            .map_err(io::Error::other)?
            .ok_or(io::Error::other("its keeper has died"))?;
        Ok((keeper, pid, pipes))
    }

    /// Starts a keeper for a program that answers one question. The keeper waits for [`Self::launch`].
    pub(super) fn for_helper(mut spec: LaunchSpec) -> io::Result<(Self, Pipes)> {
        let tag = agent_tag(&mut spec);
        Self::spawn(Role::Helper, spec, Some(tag), None)
    }

    /// Holds until [`Self::wait_for_exit`] returns: until then, the keeper has said nothing that is yet to be acted on.
    pub fn state(&mut self) -> KeeperState {
        let link = Descriptor::of(self.link.get_ref().get_ref());
        let tag = self.tracker.as_ref().and_then(|tracker| tracker.tag.clone());
        KeeperState {
            pid: self.child.pid().as_raw_pid().unsigned_abs(),
            link,
            stop_timeout: self.stop_timeout,
            tag,
        }
    }

    pub fn resume(KeeperState { pid, link, stop_timeout, tag }: KeeperState) -> io::Result<Self> {
        let link = BufReader::new(UnixStream::from_std(link.take()?.into())?).lines();
        let child = Child::resume(pid)?;
        let tracker = Role::Server.tracker(child.pid(), tag);
        Ok(Self { child, link, _adoption: None, tracker, launch: None, stop_timeout, fate: None })
    }

    fn spawn(
        role: Role,
        spec: LaunchSpec,
        tag: Option<String>,
        lock: Option<SharedLock>,
    ) -> io::Result<(Self, Pipes)> {
        let _adoption = matches!(role, Role::Private).then(orphans::Adoption::begin);
        let (link, keepers_link) = UnixStream::pair()?;
        let (programs_stdin, stdin) = io::pipe()?;
        let (stdout, programs_stdout) = io::pipe()?;
        let (stderr, programs_stderr) = io::pipe()?;
        // Only a keeper that is the full program can start a built-in server.
        let mut command = if spec.command.is_none() { exe::this_build()? } else { exe::same_file()? };
        command.arg(keeper::ROLE).env_clear();
        command.stdin(programs_stdin).stdout(programs_stdout).stderr(programs_stderr);
        let mut inherited = vec![FdMapping { parent_fd: keepers_link.into_std()?.into(), child_fd: LINK_FD }];
        if let Some(lock) = &lock {
            inherited.push(FdMapping { parent_fd: lock.file.try_clone()?.into(), child_fd: LOCK_FD });
        }
        command.fd_mappings(inherited).map_err(io::Error::other)?;
        let group = match role {
            Role::Server | Role::Helper => {
                posix::in_new_session(command.current_dir("/"));
                0
            }
            Role::Private => {
                command.process_group(0);
                // With neither adoption nor a tag, only its group gives away an orphan that was not seen in time.
                if os::CAN_ADOPT_ORPHANS { posix::own_group() } else { 0 }
            }
            Role::Agent => {
                command.process_group(0).current_dir("/");
                posix::own_group()
            }
        };
        let child = Child::spawn(command)?;
        let stop_timeout = spec.stop_timeout;
        let tracker = role.tracker(child.pid(), tag.clone());
        let launch = Launch {
            spec,
            tag,
            resets_signals: !matches!(role, Role::Private),
            marker: lock.map(|lock| lock.marker.into()),
            group,
            max_files: posix::inherited_file_limit(),
        };
        let link = BufReader::new(link).lines();
        let keeper = Self { child, link, _adoption, tracker, launch: Some(launch), stop_timeout, fate: None };
        Ok((keeper, Pipes { stdin: stdin.into(), stdout: stdout.into(), stderr: stderr.into() }))
    }

    /// Has the keeper start the program. Returns the program's pid, `None` if the keeper has died, or the reason why
    /// the program cannot be run.
    pub async fn launch(&mut self) -> Result<Option<u32>, String> {
        // A keeper that cannot be written to sends no report either.
        let _ = self.link.get_mut().write_all((json::text(&self.launch.take()) + "\n").as_bytes()).await;
        match self.next_report().await {
            Some(Report::Spawned { pid, birth }) => {
                // The program may outlive its keeper, and have no tag that can be read.
                let id =
                    Pid::from_raw(pid.cast_signed()).zip(birth).map(|(pid, birth)| ProcessId { pid, birth });
                if let Some((tracker, id)) = self.tracker.as_mut().zip(id) {
                    tracker.tree.introduce(id);
                }
                Ok(Some(pid))
            }
            Some(Report::Unspawnable(why)) => Err(why),
            Some(Report::Exited(_)) | None => Ok(None),
        }
    }

    async fn next_report(&mut self) -> Option<Report> {
        serde_json::from_str(&self.link.next_line().await.ok()??).ok()
    }

    /// Waits for the program's own process to end. Cancel safe.
    pub async fn wait_for_exit(&mut self) -> Fate {
        loop {
            if let Some(fate) = self.fate {
                return fate;
            }
            self.fate = match self.next_report().await {
                Some(Report::Exited(exit)) => Some(Fate::Exited(exit)),
                Some(Report::Spawned { .. } | Report::Unspawnable(_)) => None,
                None => {
                    // The program's descendants are noted before it sees its input closed, and exits.
                    let _ = self.tracker.as_mut().map(|tracker| tracker.scan());
                    Some(Fate::KeeperDied)
                }
            };
        }
    }

    /// Tells the keeper to end the tree, and returns the deadline for that.
    pub async fn begin_stop(&mut self, how: Stop) -> Instant {
        match how {
            Stop::Gently => drop(self.link.get_mut().shutdown().await),
            Stop::AtOnce => self.child.signal(Signal::TERM),
            Stop::By(signal) => self.child.signal(signal),
        }
        // Someone may have frozen the keeper.
        self.child.signal(Signal::CONT);
        Instant::now() + timeouts::whole_stop(self.stop_timeout)
    }

    /// Waits until the keeper has ended its tree. If the keeper dies or misses `deadline`, kills the tree directly.
    pub async fn finish(mut self, deadline: Instant) -> Fate {
        // A keeper exits successfully only after its last descendant has gone.
        let is_done = timeout_at(deadline, self.child.wait()).await == Ok(Exit::Status(0));
        self.child.signal(Signal::KILL);
        let _ = timeout(KILL_TIMEOUT, self.child.wait()).await;
        match &mut self.tracker {
            _ if is_done => {}
            Some(tracker) => tracker.kill().await,
            None => orphans::kill_adopted().await,
        }
        // A keeper that KILL has not ended still holds the socket open.
        timeout(KILL_TIMEOUT, self.wait_for_exit()).await.unwrap_or(Fate::KeeperDied)
    }

    /// [`Self::begin_stop`] and [`Self::finish`] in one.
    pub async fn stop(mut self, how: Stop) -> Exit {
        let deadline = self.begin_stop(how).await;
        self.finish(deadline).await.exit()
    }
}

fn agent_tag(spec: &mut LaunchSpec) -> String {
    spec.tag(AGENT_TAG_VARIABLE, &random::id())
}
