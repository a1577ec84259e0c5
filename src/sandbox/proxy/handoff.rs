//! Passes the sockets that were opened in the server's network to the proxy, one with each byte.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use strum::FromRepr;

use crate::io::pipes;

#[derive(Clone, Copy, FromRepr)]
#[repr(u8)]
pub enum Kind {
    /// Listens for the clients of an HTTP proxy.
    Http,
    /// Gets the queries for any name server.
    Dns,
    /// Listens at one port of every address, for the clients that know no proxy.
    Direct,
}

pub fn send(link: &UnixStream, kind: Kind, socket: BorrowedFd) -> io::Result<()> {
    pipes::send_descriptors(link, kind as u8, &[socket])
}

/// `None` once the other end has become the server.
pub fn receive(link: BorrowedFd) -> io::Result<Option<(Kind, OwnedFd)>> {
    let (byte, mut sockets) = pipes::receive_descriptors(link)?;
    Ok(Kind::from_repr(byte).zip(sockets.pop()))
}
