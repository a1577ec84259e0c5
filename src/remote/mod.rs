//! Presents a remote server as a local process, which speaks stdio to the supervisor and HTTP to the server.
//! A remote server therefore has the same states, snapshots and sharing as a local one, and the supervisor
//! needs no code for it.
//!
//! ```text
//! supervisor ──▶ `bridge` ──▶ `handshake` or `stateless` ──▶ `endpoint` ──`http`──▶ server
//!     ▲───────── `router` ◀── `response` or `session` ◀───── `events` ◀───────────────┘
//! ```
//!
//! Messages pass through as text. A call is sent again only if the server has said that it did not accept it.

mod bridge;
mod endpoint;
mod events;
mod failure;
mod handshake;
mod http;
mod legacy;
pub mod login;
mod oauth;
mod response;
mod router;
mod sender;
mod session;
mod stateless;

use std::rc::Rc;

use tokio::sync::mpsc;

use self::bridge::Bridge;
use self::endpoint::Endpoint;
use self::http::Http;
use crate::config::remote::Remote;
use crate::fault::{Code, Result};
use crate::io::{Reader, Writer, stdio};
use crate::mcp::{MAX_MESSAGE, message};
use crate::process::out_of_resources;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::stream::Chunk;

/// Forwards messages until stdin ends, or until the start fails because the server cannot be used.
pub async fn serve(id: ServerId) -> Result<()> {
    let variable = |name: &str| std::env::var(name).ok();
    let remote = Remote::passed(variable)
        .ok_or_else(|| Code::InvalidArgument.fault("only the supervisor runs this", "Use `start`."))?;
    let (input, output, _guard) = stdio::borrow().map_err(out_of_resources)?;
    let mut input = Reader::new(input, 2 * MAX_MESSAGE).map_err(out_of_resources)?;
    let output = Writer::new(output).map_err(out_of_resources)?;
    let secrets = remote.secrets();
    let endpoint = Endpoint::new(StateDir::open()?, Http::new(id, remote, variable)?, secrets);
    let (report_failure, mut start_failures) = mpsc::unbounded_channel();

    let bridge = Rc::new(Bridge::new(endpoint, output, report_failure));
    let forward = async {
        while let Some(Chunk::Lines(lines)) = input.lines().await {
            for line in message::lines(&lines) {
                bridge.forward(lines.slice_ref(line));
            }
        }
        bridge.close().await;
    };
    tokio::select! {
        () = forward => Ok(()),
        Some(fault) = start_failures.recv() => Err(fault),
    }
}
