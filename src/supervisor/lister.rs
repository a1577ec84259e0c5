//! Finds out what one process offers, whenever that is needed in the life of the process.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::handshake::Failure;
use super::lists::{self, List};
use super::mux_driver::MuxHandle;
use super::plan::LaunchPlan;
use crate::catalog::drift::Offer;
use crate::catalog::listing::{Items, Listing, Resources, ServerInfo};

/// How long the prompts or the resources may take when they are to be pinned. They may come from a database or a
/// network that is down, which must not cost a server its tools.
const PINNING_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the prompts may take when they are only compared with the pinned ones.
const COMPARING_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Lister {
    pub mux: MuxHandle,
    pub info: ServerInfo,
    directories: Vec<String>,
    /// The fingerprints of the first listing.
    first: OnceCell<BTreeMap<String, u64>>,
    /// The latest prompts that are known, which stand in when the server does not list its prompts.
    prompts: RefCell<Items>,
    ttl: Cell<Option<Duration>>,
}

/// A lister as a reload hands it over.
#[derive(Serialize, Deserialize)]
pub struct ListerState {
    info: ServerInfo,
    /// So a release that changes how fingerprints are made must drop those of an earlier one.
    first: Option<BTreeMap<String, u64>>,
    prompts: Items,
    ttl: Option<Duration>,
}

impl Lister {
    pub fn new(mux: MuxHandle, info: ServerInfo, plan: &LaunchPlan, pinned: Option<&Listing>) -> Self {
        let prompts = pinned.map(|pinned| pinned.prompts.clone()).unwrap_or_default().into();
        Self { mux, info, directories: plan.directories(), first: OnceCell::new(), prompts, ttl: None.into() }
    }

    pub fn state(&self) -> ListerState {
        let (info, first) = (self.info.clone(), self.first.get().cloned());
        ListerState { info, first, prompts: self.prompts.borrow().clone(), ttl: self.ttl.get() }
    }

    pub fn resume(
        mux: MuxHandle,
        plan: &LaunchPlan,
        ListerState { info, first, prompts, ttl }: ListerState,
    ) -> Self {
        let first = first.map(OnceCell::from).unwrap_or_default();
        Self { first, prompts: prompts.into(), ttl: ttl.into(), ..Self::new(mux, info, plan, None) }
    }

    /// For how long the server has said that its latest tools and prompts hold.
    pub fn ttl(&self) -> Option<Duration> {
        self.ttl.get()
    }

    /// The tools and the prompts, to compare with a snapshot.
    pub async fn definitions(&self) -> Result<Offer, Failure> {
        let tools = self.tools().await?;
        Ok(self.offer(tools, self.prompts(COMPARING_TIMEOUT).await, Resources::default()))
    }

    /// All that a snapshot holds.
    pub async fn everything(&self) -> Result<Offer, Failure> {
        let tools = self.tools().await?;
        let (prompts, resources) =
            tokio::join!(self.prompts(PINNING_TIMEOUT), self.resources(PINNING_TIMEOUT));
        Ok(self.offer(tools, prompts, resources.unwrap_or_default()))
    }

    /// `None` if the server has not listed them within `limit`.
    pub async fn resources(&self, limit: Duration) -> Option<Resources> {
        if !self.info.offers("resources") {
            return Some(Resources::default());
        }
        let listed = self.list("resources/list", "resources");
        let templates = self.list("resources/templates/list", "resourceTemplates");
        let (listed, templates) = timeout(limit, async { tokio::join!(listed, templates) }).await.ok()?;
        Some(Resources { listed: listed.ok()?.items, templates: templates.unwrap_or_default().items })
    }

    async fn tools(&self) -> Result<List, Failure> {
        // Some servers have tools and forget to say so.
        match self.list("tools/list", "tools").await {
            Err(Failure::Refused(_)) if !self.info.offers("tools") => Ok(List::default()),
            tools => tools,
        }
    }

    async fn prompts(&self, limit: Duration) -> List {
        if !self.info.offers("prompts") {
            return List::default();
        }
        match timeout(limit, self.list("prompts/list", "prompts")).await {
            Ok(Ok(list)) => {
                self.prompts.replace(list.items.clone());
                list
            }
            _ => List { items: self.prompts.borrow().clone(), ttl: None },
        }
    }

    async fn list(&self, method: &'static str, key: &str) -> Result<List, Failure> {
        lists::read(&self.mux, self.info.era, method, key).await
    }

    fn offer(&self, tools: List, prompts: List, resources: Resources) -> Offer {
        self.ttl.set(tools.ttl.into_iter().chain(prompts.ttl).min());
        let server = ServerInfo { asks_for_roots: self.mux.has_asked_for_roots(), ..self.info.clone() };
        let mut listing = Listing { server, tools: tools.items, prompts: prompts.items, resources };
        let is_changing = self.first.get().is_some();
        let mut now = listing.fingerprints();
        let first = self.first.get_or_init(|| now.clone());
        listing.server.early = first.keys().filter(|name| !now.contains_key(*name)).cloned().collect();
        now.retain(|name, fingerprint| first.get(name) != Some(fingerprint));
        listing.server.late = now.into_keys().collect();
        Offer { listing, directories: self.directories.clone(), is_changing }
    }
}
