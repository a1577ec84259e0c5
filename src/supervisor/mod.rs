//! The supervisor: the one owner of every tool in a state directory.
//!
//! The [`fleet`] is the table of tools, and the [`commands`] work on it. Each process that a tool may
//! have is an [`instance`]: a task that owns a state and takes orders. One life of that process is a
//! [`run`], and for as long as it lasts a [`relay`] switches messages between it and the gateways.
//! All of it shares one thread. The supervisor never reads a payload and knows no tool by name.

mod backoff;
mod commands;
mod door;
mod events;
mod fleet;
mod handshake;
mod instance;
mod ledger;
mod lists;
mod observe;
mod plan;
mod probe;
mod reconcile;
mod relay;
mod run;
mod tool_log;

use std::rc::Rc;
use std::time::Duration;

use interprocess::local_socket::traits::tokio::Listener as _;
use interprocess::os::unix::uds_local_socket::tokio::Listener;
use tokio::task::{JoinSet, spawn_local};

use self::fleet::Fleet;
use crate::config::watch;
use crate::control::protocol::{Command, VERSION};
use crate::control::supervisor_lock::SupervisorLock;
use crate::fault::Result;
use crate::io::connection::Connection;
use crate::os::posix;
use crate::process::orphans;
use crate::process::signals::Signals;
use crate::receipt::Answer;
use crate::state_dir::{self, StateDir};

/// The size of `events.jsonl`, and of each tool's log.
const LOG_CAP: u64 = 2 << 20;
/// How long commands that are still open at shutdown get to send their receipts.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// An accept fails when descriptors have run out, and would fail again at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// Carries out a command that starts nothing, in this process, while no supervisor runs.
pub async fn run_without_supervisor(state: &StateDir, _seat: SupervisorLock, command: Command) -> Answer {
    events::record_to(state);
    commands::execute(&Fleet::new(state.clone(), None), &command).await
}

pub struct Supervisor {
    state: StateDir,
    seat: SupervisorLock,
    listener: Listener,
    signals: Signals,
}

impl Supervisor {
    pub fn listen(state: StateDir, seat: SupervisorLock) -> Result<Self> {
        let signals = Signals::listen();
        Ok(Self { listener: seat.listen(&state)?, state, seat, signals })
    }

    /// Serves until `shutdown` or a signal, and returns with every tool stopped and the lock free.
    pub async fn serve(self) {
        let Self { state, seat, listener, mut signals } = self;
        orphans::adopt();
        posix::raise_file_limit();
        events::record_to(&state);
        tracing::info!(pid = std::process::id(), release = VERSION, "supervisor_started");

        let (fleet, seat) = (Rc::new(Fleet::new(state.clone(), Some(std::process::id()))), Rc::new(seat));
        let mut visits = JoinSet::new();
        // Whoever asked for the shutdown waits for its connection to close.
        let mut leavers = Vec::new();
        let follow_edits = watch::watch(state.clone(), async || {
            if seat.is_in_place(&state) { fleet.apply_edits() } else { fleet.close() }
        });
        let mut follow_edits = Box::pin(follow_edits);
        let mut closed = spawn_local(commands::stop::when_closing(fleet.clone()));
        loop {
            tokio::select! {
                stream = listener.accept() => match stream.and_then(Connection::new) {
                    Ok(connection) => drop(visits.spawn_local(door::receive(fleet.clone(), connection))),
                    Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
                },
                Some(visit) = visits.join_next() => leavers.extend(visit.ok().flatten()),
                () = &mut follow_edits => {}
                () = signals.next() => fleet.close(),
                _ = &mut closed => break,
            }
        }
        if seat.is_in_place(&state) {
            let _ = state_dir::remove(&state.socket());
        }
        drop((listener, follow_edits));
        let farewells = tokio::time::timeout(LAST_WORDS, visits.join_all()).await;
        tracing::info!("supervisor_stopped");
        drop(seat);
        drop((leavers, farewells));
    }
}
