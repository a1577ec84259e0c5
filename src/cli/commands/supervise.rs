//! `supervise`: runs the supervisor in this process.

use std::io::Write;

use crate::control::client::{self, Found};
use crate::control::supervisor_lock::SupervisorLock;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::process::{detach, out_of_resources};
use crate::state_dir::StateDir;
use crate::supervisor::Supervisor;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Foreground,
    /// Another command has started this process and handed it the supervisor's lock. That command waits
    /// for [`report_to_starter`].
    Detached,
}

pub async fn run(mode: Mode) -> Result<()> {
    let supervisor = listen(mode).await;
    if mode == Mode::Detached {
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

async fn listen(mode: Mode) -> Result<Supervisor> {
    let state = StateDir::open()?;
    let found = match mode {
        Mode::Detached => {
            Found::Vacant(SupervisorLock { lock: detach::inherited_lock().map_err(out_of_resources)? })
        }
        Mode::Foreground => client::find(&state).await?,
    };
    match found {
        Found::Vacant(lock) => Supervisor::listen(state, lock),
        Found::Supervisor(other) => Err(Code::ManagerUnavailable.fault(
            format!("a supervisor runs already, as pid {}", other.greeting.pid),
            "Run `chatloop-tools shutdown` first.",
        )),
    }
}
