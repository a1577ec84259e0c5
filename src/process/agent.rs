//! An engine's hold on an agent's process tree, by way of a keeper of its own.
//!
//! An agent runs shell commands in sessions of their own, so they would outlive it if it were killed. As
//! for a tool, the keeper adopts them, and ends them when the agent exits or when we do. The agent joins
//! our process group, where a host that kills the engine expects it. The keeper stays outside, so that
//! it is left to clear up.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{
    Pid, Resource, Signal, {self},
};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::Child;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, timeout};

use super::keeper::{Exit, Launch, Report};
use super::tree::{
    Pipes, {self},
};
use super::{KILL_TIMEOUT, RECHECK, os};
use crate::mcp::json;

/// Not a tool's variable: the tree may also be part of a tool's, and must keep that tag too.
const TAG_VARIABLE: &str = "CHAT_LOOP_AGENT_TAG";
/// From TERM to KILL.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Program {
    pub command: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
}

/// Dropping it ends the tree, without waiting for that.
pub struct Agent {
    keeper: Child,
    link: Lines<BufReader<UnixStream>>,
    tag: String,
    pid: u32,
    exit: Option<Exit>,
}

#[derive(Clone, Copy)]
pub enum Stop {
    /// Its input is closed, so it gets a moment to exit by itself.
    Gently,
    AtOnce,
}

impl Agent {
    /// The keeper shares `lock`, and deletes `lock_path` when the tree has gone.
    pub async fn start(mut program: Program, lock: &File, lock_path: &Path) -> io::Result<(Self, Pipes)> {
        let tag = uuid::Uuid::new_v4().simple().to_string();
        program.env.insert(TAG_VARIABLE.into(), tag.clone());
        let launch = Launch {
            command: Some(program.command.into()),
            args: program.args,
            cwd: program.cwd.into(),
            env: program.env,
            reads_stdin: true,
            stop_timeout: STOP_TIMEOUT,
            marker: lock_path.into(),
            // SAFETY: it has no preconditions. It is 0 for a group that a container cannot see.
            group: unsafe { libc::getpgrp() },
            max_files: process::getrlimit(Resource::Nofile).current,
        };
        // If our starter ignored SIGCHLD, the keeper would be reaped behind our back and its pid reused.
        drop(signal(SignalKind::child())?);
        let (mut command, link, pipes) = tree::keeper_command(lock, false)?;
        command.process_group(0);
        let keeper = tokio::process::Command::from(command).spawn()?;
        let mut agent = Self { keeper, link: BufReader::new(link).lines(), tag, pid: 0, exit: None };
        agent.link.get_mut().write_all((json::text(&launch) + "\n").as_bytes()).await?;
        match agent.report().await {
            Some(Report::Spawned(pid)) => Ok((Self { pid, ..agent }, pipes)),
            Some(Report::Unspawnable(why)) => Err(io::Error::other(why)),
            _ => Err(io::Error::other("its keeper has died")),
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    async fn report(&mut self) -> Option<Report> {
        serde_json::from_str(&self.link.next_line().await.ok()??).ok()
    }

    /// Waits for the agent's own process to end. Cancel safe.
    pub async fn exit(&mut self) -> Exit {
        if let Some(exit) = self.exit {
            return exit;
        }
        let exit = match self.report().await {
            Some(Report::Exited(exit)) => exit,
            // That is what the death of its keeper does to it.
            _ => Exit::Signal(libc::SIGKILL),
        };
        *self.exit.insert(exit)
    }

    /// Returns once nothing is left of the tree.
    pub async fn stop(mut self, how: Stop) -> Exit {
        // There is a pid only while the keeper has not been reaped, so it is still its own.
        match (how, self.keeper.id().and_then(|id| Pid::from_raw(id.cast_signed()))) {
            (Stop::AtOnce, Some(keeper)) => drop(process::kill_process(keeper, Signal::TERM)),
            _ => drop(self.link.get_mut().shutdown().await),
        }
        let ended = timeout(tree::stop_deadline(STOP_TIMEOUT), self.keeper.wait()).await;
        // A keeper that has an exit code has seen its last descendant go.
        if !matches!(ended, Ok(Ok(status)) if status.code().is_some()) {
            let _ = timeout(KILL_TIMEOUT, self.keeper.kill()).await;
            kill_carriers(&self.tag).await;
        }
        self.exit().await
    }
}

async fn kill_carriers(tag: &str) {
    let give_up = Instant::now() + KILL_TIMEOUT;
    while let Some(left) = os::carriers(TAG_VARIABLE, tag).filter(|left| !left.is_empty())
        && Instant::now() < give_up
    {
        left.iter().for_each(|carrier| carrier.signal(Signal::KILL));
        sleep(RECHECK).await;
    }
}
