//! The commands that act on tools, each as the user types it.
//!
//! A fault that concerns the request, such as an unknown id, fails the whole receipt. One that concerns
//! a tool is that tool's result.

mod add;
mod login;
mod pin;
mod start;
pub mod stop;
mod switch;

use futures_util::future::join_all;

use super::fleet::Fleet;
use crate::config::entry::Entry;
use crate::config::store;
use crate::control::protocol::{Command, Operation};
use crate::fault::{Code, Result};
use crate::receipt::{Answer, ToolResult};
use crate::server_id::ServerId;

pub async fn execute(fleet: &Fleet, command: &Command) -> Answer {
    let receipt = command.receipt().by_manager(fleet.manager_pid);
    let act = async {
        match results(fleet, command).await {
            Ok(mut results) => {
                join_all(results.iter_mut().map(|result| fleet.recheck(result))).await;
                receipt.clone().with_results(results)
            }
            Err(fault) => receipt.clone().with_error(fault),
        }
    };
    match (&command.request_id, &command.order) {
        // A look changes nothing, and an old one would be wrong.
        (None, _) | (_, Operation::Status { .. } | Operation::Diff { .. }) => act.await,
        (Some(id), order) => {
            let answer = fleet.ledger.once(&fleet.state, id, order, act).await;
            answer.unwrap_or_else(|fault| receipt.clone().with_error(fault))
        }
    }
}

async fn results(fleet: &Fleet, command: &Command) -> Result<Vec<ToolResult>> {
    let no_caller =
        || Code::InvalidArgument.fault("the request names no caller", "Use the `chatloop-tools` command.");
    let caller = || command.caller.as_ref().ok_or_else(no_caller);
    Ok(match &command.order {
        Operation::Status { id: Some(id) } => vec![observe_known(fleet, id)?],
        Operation::Status { id: None } => fleet.ids().iter().map(|id| fleet.observe(id)).collect(),
        Operation::Start { id } => start::start(fleet, id.as_ref(), false, caller()?).await?,
        Operation::Restart { id } => start::start(fleet, id.as_ref(), true, caller()?).await?,
        Operation::Stop { id: Some(id), forget } => vec![stop::one(fleet, id, *forget).await?],
        Operation::Stop { id: None, .. } => stop::all(fleet).await,
        Operation::Shutdown => {
            fleet.close();
            stop::all(fleet).await
        }
        Operation::Add { id, entry } => vec![add::add(fleet, id, entry, caller()?).await?],
        Operation::Remove { id } => vec![add::remove(fleet, id).await?],
        Operation::Enable { id, on_demand } => vec![switch::enable(fleet, id, *on_demand)?],
        Operation::Disable { id } => vec![switch::disable(fleet, id).await?],
        Operation::Login { id } => vec![login::confirm(fleet, id, caller()?).await?],
        Operation::Logout { id } => vec![login::logout(fleet, id)?],
        Operation::Diff { id } => vec![pin::compare(fleet, id, false, caller()?).await?],
        Operation::Pin { id } => vec![pin::compare(fleet, id, true, caller()?).await?],
    })
}

/// A tool as a command finds it; an error if there is no such tool.
fn observe_known(fleet: &Fleet, id: &ServerId) -> Result<ToolResult> {
    match store::load(&fleet.state, id) {
        Err(fault) if fault.code == Code::UnknownTool && !fleet.is_active(id) => Err(fault),
        _ => Ok(fleet.observe(id)),
    }
}

/// The entry of a tool that was named: the outer error is the request's, and the inner one the tool's.
fn named(loaded: Result<Entry>) -> Result<Result<Entry>> {
    match loaded {
        Err(fault) if matches!(fault.code, Code::UnknownTool | Code::DisabledTool) => Err(fault),
        loaded => Ok(loaded),
    }
}
