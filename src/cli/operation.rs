//! Sends an operation to the supervisor and returns its receipt. If no supervisor runs, one is started for an
//! operation that may start a server, and any other operation runs in this process.

use super::render::Progress;
use crate::config::caller::Caller;
use crate::control::client::{self, Found};
use crate::control::protocol::{Command, Greeting, Operation, Reply, Request};
use crate::control::upgrade;
use crate::control::upgrade::incompatible;
use crate::fault::Result;
use crate::receipt::Answer;
use crate::state_dir::StateDir;
use crate::supervisor;

/// Shows a spinner while the operation runs, and adds advice to the receipt if the supervisor is out of date.
pub async fn execute(state: &StateDir, operation: Operation, request_id: Option<String>) -> Result<Answer> {
    let progress = Progress::new();
    // After `shutdown` there is no supervisor to advise about, and a repeated request must get the same
    // receipt.
    let may_advise = !matches!(operation, Operation::Shutdown) && request_id.is_none();
    let show = |message: String| progress.show(&message);
    let (answer, greeting) = send(state, operation, Caller::this_process(), request_id, show).await?;
    drop(progress);
    Ok(match greeting.filter(|_| may_advise).and_then(|greeting| upgrade::advice(&greeting)) {
        Some(advice) => answer.advising(&advice),
        None => answer,
    })
}

/// Runs an operation for a command that has output of its own. `on_progress` is told what the operation is
/// waiting for.
pub async fn execute_with_progress(
    state: &StateDir,
    operation: Operation,
    on_progress: impl FnMut(String),
) -> Result<Answer> {
    execute_for(state, operation, Caller::this_process(), on_progress).await
}

/// As [`execute_with_progress`], on behalf of `caller`.
pub async fn execute_for(
    state: &StateDir,
    operation: Operation,
    caller: Caller,
    on_progress: impl FnMut(String),
) -> Result<Answer> {
    Ok(send(state, operation, caller, None, on_progress).await?.0)
}

/// Returns the receipt, and the greeting of the supervisor that answered, if one did.
async fn send(
    state: &StateDir,
    operation: Operation,
    caller: Caller,
    request_id: Option<String>,
    on_progress: impl FnMut(String),
) -> Result<(Answer, Option<Greeting>)> {
    let found = match operation.may_start() {
        true => Found::Supervisor(client::connect_or_start(state).await?.into()),
        false => client::find(state).await?,
    };
    let is_shutdown = matches!(operation, Operation::Shutdown);
    let command = Command { caller: operation.may_start().then_some(caller), operation, request_id };
    let mut supervisor = match found {
        Found::Supervisor(supervisor) => *supervisor,
        Found::Vacant(lock) => {
            return Ok((supervisor::run_without_supervisor(state, lock, command).await, None));
        }
    };

    let Reply::Done(answer) = supervisor.ask(Request::Command(command), on_progress).await? else {
        return Err(incompatible(&supervisor.greeting.version, "another"));
    };
    let greeting = supervisor.greeting.clone();
    if is_shutdown {
        supervisor.closed().await;
    }
    Ok((answer, Some(greeting)))
}
