//! A remote server as a local process: this one speaks stdio to the supervisor and HTTP to the server. So a
//! remote entry has the states, snapshots and sharing of any other, with no code of its own there.
//!
//! ```text
//! supervisor ── `bridge` ── `session` or `stateless` ── `endpoint` ──HTTP──▶ server
//!                   ▲────── `replies`, `listening` ◀─── `events` ◀───────────┘
//! ```
//!
//! Messages pass as text. A request is sent again only when the server has said that it did not take it.

mod bridge;
mod endpoint;
mod events;
mod handshake;
mod listening;
pub mod login;
mod router;
mod session;
mod stateless;
mod tokens;

use std::rc::Rc;

use tokio::sync::mpsc;

use self::bridge::Bridge;
use self::endpoint::Endpoint;
use crate::config::remote::{
    Remote, {self},
};
use crate::fault::{Code, Result};
use crate::io::{Reader, Writer, stdio};
use crate::mcp::{MAX_MESSAGE, message};
use crate::process::tree::out_of_resources;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::stream::Chunk;

/// Carries messages until the input ends, or until it is clear that the server cannot be used.
pub async fn serve(id: ServerId) -> Result<()> {
    let remote =
        std::env::var(remote::VARIABLE).ok().and_then(|text| serde_json::from_str::<Remote>(&text).ok());
    let remote =
        remote.ok_or_else(|| Code::InvalidArgument.fault("only the supervisor runs this", "Use `start`."))?;
    let (input, output, _loan) = stdio::borrow().map_err(out_of_resources)?;
    let mut input = Reader::new(input, 2 * MAX_MESSAGE).map_err(out_of_resources)?;
    let (output, (give_up, mut given_up)) =
        (Writer::new(output).map_err(out_of_resources)?, mpsc::unbounded_channel());

    let bridge = Rc::new(Bridge::new(Endpoint::new(StateDir::open()?, id, remote)?, output, give_up));
    let forward = async {
        while let Some(Chunk::Lines(lines)) = input.lines().await {
            for line in message::lines(&lines) {
                bridge.forward(lines.slice_ref(line));
            }
        }
        bridge.end_session().await;
    };
    tokio::select! {
        () = forward => Ok(()),
        Some(fault) = given_up.recv() => Err(fault),
    }
}
