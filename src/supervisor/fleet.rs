//! The table of tools: which instances each has, and who may start them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::rc::Rc;

use futures_util::future::join_all;
use tokio::sync::watch;

use super::instance::{Halt, Handle, View};
use super::ledger::Ledger;
use super::lists;
use super::plan::{Name, Plan};
use super::relay::Peer;
use super::run::Service;
use crate::catalog::listing::Resources;
use crate::config::caller::Caller;
use crate::config::entry::{Entry, Share, Start};
use crate::config::{resolve, store};
use crate::fault::{Code, Fault, Result};
use crate::process::claim::marker_path;
use crate::receipt::State;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// How many directories of ended instances a tool keeps, for their logs.
const KEPT_FOLDERS: usize = 32;

pub struct Fleet {
    pub state: StateDir,
    /// `None` in a command that stands in for a supervisor.
    pub manager_pid: Option<u32>,
    pub ledger: Ledger,
    instances: RefCell<BTreeMap<Name, Rc<Handle>>>,
    /// The manual per-project and per-client tools that have been started.
    pub armed: RefCell<BTreeSet<ServerId>>,
    pub closing: watch::Sender<bool>,
}

impl Fleet {
    pub fn new(state: StateDir, manager_pid: Option<u32>) -> Self {
        let (ledger, instances, armed) = Default::default();
        Self { state, manager_pid, ledger, instances, armed, closing: watch::Sender::new(false) }
    }

    /// From now on nothing starts.
    pub fn close(&self) {
        self.closing.send_replace(true);
    }

    pub fn is_closing(&self) -> bool {
        *self.closing.borrow()
    }

    pub fn instance(&self, name: Name) -> Rc<Handle> {
        let mut instances = self.instances.borrow_mut();
        instances.entry(name).or_insert_with_key(|name| Handle::spawn(&self.state, name.clone())).clone()
    }

    /// The instances of a tool that we know of, and those that only a marker tells of.
    pub fn instances(&self, id: &ServerId) -> Vec<Rc<Handle>> {
        let keys = state_dir::names_in(&self.state.instances(id)).map(Some).chain([None]);
        let names = keys.map(|key| Name { id: id.clone(), key });
        names
            .filter(|name| marker_path(&name.folder(&self.state)).exists())
            .for_each(|name| drop(self.instance(name)));
        self.known().into_iter().filter(|instance| instance.name.id == *id).collect()
    }

    pub fn known(&self) -> Vec<Rc<Handle>> {
        self.instances.borrow().values().cloned().collect()
    }

    /// Every tool that is registered, or has a process although it is not.
    pub fn ids(&self) -> BTreeSet<ServerId> {
        let with_folder = state_dir::names_in(&self.state.tools()).filter_map(|name| name.parse().ok());
        let mut ids = store::ids(&self.state);
        ids.extend(
            with_folder.chain(self.known().iter().map(|i| i.name.id.clone())).filter(|id| self.is_active(id)),
        );
        ids
    }

    pub fn is_active(&self, id: &ServerId) -> bool {
        self.instances(id).iter().any(|instance| instance.observe().state.is_active())
    }

    /// Drops the instances of projects and clients that have ended, and their oldest directories.
    fn forget_ended(&self, id: &ServerId) {
        self.instances.borrow_mut().retain(|name, instance| {
            let ended = if name.share() == Share::Client { State::Failed } else { State::Stopped };
            name.key.is_none() || Rc::strong_count(instance) > 1 || instance.view().state > ended
        });
        let in_use: Vec<_> =
            self.instances(id).iter().map(|instance| instance.name.folder(&self.state)).collect();
        for folder in state_dir::all_but_newest(&self.state.instances(id), KEPT_FOLDERS) {
            if !in_use.contains(&folder) {
                let _ = fs::remove_dir_all(folder);
            }
        }
    }

    /// The instance that serves `caller`. A tool that runs stays shared as it was when it started.
    pub fn instance_for(&self, id: &ServerId, entry: &Entry, caller: &Caller) -> Rc<Handle> {
        self.forget_ended(id);
        let serving =
            self.known().into_iter().find(|other| other.name.id == *id && other.view().plan.is_some());
        self.instance(Name::serving(id, serving.map_or(entry.share, |other| other.name.share()), caller))
    }

