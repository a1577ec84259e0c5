//! A connection to a granted host.

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy_bidirectional};
use tokio::net::TcpStream;

pub struct Link {
    pub stream: TcpStream,
    /// What the host has sent along with the answer of the user's proxy.
    pub greeting: Bytes,
}

impl Link {
    /// Passes bytes both ways until both sides have ended.
    pub async fn join(mut self, mut client: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        self.stream.set_nodelay(true).ok()?;
        client.write_all(&self.greeting).await.ok()?;
        copy_bidirectional(&mut client, &mut self.stream).await.ok().map(drop)
    }
}
