//! What is seen of a server, in the form of a receipt's result. Nothing here starts or stops a process.

use std::rc::Rc;
use std::sync::Arc;

use super::instance::InstanceHandle;
use super::lifecycle::Status;
use super::plan::LaunchPlan;
use super::probe::probe;
use super::table::InstanceTable;
use crate::config::entry::Share;
use crate::config::instance_id::InstanceId;
use crate::config::store;
use crate::fault::{Code, Result};
use crate::grants::Grants;
use crate::receipt::{Evidence, InstanceResult, Outcome, State, ToolResult};
use crate::server_id::ServerId;

/// What is starting and stopping, in words.
pub fn activity(table: &InstanceTable) -> String {
    let describe = |instance: &Rc<InstanceHandle>| match instance.status().state {
        State::Starting => Some(format!("starting {}", instance.id.server)),
        State::Stopping => Some(format!("stopping {}", instance.id.server)),
        _ => None,
    };
    Vec::from_iter(table.all().iter().filter_map(describe)).join(", ")
}

/// A server as it is now.
pub fn server(table: &Rc<InstanceTable>, id: &ServerId) -> ToolResult {
    let entry = store::load(&table.state, id);
    let instances = table.instances_of(id);
    let statuses = Vec::from_iter(instances.iter().map(|instance| (instance.id.key(), instance.observe())));
    let most_telling = statuses.iter().max_by_key(|(_, status)| status.state).cloned();
    let (key, status) = most_telling.unwrap_or((None, Status::new(State::Stopped, Evidence::NoProcess)));
    let entry_fault = entry.as_ref().err().filter(|fault| fault.code != Code::UnknownTool).cloned();
    let state = match (status.state, &entry) {
        (State::Stopped | State::Failed, Ok(entry)) if !entry.enabled => State::Disabled,
        (State::Stopped, _) if entry_fault.is_some() => State::Failed,
        (state, _) => state,
    };
    let keyed = Vec::from_iter(statuses.iter().filter_map(|(key, status)| {
        let key = key.filter(|_| status.state != State::Stopped)?.to_owned();
        Some(InstanceResult { key, state: status.state, pid: status.pid })
    }));
    let has_keyed_instances =
        !keyed.is_empty() || entry.as_ref().is_ok_and(|entry| entry.share != Share::All);
    let is_outdated = |plan: &Arc<LaunchPlan>| entry.as_ref().is_ok_and(|entry| !entry.runs_as(&plan.entry));
    let restart_needed = statuses.iter().any(|(_, status)| status.plan.as_ref().is_some_and(is_outdated));
    let restart_note =
        format!("{id} runs as its entry was before an edit; `chatloop-tools restart {id}` applies it.");
    let is_of_another_build =
        instances.iter().any(|it| it.view().service.is_some_and(|it| it.is_of_another_build()));
    let build_note =
        format!("{id} runs the program as it was before a reload; `chatloop-tools restart {id}` renews it.");
    let client_counts =
        instances.iter().filter_map(|instance| Some(instance.view().service?.mux.client_count()));
    let delays = instances.iter().filter_map(|instance| instance.view().service?.delays.seen());
    let running = statuses.iter().filter(|(_, status)| status.state == State::Running);
    let grants = running.map(|(_, status)| Some(&status.plan.as_ref()?.environment.sandbox.as_ref()?.grants));
    let sandbox = Grants::of_all(grants).as_ref().map(Into::into);
    ToolResult {
        tool_id: id.clone(),
        enabled: entry.as_ref().is_ok_and(|entry| entry.enabled),
        before: state,
        after: state,
        outcome: if state == State::Unknown { Outcome::IdentityUncertain } else { Outcome::Observed },
        pid: status.pid.filter(|_| key.is_none()),
        evidence: match (status.evidence, table.manager_pid) {
            (Evidence::NoProcess, None) => Evidence::NoManagerLock,
            (evidence, _) => evidence,
        },
        error: entry_fault.or(status.error).filter(|_| state != State::Disabled),
        instances: has_keyed_instances.then_some(keyed),
        clients: client_counts.reduce(|sum, count| sum + count),
        delays: delays.max_by_key(|delays| delays.longest_ms),
        url: status.url,
        connection: None,
        connection_reason: None,
        sandbox,
        starts_on_call: entry.as_ref().is_ok_and(|entry| table.starts_on_call(id, entry)),
        restart_needed,
        diff: None,
        versions: None,
        notes: restart_needed
            .then_some(restart_note)
            .into_iter()
            .chain(is_of_another_build.then_some(build_note))
            .collect(),
    }
}

/// The result of a command on a server that the command found as `before`.
pub fn after(table: &Rc<InstanceTable>, before: &ToolResult, outcome: Result<Outcome>) -> ToolResult {
    let now = ToolResult { before: before.after, ..server(table, &before.tool_id) };
    match outcome {
        Ok(outcome) => ToolResult { outcome, ..now },
        Err(fault) => now.failing(fault),
    }
}

/// Repeats the probe of a running plain process, since what the probe showed at the start may no longer hold.
pub async fn probe_again(table: &Rc<InstanceTable>, result: &mut ToolResult) {
    if !matches!(result.evidence, Evidence::LocalReadyz | Evidence::SocketAccepts) {
        return;
    }
    let instance = table.instance(InstanceId::shared(&result.tool_id));
    let Some(ready) = instance.status().plan.and_then(|plan| plan.entry.ready.clone()) else { return };
    match probe(&ready, &instance.folder).await {
        Some(health) => {
            result.connection = health.connection;
            result.connection_reason = health.reason;
        }
        None => {
            result.evidence = Evidence::ProcessSpawned;
            result.notes.push("It runs, but its readiness probe fails now.".into());
        }
    }
}
