//! The supervisor lock: only the process that holds `manager.lock` may listen on `control.sock`.
//!
//! The lock file is never deleted, or two processes could each lock a file of that name.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use interprocess::os::unix::uds_local_socket::tokio::Listener;

use crate::fault::Result;
use crate::lock;
use crate::state_dir::StateDir;

pub struct SupervisorLock {
    pub lock: File,
}

impl SupervisorLock {
    /// `None` if another process holds the lock.
    pub fn try_take(state: &StateDir) -> Result<Option<Self>> {
        Ok(lock::try_file(&state.lock())?.map(|lock| Self { lock }))
    }

    pub fn listen(&self, state: &StateDir) -> Result<Listener> {
        crate::io::connection::listen(&state.socket())
    }

    /// False once the state directory has been deleted, after which no client can find this supervisor.
    pub fn is_in_place(&self, state: &StateDir) -> bool {
        match (state.lock().metadata(), self.lock.metadata()) {
            (Ok(there), Ok(ours)) => there.ino() == ours.ino(),
            (there, _) => !there.is_err_and(|error| error.kind() == io::ErrorKind::NotFound),
        }
    }
}
