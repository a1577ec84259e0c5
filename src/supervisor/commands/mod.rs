//! The commands that act on servers, in files that are named as the user types them.

mod add;
mod login;
mod lookup;
mod pin;
mod start;
pub mod stop;
mod switch;
mod update;
mod windows;

use std::rc::Rc;

use futures_util::future::join_all;

use super::lifecycle::StopKind;
use super::observe;
use super::table::InstanceTable;
use crate::control::protocol::{Command, Operation};
use crate::fault::{Code, Result};
use crate::receipt::{Answer, ToolResult};

pub async fn execute(table: &Rc<InstanceTable>, command: &Command) -> Answer {
    let receipt = command.receipt().by_manager(table.manager_pid);
    let act = async {
        match results(table, command).await {
            Ok(mut results) => {
                join_all(results.iter_mut().map(|result| observe::probe_again(table, result))).await;
                receipt.clone().with_results(results)
            }
            Err(fault) => receipt.clone().with_error(fault),
        }
    };
    match (&command.request_id, &command.operation) {
        // These operations change nothing, and a recorded receipt of theirs would be out of date.
        (None, _) | (_, Operation::Status { .. } | Operation::Diff { .. }) => act.await,
        (Some(id), operation) => {
            let answer = table.ledger.once(&table.state, id, operation, act).await;
            answer.unwrap_or_else(|fault| receipt.clone().with_error(fault))
        }
    }
}

async fn results(table: &Rc<InstanceTable>, command: &Command) -> Result<Vec<ToolResult>> {
    table.survey(command.operation.server()).await;
    if let Some(result) = windows::execute(table, &command.operation).await {
        return Ok(vec![result]);
    }
    let no_caller =
        || Code::InvalidArgument.fault("the request names no caller", "Use the `chatloop-tools` command.");
    let caller = || command.caller.as_ref().ok_or_else(no_caller);
    Ok(match &command.operation {
        Operation::Status { id: Some(id) } => vec![lookup::existing(table, id)?],
        Operation::Status { id: None } => {
            table.servers().iter().map(|id| observe::server(table, id)).collect()
        }
        Operation::Start { id } => start::start(table, id.as_ref(), start::Mode::Start, caller()?).await?,
        Operation::Restart { id } => {
            start::start(table, id.as_ref(), start::Mode::Restart, caller()?).await?
        }
        Operation::Stop { id: Some(id), forget } => {
            vec![stop::one(table, id, if *forget { StopKind::Forget } else { StopKind::Stop }).await?]
        }
        Operation::Stop { id: None, .. } => stop::all(table).await,
        Operation::Shutdown => {
            table.close();
            stop::all(table).await
        }
        Operation::Add { id, entry } => vec![add::add(table, id, entry, caller()?).await?],
        Operation::Try { id, entry } => vec![update::trial(table, id, entry, caller()?).await?],
        Operation::Update { id, entry } => vec![update::accept(table, id, entry, caller()?).await?],
        Operation::Remove { id } => vec![add::remove(table, id).await?],
        Operation::Enable { id, on_demand } => vec![switch::enable(table, id, *on_demand)?],
        Operation::Disable { id } => vec![switch::disable(table, id).await?],
        Operation::Login { id } => vec![login::confirm(table, id, caller()?).await?],
        Operation::Logout { id } => vec![login::logout(table, id).await?],
        Operation::Diff { id } => vec![pin::compare(table, id, pin::Mode::Diff, caller()?).await?],
        Operation::Pin { id } => vec![pin::compare(table, id, pin::Mode::Pin, caller()?).await?],
    })
}
