//! The processes that windows share under `run --share`.
//!
//! Such a process lives from its first window to its last. It has no entry and no lifecycle: the windows bring its
//! command, do its handshake, and ask for another after a crash.

mod process;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::{fs, io};

use futures_util::future::join_all;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;

pub use self::process::SharedState;
use self::process::{Inbox, Message, Process};
use super::steady::{Busy, Steady};
use crate::control::protocol::{Reply, Sharing};
use crate::fault::Code;
use crate::io::connection::Connection;
use crate::os;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// The way to a task that runs one process after another for as long as windows ask.
struct Task {
    messages: mpsc::UnboundedSender<(Message, Busy)>,
    steady: Rc<Steady<SharedState>>,
}

impl Task {
    fn post(&self, message: Message) {
        let _ = self.messages.send((message, Busy::begin()));
    }
}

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
        let name = name_of(&sharing);
        let spawn = || self.spawn(state, sharing.into(), None);
        self.0.borrow_mut().entry(name).or_insert_with(spawn).post(Message::Join(window));
    }

    /// Stops the processes of one server, or of all, and returns when their trees have gone.
    pub async fn stop(&self, server: Option<&ServerId>) {
        let stop = |task: &Task| {
            let (done, gone) = oneshot::channel();
            task.post(Message::Stop(done));
            gone
        };
        let is_meant = |id: &ServerId| server.is_none_or(|server| server == id);
        let stops = Vec::from_iter(
            self.0.borrow().iter().filter(|((id, _), _)| is_meant(id)).map(|(_, task)| stop(task)),
        );
        join_all(stops).await;
    }

    /// Whether none is starting or stopping.
    pub fn are_steady(&self) -> bool {
        self.0.borrow().values().all(|task| task.steady.is_steady())
    }

    pub fn states(&self) -> Vec<SharedState> {
        self.0.borrow().values().filter_map(|task| task.steady.state()).collect()
    }

    pub fn resume(&self, state: &StateDir, handed_over: SharedState) -> io::Result<()> {
        let process = Process::resume(state, handed_over)?;
        let sharing = process.sharing.clone();
        self.0.borrow_mut().insert(name_of(&sharing), self.spawn(state, sharing, Some(process)));
        Ok(())
    }

    fn spawn(&self, state: &StateDir, sharing: Rc<Sharing>, running: Option<Process>) -> Task {
        let (messages, inbox) = mpsc::unbounded_channel();
        let steady = Steady::new();
        spawn_local(self.clone().serve(state.clone(), sharing, running, inbox, steady.clone()));
        Task { messages, steady }
    }

    async fn serve(
        self,
        state: StateDir,
        sharing: Rc<Sharing>,
        running: Option<Process>,
        mut inbox: Inbox,
        steady: Rc<Steady<SharedState>>,
    ) {
        if let Some(process) = running {
            process.live(&mut inbox, &steady).await;
        }
        while let Ok(message) = inbox.try_recv().map(|(message, _)| message) {
            let Message::Join(mut first) = message else { continue };
            match Process::start(&state, sharing.clone()).await {
                Ok(process) => {
                    process.attach(first, true);
                    process.live(&mut inbox, &steady).await;
                }
                Err(fault) => first.send(&Reply::Refused(fault)),
            }
        }
        // This fails if a marker is left, which the next process of this key then acts on.
        let _ = fs::remove_dir(process::folder(&state, &sharing));
        self.0.borrow_mut().remove(&name_of(&sharing));
    }
}

fn name_of(sharing: &Sharing) -> (ServerId, String) {
    (sharing.id.clone(), sharing.key.clone())
}
