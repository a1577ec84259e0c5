//! The table of instances: which instance serves whom, and who may start one.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::{fs, io};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::instance::{self, FindNeed, InstanceHandle, InstanceState, PlanSource};
use super::ledger::{Ledger, Unwritten};
use super::lifecycle::{Purpose, StopKind};
use super::mux_driver::MuxHandle;
use super::plan::LaunchPlan;
use super::planner::Planner;
use super::shared::{SharedProcesses, SharedState};
use super::steady::Busy;
use crate::catalog::listing::Resources;
use crate::config::caller::Caller;
use crate::config::entry::{Entry, Share, Start};
use crate::config::instance_id::{InstanceId, Scope};
use crate::config::store;
use crate::fault::{Code, Fault, Result};
use crate::process::claim::is_marked;
use crate::receipt::State;
use crate::secret_store;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// How many folders of ended instances a server keeps, for their logs.
const MAX_ENDED_FOLDERS: usize = 32;

pub struct InstanceTable {
    pub state: StateDir,
    /// `None` in a command that runs without a supervisor.
    pub manager_pid: Option<u32>,
    pub ledger: Ledger,
    pub shared: SharedProcesses,
    instances: RefCell<BTreeMap<InstanceId, Rc<InstanceHandle>>>,
    /// The manual per-project and per-client servers that have been started. A call may start their instances.
    armed: RefCell<BTreeSet<ServerId>>,
    is_closing: watch::Sender<bool>,
}

/// The table as a reload hands it over.
#[derive(Serialize, Deserialize)]
pub struct TableState {
    instances: Vec<InstanceState>,
    armed: BTreeSet<ServerId>,
    shared: Vec<SharedState>,
    unwritten_requests: VecDeque<Unwritten>,
}

impl InstanceTable {
    pub fn new(state: StateDir, manager_pid: Option<u32>) -> Rc<Self> {
        Rc::new(Self {
            state,
            manager_pid,
            ledger: Ledger::default(),
            shared: SharedProcesses::default(),
            instances: RefCell::default(),
            armed: RefCell::default(),
            is_closing: watch::Sender::new(false),
        })
    }

    /// `None` while anything is under way that a reload must wait for.
    pub fn state(&self) -> Option<TableState> {
        let all = self.all();
        let is_steady = !Busy::is_anyone() && all.iter().all(|it| it.is_steady()) && self.shared.are_steady();
        is_steady.then(|| TableState {
            instances: all.iter().map(|instance| instance.state()).collect(),
            armed: self.armed.borrow().clone(),
            shared: self.shared.states(),
            unwritten_requests: self.ledger.unwritten.borrow().clone(),
        })
    }

    /// Fills a new table with what a reload has handed over.
    pub fn resume(self: &Rc<Self>, state: TableState) -> io::Result<()> {
        self.armed.replace(state.armed);
        self.ledger.unwritten.replace(state.unwritten_requests);
        for instance in state.instances {
            let instance = instance::resume(&self.state, instance, self.find_need())?;
            self.instances.borrow_mut().insert(instance.id.clone(), instance.into());
        }
        state.shared.into_iter().try_for_each(|process| self.shared.resume(&self.state, process))
    }

    fn find_need(self: &Rc<Self>) -> FindNeed {
        let table = self.clone();
        Rc::new(move |need| table.instance(InstanceId::shared(need)))
    }

    /// From now on no plan is made, so nothing new starts.
    pub fn close(&self) {
        self.is_closing.send_replace(true);
    }

    pub fn is_closing(&self) -> bool {
        *self.is_closing.borrow()
    }

    /// Resolves once [`Self::close`] has been called.
    pub async fn closed(&self) {
        let _ = self.is_closing.subscribe().wait_for(|&is_closing| is_closing).await;
    }

    pub fn arm(&self, server: &ServerId) {
        self.armed.borrow_mut().insert(server.clone());
    }