    pub fn plan(&self, name: &Name, entry: &Entry, caller: &Caller) -> Result<Rc<Plan>> {
        self.plan_within(&[], name, entry, caller)
    }

    fn plan_within(
        &self,
        dependents: &[&ServerId],
        name: &Name,
        entry: &Entry,
        caller: &Caller,
    ) -> Result<Rc<Plan>> {
        if self.is_closing() {
            return Err(Code::ManagerUnavailable.fault("the supervisor is shutting down", "Try again."));
        }
        let (id, entry) = (&name.id, Entry { share: name.share(), ..entry.clone() });
        let chain = [dependents, &[id]].concat();
        let plan_need = |need: &ServerId| {
            let unfit =
                |why: &str, fix: &str| Code::InvalidConfig.fault(format!("{id} needs {need}, {why}"), fix);
            if chain.contains(&need) {
                return Err(unfit("which needs it in turn", "Remove one of the two from `needs`."));
            }
            let entry = store::load_enabled(&self.state, need)
                .map_err(|f| unfit(&format!("but {}", f.message), &f.hint))?;
            if entry.share != Share::All {
                return Err(unfit("which is not shared by all", "Give it `share = \"all\"`."));
            }
            let instance = self.instance(Name { id: need.clone(), key: None });
            let running = instance.view().plan.map(Ok);
            let plan = running.unwrap_or_else(|| self.plan_within(&chain, &instance.name, &entry, caller))?;
            Ok((instance, plan))
        };
        let needs = entry.needs.iter().map(plan_need).collect::<Result<_>>()?;
        let environment = resolve::environment(&self.state, id, &entry, caller)?;
        let root = name.key.is_some().then(|| caller.cwd.clone().into());
        Ok(Rc::new(Plan { entry, environment, root, needs }))
    }

    pub fn starts_on_call(&self, id: &ServerId, entry: &Entry) -> bool {
        match entry.start {
            Start::OnDemand => entry.enabled && entry.ready.is_none() && !self.state.hold(id).exists(),
            Start::Manual => self.armed.borrow().contains(id),
        }
    }

    pub async fn attach(&self, id: &ServerId, passive: bool, caller: &Caller) -> Result<Peer> {
        let entry = store::load_enabled(&self.state, id)?;
        let instance = self.instance_for(id, &entry, caller);
        let may_start = self.starts_on_call(id, &entry) && !(passive && entry.start == Start::OnDemand);
        let plan =
            if may_start { self.plan(&instance.name, &entry, caller) } else { Err(Fault::not_running(id)) };
        instance.attach(plan).await
    }

    pub async fn live_resources(&self, caller: &Caller) -> BTreeMap<ServerId, Resources> {
        let ask = async |instance: Rc<Handle>| {
            let name = &instance.name;
            let service =
                instance.view().service.filter(|_| *name == Name::serving(&name.id, name.share(), caller));
            let Service::Mcp(peer, server) = service? else { return None };
            Some((name.id.clone(), lists::resources(&peer, &server).await?))
        };
        join_all(self.known().into_iter().map(ask)).await.into_iter().flatten().collect()
    }

    pub fn abandon_trials(&self, id: &ServerId) {
        let is_trial = |view: View| view.state == State::Starting && view.plan.is_none();
        self.instances(id)
            .iter()
            .filter(|i| is_trial(i.view()))
            .for_each(|trial| drop(trial.halt(Halt::Stop)));
    }

    /// Applies edited entries to what runs. A broken one changes nothing until it is mended.
    pub fn apply_edits(&self) {
        for instance in self.known().iter().filter(|instance| instance.view().plan.is_some()) {
            match store::load_enabled(&self.state, &instance.name.id) {
                Ok(entry) => instance.edited(&entry),
                Err(Fault { code: Code::UnknownTool | Code::DisabledTool, .. }) => {
                    drop(instance.halt(Halt::Stop))
                }
                Err(_) => {}
            }
        }
    }
}
