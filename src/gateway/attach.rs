//! A gateway's two requests to the supervisor: for a connection to a server, and for the current resources.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::catalog::listing::Resources;
use crate::config::caller::Caller;
use crate::control::client::{self, Client, Found};
use crate::control::protocol::{Reply, Request};
use crate::fault::{Code, Fault, Result};
use crate::io::connection::Connection;
use crate::mcp::revision::Era;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// An attempt fails when the server or the supervisor ends just as the gateway attaches.
const ATTEMPTS: usize = 5;
const RETRY_DELAY: Duration = Duration::from_millis(20);
/// After this long without an answer from the supervisor, resources are listed as they were last seen.
const RESOURCES_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Attachment {
    pub state_dir: StateDir,
    pub server: ServerId,
    pub caller: Caller,
    pub is_on_demand: bool,
    pub is_passive: bool,
    pub on_pipes: bool,
}

impl Attachment {
    /// Returns a connection to the server's process, and the era that the server speaks.
    pub async fn connect(&self) -> Result<(Connection, Era)> {
        let mut last_fault = None;
        for _ in 0..ATTEMPTS {
            let request = Request::Attach {
                id: self.server.clone(),
                passive: self.is_passive,
                on_pipes: self.on_pipes,
                caller: self.caller.clone(),
            };
            match self.supervisor().await?.attach(request).await {
                Ok(Some(attached)) => return Ok(attached),
                Err(fault) if fault.code != Code::UnknownResult => return Err(fault),
                failure => last_fault = failure.err(),
            }
            sleep(RETRY_DELAY).await;
        }
        Err(last_fault.unwrap_or_else(|| Fault::not_running(&self.server)))
    }

    /// Starts a supervisor only if that supervisor would start the server.
    async fn supervisor(&self) -> Result<Client> {
        if self.is_on_demand && !self.is_passive && !self.state_dir.hold(&self.server).exists() {
            return client::connect_or_start(&self.state_dir).await;
        }
        match client::find(&self.state_dir).await? {
            Found::Supervisor(supervisor) => Ok(*supervisor),
            Found::Vacant(_) => Err(Fault::not_running(&self.server)),
        }
    }
}

/// The resources of the caller's running servers. Starts nothing, not even a supervisor.
pub async fn live_resources(state_dir: &StateDir, caller: Caller) -> Option<BTreeMap<ServerId, Resources>> {
    let fetch = async {
        let Found::Supervisor(mut supervisor) = client::find(state_dir).await.ok()? else {
            return Some(BTreeMap::new());
        };
        match supervisor.ask(Request::Resources { caller }, drop).await {
            Ok(Reply::Resources(live)) => Some(live),
            _ => None,
        }
    };
    timeout(RESOURCES_TIMEOUT, fetch).await.ok()?
}
