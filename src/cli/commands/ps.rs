//! `ps`: a row for each tool.

use std::io::{self, Write};
use std::time::Duration;

use crate::audit::traffic::Traffic;
use crate::cli::server_status::{self, Observed};
use crate::fault::Result;
use crate::os::ProcessTable;
use crate::state_dir::StateDir;

pub const HEADINGS: [&str; 10] =
    ["TOOL", "STATE", "PID", "UPTIME", "MEMORY", "CLIENTS", "CALLS", "ERRORS", "P50", "P95"];
/// The columns before this one are text, and the rest are figures.
pub const FIRST_FIGURE: usize = 2;

pub struct Row {
    pub tool: Observed,
    pub cells: [String; 10],
}

pub async fn rows(state: &StateDir, traffic: &mut Traffic) -> Result<Vec<Row>> {
    let (tools, census) = (server_status::all(state).await?, ProcessTable::take());
    traffic.update();
    let row = |tool: Observed| {
        let pids: Vec<_> =
            tool.instances.iter().filter_map(|instance| instance.pid).chain(tool.pid).collect();
        let (summary, memory) =
            (traffic.summary(&tool.tool_id), pids.iter().filter_map(|&pid| census.tree_bytes(pid)));
        let cells = [
            Some(tool.tool_id.to_string()),
            Some(if tool.after == "STOPPED" && tool.starts_on_call {
                "ON DEMAND".into()
            } else {
                tool.after.clone()
            }),
            if pids.len() > 1 {
                Some(format!("{} of them", pids.len()))
            } else {
                pids.first().map(u32::to_string)
            },
            pids.iter().filter_map(|&pid| census.age(pid)).max().map(uptime),
            memory.reduce(|sum, more| sum + more).map(|bytes| format!("{:.1} MB", bytes as f64 / 1e6)),
            tool.clients.map(|count| count.to_string()),
            Some(summary.calls.to_string()),
            Some(summary.errors.to_string()),
            summary.latency.map(|[median, _]| format!("{median:.1?}")),
            summary.latency.map(|[_, slow]| format!("{slow:.1?}")),
        ];
        Row { tool, cells: cells.map(|cell| cell.unwrap_or("-".into())) }
    };
    Ok(tools.into_iter().map(row).collect())
}

/// Its two greatest units.
fn uptime(age: Duration) -> String {
    humantime::format_duration(Duration::from_secs(age.as_secs())).to_string().split(' ').take(2).collect()
}

pub fn widths(rows: &[Row]) -> [usize; 10] {
    std::array::from_fn(|at| {
        rows.iter().map(|row| row.cells[at].chars().count()).fold(HEADINGS[at].len(), usize::max)
    })
}

pub async fn ps(state: &StateDir) -> Result<()> {
    let rows = rows(state, &mut Traffic::new(state)).await?;
    let widths = widths(&rows);
    for cells in [HEADINGS.map(String::from)].into_iter().chain(rows.into_iter().map(|row| row.cells)) {
        let pad = |(at, (cell, width)): (usize, (&String, usize))| {
            if at < FIRST_FIGURE { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        };
        let _ = writeln!(
            io::stdout(),
            "{}",
            cells.iter().zip(widths).enumerate().map(pad).collect::<Vec<_>>().join("  ")
        );
    }
    Ok(())
}
