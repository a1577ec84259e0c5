//! The supervisor: the one owner of every server in a state directory.
//!
//! The [`commands`] work on the [`table`] of instances. An [`instance`] is one process that a server may have, and its
//! [`lifecycle`] decides when that process starts and stops. One life of the process is a [`run`]. During the run, a
//! [`mux`] passes messages between the process and the gateways. The processes that windows share are apart from all
//! that but the mux, in [`shared`]. A [`reload`] passes all of it to another program, in a [`handover`].
//!
//! All of this shares one thread. The supervisor never reads a call's arguments or result, and knows no server by
//! name.

mod commands;
mod connection;
mod delays;
mod events;
mod handover;
mod handshake;
mod headroom;
mod instance;
mod ledger;
pub mod lifecycle;
mod lister;
mod lists;
mod live_resources;
pub mod mux;
mod mux_driver;
mod observe;
pub mod plan;
mod planner;
mod probe;
mod reconcile;
mod reload;
mod run;
mod shared;
mod steady;
mod table;
mod updates;

use std::os::fd::RawFd;
use std::rc::Rc;
use std::time::Duration;

use interprocess::local_socket::traits::tokio::Listener as _;
use interprocess::os::unix::uds_local_socket::tokio::Listener;
use tokio::sync::Notify;
use tokio::task::{JoinSet, spawn_local};

use self::handover::Handover;
use self::reload::Reloader;
use self::steady::Busy;
use self::table::InstanceTable;
use crate::config::watch;
use crate::control::protocol::{Command, Reply, VERSION};
use crate::control::supervisor_lock::SupervisorLock;
use crate::fault::Result;
use crate::io::Descriptor;
use crate::io::connection::Connection;
use crate::os::posix;
use crate::process::orphans::Adoption;
use crate::process::signals::Signals;
use crate::receipt::Answer;
use crate::state_dir::{self, StateDir};

/// How long commands that are still open at shutdown get to send their receipts.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// An accept fails when descriptors have run out, and would fail again at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// Carries out a command that starts nothing, in this process, while no supervisor runs.
pub async fn run_without_supervisor(state: &StateDir, _lock: SupervisorLock, command: Command) -> Answer {
    events::record_to(state);
    commands::execute(&InstanceTable::new(state.clone(), None), &command).await
}

pub struct Supervisor {
    table: Rc<InstanceTable>,
    lock: SupervisorLock,
    listener: Listener,
    signals: Signals,
    adoption: Adoption,
}

impl Supervisor {
    pub fn listen(state: StateDir, lock: SupervisorLock) -> Result<Self> {
        let signals = Signals::listen();
        let listener = lock.listen(&state)?;
        Ok(Self::new(state, lock, listener, signals, Adoption::begin(), "supervisor_started"))
    }

    /// Checks that this program could take over the state in the inherited file `fd`.
    pub fn try_out(fd: RawFd) -> Result<()> {
        Handover::read(fd).map(drop)
    }

    /// Goes on from where the program before this one, in this process, has left the state in the file `fd`.
    pub fn take_over(state: StateDir, fd: RawFd) -> Result<Self> {
        let signals = Signals::listen();
        let Handover { lock, listener, command, file_limit, own_children, table } = Handover::read(fd)?;
        posix::set_inherited_file_limit(file_limit);
        let adoption = Adoption::resume(own_children);
        let resume = || {
            let lock = SupervisorLock { lock: lock.take()?.into() };
            let supervisor = Self::new(
                state,
                lock,
                listener.take()?.try_into()?,
                signals,
                adoption,
                "supervisor_reloaded",
            );
            supervisor.table.resume(table)?;
            Connection::resume(command)?.send(&Reply::Done(reload::done(&supervisor.table)));
            std::io::Result::Ok(supervisor)
        };
        resume().map_err(handover::unreadable)
    }

    fn new(
        state: StateDir,
        lock: SupervisorLock,
        listener: Listener,
        signals: Signals,
        adoption: Adoption,
        event: &str,
    ) -> Self {
        posix::raise_file_limit();
        events::record_to(&state);
        tracing::info!(pid = std::process::id(), release = VERSION, "{event}");
        Self { table: InstanceTable::new(state, Some(std::process::id())), lock, listener, signals, adoption }
    }

    /// Serves until `shutdown` or a signal, and returns with every server stopped and the lock free.
    pub async fn serve(self) {
        let Self { table, lock, mut listener, mut signals, adoption: _adoption } = self;
        let state = table.state.clone();
        let reloader = Reloader::new(Descriptor::of(&lock.lock), Descriptor::of(&listener));
        let mut connections = JoinSet::new();
        // Whoever has asked for the shutdown waits for its connection to close, so that is closed last.
        let mut held_open = Vec::new();
        let changed = Notify::new();
        let mut follow_changes = Box::pin(watch::watch(state.clone(), async || changed.notify_one()));
        let mut stopped = spawn_local(stop_when_closed(table.clone()));
        loop {
            tokio::select! {
                stream = listener.accept() => match stream.and_then(Connection::new) {
                    Ok(connection) => {
                        connections.spawn_local(connection::serve(table.clone(), reloader.clone(), connection, Busy::begin()));
                    }
                    Err(_) => tokio::time::sleep(ACCEPT_RETRY).await,
                },
                Some(served) = connections.join_next() => held_open.extend(served.ok().flatten()),
                () = &mut follow_changes => {}
                () = changed.notified() => {
                    if !lock.is_in_place(&state) {
                        table.close();
                        continue;
                    }
                    if !state.socket().exists() {
                        listener = lock.listen(&state).unwrap_or(listener);
                        reloader.listener.set(Descriptor::of(&listener));
                    }
                    table.apply_edits();
                }
                () = signals.next() => table.close(),
                _ = &mut stopped => break,
            }
        }
        if lock.is_in_place(&state) {
            let _ = state_dir::remove(&state.socket());
        }
        drop((listener, follow_changes));
        let last_connections = tokio::time::timeout(DRAIN_TIMEOUT, connections.join_all()).await;
        tracing::info!("supervisor_stopped");
        drop(lock);
        drop((held_open, last_connections));
    }
}

async fn stop_when_closed(table: Rc<InstanceTable>) {
    table.closed().await;
    commands::stop::all(&table).await;
}
