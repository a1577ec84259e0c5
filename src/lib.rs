//! One supervisor for local MCP servers, and a gateway that shares them between clients.
//!
//! This library implements the programs in `src/bin`, and has no public interface. `docs/architecture.md` describes its
//! layers, and which module may import which.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod audit;
mod builtin;
mod catalog;
mod cli;
mod clients;
mod config;
mod control;
mod crash_backoff;
mod dropin;
mod encoding;
mod event_log;
mod fault;
mod gateway;
mod grants;
mod hasher;
mod home;
mod http_client;
mod io;
mod lock;
mod log_file;
mod log_tail;
mod log_time;
mod login_lock;
mod loopback;
mod mcp;
mod mcp_registry;
mod os;
mod package_runner;
mod pattern;
mod process;
mod random;
mod receipt;
mod remote;
mod sandbox;
mod secret_store;
mod secrets;
mod server_id;
mod server_log;
#[cfg(test)]
mod simulation;
mod state_dir;
mod stderr;
mod stream;
mod supervisor;
mod telemetry;
mod visible;

use std::process::ExitCode;

use tokio::runtime::{Builder, LocalOptions};

/// `chatloop-tools`, which can play every role.
#[doc(hidden)]
pub fn full_program() -> std::io::Result<ExitCode> {
    run(async {
        // Each terminal session has a host, and each sandbox a proxy. They skip the argument parser, as a keeper does.
        let status = |outcome: std::io::Result<()>| outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
        match Vec::from_iter(std::env::args_os()).as_slice() {
            [_, role, name] if role == builtin::terminal::HOST_ROLE => builtin::terminal::host(name).await,
            [_, role] if role == secret_store::keyring::ROLE => status(secret_store::keyring::serve()),
            [_, role, command @ ..] if role == process::confined::ROLE => {
                sandbox::confine(command.into()).await.into()
            }
            [_, role, network] if role == sandbox::proxy::ROLE => {
                status(sandbox::proxy::serve(network.as_encoded_bytes()).await)
            }
            _ => cli::run().await,
        }
    })
}

/// `chatloop-relay`; see [`os::exe`].
#[doc(hidden)]
pub fn relay() -> std::io::Result<ExitCode> {
    run(cli::relay::run())
}

/// `chatloop-window`; see [`os::exe`].
#[doc(hidden)]
pub fn window() -> std::io::Result<ExitCode> {
    run(cli::window::run())
}

fn run(main: impl Future<Output = ExitCode>) -> std::io::Result<ExitCode> {
    os::exe::note_own_file();
    // One thread: handing a message to another thread would cost more than forwarding it.
    let runtime = Builder::new_current_thread().enable_all().build_local(LocalOptions::default())?;
    // Each running server has a keeper, so a keeper skips the argument parser to save memory.
    if std::env::args_os().skip(1).eq([process::keeper::ROLE]) {
        return runtime.block_on(process::keeper::keep()).map(|()| ExitCode::SUCCESS);
    }
    os::set_name(c"chatloop-tools");
    let code = runtime.block_on(main);
    runtime.shutdown_background();
    Ok(code)
}
