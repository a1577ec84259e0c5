//! The state of a session's connection to each server that it uses.
//!
//! A connection leads through the supervisor to one process of the server, and ends when that process ends. The
//! next call opens another connection; there is no other reconnection logic.

use rustc_hash::FxHashMap;

use super::output::{ConnectMode, Output};
use crate::catalog::entry::CatalogEntry;
use crate::mcp::revision::Era;
use crate::server_id::ServerId;

enum Upstream {
    Connecting(ConnectMode),
    Connected { era: Era, ending: Disconnect },
}

/// How a connection has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Disconnect {
    /// After a `Closed` frame. A call that has had no reply never reached the server.
    Orderly,
    /// The supervisor has died or has dropped this gateway, so nothing is known of the calls in flight.
    Abrupt,
}

#[derive(Default)]
pub struct Upstreams(FxHashMap<ServerId, Upstream>);

impl Upstreams {
    /// The era that a server speaks; `None` while there is no connection to it.
    pub fn era(&self, server: &ServerId) -> Option<Era> {
        match self.0.get(server)? {
            Upstream::Connected { era, .. } => Some(*era),
            Upstream::Connecting(_) => None,
        }
    }

    pub fn servers(&self) -> impl Iterator<Item = &ServerId> {
        self.0.keys()
    }

    /// Has a connection opened, unless one is open or is being opened.
    pub fn connect(&mut self, out: &mut impl Output, entry: &CatalogEntry, mode: ConnectMode) {
        if !self.0.contains_key(&entry.id) {
            self.0.insert(entry.id.clone(), Upstream::Connecting(mode));
            out.connect(entry, mode);
        }
    }

    pub fn on_connected(&mut self, server: &ServerId, era: Era) {
        self.0.insert(server.clone(), Upstream::Connected { era, ending: Disconnect::Abrupt });
    }

    /// Returns the mode of the attempt that has failed.
    pub fn on_refused(&mut self, server: &ServerId) -> Option<ConnectMode> {
        match self.0.remove(server)? {
            Upstream::Connecting(mode) => Some(mode),
            Upstream::Connected { .. } => None,
        }
    }

    pub fn on_closed_frame(&mut self, server: &ServerId) {
        if let Some(Upstream::Connected { ending, .. }) = self.0.get_mut(server) {
            *ending = Disconnect::Orderly;
        }
    }

    pub fn on_disconnected(&mut self, server: &ServerId) -> Disconnect {
        match self.0.remove(server) {
            Some(Upstream::Connected { ending, .. }) => ending,
            Some(Upstream::Connecting(_)) | None => Disconnect::Abrupt,
        }
    }
}
