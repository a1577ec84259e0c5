//! `reload`: turns this process into another program, which goes on with every server, connection and call.
//!
//! The process keeps its pid, so the keepers stay its children and their sockets stay open. There is never a second
//! supervisor, and a kill at any moment is the kill of the only one.

use std::cell::Cell;
use std::convert::Infallible;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::sleep;

use super::handover::Handover;
use super::observe;
use super::table::{InstanceTable, TableState};
use crate::control::upgrade::RENEW;
use crate::fault::{Code, Fault, Result};
use crate::io::connection::ConnectionState;
use crate::io::{Descriptor, awake};
use crate::mcp::json::Object;
use crate::os::posix;
use crate::process::orphans::Adoption;
use crate::process::trial;
use crate::receipt::{Answer, Outcome, Receipt, State, ToolResult};
use crate::state_dir;

/// How long a reload waits for a moment at which no command, start or stop is under way.
const STEADY_TIMEOUT: Duration = Duration::from_secs(60);
const STEADY_POLL: Duration = Duration::from_millis(1);
const TRIAL_TIMEOUT: Duration = Duration::from_secs(30);

/// What a reload needs of the supervisor besides its table. The descriptors are open until the table is closed.
pub struct Reloader {
    lock: Descriptor,
    pub listener: Cell<Descriptor>,
    under_way: Mutex<()>,
}

impl Reloader {
    pub fn new(lock: Descriptor, listener: Descriptor) -> Rc<Self> {
        Rc::new(Self { lock, listener: listener.into(), under_way: Mutex::default() })
    }

    /// Returns only if the reload has failed, and then nothing has changed.
    pub async fn reload(&self, table: &InstanceTable, program: &Path, command: ConnectionState) -> Answer {
        let Err(fault) = self.hand_over(table, program, command).await;
        tracing::info!(code = %fault.code, cause = fault.message, "reload_failed");
        receipt(table).with_error(fault)
    }

    async fn hand_over(
        &self,
        table: &InstanceTable,
        program: &Path,
        command: ConnectionState,
    ) -> Result<Infallible> {
        let _only_one = self
            .under_way
            .try_lock()
            .map_err(|_| Code::Busy.fault("another reload is under way", "Wait for it."))?;
        let failed = |code: Code, why: String| {
            code.fault(format!("{} cannot take over: {why}", program.display()), RENEW)
        };
        let unusable = |error: std::io::Error| failed(Code::IoError, error.to_string());
        let successor = |fd: i32| {
            let mut successor = Command::new(program);
            successor
                .args(["supervise", "--take-over", &fd.to_string()])
                .env(state_dir::VARIABLE, table.state.path());
            successor
        };
        let handover = |table| Handover {
            lock: self.lock,
            listener: self.listener.get(),
            command: command.clone(),
            file_limit: posix::inherited_file_limit(),
            own_children: Adoption::state(),
            table,
        };

        // There is no way back from an `exec`. So a copy of the program reads the state first, while calls go on.
        let mut copy = successor(0);
        copy.arg("--trial").stdin(handover(steady_state(table).await?).write().map_err(unusable)?.0);
        let report = trial::first_line(copy, TRIAL_TIMEOUT).await.map_err(unusable)?;
        verdict(&String::from_utf8_lossy(&report)).map_err(|why| failed(Code::IncompatibleVersion, why))?;

        // Nothing is awaited after the state is taken, so no byte is read or written that it does not know of.
        let (file, mut descriptors) = handover(steady_state(table).await?).write().map_err(unusable)?;
        descriptors.push(file.as_raw_fd());
        Err(unusable(posix::exec_keeping(&mut successor(file.as_raw_fd()), &descriptors)))
    }
}

async fn steady_state(table: &InstanceTable) -> Result<TableState> {
    let wait = async {
        while !table.is_closing() {
            if let Some(state) = table.state() {
                return Ok(state);
            }
            sleep(STEADY_POLL).await;
        }
        Err(Fault::shutting_down())
    };
    awake::timeout(STEADY_TIMEOUT, wait).await.unwrap_or_else(|| {
        let activity = Some(observe::activity(table)).filter(|activity| !activity.is_empty());
        let activity = activity.as_deref().unwrap_or("with a command or a slow client");
        let message = format!("after {STEADY_TIMEOUT:?}, the supervisor is still busy {activity}");
        Err(Code::Busy.fault(message, "Its tools go on. Try again later."))
    })
}

/// Reads what a trial has printed: a receipt, from any release.
fn verdict(report: &str) -> Result<(), String> {
    let receipt = Object::parse(report).ok_or("it has ended without a receipt")?;
    if receipt.string("status").is_some_and(|status| status == "OK") {
        return Ok(());
    }
    Err(receipt
        .object("error")
        .and_then(|error| error.string("message"))
        .unwrap_or("it has failed".into())
        .into())
}

/// The receipt that the next program gives, once it has taken over.
pub fn done(table: &Rc<InstanceTable>) -> Answer {
    let mut running = Vec::from_iter(
        table.all().iter().filter(|it| it.status().state == State::Running).map(|it| it.id.server.clone()),
    );
    running.dedup();
    let result = |id| ToolResult { outcome: Outcome::Reloaded, ..observe::server(table, id) };
    receipt(table).with_results(running.iter().map(result).collect())
}

fn receipt(table: &InstanceTable) -> Receipt {
    Receipt::new("reload", None, None).by_manager(table.manager_pid)
}
