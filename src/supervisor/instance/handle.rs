//! How commands, gateways and dependents reach an instance.
//!
//! A message is queued when its method is called, not when the returned future is awaited. So requests reach the
//! task in the order in which they were made.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio::time::timeout;

use crate::catalog::drift::Offer;
use crate::config::entry::Entry;
use crate::config::instance_id::InstanceId;
use crate::fault::{Code, Fault, Result};
use crate::process::claim::{self, Claim};
use crate::receipt::{Evidence, State};
use crate::supervisor::lifecycle::{Goal, Lifecycle, Reply, Status, StopKind, idle_limit};
use crate::supervisor::plan::LaunchPlan;
use crate::supervisor::run::{McpService, Report, RunState};
use crate::supervisor::steady::{Busy, Steady};

/// The reply comes with the view of the moment when it was given.
pub type ReplySender = oneshot::Sender<Result<(Reply, View)>>;

pub enum PlanSource {
    /// A plan, or the reason why the caller may not launch the process.
    Known(Result<Arc<LaunchPlan>>),
    /// Awaited only if the request comes to launch a process.
    Lazy(LocalBoxFuture<'static, Result<Arc<LaunchPlan>>>),
}

pub enum InstanceMessage {
    Request(Goal, PlanSource, ReplySender),
    Stop(StopKind, ReplySender),
    Release(InstanceId, ReplySender),
    /// With the entry's new limit on idleness.
    Edited(Option<Duration>),
    /// The sender is dropped once the drift is cleared.
    Pinned(oneshot::Sender<()>),
    Report(Report),
}

/// A reload waits for each message that is queued.
pub type Queue = mpsc::UnboundedSender<(InstanceMessage, Busy)>;

/// An instance as a reload hands it over.
#[derive(Serialize, Deserialize)]
pub struct InstanceState {
    pub lifecycle: Rc<RefCell<Lifecycle>>,
    pub run: Option<RunState>,
}

/// What anyone may see of an instance without asking its task.
#[derive(Clone)]
pub struct View {
    pub status: Status,
    /// Set while an MCP server is running.
    pub service: Option<Rc<McpService>>,
}

pub struct InstanceHandle {
    pub id: InstanceId,
    /// Where the instance's lock, marker and log are.
    pub folder: PathBuf,
    messages: Queue,
    view: watch::Receiver<View>,
    /// Only the task changes it.
    lifecycle: Rc<RefCell<Lifecycle>>,
    run: Rc<Steady<RunState>>,
    surveying: Mutex<()>,
    /// Why the latest survey has had to leave the marker.
    leftovers: RefCell<Option<Fault>>,
}

impl InstanceHandle {
    pub(super) fn new(
        folder: PathBuf,
        messages: Queue,
        view: watch::Receiver<View>,
        lifecycle: Rc<RefCell<Lifecycle>>,
        run: Rc<Steady<RunState>>,
    ) -> Self {
        let id = lifecycle.borrow().id().clone();
        Self {
            id,
            folder,
            messages,
            view,
            lifecycle,
            run,
            surveying: Mutex::default(),
            leftovers: RefCell::default(),
        }
    }

    /// Whether [`Self::state`] says all that there is to the instance, provided that no message is queued.
    pub fn is_steady(&self) -> bool {
        self.lifecycle.borrow().is_settled()
            && (self.status().state != State::Running || self.run.is_steady())
    }

    pub fn state(&self) -> InstanceState {
        InstanceState { lifecycle: self.lifecycle.clone(), run: self.run.state() }
    }

    /// The instance as this supervisor knows it.
    pub fn view(&self) -> View {
        self.view.borrow().clone()
    }

    pub fn status(&self) -> Status {
        self.view.borrow().status.clone()
    }

    /// Looks for the processes that an earlier supervisor may have left, and removes their marker if there are none.
    pub async fn survey(&self) {
        let _one_at_a_time = self.surveying.lock().await;
        if !self.status().state.is_active()
            && claim::is_marked(&self.folder)
            && let Ok(Some(claim)) = Claim::try_take(&self.id.server, &self.folder)
        {
            self.leftovers.replace(claim.check_vacant().await.err());
        }
    }

