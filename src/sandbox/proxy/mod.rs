//! The one way out of a server's network. The proxy is a process outside the sandbox, which listens on sockets inside.
//!
//! A client that obeys the proxy variables speaks [`http`] to it. Any other, such as Node 20's `fetch` or a database
//! driver, asks [`dns`] and connects, and every address leads to the proxy. Either way the [`gate`] decides, and bytes are
//! passed on unread.

mod dns;
mod gate;
pub mod handoff;
mod http;
mod link;
mod names;
mod upstream;

use std::future::pending;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;

use self::gate::Gate;
use self::handoff::Kind;
use crate::grants::{HostRule, Network};
use crate::os::{self, posix};

/// The argument that makes this program a proxy. The grant follows it, as JSON.
pub const ROLE: &str = "proxy";
/// For each port. Further connections wait.
const MAX_CONNECTIONS: usize = 1024;
/// An accept fails when descriptors have run out, and would fail again at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// Serves until the keeper ends the server's tree.
pub async fn serve(network: &[u8]) -> io::Result<()> {
    os::set_name(c"chatloop-proxy");
    posix::raise_file_limit();
    let gate = Rc::new(Gate::new(serde_json::from_slice::<Network>(network)?));
    while let Some((kind, socket)) = handoff::receive(io::stdin().as_fd())? {
        rustix::io::ioctl_fionbio(&socket, true)?;
        let gate = gate.clone();
        match kind {
            Kind::Http => {
                spawn_local(accept(listener(socket)?, move |client| http::serve(client, gate.clone())))
            }
            Kind::Dns => spawn_local(dns::serve(UdpSocket::from_std(socket.into())?, gate)),
            Kind::Direct => {
                spawn_local(accept(listener(socket)?, move |client| forward(client, gate.clone())))
            }
        };
    }
    pending().await
}

fn listener(socket: OwnedFd) -> io::Result<TcpListener> {
    TcpListener::from_std(socket.into())
}

async fn accept<F: Future + 'static>(listener: TcpListener, serve: impl Fn(TcpStream) -> F) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = room.clone().acquire_owned().await {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let _ = client.set_nodelay(true);
        let served = serve(client);
        spawn_local(async move {
            served.await;
            drop(permit);
        });
    }
}

/// Serves a client that believes that it has reached the host itself.
async fn forward(client: TcpStream, gate: Rc<Gate>) -> Option<()> {
    let address = client.local_addr().ok()?;
    gate.connect(HostRule::of_address(address.ip(), address.port())).await.ok()?.join(client).await
}
