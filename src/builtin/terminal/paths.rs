//! Where the terminal keeps things in the state directory.

use std::path::PathBuf;

use super::name::Name;
use crate::fault::Result;
use crate::state_dir::{self, StateDir};

pub struct Paths {
    /// Holds the socket of tmux.
    pub tmux: PathBuf,
    /// Holds a socket for each session.
    pub sessions: PathBuf,
    /// Holds an empty file for each name whose last session was not on this machine.
    pub remote_names: PathBuf,
    /// Holds an empty file for each name that has had a session, until that is closed on purpose.
    pub used_names: PathBuf,
}

impl Paths {
    pub fn find() -> Result<Self> {
        let state = StateDir::open()?;
        let terminal = state.tool(&"terminal".parse()?);
        let (sessions, remote_names) = (terminal.join("sessions"), terminal.join("remote"));
        let (tmux, used_names) = (state.tool(&"terminal-tmux".parse()?), terminal.join("used"));
        Ok(Self { tmux, sessions, remote_names, used_names })
    }

    /// Where hosts say why they failed. Nothing that is typed or printed goes there.
    pub fn host_log(&self) -> PathBuf {
        self.tmux.join("hosts.log")
    }

    pub fn socket(&self, name: &Name) -> PathBuf {
        self.sessions.join(format!("{name}.sock"))
    }

    /// Those that have a socket, which a host that was killed leaves behind.
    pub fn names(&self) -> Vec<Name> {
        let files = state_dir::names_in(&self.sessions);
        let mut names: Vec<Name> =
            files.filter_map(|file| file.strip_suffix(".sock")?.parse().ok()).collect();
        names.sort();
        names
    }
}
