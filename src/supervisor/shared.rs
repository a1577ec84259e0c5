//! The processes that windows share under `run --share`.
//!
//! Such a process lives from its first window to its last. It has no entry and no lifecycle: the windows bring its
//! command, do its handshake, and ask for another after a crash.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use futures_util::future::join_all;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::timeout_at;

use super::headroom;
use super::mux::Mux;
use super::mux_driver::{self, MuxHandle};
use crate::control::protocol::{Reply, Sharing};
use crate::fault::{Code, Result};
use crate::io::connection::Connection;
use crate::os;
use crate::process::claim::Claim;
use crate::process::{Fate, KeeperHandle, Stop, out_of_resources};
use crate::server_id::ServerId;
use crate::server_log::ServerLog;
use crate::state_dir::StateDir;

enum Message {
    Join(Connection),
    /// The sender is dropped once the tree has gone.
    Stop(oneshot::Sender<()>),
}

/// The way to a task that runs one process after another for as long as windows ask.
type Task = mpsc::UnboundedSender<Message>;

/// By server and key.
#[derive(Clone, Default)]
pub struct SharedProcesses(Rc<RefCell<BTreeMap<(ServerId, String), Task>>>);

impl SharedProcesses {
    /// Connects a window to its process, which is started if there is none.
    pub fn join(&self, state: &StateDir, sharing: Sharing, mut window: Connection) {
        if sharing.confinement != os::confinement() {
            let message = "the supervisor runs in another namespace or sandbox, or with another umask";
            let hint = "To share the server, run `chatloop-tools shutdown` and start the client again.";
            return window.send(&Reply::Refused(Code::ManagerUnavailable.fault(message, hint)));
        }
        let name = (sharing.id.clone(), sharing.key.clone());
        let spawn = || {
            let (sender, messages) = mpsc::unbounded_channel();
            spawn_local(self.clone().serve(state.clone(), sharing, messages));
            sender
        };
        let _ = self.0.borrow_mut().entry(name).or_insert_with(spawn).send(Message::Join(window));
    }

    /// Stops the processes of one server, or of all, and returns when their trees have gone.
    pub async fn stop(&self, server: Option<&ServerId>) {
        let stop = |task: &Task| {
            let (done, gone) = oneshot::channel();
            let _ = task.send(Message::Stop(done));
            gone
        };
        let is_meant = |id: &ServerId| server.is_none_or(|server| server == id);
        let stops = Vec::from_iter(
            self.0.borrow().iter().filter(|((id, _), _)| is_meant(id)).map(|(_, task)| stop(task)),
        );
        join_all(stops).await;
    }

    async fn serve(self, state: StateDir, sharing: Sharing, mut messages: mpsc::UnboundedReceiver<Message>) {
        let log_folder = state.run_dir(&sharing.id);
        let folder = log_folder.join(format!("shared-{}", ServerId::like(&sharing.key, "")));
        while let Ok(message) = messages.try_recv() {
            let Message::Join(first) = message else { continue };
            let mut first = Some(first);
            let life = Life { sharing: &sharing, folder: &folder, log_folder: &log_folder };
            if let Err(fault) = life.live(&mut first, &mut messages).await {
                first.iter_mut().for_each(|window| window.send(&Reply::Refused(fault.clone())));
            }
        }
        // This fails if a marker is left, which the next process of this key then acts on.
        let _ = fs::remove_dir(folder);
        self.0.borrow_mut().remove(&(sharing.id, sharing.key));
    }
}

struct Life<'a> {
    sharing: &'a Sharing,
    /// Has the lock and the marker.
    folder: &'a Path,
    log_folder: &'a Path,
}

impl Life<'_> {
    /// Runs one process until its tree has gone. Takes `first` once the process is there.
    async fn live(
        &self,
        first: &mut Option<Connection>,
        messages: &mut mpsc::UnboundedReceiver<Message>,
    ) -> Result<()> {
        let Sharing { id, spec, secrets, .. } = self.sharing;
        let claim = Claim::take(id, self.folder, spec.stop_timeout).await?;
        // What has outlived both a supervisor and its keeper can serve no window.
        claim.vacate(spec.stop_timeout).await?;
        let (mut keeper, pipes) = KeeperHandle::for_server(&claim, spec.clone())?;
        let log = ServerLog::new(self.log_folder, secrets);
        let started = async {
            headroom::check(Code::StartFailed)?;
            let pid = keeper.launch().await.map_err(out_of_resources)?;
            let pid = pid.ok_or_else(|| out_of_resources(Fate::KeeperDied))?;
            // Nothing is awaited from here until the first window is attached, so it misses none of the output.
            let driver = mux_driver::spawn(Mux::for_windows(id, Instant::now()), pipes, log);
            Ok((driver.map_err(out_of_resources)?, pid))
        };
        let ((mux, readers), pid) = match started.await {
            Ok(started) => started,
            Err(fault) => {
                keeper.stop(Stop::AtOnce).await;
                return Err(fault);
            }
        };
        mux.attach_with(first.take().expect("it is taken once"), &Reply::Shared { pid, is_first: true });
        let stopper = attend(&mux, &mut keeper, pid, messages).await;
        let deadline = keeper.begin_stop(Stop::Gently).await;
        mux.close_input();
        let fate = timeout_at(deadline, keeper.wait_for_exit()).await.unwrap_or(Fate::KeeperDied);
        let how = if stopper.is_some() { "was stopped".into() } else { fate.to_string() };
        readers.finish(&how, fate.exit().code()).await;
        keeper.finish(deadline).await;
        Ok(())
    }
}

/// Lets further windows join until there is a cause to end the process. Returns who has ordered that, if anyone has.
async fn attend(
    mux: &MuxHandle,
    keeper: &mut KeeperHandle,
    pid: u32,
    messages: &mut mpsc::UnboundedReceiver<Message>,
) -> Option<oneshot::Sender<()>> {
    loop {
        tokio::select! {
            biased;
            _ = keeper.wait_for_exit() => return None,
            () = mux.pipe_closed() => return None,
            () = mux.last_client_left() => if mux.client_count() == 0 { return None },
            Some(message) = messages.recv() => match message {
                Message::Join(window) => mux.attach_with(window, &Reply::Shared { pid, is_first: false }),
                Message::Stop(done) => return Some(done),
            },
        }
    }
}
