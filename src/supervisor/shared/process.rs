//! One process that windows share, from its start until its tree has gone.

use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout_at;

use crate::control::protocol::{Reply, Sharing};
use crate::fault::{Code, Result};
use crate::io::Descriptor;
use crate::io::connection::Connection;
use crate::process::claim::Claim;
use crate::process::{Fate, KeeperHandle, KeeperState, Stop, out_of_resources};
use crate::server_id::ServerId;
use crate::server_log::ServerLog;
use crate::state_dir::StateDir;
use crate::supervisor::headroom;
use crate::supervisor::mux::Mux;
use crate::supervisor::mux_driver::{MuxHandle, MuxState};
use crate::supervisor::steady::{Busy, Steady};

pub enum Message {
    Join(Connection),
    /// The sender is dropped once the tree has gone.
    Stop(oneshot::Sender<()>),
}

pub type Inbox = mpsc::UnboundedReceiver<(Message, Busy)>;

pub struct Process {
    pub sharing: Rc<Sharing>,
    claim: Claim,
    keeper: KeeperHandle,
    pid: u32,
    mux: MuxHandle,
}

/// A shared process as a reload hands it over.
#[derive(Serialize, Deserialize)]
pub struct SharedState {
    sharing: Rc<Sharing>,
    claim: Descriptor,
    keeper: KeeperState,
    pid: u32,
    mux: MuxState,
}

/// Where the lock and the marker are.
pub fn folder(state: &StateDir, sharing: &Sharing) -> PathBuf {
    state.run_dir(&sharing.id).join(format!("shared-{}", ServerId::like(&sharing.key, "")))
}

fn log(state: &StateDir, sharing: &Sharing) -> ServerLog {
    ServerLog::new(&state.run_dir(&sharing.id), &sharing.secrets).explaining(sharing.spec.policy().as_ref())
}

impl Process {
    /// The first window misses none of the output if it is attached before anything else is awaited.
    pub async fn start(state: &StateDir, sharing: Rc<Sharing>) -> Result<Self> {
        let Sharing { id, spec, .. } = &*sharing;
        let claim = Claim::take(id, &folder(state, &sharing), spec.stop_timeout).await?;
        // What has outlived both a supervisor and its keeper can serve no window.
        claim.vacate(spec.stop_timeout).await?;
        let (mut keeper, pipes) = KeeperHandle::for_server(&claim, spec.clone())?;
        let started = async {
            headroom::check(Code::StartFailed)?;
            let pid = keeper.launch().await.map_err(out_of_resources)?;
            let pid = pid.ok_or_else(|| out_of_resources(Fate::KeeperDied))?;
            let mux = MuxHandle::spawn(Mux::for_windows(id, Instant::now()), pipes, log(state, &sharing));
            Ok((mux.map_err(out_of_resources)?, pid))
        };
        match started.await {
            Ok((mux, pid)) => Ok(Self { sharing, claim, keeper, pid, mux }),
            Err(fault) => {
                keeper.stop(Stop::AtOnce).await;
                Err(fault)
            }
        }
    }

    pub fn resume(
        state: &StateDir,
        SharedState { sharing, claim, keeper, pid, mux }: SharedState,
    ) -> io::Result<Self> {
        Ok(Self {
            claim: Claim::resume(&sharing.id, &folder(state, &sharing), claim)?,
            keeper: KeeperHandle::resume(keeper)?,
            mux: MuxHandle::resume(mux, log(state, &sharing))?,
            pid,
            sharing,
        })
    }

    pub fn attach(&self, window: Connection, is_first: bool) {
        self.mux.attach_with(window, &Reply::Shared { pid: self.pid, is_first });
    }

    /// Serves windows, and returns when the tree has gone.
    pub async fn live(mut self, inbox: &mut Inbox, steady: &Steady<SharedState>) {
        let (sharing, pid, mux) = (self.sharing.clone(), self.pid, self.mux.clone());
        let (claim, keeper) = (self.claim.state(), self.keeper.state());
        let describe = move || SharedState {
            sharing: sharing.clone(),
            claim,
            keeper: keeper.clone(),
            pid,
            mux: mux.state(),
        };
        let stopper = steady.during(describe, self.attend(inbox)).await;
        let deadline = self.keeper.begin_stop(Stop::Gently).await;
        self.mux.close_input();
        let fate = timeout_at(deadline, self.keeper.wait_for_exit()).await.unwrap_or(Fate::KeeperDied);
        let how = if stopper.is_some() { "was stopped".into() } else { fate.to_string() };
        self.mux.finish(&how, fate.exit().code());
        self.keeper.finish(deadline).await;
    }

    /// Lets further windows join until there is a cause to end the process. Returns who has ordered that, if anyone has.
    async fn attend(&mut self, inbox: &mut Inbox) -> Option<oneshot::Sender<()>> {
        loop {
            tokio::select! {
                biased;
                _ = self.keeper.wait_for_exit() => return None,
                () = self.mux.pipe_closed() => return None,
                () = self.mux.last_client_left() => if self.mux.client_count() == 0 { return None },
                Some((message, _busy)) = inbox.recv() => match message {
                    Message::Join(window) => self.attach(window, false),
                    Message::Stop(done) => return Some(done),
                },
            }
        }
    }
}
