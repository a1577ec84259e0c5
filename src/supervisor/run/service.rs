//! An MCP server that is ready for calls, with all that is known of it while it runs.

use std::cell::Cell;
use std::io;

use serde::{Deserialize, Serialize};

use crate::catalog::listing::Resources;
use crate::os::exe::BUILD;
use crate::receipt::Delays;
use crate::server_log::ServerLog;
use crate::supervisor::delays::DelayWatch;
use crate::supervisor::lister::{Lister, ListerState};
use crate::supervisor::live_resources::{LiveResources, ResourcesState};
use crate::supervisor::mux_driver::{MuxHandle, MuxState};
use crate::supervisor::plan::LaunchPlan;

pub struct McpService {
    pub mux: MuxHandle,
    pub lister: Lister,
    pub resources: LiveResources,
    pub delays: DelayWatch,
    /// How many of the mux's changes of the lists have been compared with the snapshot.
    pub listed_changes: Cell<u64>,
    /// The build that a built-in server or a bridge runs.
    build: Option<String>,
}

/// A service as a reload hands it over.
#[derive(Serialize, Deserialize)]
pub struct ServiceState {
    mux: MuxState,
    lister: ListerState,
    resources: ResourcesState,
    delays: Option<Delays>,
    has_unlisted_changes: bool,
    build: Option<String>,
}

impl McpService {
    pub fn new(lister: Lister, resources: Resources, plan: &LaunchPlan) -> Self {
        Self {
            mux: lister.mux.clone(),
            lister,
            resources: LiveResources::new(resources),
            delays: DelayWatch::default(),
            listed_changes: 0.into(),
            build: plan.environment.command.is_none().then(|| BUILD.into()),
        }
    }

    /// Whether the server is this program as it was before a reload.
    pub fn is_of_another_build(&self) -> bool {
        self.build.as_ref().is_some_and(|build| build != BUILD)
    }

    pub fn state(&self) -> ServiceState {
        ServiceState {
            mux: self.mux.state(),
            lister: self.lister.state(),
            resources: self.resources.state(),
            delays: self.delays.seen(),
            has_unlisted_changes: self.listed_changes.get() < self.mux.list_changes(),
            build: self.build.clone(),
        }
    }

    pub fn resume(state: ServiceState, plan: &LaunchPlan, log: ServerLog) -> io::Result<Self> {
        let mux = MuxHandle::resume(state.mux, log)?;
        mux.listen_again();
        if state.has_unlisted_changes {
            mux.relist();
        }
        Ok(Self {
            lister: Lister::resume(mux.clone(), plan, state.lister),
            mux,
            resources: LiveResources::resume(state.resources),
            delays: DelayWatch::resume(state.delays),
            listed_changes: 0.into(),
            build: state.build,
        })
    }
}
