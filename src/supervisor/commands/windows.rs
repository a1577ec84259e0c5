//! `status`, `start`, `stop` and `restart` for a server that `run` stands in for. Each of its windows is an instance.

use std::rc::Rc;

use crate::config::store;
use crate::control::protocol::Operation;
use crate::control::window::{self, Order, Window};
use crate::control::window_summary;
use crate::fault::Code;
use crate::receipt::{Evidence, InstanceResult, Outcome, State, ToolResult};
use crate::server_id::ServerId;
use crate::supervisor::ledger::Subject;
use crate::supervisor::table::InstanceTable;

/// `None` if the operation is not one for windows.
pub async fn execute(table: &Rc<InstanceTable>, operation: &Operation) -> Option<ToolResult> {
    let (id, orders): (_, &[_]) = match operation {
        Operation::Status { id } => (id.as_ref()?, &[]),
        Operation::Start { id } => (id.as_ref()?, &[Order::Start]),
        Operation::Stop { id, .. } => (id.as_ref()?, &[Order::Stop]),
        Operation::Restart { id } => (id.as_ref()?, &[Order::Stop, Order::Start]),
        _ => return None,
    };
    if !window::is_meant(&table.state, id) || table.is_active(id) {
        return None;
    }
    // A stop has a queue apart from the starts, so that it never waits for a slow one.
    let _turn = match orders {
        [] => None,
        [Order::Stop] => Some(table.ledger.turns.take_server(id).await),
        _ => Some(table.ledger.turns.take(Subject::Windows(id.clone())).await),
    };
    let mut windows = window::order_all(&table.state, id, Order::Report).await;
    if windows.is_empty() && store::ids(&table.state).contains(id) {
        return None;
    }
    let before = observed(id, &windows).after;
    let were_all_running = windows.iter().all(|window| window.state() == State::Running);
    for &order in orders {
        windows = window::order_all(&table.state, id, order).await;
        if order == Order::Stop {
            table.shared.stop(Some(id)).await;
        }
    }
    let result = ToolResult { before, ..observed(id, &windows) };
    Some(match orders {
        [] => result,
        _ if result.after == State::Unknown => result,
        [Order::Stop] if before.is_active() => {
            let again = result.after.is_active().then(|| format!("A call has started {id} again since."));
            let notes = result.notes.into_iter().chain(again).collect();
            ToolResult { outcome: Outcome::Stopped, evidence: Evidence::ProcessTreeGone, notes, ..result }
        }
        [Order::Stop] => ToolResult { outcome: Outcome::AlreadyStopped, ..result },
        _ if windows.is_empty() => result.failing(Code::ToolUnavailable.fault(
            format!("no client has {id} open"),
            "Start a client that uses it: only that knows its command and environment.",
        )),
        _ if result.error.is_some() => ToolResult { outcome: Outcome::Failed, ..result },
        _ if result.after != State::Running => result.failing(
            Code::StartFailed
                .fault(format!("{id} has ended again"), format!("See `chatloop-tools logs {id}`.")),
        ),
        [Order::Start] if were_all_running => ToolResult { outcome: Outcome::AlreadyRunning, ..result },
        [Order::Start] => ToolResult { outcome: Outcome::Started, ..result },
        _ => ToolResult { outcome: Outcome::Restarted, ..result },
    })
}

fn observed(id: &ServerId, windows: &[Window]) -> ToolResult {
    let state = window_summary::state(windows);
    let instance = |window: &Window| InstanceResult {
        key: window.key.clone(),
        state: window.state(),
        pid: window.pid(),
    };
    ToolResult {
        tool_id: id.clone(),
        enabled: true,
        before: state,
        after: state,
        outcome: if state == State::Unknown { Outcome::DeadlineExpired } else { Outcome::Observed },
        pid: Some(window_summary::pids(windows))
            .filter(|pids| pids.len() == 1)
            .and_then(|pids| pids.first().copied()),
        evidence: match state {
            _ if window_summary::reports(windows).any(|report| report.has_listed) => Evidence::McpToolsList,
            State::Stopped => Evidence::NoProcess,
            State::Failed => Evidence::ProcessExited,
            _ => Evidence::ProcessSpawned,
        },
        error: window_summary::fault(id, windows),
        instances: Some(windows.iter().map(instance).collect()),
        clients: Some(windows.len()),
        delays: None,
        url: None,
        connection: None,
        connection_reason: None,
        sandbox: window_summary::grants(windows).as_ref().map(Into::into),
        starts_on_call: !windows.is_empty(),
        restart_needed: false,
        diff: None,
        versions: None,
        notes: Vec::from_iter(window_summary::why_apart(id, windows)),
    }
}
