//! Listens on the session's socket, and passes requests to the host in the order in which they connected.

use std::path::PathBuf;
use std::time::Duration;

use interprocess::local_socket::traits::tokio::Listener as _;
use interprocess::os::unix::uds_local_socket::tokio::Listener as UnixListener;
use serde::de::IgnoredAny;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::call::Call;
use crate::builtin::terminal::protocol::{Envelope, Reply, Request, VERSION};
use crate::fault::{Code, Result};
use crate::io::connection::{Connection, listen};
use crate::state_dir;

/// How long the MCP server may take to write its request, or to read its reply.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after `accept` fails, as it does when file descriptors have run out.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub enum Incoming {
    Request(Call, Box<Request>),
    Cancel(u64),
}

pub struct Listener {
    pub incoming: UnboundedReceiver<Incoming>,
    socket: PathBuf,
    acceptor: JoinHandle<()>,
}

impl Listener {
    pub fn open(socket: PathBuf) -> Result<Self> {
        let listener = listen(&socket)?;
        let (sender, incoming) = mpsc::unbounded_channel();
        Ok(Self {
            incoming,
            socket,
            acceptor: tokio::task::spawn_local(accept_connections(listener, sender)),
        })
    }

    /// Stops taking requests and removes the socket, which frees the name for another session.
    pub fn close(&mut self) {
        let _ = state_dir::remove(&self.socket);
        self.incoming.close();
        while self.incoming.try_recv().is_ok() {}
    }

    /// Waits until the last replies have been written.
    pub async fn flush(self) {
        let _ = timeout(TIMEOUT, self.acceptor).await;
    }
}

async fn accept_connections(listener: UnixListener, incoming: UnboundedSender<Incoming>) {
    let mut connections = JoinSet::new();
    for id in 0.. {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = incoming.closed() => break,
        };
        let Ok(mut connection) = accepted.and_then(Connection::new) else {
            sleep(RETRY_PAUSE).await;
            continue;
        };
        let Ok(Some(line)) = timeout(TIMEOUT, connection.reader.line()).await else { continue };
        match parse(&line) {
            Ok(Envelope { wait, request, .. }) => {
                let (sender, replies) = mpsc::unbounded_channel();
                let _ = incoming.send(Incoming::Request(Call::new(id, wait, sender), request.into()));
                connections.spawn_local(serve_connection(id, connection, replies, incoming.clone()));
            }
            Err(fault) => connection.send(&Reply::Failed(fault)),
        }
        while connections.try_join_next().is_some() {}
    }
    drop(listener);
    connections.join_all().await;
}

fn parse(line: &[u8]) -> Result<Envelope<Request>> {
    let envelope = serde_json::from_slice::<Envelope<_>>(line).ok();
    envelope.filter(|envelope| envelope.version <= VERSION).ok_or_else(|| {
        let theirs =
            serde_json::from_slice(line).map_or(0, |envelope: Envelope<IgnoredAny>| envelope.version);
        Code::IncompatibleVersion.fault(
            format!("the session is from another build (protocol {VERSION}, asked in {theirs})"),
            "`close` it and open it again.",
        )
    })
}

/// Writes a call's replies. Any further line from the caller cancels the call.
async fn serve_connection(
    id: u64,
    mut connection: Connection,
    mut replies: UnboundedReceiver<Reply>,
    incoming: UnboundedSender<Incoming>,
) {
    loop {
        tokio::select! {
            reply = replies.recv() => match reply {
                Some(reply) => connection.send(&reply),
                None => return connection.writer.close(TIMEOUT).await,
            },
            line = connection.reader.line() => {
                if line.is_some() {
                    let _ = incoming.send(Incoming::Cancel(id));
                }
                return;
            }
        }
    }
}
