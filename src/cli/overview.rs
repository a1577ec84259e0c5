//! What runs, for whom, and at what cost: one row for each server. `ps` prints the rows, and `top` draws them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::server_status::{self, ServerState, ServerStatus};
use crate::audit::traffic::{Call, Summary, Traffic};
use crate::config::builtin;
use crate::control::window::{self, Window};
use crate::control::window_summary;
use crate::fault::{Fault, Result};
use crate::process::usage::ProcessTable;
use crate::receipt::Enforced;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// Where a server is defined.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schemars(rename = "ServerSource")]
pub enum Source {
    Builtin,
    Registered,
    /// In a client, behind `run`.
    Run,
    /// As `RUN`, but commands take its id for that of a registered tool.
    ShadowedRun,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ServerOverview")]
pub struct Row {
    #[serde(rename = "toolId")]
    pub server_id: ServerId,
    pub source: Source,
    #[schemars(with = "crate::receipt::State")]
    pub state: ServerState,
    starts_on_call: bool,
    pub pids: Vec<u32>,
    /// Of the oldest process.
    uptime_seconds: Option<u64>,
    /// Of its process trees, with their keepers.
    pub memory_bytes: Option<u64>,
    /// How many gateways are connected to it, or how many windows it has.
    pub clients: Option<usize>,
    users: BTreeSet<User>,
    saved: Savings,
    /// The calls of the last day.
    pub traffic: Summary,
    #[schemars(with = "Option<Enforced>")]
    sandbox: Option<Value>,
    /// Whether it differed from its snapshot when it last ran.
    drifted: bool,
    restart_needed: bool,
    pub error: Option<Fault>,
    pub notes: Vec<String>,
}

/// A client that has the server open, and the directory in which it works.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
struct User {
    client: Option<String>,
    project: Option<String>,
}

/// What would run besides, if each client had started a copy of its own.
#[derive(Default, Serialize, JsonSchema)]
pub struct Savings {
    processes: usize,
    /// An estimate from the copies that run. A server of which none runs counts as nothing.
    bytes: u64,
}

impl Savings {
    pub fn of_all(rows: &[Row]) -> Self {
        let each = || rows.iter().map(|row| &row.saved);
        Self { processes: each().map(|it| it.processes).sum(), bytes: each().map(|it| it.bytes).sum() }
    }
}

/// What the supervisor and the windows say at one moment.
pub struct Overview {
    registered: Vec<ServerStatus>,
    runs: Vec<(ServerId, Vec<Window>)>,
}

impl Overview {
    pub async fn ask(state: &StateDir) -> Result<Self> {
        Ok(Self { registered: server_status::all(state).await?, runs: window::all(state).await })
    }

    /// The rows by id. This reads the memory of every process that they name, which takes a while.
    pub fn rows(self, state: &StateDir, traffic: &Traffic) -> Vec<Row> {
        let (processes, calls) = (ProcessTable::take(), traffic.by_server());
        let calls_to = |id: &ServerId| calls.get(id).map_or(&[][..], Vec::as_slice);
        let mut rows = Vec::new();
        for server in self.registered {
            let (id, calls) = (&server.server_id, calls_to(&server.server_id));
            let source = if builtin::entry(id).is_some() { Source::Builtin } else { Source::Registered };
            let users =
                if server.clients > Some(0) { live_callers(calls, &processes) } else { BTreeSet::new() };
            rows.push(Row {
                users,
                drifted: state.drift(id).exists(),
                ..row(server, source, &processes, calls)
            });
        }
        for (id, windows) in self.runs {
            let source = if window::is_meant(state, &id) { Source::Run } else { Source::ShadowedRun };
            rows.retain(|row| source != Source::Run || row.server_id != id);
            let users = window_summary::reports(&windows)
                .map(|report| User { client: report.client.clone(), project: report.project.clone() });
            let (calls, server) = (calls_to(&id), ServerStatus::of_windows(id, &windows));
            rows.push(Row { users: users.collect(), ..row(server, source, &processes, calls) });
        }
        rows.sort_by(|one, other| one.server_id.cmp(&other.server_id));
        rows
    }
}

fn row(server: ServerStatus, source: Source, processes: &ProcessTable, calls: &[&Call]) -> Row {
    let pids = Vec::from_iter(server.instances.iter().filter_map(|instance| instance.pid).chain(server.pid));
    let memory_bytes =
        pids.iter().filter_map(|&pid| processes.tree_bytes(pid)).reduce(|sum, more| sum + more);
    let spared = server.clients.unwrap_or(0).saturating_sub(pids.len());
    let bytes_each = memory_bytes.map_or(0, |bytes| bytes / pids.len() as u64);
    Row {
        source,
        uptime_seconds: pids.iter().filter_map(|&pid| processes.age(pid)).max().map(|age| age.as_secs()),
        pids,
        memory_bytes,
        users: BTreeSet::new(),
        saved: Savings { processes: spared, bytes: bytes_each * spared as u64 },
        traffic: Summary::of(calls),
        drifted: false,
        notes: server.all_notes(),
        server_id: server.server_id,
        state: server.after,
        starts_on_call: server.starts_on_call,
        clients: server.clients,
        sandbox: server.sandbox,
        restart_needed: server.restart_needed,
        error: server.error,
    }
}

/// The clients of the gateways that have made `calls` and still run. The supervisor does not know their names.
fn live_callers(calls: &[&Call], processes: &ProcessTable) -> BTreeSet<User> {
    let mut latest = BTreeMap::new();
    latest.extend(calls.iter().map(|&call| ((call.kind.pid, &call.kind.client), call)));
    // A process that is younger than the call has only inherited the pid. Ages count in whole clock ticks.
    let is_live = |call: &&Call| {
        let since = call.ended.elapsed().unwrap_or_default();
        processes.age(call.kind.pid).is_some_and(|age| age.as_secs() + 1 >= since.as_secs())
    };
    let user = |call: &Call| User { client: call.kind.client.clone(), project: call.kind.project.clone() };
    latest.into_values().filter(is_live).map(user).collect()
}
