//! Moves a connection from its socket onto two pipes, which cost the kernel much less time.
//!
//! Both ends must have agreed to the move, so that the descriptors are the next thing on the socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};

use super::connection::Connection;

const SPACE: usize = rustix::cmsg_space!(ScmRights(2));

/// Creates the pipes, sends the peer its ends, and returns the connection over the pipes.
pub fn send(connection: Connection) -> io::Result<Connection> {
    let (input, peers_output) = io::pipe()?;
    let (peers_input, output) = io::pipe()?;
    send_descriptors(connection.reader.source(), b'|', &[peers_input.as_fd(), peers_output.as_fd()])?;
    Connection::on(input.into(), output.into())
}

/// Receives the ends that the peer has passed with [`send`], and returns the connection over them.
pub async fn accept(connection: Connection) -> io::Result<Connection> {
    let socket = connection.reader.source();
    let receive = || receive_descriptors(socket).map(|(_, ends)| ends);
    loop {
        socket.readable().await?;
        match socket.try_io(receive).map(<[OwnedFd; 2]>::try_from) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Ok(Ok([input, output])) => return Connection::on(input, output),
            failed => return Err(failed.err().unwrap_or(io::ErrorKind::UnexpectedEof.into())),
        }
    }
}

/// Sends up to two descriptors, with the one byte that they need to travel.
pub fn send_descriptors(socket: impl AsFd, byte: u8, descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut enclosed = SendAncillaryBuffer::new(&mut space);
    enclosed.push(SendAncillaryMessage::ScmRights(descriptors));
    net::sendmsg(socket, &[IoSlice::new(&[byte])], &mut enclosed, SendFlags::empty())?;
    Ok(())
}

/// The other side of [`send_descriptors`]. At the end of the stream there are none.
pub fn receive_descriptors(socket: impl AsFd) -> io::Result<(u8, Vec<OwnedFd>)> {
    let mut byte = [0];
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut enclosed = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut enclosed, RecvFlags::empty())?;
    let Some(RecvAncillaryMessage::ScmRights(received)) = enclosed.drain().next() else {
        return Ok((byte[0], Vec::new()));
    };
    // Only this thread starts processes, so no child can have inherited the descriptors before this flag is set.
    let received = received.map(|descriptor| fcntl_setfd(&descriptor, FdFlags::CLOEXEC).map(|()| descriptor));
    Ok((byte[0], received.collect::<Result<_, _>>()?))
}
