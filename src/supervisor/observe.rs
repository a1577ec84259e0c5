//! What is seen of a tool, as a receipt says it. Nothing here starts or stops one.

use std::rc::Rc;

use super::fleet::Fleet;
use super::instance::{Handle, View};
use super::plan::{Name, Plan};
use super::probe::probe;
use super::run::Service;
use crate::config::entry::Share;
use crate::config::store;
use crate::fault::{Code, Result};
use crate::receipt::{Evidence, InstanceResult, Outcome, State, ToolResult};
use crate::server_id::ServerId;

impl Fleet {
    /// What is under way, in words.
    pub fn activity(&self) -> String {
        let describe = |instance: &Rc<Handle>| match instance.view().state {
            State::Starting => Some(format!("starting {}", instance.name.id)),
            State::Stopping => Some(format!("stopping {}", instance.name.id)),
            _ => None,
        };
        self.known().iter().filter_map(describe).collect::<Vec<_>>().join(", ")
    }

    /// A tool as it is now.
    pub fn observe(&self, id: &ServerId) -> ToolResult {
        let entry = store::load(&self.state, id);
        let views: Vec<_> = self
            .instances(id)
            .iter()
            .map(|instance| (instance.name.key.clone(), instance.observe()))
            .collect();
        let resting = View::of(State::Stopped, Evidence::NoProcess);
        let (key, view) = views.iter().max_by_key(|(_, view)| view.state).cloned().unwrap_or((None, resting));
        let unusable = entry.as_ref().err().filter(|fault| fault.code != Code::UnknownTool).cloned();
        let state = match (view.state, &entry) {
            (State::Stopped | State::Failed, Ok(entry)) if !entry.enabled => State::Disabled,
            (State::Stopped, _) if unusable.is_some() => State::Failed,
            (state, _) => state,
        };
        let instance = |(key, view): &(Option<String>, View)| {
            let key = key.clone().filter(|_| view.state != State::Stopped)?;
            Some(InstanceResult { key, state: view.state, pid: view.pid })
        };
        let instances: Vec<_> = views.iter().filter_map(instance).collect();
        let is_split = !instances.is_empty() || entry.as_ref().is_ok_and(|entry| entry.share != Share::All);
        let is_outdated = |plan: &Rc<Plan>| entry.as_ref().is_ok_and(|entry| !entry.runs_as(&plan.entry));
        let restart_needed = views.iter().any(|(_, view)| view.plan.as_ref().is_some_and(is_outdated));
        let note =
            format!("{id} runs as its entry was before an edit; `chatloop-tools restart {id}` applies it.");
        ToolResult {
            tool_id: id.clone(),
            enabled: entry.as_ref().is_ok_and(|entry| entry.enabled),
            before: state,
            after: state,
            outcome: if state == State::Unknown { Outcome::IdentityUncertain } else { Outcome::Observed },
            pid: view.pid.filter(|_| key.is_none()),
            evidence: match (view.evidence, self.manager_pid) {
                (Evidence::NoProcess, None) => Evidence::NoManagerLock,
                (evidence, _) => evidence,
            },
            error: unusable.or(view.error).filter(|_| state != State::Disabled),
            instances: is_split.then_some(instances),
            clients: views.iter().filter_map(|(_, view)| view.clients()).reduce(|sum, more| sum + more),
            url: if let Some(Service::Plain(proof)) = view.service { proof.url } else { None },
            connection: None,
            connection_reason: None,
            starts_on_call: entry.as_ref().is_ok_and(|entry| self.starts_on_call(id, entry)),
            restart_needed,
            diff: None,
            notes: Vec::from_iter(restart_needed.then_some(note)),
        }
    }

    /// Repeats the probe of a plain process that runs, since what it showed at the start may no longer hold.
    pub async fn recheck(&self, result: &mut ToolResult) {
        if !matches!(result.evidence, Evidence::LocalReadyz | Evidence::SocketAccepts) {
            return;
        }
        let instance = self.instance(Name { id: result.tool_id.clone(), key: None });
        let Some(ready) = instance.view().plan.and_then(|plan| plan.entry.ready.clone()) else { return };
        match probe(&ready, &instance.name.folder(&self.state)).await {
            Some(health) => {
                (result.connection, result.connection_reason) = (health.connection, health.reason)
            }
            None => {
                result.evidence = Evidence::ProcessSpawned;
                result.notes.push("It runs, but its readiness probe fails now.".into());
            }
        }
    }

    /// The result of something that was done to a tool which was found as `before`.
    pub fn conclude(&self, before: &ToolResult, outcome: Result<Outcome>) -> ToolResult {
        let now = ToolResult { before: before.after, ..self.observe(&before.tool_id) };
        match outcome {
            Ok(outcome) => ToolResult { outcome, ..now },
            Err(fault) => now.failing(fault),
        }
    }
}
