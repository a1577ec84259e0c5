//! The terminal's files in the state directory.

use std::path::PathBuf;

use super::name::Name;
use crate::fault::Result;
use crate::state_dir::{self, StateDir};

pub struct Paths {
    /// The folder of tmux's socket.
    pub tmux: PathBuf,
    /// The folder of the sessions' sockets.
    pub sessions: PathBuf,
    /// A folder with an empty file for each name whose last session was not on this machine.
    pub remote_names: PathBuf,
    /// A folder with an empty file for each name that has had a session. `close` removes the file.
    pub used_names: PathBuf,
}

impl Paths {
    pub fn find() -> Result<Self> {
        let state = StateDir::open()?;
        let terminal = state.server_dir(&"terminal".parse()?);
        Ok(Self {
            tmux: state.server_dir(&"terminal-tmux".parse()?),
            sessions: terminal.join("sessions"),
            remote_names: terminal.join("remote"),
            used_names: terminal.join("used"),
        })
    }

    /// The log of the hosts' own failures. Nothing that is typed or printed in a session is written to it.
    pub fn host_log(&self) -> PathBuf {
        self.tmux.join("hosts.log")
    }

    pub fn socket(&self, name: &Name) -> PathBuf {
        self.sessions.join(format!("{name}.sock"))
    }

    /// The names that have a socket. A host that was killed leaves its socket behind, so some may be dead.
    pub fn names(&self) -> Vec<Name> {
        let files = state_dir::names_in(&self.sessions);
        let mut names: Vec<Name> =
            files.filter_map(|file| file.strip_suffix(".sock")?.parse().ok()).collect();
        names.sort();
        names
    }
}
