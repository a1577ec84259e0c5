//! One life of a private process: a server that this window starts itself, under a keeper.

use std::fmt::Display;
use std::io;

use tokio::sync::oneshot;

use super::event::{self, Event};
use super::link::Link;
use super::log::{Copier, Log};
use crate::control::frame::Ending;
use crate::process::{CANNOT_RUN, Fate, KeeperHandle, LaunchSpec, Stop};
use crate::stderr;

/// Returns when the server's tree has gone.
pub async fn live(spec: LaunchSpec, log: Log, events: &event::Sender, stop: oneshot::Receiver<Stop>) {
    let (mut keeper, link, copier) = match spawn(spec, &log).await {
        Ok(spawned) => spawned,
        Err(error) => return report_failure(error, events),
    };
    let _ = events.send(Event::Started(link.into()));
    let how = tokio::select! {
        _ = keeper.wait_for_exit() => Stop::Gently,
        how = stop => how.unwrap_or(Stop::Gently),
    };
    let deadline = keeper.begin_stop(how).await;
    let fate = tokio::time::timeout_at(deadline, keeper.wait_for_exit()).await.unwrap_or(Fate::KeeperDied);
    let report = async {
        copier.finish().await;
        let _ = events.send(Event::Exited(Ending {
            how: fate.to_string(),
            code: fate.exit().code(),
            last_output: log.tail(),
        }));
    };
    tokio::join!(report, keeper.finish(deadline));
}

/// Ends a life in which no process has started.
pub fn report_failure(why: impl Display, events: &event::Sender) {
    let how = format!("could not be started: {why}");
    stderr::log(format!("chatloop-tools: the server {how}"));
    let _ = events.send(Event::Exited(Ending { how, code: CANNOT_RUN, last_output: String::new() }));
}

async fn spawn(spec: LaunchSpec, log: &Log) -> io::Result<(KeeperHandle, Link, Copier)> {
    let (mut keeper, pipes) = KeeperHandle::for_private(spec)?;
    let connect = async {
        let copier = Copier::spawn(pipes.stderr, Some(log.clone()))?;
        let pid = keeper
            .launch()
            .await
            .map_err(io::Error::other)?
            .ok_or(io::Error::other("its keeper has died"))?;
        Ok((Link::private(pid, pipes.stdin, pipes.stdout)?, copier))
    };
    match connect.await {
        Ok((link, copier)) => Ok((keeper, link, copier)),
        Err(error) => {
            keeper.stop(Stop::AtOnce).await;
            Err(error)
        }
    }
}