    /// As [`Self::status`], with what an earlier supervisor has left as of the latest [`Self::survey`].
    pub fn observe(&self) -> Status {
        let status = self.status();
        if status.state.is_active() || !claim::is_marked(&self.folder) {
            self.leftovers.take();
            return status;
        }
        let error = match Claim::try_take(&self.id.server, &self.folder) {
            // Unless the lock is a survey's own.
            Ok(None) if self.surveying.try_lock().is_ok() => {
                return Status::new(State::Stopping, Evidence::KeeperLock);
            }
            Ok(_) => self.leftovers.borrow().clone().or(status.error),
            Err(fault) => Some(fault),
        };
        Status { error, ..Status::new(State::Unknown, Evidence::OwnerMarker) }
    }

    /// Resolves when the process is ready. With a `dependent`, the process runs until that releases it.
    pub fn start(
        &self,
        plan: PlanSource,
        dependent: Option<InstanceId>,
    ) -> impl Future<Output = Result<Reply>> + use<> {
        let request = self.send(|reply| InstanceMessage::Request(Goal::Start { dependent }, plan, reply));
        request.map(|outcome| Ok(outcome?.0))
    }

    /// Resolves when a new process is ready.
    pub fn restart(&self, plan: PlanSource) -> impl Future<Output = Result<()>> + use<> {
        self.send(|reply| InstanceMessage::Request(Goal::Restart, plan, reply))
            .map(|outcome| outcome.map(drop))
    }

    /// The service, with the plan that its process was started by.
    pub async fn attach(&self, plan: PlanSource) -> Result<(Rc<McpService>, Arc<LaunchPlan>)> {
        let (_, view) = self.send(|reply| InstanceMessage::Request(Goal::Attach, plan, reply)).await?;
        view.service.zip(view.status.plan).ok_or_else(|| Fault::not_running(&self.id.server))
    }

    /// What the server offers now, asked of its running process or of one that is started for the purpose.
    pub async fn inspect(&self, plan: PlanSource) -> Result<Offer> {
        let id = &self.id.server;
        let (reply, view) = self.send(|reply| InstanceMessage::Request(Goal::Inspect, plan, reply)).await?;
        if let Reply::Inspected(offer) = reply {
            return Ok(*offer);
        }
        let (service, plan) = view.service.zip(view.status.plan).ok_or_else(|| Fault::not_running(id))?;
        let offer = timeout(plan.entry.start_timeout.0, service.lister.everything()).await;
        offer.ok().and_then(Result::ok).ok_or_else(|| {
            let hint = format!("Run `chatloop-tools stop {id}`, and try again.");
            Code::ToolUnavailable.fault(format!("{id} did not list its tools"), hint)
        })
    }

    /// Resolves when the whole tree has gone, and so have the servers that ran only for this one.
    pub fn stop(&self, kind: StopKind) -> impl Future<Output = Result<()>> + use<> {
        self.send(|reply| InstanceMessage::Stop(kind, reply)).map(|outcome| outcome.map(drop))
    }

    pub(super) fn release(&self, dependent: InstanceId) -> impl Future<Output = ()> + use<> {
        self.send(|reply| InstanceMessage::Release(dependent, reply)).map(drop)
    }

    /// Hands over the settings that apply to a running process.
    pub fn edited(&self, entry: &Entry) {
        self.post(InstanceMessage::Edited(idle_limit(entry)));
    }

    /// Tells the instance that its snapshot is now what it offers.
    pub async fn pinned(&self) {
        let (done, cleared) = oneshot::channel();
        self.post(InstanceMessage::Pinned(done));
        let _ = cleared.await;
    }

    fn post(&self, message: InstanceMessage) {
        let _ = self.messages.send((message, Busy::begin()));
    }

    fn send(
        &self,
        message: impl FnOnce(ReplySender) -> InstanceMessage,
    ) -> LocalBoxFuture<'static, Result<(Reply, View)>> {
        let (reply, replied) = oneshot::channel();
        self.post(message(reply));
        Box::pin(async { replied.await.map_err(|_| Fault::shutting_down())? })
    }
}
