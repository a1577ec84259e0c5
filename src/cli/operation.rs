//! The commands that the supervisor carries out.

use super::render::{self, Progress};
use crate::config::environment::Caller;
use crate::control::client::{self, Found};
use crate::control::protocol::{Command, Greeting, Operation, Reply, Request};
use crate::control::upgrade::incompatible;
use crate::fault::Result;
use crate::receipt::Answer;
use crate::state_dir::StateDir;
use crate::supervisor;

pub async fn carry_out(state: &StateDir, order: Operation, request_id: Option<String>) -> Result<Answer> {
    let progress = Progress::new();
    // The supervisor that `shutdown` has met is gone, and a repeated request must get the same receipt.
    let may_advise = !matches!(order, Operation::Shutdown) && request_id.is_none();
    let (answer, greeting) = deliver(state, order, request_id, |on| progress.show(&on)).await?;
    drop(progress);
    let Some(advice) = greeting.filter(|_| may_advise).and_then(|greeting| greeting.advice()) else {
        return Ok(answer);
    };
    render::note(&advice);
    Ok(answer.advising(&advice))
}

/// As [`carry_out`], for a command with output of its own. `working` is told what the order waits for.
pub async fn carry_out_telling(
    state: &StateDir,
    order: Operation,
    working: impl FnMut(String),
) -> Result<Answer> {
    Ok(deliver(state, order, None, working).await?.0)
}

/// With the greeting of the supervisor that answered, if one did.
async fn deliver(
    state: &StateDir,
    order: Operation,
    request_id: Option<String>,
    working: impl FnMut(String),
) -> Result<(Answer, Option<Greeting>)> {
    let found = match order.may_start() {
        true => Found::Supervisor(client::connect_or_start(state).await?),
        false => client::find(state).await?,
    };
    let is_shutdown = matches!(order, Operation::Shutdown);
    let command = Command { caller: order.may_start().then(Caller::this_process), order, request_id };
    let mut supervisor = match found {
        Found::Supervisor(supervisor) => supervisor,
        Found::Vacant(seat) => {
            return Ok((supervisor::run_without_supervisor(state, seat, command).await, None));
        }
    };

    let Reply::Done(answer) = supervisor.ask(Request::Command(command), working).await? else {
        return Err(incompatible(&supervisor.greeting.version, "another"));
    };
    let greeting = supervisor.greeting.clone();
    if is_shutdown {
        supervisor.closed().await;
    }
    Ok((answer, Some(greeting)))
}
