//! The table that `ps` prints and `top` draws: one row for each server, with its processes and its calls.

use std::time::Duration;

use super::render::Align;
use super::server_status::{self, ServerState, ServerStatus};
use crate::audit::traffic::Traffic;
use crate::control::window;
use crate::control::window_summary;
use crate::fault::Result;
use crate::process::usage::ProcessTable;
use crate::state_dir::StateDir;

const COLUMNS: usize = 10;
pub const HEADINGS: [&str; COLUMNS] =
    ["TOOL", "STATE", "PID", "UPTIME", "MEMORY", "CLIENTS", "CALLS", "ERRORS", "P50", "P95"];
/// The first two columns hold text, and the others hold numbers.
pub const ALIGNMENTS: [Align; COLUMNS] = {
    let mut alignments = [Align::Right; COLUMNS];
    alignments[0] = Align::Left;
    alignments[1] = Align::Left;
    alignments
};

pub struct Row {
    pub server: ServerStatus,
    pub cells: [String; COLUMNS],
    /// What the cells cannot say.
    pub note: Option<String>,
}

pub async fn rows(state: &StateDir, traffic: &mut Traffic) -> Result<Vec<Row>> {
    let servers = server_status::all(state).await?;
    let runs = window::all(state).await;
    let processes = ProcessTable::take();
    traffic.update();
    let mut rows = Vec::from_iter(servers.into_iter().map(|server| row(server, &processes, traffic)));
    for (id, windows) in runs {
        let note = window_summary::why_apart(&id, &windows);
        let mut row =
            Row { note, ..row(ServerStatus::of_windows(id.clone(), &windows), &processes, traffic) };
        match window::is_meant(state, &id) {
            true => rows.retain(|row| row.server.server_id != id),
            false => row.cells[0] += "(run)",
        }
        rows.push(row);
    }
    rows.sort_by(|one, other| one.server.server_id.cmp(&other.server.server_id));
    Ok(rows)
}

/// The headings, then the cells of each row.
pub fn with_headings(rows: &[Row]) -> Vec<[&str; COLUMNS]> {
    let cells = rows.iter().map(|row| row.cells.each_ref().map(String::as_str));
    [HEADINGS].into_iter().chain(cells).collect()
}

fn row(server: ServerStatus, processes: &ProcessTable, traffic: &Traffic) -> Row {
    let pids: Vec<_> =
        server.instances.iter().filter_map(|instance| instance.pid).chain(server.pid).collect();
    let summary = traffic.summary(&server.server_id);
    let memory = pids.iter().filter_map(|&pid| processes.tree_bytes(pid)).reduce(|sum, more| sum + more);
    let state = match &server.after {
        ServerState::Stopped if server.starts_on_call => "ON DEMAND".into(),
        state => state.to_string(),
    };
    let pid = match pids.as_slice() {
        [] => None,
        [pid] => Some(pid.to_string()),
        several => Some(format!("{} of them", several.len())),
    };
    let cells = [
        Some(server.server_id.to_string()),
        Some(state),
        pid,
        pids.iter().filter_map(|&pid| processes.age(pid)).max().map(uptime),
        memory.map(|bytes| format!("{:.1} MB", bytes as f64 / 1e6)),
        server.clients.map(|count| count.to_string()),
        Some(summary.calls.to_string()),
        Some(summary.errors.to_string()),
        summary.latency.map(|[p50, _]| format!("{p50:.1?}")),
        summary.latency.map(|[_, p95]| format!("{p95:.1?}")),
    ];
    let note = server.delays.map(|delays| delays.advice(&server.server_id));
    Row { server, cells: cells.map(|cell| cell.unwrap_or("-".into())), note }
}

/// Writes `age` in its two greatest units, as in `3h12m`.
fn uptime(age: Duration) -> String {
    humantime::format_duration(Duration::from_secs(age.as_secs())).to_string().split(' ').take(2).collect()
}
