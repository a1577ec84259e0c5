//! Makes a [`LaunchPlan`] from an entry.
//!
//! Planning reads files and searches PATH, so it runs off the supervisor's thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::LaunchPlan;
use crate::config::borrowed::Borrowed;
use crate::config::caller::Caller;
use crate::config::entry::{Entry, Share};
use crate::config::references::LookUp;
use crate::config::{resolve, store};
use crate::fault::{Code, Result};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

pub struct Planner<'a> {
    pub look_up: LookUp<'a>,
    pub state: StateDir,
    pub caller: Caller,
    /// The plans of the shared servers that run. A server that needs one of them uses it as it runs.
    pub running: BTreeMap<ServerId, Arc<LaunchPlan>>,
}

impl Planner<'_> {
    /// `dependents` is the chain of servers that has led to this one through `needs`.
    pub fn plan(&self, dependents: &[&ServerId], id: &ServerId, entry: Entry) -> Result<Arc<LaunchPlan>> {
        let chain = [dependents, &[id]].concat();
        let needs = entry.needs.iter().map(|need| Ok((need.clone(), self.plan_need(&chain, id, need)?)));
        let needs = needs.collect::<Result<_>>()?;
        let environment = resolve::environment(&self.state, id, &entry, &self.caller, self.look_up)?;
        let root = (entry.share != Share::All).then(|| self.caller.cwd.clone().into());
        Ok(Arc::new(LaunchPlan {
            borrowed: Borrowed::by(&entry, &self.caller.env),
            entry,
            environment,
            root,
            needs,
        }))
    }

    fn plan_need(&self, chain: &[&ServerId], id: &ServerId, need: &ServerId) -> Result<Arc<LaunchPlan>> {
        let invalid =
            |why: &str, fix: &str| Code::InvalidConfig.fault(format!("{id} needs {need}, {why}"), fix);
        if chain.contains(&need) {
            return Err(invalid("which needs it in turn", "Remove one of the two from `needs`."));
        }
        let entry = store::load_enabled(&self.state, need)
            .map_err(|fault| invalid(&format!("but {}", fault.message), &fault.hint))?;
        if entry.share != Share::All {
            return Err(invalid("which is not shared by all", "Give it `share = \"all\"`."));
        }
        match self.running.get(need) {
            Some(plan) => Ok(plan.clone()),
            None => self.plan(chain, need, entry),
        }
    }
}
