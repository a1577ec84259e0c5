//! One process that a tool may have: a task that owns its state, and the handle that gives it orders.
//!
//! An order is queued when its method is called, not when the future is awaited. So two calls in a row
//! reach the task with nothing between them, which is what makes a restart one step.

mod machine;
mod phase;
mod reports;
mod wishes;

use std::rc::Rc;

use tokio::sync::{mpsc, oneshot, watch};

use super::plan::{Name, Plan};
use super::relay::Peer;
use super::run::{Report, Service};
use crate::catalog::listing::Listing;
use crate::config::entry::Entry;
use crate::fault::{Code, Fault, Result};
use crate::process::claim::{self, Claim};
use crate::receipt::{Evidence, State};
use crate::state_dir::StateDir;

type ReplyTo<T> = oneshot::Sender<Result<T>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Halt {
    Stop,
    /// Also drops a marker that cannot be checked.
    Forget,
    /// A start follows, so those who wait for one go on waiting, and what it needs stays up.
    Restart,
}

/// An order that is answered once the process is ready, or has failed to be.
enum Wish {
    /// `led` once this is the order that launched the process.
    Start {
        plan: Rc<Plan>,
        dependent: Option<Name>,
        led: bool,
        reply: ReplyTo<bool>,
    },
    /// Without a plan, the reason why this caller may not start it.
    Attach {
        plan: Result<Rc<Plan>>,
        reply: ReplyTo<Peer>,
    },
    Inspect {
        plan: Result<Rc<Plan>>,
        reply: ReplyTo<Listing>,
    },
}

enum InstanceMessage {
    Wish(Wish),
    Halt(Halt, ReplyTo<()>),
    /// A dependent no longer needs it.
    Release(Name, ReplyTo<()>),
    Edited(Box<Entry>),
    Report(Report),
}

/// What anyone may see of an instance without asking its task.
#[derive(Clone)]
pub struct View {
    pub state: State,
    pub pid: Option<u32>,
    pub evidence: Evidence,
    pub error: Option<Fault>,
    /// What it serves under. A trial has none.
    pub plan: Option<Rc<Plan>>,
    pub service: Option<Service>,
}

impl View {
    pub fn clients(&self) -> Option<usize> {
        if let Some(Service::Mcp(peer, _)) = &self.service { Some(peer.clients()) } else { None }
    }

    pub fn of(state: State, evidence: Evidence) -> Self {
        Self { state, pid: None, evidence, error: None, plan: None, service: None }
    }
}

pub struct Handle {
    pub name: Name,
    state: StateDir,
    orders: mpsc::UnboundedSender<InstanceMessage>,
    view: watch::Receiver<View>,
}

impl Handle {
    pub fn spawn(state: &StateDir, name: Name) -> Rc<Self> {
        let (orders, inbox) = mpsc::unbounded_channel();
        let (shown, view) = watch::channel(View::of(State::Stopped, Evidence::NoProcess));
        tokio::task::spawn_local(machine::run(state.clone(), name.clone(), orders.downgrade(), inbox, shown));
        Rc::new(Self { name, state: state.clone(), orders, view })
    }

    /// As far as this supervisor knows.
    pub fn view(&self) -> View {
        self.view.borrow().clone()
    }

    /// As [`Self::view`], with a look at what an earlier supervisor may have left.
    pub fn observe(&self) -> View {
        let (view, folder) = (self.view(), self.name.folder(&self.state));
        if !matches!(view.state, State::Stopped | State::Failed) || !claim::marker_path(&folder).exists() {
            return view;
        }
        match Claim::try_take(&self.name.id, &folder)
            .and_then(|claim| claim.map(|c| c.check_vacant()).transpose())
        {
            Ok(Some(())) => view,
            Ok(None) => View::of(State::Stopping, Evidence::KeeperLock),
            Err(fault) => View { error: Some(fault), ..View::of(State::Unknown, Evidence::OwnerMarker) },
        }
    }

    fn order<T, F: FnOnce(ReplyTo<T>) -> InstanceMessage>(
        &self,
        order: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (reply, replied) = oneshot::channel();
        let _ = self.orders.send(order(reply));
        let gone = || Code::ManagerUnavailable.fault("the supervisor is shutting down", "Try again.");
        async move { replied.await.map_err(|_| gone())? }
    }

    /// Whether it was this order that started the process.
    pub fn start(&self, plan: Rc<Plan>) -> impl Future<Output = Result<bool>> + use<> {
        self.order(|reply| InstanceMessage::Wish(Wish::Start { plan, dependent: None, led: false, reply }))
    }

    /// Keeps it running until `dependent` releases it.
    pub fn start_for(&self, dependent: &Name, plan: Rc<Plan>) -> impl Future<Output = Result<bool>> + use<> {
        let dependent = Some(dependent.clone());
        self.order(|reply| InstanceMessage::Wish(Wish::Start { plan, dependent, led: false, reply }))
    }

    fn release(&self, dependent: Name) -> impl Future<Output = Result<()>> + use<> {
        self.order(|reply| InstanceMessage::Release(dependent, reply))
    }

    pub fn attach(&self, plan: Result<Rc<Plan>>) -> impl Future<Output = Result<Peer>> + use<> {
        self.order(|reply| InstanceMessage::Wish(Wish::Attach { plan, reply }))
    }

    /// What it offers now: asked of the running process, or of one that is started for the purpose.
    pub fn inspect(&self, plan: Result<Rc<Plan>>) -> impl Future<Output = Result<Listing>> + use<> {
        self.order(|reply| InstanceMessage::Wish(Wish::Inspect { plan, reply }))
    }

    /// Resolves when its whole tree has gone, and those of the tools that ran only for it.
    pub fn halt(&self, halt: Halt) -> impl Future<Output = Result<()>> + use<> {
        self.order(move |reply| InstanceMessage::Halt(halt, reply))
    }

    /// Hands over the settings that apply to a running process.
    pub fn edited(&self, entry: &Entry) {
        let _ = self.orders.send(InstanceMessage::Edited(entry.clone().into()));
    }

    /// Its snapshot is now what it offers.
    pub async fn pinned(&self) {
        let mut view = self.view.clone();
        view.mark_unchanged();
        let _ = self.orders.send(InstanceMessage::Report(Report::Drift(None)));
        let _ = view.changed().await;
    }
}