    /// The instance with this id, which is made if there is none.
    pub fn instance(self: &Rc<Self>, id: InstanceId) -> Rc<InstanceHandle> {
        let spawn = |id: &InstanceId| Rc::new(instance::spawn(&self.state, id.clone(), self.find_need()));
        self.instances.borrow_mut().entry(id).or_insert_with_key(spawn).clone()
    }

    /// The instance that serves `caller`. A server that runs stays shared as it was when it started.
    pub fn instance_for(
        self: &Rc<Self>,
        server: &ServerId,
        entry: &Entry,
        caller: &Caller,
    ) -> Rc<InstanceHandle> {
        self.forget_ended(server);
        let serving = self
            .all()
            .into_iter()
            .find(|it| it.id.server == *server && it.status().purpose == Some(Purpose::Serve));
        let share = serving.map_or(entry.share, |instance| instance.id.share());
        self.instance(InstanceId::serving(server, share, &caller.client, &caller.cwd))
    }

    /// A server's instances, with those that only an earlier supervisor's marker tells of.
    pub fn instances_of(self: &Rc<Self>, server: &ServerId) -> Vec<Rc<InstanceHandle>> {
        let keyed =
            state_dir::names_in(&self.state.instances(server)).map(|key| InstanceId::from_key(server, key));
        for id in keyed.chain([InstanceId::shared(server)]) {
            if is_marked(&self.state.instance(server, id.key())) {
                self.instance(id);
            }
        }
        self.all().into_iter().filter(|instance| instance.id.server == *server).collect()
    }

    pub fn all(&self) -> Vec<Rc<InstanceHandle>> {
        self.instances.borrow().values().cloned().collect()
    }

    /// Every server that is registered, or that has a process although it is not.
    pub fn servers(self: &Rc<Self>) -> BTreeSet<ServerId> {
        let with_folder = state_dir::names_in(&self.state.server_dirs()).filter_map(|name| name.parse().ok());
        let with_instance = self.all().into_iter().map(|instance| instance.id.server.clone());
        let mut servers = store::ids(&self.state);
        servers.extend(with_folder.chain(with_instance).filter(|server| self.is_active(server)));
        servers
    }

    /// Brings up to date what [`InstanceHandle::observe`] says of the instances of one server, or of all.
    pub async fn survey(self: &Rc<Self>, server: Option<&ServerId>) {
        for server in server.map_or_else(|| self.servers(), |server| BTreeSet::from([server.clone()])) {
            for instance in self.instances_of(&server) {
                instance.survey().await;
            }
        }
    }

    pub fn is_active(self: &Rc<Self>, server: &ServerId) -> bool {
        self.instances_of(server).iter().any(|instance| instance.observe().state.is_active())
    }

    pub fn starts_on_call(&self, server: &ServerId, entry: &Entry) -> bool {
        match entry.start {
            Start::OnDemand => {
                entry.enabled && !entry.is_plain_process() && !self.state.hold(server).exists()
            }
            Start::Manual => self.armed.borrow().contains(server),
        }
    }

    /// Makes a launch plan, once the returned future is awaited.
    pub fn plan(
        self: &Rc<Self>,
        id: &InstanceId,
        entry: &Entry,
        caller: &Caller,
    ) -> impl Future<Output = Result<Arc<LaunchPlan>>> + use<> {
        let table = self.clone();
        let server = id.server.clone();
        let entry = Entry { share: id.share(), ..entry.clone() };
        let caller = caller.clone();
        async move {
            let shared = table.all().into_iter().filter(|instance| instance.id.scope == Scope::All);
            let running = shared.filter_map(|it| Some((it.id.server.clone(), it.status().plan?))).collect();
            let (state, env) = (table.state.clone(), caller.env.clone());
            let plan = secret_store::resolving(&table.state, &env, move |look_up| {
                Planner { look_up, state, caller, running }.plan(&[], &server, entry)
            })
            .await;
            if table.is_closing() { Err(Fault::shutting_down()) } else { plan }
        }
    }

