//! One connection on the control socket, between two processes of the same user.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use interprocess::local_socket::traits::StreamCommon;
use interprocess::local_socket::{ConnectOptions, GenericFilePath, ListenerOptions, ToFsName};
use interprocess::os::unix::uds_local_socket::tokio::{Listener, Stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::reader::{Reader, ReaderState};
use super::writer::{Writer, WriterState};
use crate::fault::{Fault, Result};
use crate::mcp::{MAX_MESSAGE, json};
use crate::state_dir;

/// The longest socket address on macOS, which has the lowest limit.
const MAX_ADDRESS: usize = 103;

pub struct Connection {
    pub reader: Reader,
    pub writer: Writer,
}

/// A connection as a reload hands it over.
#[derive(Clone, Serialize, Deserialize)]
pub struct ConnectionState {
    pub reader: ReaderState,
    pub writer: WriterState,
}

impl Connection {
    pub async fn open(socket: &Path) -> io::Result<Self> {
        let address = Address::of(socket)?;
        let options = ConnectOptions::new().name(address.path.as_path().to_fs_name::<GenericFilePath>()?);
        Self::new(options.connect_tokio_as().await?)
    }

    pub fn new(stream: Stream) -> io::Result<Self> {
        if stream.peer_creds()?.euid() != Some(rustix::process::geteuid().as_raw()) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the peer is another user"));
        }
        let fd = OwnedFd::try_from(stream)?;
        Self::on(fd.try_clone()?, fd)
    }

    pub(super) fn on(input: OwnedFd, output: OwnedFd) -> io::Result<Self> {
        Ok(Self { reader: Reader::new(input, MAX_MESSAGE)?, writer: Writer::new(output)? })
    }

    pub fn state(&self) -> ConnectionState {
        ConnectionState { reader: self.reader.state(), writer: self.writer.state() }
    }

    pub fn resume(state: ConnectionState) -> io::Result<Self> {
        Ok(Self { reader: Reader::resume(state.reader)?, writer: Writer::resume(state.writer)? })
    }

    pub fn send(&mut self, message: &impl Serialize) {
        self.writer.line(&json::text(message));
        self.writer.flush();
    }

    /// `None` once the peer has closed.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<serde_json::Result<T>> {
        Some(serde_json::from_slice(&self.reader.line().await?))
    }
}

/// Listens at `socket`, after removing any file that was left there.
pub fn listen(socket: &Path) -> Result<Listener> {
    state_dir::remove(socket)?;
    let bind = || {
        let address = Address::of(socket)?;
        let name = address.path.as_path().to_fs_name::<GenericFilePath>()?;
        ListenerOptions::new().name(name).reclaim_name(false).create_tokio_as()
    };
    bind().map_err(|error| Fault::io("listen on", socket, error))
}

/// A path to a socket that fits in a socket address. A path that is too long goes through a symbolic link, which lasts
/// as long as this value.
pub struct Address {
    pub path: PathBuf,
    _link: Option<TempDir>,
}

impl Address {
    pub fn of(socket: &Path) -> io::Result<Self> {
        let (folder, name) = socket.parent().zip(socket.file_name()).expect("a socket lies in a folder");
        if socket.as_os_str().len() <= MAX_ADDRESS {
            return Ok(Self { path: socket.to_owned(), _link: None });
        }
        // Not TMPDIR, which may be too long itself.
        let short = tempfile::tempdir_in("/tmp")?;
        let link = short.path().join("state");
        std::os::unix::fs::symlink(folder, &link)?;
        Ok(Self { path: link.join(name), _link: Some(short) })
    }
}
