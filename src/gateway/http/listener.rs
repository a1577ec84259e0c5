//! Accepts connections, and limits how many there are and how slow each may be.

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;

use crate::fault::{Code, Result};
use crate::os;

/// A connection whose peer accepts no data for this long is dropped.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Further connections wait in the backlog.
const MAX_CONNECTIONS: u32 = 4096;
/// For the head of a request, for each piece of its body, and for the next request on a connection.
pub const SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// An accept fails when descriptors have run out, and would fail again at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

/// The listener, and the address that it has got.
pub fn open(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = bind(address).and_then(|listener| listener.local_addr().map(|bound| (listener, bound)));
    bound.map_err(|error| {
        let hint = "Choose another address; port 0 takes any that is free.";
        Code::IoError.fault(format!("cannot listen on {address}: {error}"), hint)
    })
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    // Connections inherit both options.
    socket.set_nodelay(true)?;
    os::set_send_timeout(socket.as_fd(), STALL_TIMEOUT)?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTIONS)
}

pub async fn serve(listener: TcpListener, router: axum::Router) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(SEND_TIMEOUT);
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let connection =
            http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move { drop((connection.await, permit)) });
    }
}