    /// As [`Self::plan`], for a request that may find the process running and then needs no plan.
    pub fn lazy_plan(self: &Rc<Self>, id: &InstanceId, entry: &Entry, caller: &Caller) -> PlanSource {
        PlanSource::Lazy(Box::pin(self.plan(id, entry, caller)))
    }

    /// The mux of the process that serves `caller`. A passive caller starts no on-demand server.
    pub async fn attach(
        self: &Rc<Self>,
        server: &ServerId,
        is_passive: bool,
        caller: &Caller,
    ) -> Result<MuxHandle> {
        let entry = store::load_enabled(&self.state, server)?;
        let instance = self.instance_for(server, &entry, caller);
        let plan = if self.starts_on_call(server, &entry) && !(is_passive && entry.start == Start::OnDemand) {
            self.lazy_plan(&instance.id, &entry, caller)
        } else {
            PlanSource::Known(Err(Fault::not_running(server)))
        };
        let (service, plan) = instance.attach(plan).await?;
        plan.borrowed.check(server, &caller.env)?;
        Ok(service.mux.clone())
    }

    /// Stops every instance of a server, and disarms it.
    pub async fn stop(self: &Rc<Self>, server: &ServerId, kind: StopKind) -> Result<()> {
        self.armed.borrow_mut().remove(server);
        let stop = async |instance: Rc<InstanceHandle>| {
            instance.stop(kind).await?;
            // That may only have cut a start short, which does not end what an earlier supervisor has left.
            let has_leftovers = is_marked(&instance.folder) && !instance.status().state.is_active();
            if has_leftovers { instance.stop(kind).await } else { Ok(()) }
        };
        join_all(self.instances_of(server).into_iter().map(stop)).await.into_iter().collect()
    }

    pub fn stop_inspections(self: &Rc<Self>, server: &ServerId) {
        for instance in self.instances_of(server) {
            if instance.status().purpose == Some(Purpose::Inspect) {
                drop(instance.stop(StopKind::Stop));
            }
        }
    }

    /// The resources of the running servers that serve `caller`.
    pub async fn live_resources(&self, caller: &Caller) -> BTreeMap<ServerId, Resources> {
        let fetch = async |instance: Rc<InstanceHandle>| {
            let id = &instance.id;
            let is_callers = *id == InstanceId::serving(&id.server, id.share(), &caller.client, &caller.cwd);
            let view = instance.view();
            let service = view.service.filter(|_| is_callers)?;
            view.status.plan?.borrowed.check(&id.server, &caller.env).ok()?;
            Some((id.server.clone(), service.resources.current(service.mux.callers() > 0).await))
        };
        join_all(self.all().into_iter().map(fetch)).await.into_iter().flatten().collect()
    }

    /// Applies edited entries to what runs. A broken entry changes nothing until it is fixed.
    pub fn apply_edits(&self) {
        for instance in self.all().iter().filter(|instance| instance.status().purpose == Some(Purpose::Serve))
        {
            match store::load_enabled(&self.state, &instance.id.server) {
                Ok(entry) => instance.edited(&entry),
                Err(Fault { code: Code::UnknownTool | Code::DisabledTool, .. }) => {
                    drop(instance.stop(StopKind::Stop))
                }
                Err(_) => {}
            }
        }
    }

    /// Drops the ended instances of projects and clients, and the oldest folders of this server's.
    fn forget_ended(self: &Rc<Self>, server: &ServerId) {
        self.instances.borrow_mut().retain(|id, instance| {
            let state = instance.status().state;
            // A project's failed instance is kept, because it holds the count of crashes for the project's next call.
            let is_needed = state.is_active() || state == State::Failed && id.share() == Share::Project;
            id.scope == Scope::All || is_needed || Rc::strong_count(instance) > 1
        });
        let in_use = self.instances_of(server);
        for folder in state_dir::all_but_newest(&self.state.instances(server), MAX_ENDED_FOLDERS) {
            if in_use.iter().all(|instance| instance.folder != folder) {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }
}
