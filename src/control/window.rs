//! The socket of a window: one `run` process, which stands in for one server in one client.
//!
//! Each window listens in its server's folder, so commands find windows with no supervisor. A connection carries one
//! [`Order`], and then the [`Report`] of how the window stands after it. A window may be older or newer than the
//! command, so these messages only ever gain optional members.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::config::entry::Share;
use crate::config::store;
use crate::fault::Fault;
use crate::grants::Grants;
use crate::io::connection::Connection;
use crate::mcp::footprint::Footprint;
use crate::receipt::State;
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

/// The names of the facts that are no variables. No variable's name has an `=`.
pub const COMMAND: &str = "=command";
pub const DIRECTORY: &str = "=directory";
const EXTENSION: &str = "sock";
/// A socket that refuses connections has lost its process, unless it is younger than this and about to listen.
const STALE_AGE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    Report,
    /// As `Report`, with the footprint. A window that does not know this order hangs up.
    Weigh,
    /// Answered once the server runs, or has failed.
    Start,
    /// Answered once the server's tree has gone.
    Stop,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub state: State,
    /// The server's own process.
    pub pid: Option<u32>,
    /// Whether that process has listed its tools.
    pub has_listed: bool,
    pub error: Option<Fault>,
    /// With whom the user has allowed the window to share a process.
    pub share: Share,
    /// A keyed hash of each thing that the server is started with, by name.
    pub facts: BTreeMap<String, String>,
    /// Whether the window has left a shared process for that reason.
    pub has_other_roots: bool,
    /// `None` for a server with no sandbox.
    #[serde(default)]
    pub grants: Option<Grants>,
    /// The name that the client gives itself.
    #[serde(default)]
    pub client: Option<String>,
    /// The directory in which the client has started the window.
    #[serde(default)]
    pub project: Option<String>,
    /// Of what the client has listed, if that was asked for and is in the window's record.
    #[serde(default)]
    pub footprint: Option<Footprint>,
}

pub struct Window {
    pub key: String,
    /// `None` if the window has not answered in time.
    pub report: Option<Report>,
}

impl Window {
    pub fn state(&self) -> State {
        self.report.as_ref().map_or(State::Unknown, |report| report.state)
    }

    pub fn pid(&self) -> Option<u32> {
        self.report.as_ref()?.pid
    }
}

impl Order {
    fn timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::Report | Self::Weigh => 2,
            Self::Start => 150,
            Self::Stop => 15,
        })
    }
}

pub fn socket(state: &StateDir, id: &ServerId, key: &str) -> PathBuf {
    state.run_dir(id).join(key).with_extension(EXTENSION)
}

/// Every server that has windows now, with those.
pub async fn all(state: &StateDir) -> Vec<(ServerId, Vec<Window>)> {
    let report = async |id: ServerId| {
        let windows = order_all(state, &id, Order::Report).await;
        (!windows.is_empty()).then_some((id, windows))
    };
    join_all(ids(state).into_iter().map(report)).await.into_iter().flatten().collect()
}

/// The servers that `run` has ever stood in for.
pub fn ids(state: &StateDir) -> BTreeSet<ServerId> {
    state_dir::names_in(&state.runs()).filter_map(|name| name.parse().ok()).collect()
}

/// Whether a command that names `id` means windows. A registered server comes first, but not a built-in one that the
/// user has never enabled.
pub fn is_meant(state: &StateDir, id: &ServerId) -> bool {
    state.run_dir(id).is_dir()
        && (!store::ids(state).contains(id) || store::is_disabled_by_default(state, id))
}

/// Gives every window of a server the order, and returns them by key.
pub async fn order_all(state: &StateDir, id: &ServerId, order: Order) -> Vec<Window> {
    let ask = async |key: String| {
        let socket = socket(state, id, &key);
        let exchange = async {
            let mut connection = connect(&socket).await?;
            connection.send(&order);
            connection.receive().await?.ok()
        };
        match timeout(order.timeout(), exchange).await {
            Ok(report) => Some(Window { key, report: Some(report?) }),
            Err(_) => Some(Window { key, report: None }),
        }
    };
    join_all(keys(state, id).into_iter().map(ask)).await.into_iter().flatten().collect()
}

/// Removes the sockets of windows that were killed.
pub async fn sweep(state: &StateDir, id: &ServerId) {
    for key in keys(state, id) {
        let _ = timeout(Order::Report.timeout(), connect(&socket(state, id, &key))).await;
    }
}

fn keys(state: &StateDir, id: &ServerId) -> BTreeSet<String> {
    let key = |name: String| Some(name.strip_suffix(EXTENSION)?.strip_suffix('.')?.to_owned());
    state_dir::names_in(&state.run_dir(id)).filter_map(key).collect()
}

async fn connect(socket: &Path) -> Option<Connection> {
    let age = || socket.metadata().ok()?.modified().ok()?.elapsed().ok();
    let connection = Connection::open(socket).await;
    if connection.as_ref().is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
        && age() > Some(STALE_AGE)
    {
        let _ = fs::remove_file(socket);
    }
    connection.ok()
}
