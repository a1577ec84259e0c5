//! The servers of a round, whose settings are drawn from its seed.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use serde_json::value::to_raw_value;

use crate::catalog::Catalog;
use crate::catalog::entry::{CatalogEntry, Naming};
use crate::catalog::listing::Listing;
use crate::config::entry::{Entry, Share, Span, Start};
use crate::config::instance_id::{InstanceId, Scope};
use crate::config::profile::Profile;
use crate::mcp::revision::Era;
use crate::server_id::ServerId;
use crate::supervisor::plan::LaunchPlan;

/// The first is shared, the second is shared and may need the first, and the third runs per client.
pub const SERVERS: [&str; 3] = ["a", "b", "c"];
/// The index of the only server that another may need.
pub const NEEDED: usize = 0;
pub const CALL_TIMEOUT: Duration = Duration::from_secs(120);
pub const IDLE_STOP: Duration = Duration::from_secs(300);

/// An [`InstanceId`] that is cheap to copy and compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub server: usize,
    /// `None` if all clients share the instance.
    pub client: Option<usize>,
}

pub struct Registered {
    pub id: ServerId,
    pub era: Era,
    pub plan: Arc<LaunchPlan>,
}

pub struct Registry {
    pub servers: Vec<Registered>,
    pub catalog: Arc<Catalog>,
}

impl Place {
    pub fn shared(server: usize) -> Self {
        Self { server, client: None }
    }
}

impl Registry {
    pub fn draw(rng: &mut Rng) -> Self {
        let mut servers = Vec::<Registered>::new();
        for (name, share) in SERVERS.into_iter().zip([Share::All, Share::All, Share::Client]) {
            let entry = Entry {
                command: name.into(),
                share,
                start: if share == Share::All && rng.u8(..3) == 0 { Start::Manual } else { Start::OnDemand },
                call_timeout: Span(CALL_TIMEOUT),
                idle_stop: Span(IDLE_STOP),
                ..Entry::default()
            };
            let need = servers.get(NEEDED).filter(|_| share == Share::All && rng.bool());
            let needs = Vec::from_iter(need.map(|need| (need.id.clone(), need.plan.clone())));
            let plan = LaunchPlan { entry, needs, ..LaunchPlan::default() }.into();
            let era = if rng.bool() { Era::Handshake } else { Era::Stateless };
            servers.push(Registered { id: name.parse().unwrap(), era, plan });
        }
        let profile = Profile::default();
        let listed = |Registered { id, plan, .. }: &Registered| {
            let tool = to_raw_value(&json!({"name": "work", "inputSchema": {"type": "object"}})).unwrap();
            let pinned = Some((Listing { tools: vec![tool], ..Listing::default() }, false));
            (id.clone(), Ok(CatalogEntry::new(id, &plan.entry, pinned, &profile, Naming::Merged).into()))
        };
        let entries = servers.iter().map(listed).collect();
        Self { servers, catalog: Catalog::new(Ok(profile).into(), Naming::Merged, entries).into() }
    }

    pub fn entry(&self, server: usize) -> &Entry {
        &self.servers[server].plan.entry
    }

    pub fn is_on_demand(&self, server: usize) -> bool {
        self.entry(server).start == Start::OnDemand
    }

    /// The instance of `server` that serves `client`.
    pub fn place(&self, server: usize, client: usize) -> Place {
        Place { server, client: (self.entry(server).share == Share::Client).then_some(client) }
    }

    pub fn instance_id(&self, place: Place) -> InstanceId {
        let scope = place.client.map_or(Scope::All, |client| Scope::Client(format!("client-{client}")));
        InstanceId { server: self.servers[place.server].id.clone(), scope }
    }
}

pub fn index_of(server: &ServerId) -> usize {
    SERVERS.iter().position(|name| *name == server.as_str()).expect("the catalog has no other server")
}
