//! `supervise`: the supervisor's own process, in the foreground or as another command has detached it.

use std::io::Write;

use crate::control::client::{self, Found};
use crate::control::supervisor_lock::SupervisorLock;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::process::{detach, out_of_resources};
use crate::state_dir::StateDir;
use crate::supervisor::Supervisor;

pub async fn supervise(detached: bool) -> Result<()> {
    let supervisor = listen(detached).await;
    if detached {
        report_to_starter(supervisor.as_ref().map(drop));
        detach::release_stdio().map_err(out_of_resources)?;
    }
    supervisor?.serve().await;
    Ok(())
}

/// Tells the command that has detached this process whether the supervisor listens.
pub fn report_to_starter(outcome: Result<(), &Fault>) {
    // That command may have gone, and others still need the supervisor.
    let _ = writeln!(std::io::stdout(), "{}", json::text(&outcome));
}

async fn listen(detached: bool) -> Result<Supervisor> {
    let state = StateDir::open()?;
    let found = match detached {
        true => Found::Vacant(SupervisorLock { lock: detach::inherited_lock().map_err(out_of_resources)? }),
        false => client::find(&state).await?,
    };
    match found {
        Found::Vacant(lock) => Supervisor::listen(state, lock),
        Found::Supervisor(other) => Err(Code::ManagerUnavailable.fault(
            format!("a supervisor runs already, as pid {}", other.greeting.pid),
            "Run `chatloop-tools shutdown` first.",
        )),
    }
}
