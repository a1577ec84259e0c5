//! `supervise`: runs the supervisor in this process.

use std::io::Write;
use std::os::fd::RawFd;

use crate::control::client::{self, Found};
use crate::control::supervisor_lock::SupervisorLock;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::os::exe;
use crate::process::{detach, out_of_resources};
use crate::receipt::{Answer, Finish, Receipt};
use crate::state_dir::StateDir;
use crate::supervisor::Supervisor;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Foreground,
    /// Another command has started this process and handed it the supervisor's lock. That command waits
    /// for [`report_to_starter`].
    Detached,
    /// This process has been the supervisor until now, and has its state in this file.
    TakeOver(RawFd),
}

#[derive(clap::Args)]
pub struct Supervise {
    #[arg(long, hide = true)]
    detached: bool,
    #[arg(long, hide = true)]
    take_over: Option<RawFd>,
    /// Only reports whether the program could take over.
    #[arg(long, hide = true, requires = "take_over")]
    trial: bool,
}

impl Supervise {
    pub async fn run(self) -> Result<Finish> {
        let arguments =
            Vec::from_iter(std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()));
        // `supervise` reports an unusable state directory, in a way that the starting command can read.
        if let Ok(state) = StateDir::open() {
            exe::exec_relay(&state, &Vec::from_iter(arguments.iter().map(String::as_str)));
        }
        let mode = match self.take_over {
            Some(fd) if self.trial => return try_out(fd).map(Finish::Report),
            Some(fd) => Mode::TakeOver(fd),
            None if self.detached => Mode::Detached,
            None => Mode::Foreground,
        };
        run(mode).await.map(|()| Finish::Exit(0))
    }
}

/// Does all that taking over the state in `fd` would do before it touches a descriptor.
pub fn try_out(fd: RawFd) -> Result<Answer> {
    StateDir::open()?;
    Supervisor::try_out(fd).map(|()| Receipt::new("reload", None, None).with_results(Vec::new()))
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
        Mode::TakeOver(fd) => return Supervisor::take_over(state, fd),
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
