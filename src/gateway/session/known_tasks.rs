//! The tasks that a client of the handshake era has created or asked about.
//!
//! Such a server names a task in its own requests and notifications, by its own id. And `tasks/list` is answered from
//! here, because a shared server would list the tasks of every client.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::call::CallId;
use crate::mcp::json;
use crate::server_id::ServerId;

/// The oldest are forgotten. They can still be asked about.
const MAX_TASKS: usize = 1024;
/// After this long, tasks are listed as they were last seen.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(2);

/// Ids and names are JSON.
pub struct KnownTask {
    pub server: ServerId,
    pub tool: String,
    pub own_id: String,
    pub outward_id: String,
    /// The call that has created the task, and that call's progress token, which lasts as long as the task.
    pub progress: Option<(CallId, Vec<u8>)>,
    /// The task as the client is to see it, once the server has told its status.
    pub latest: Option<String>,
}

/// The `tasks/list` requests that wait while the servers are asked for the status of each task.
pub struct Refresh {
    pub request_ids: Vec<String>,
    /// The outward id of each task, by the number of the request about it.
    pub unanswered: BTreeMap<u64, String>,
    pub deadline: Instant,
}

impl Refresh {
    pub fn new(now: Instant) -> Self {
        Self { request_ids: Vec::new(), unanswered: BTreeMap::new(), deadline: now + REFRESH_TIMEOUT }
    }
}

#[derive(Default)]
pub struct KnownTasks {
    /// Oldest first.
    all: Vec<KnownTask>,
    pub refresh: Option<Refresh>,
}

impl KnownTasks {
    pub fn all(&self) -> &[KnownTask] {
        &self.all
    }

    /// Adds a task, unless it is known.
    pub fn add(&mut self, task: KnownTask) {
        if self.get(&task.server, &task.own_id).is_none() {
            self.all.drain(..self.all.len().saturating_sub(MAX_TASKS - 1));
            self.all.push(task);
        }
    }

    pub fn get(&mut self, server: &ServerId, own_id: &str) -> Option<&mut KnownTask> {
        let own_id = json::string(own_id)?;
        self.all
            .iter_mut()
            .find(|task| task.server == *server && json::string(&task.own_id).as_ref() == Some(&own_id))
    }

    /// The progress token of the call `id`, which has ended by creating a task.
    pub fn progress_token(&self, id: CallId) -> Option<&[u8]> {
        let mut tokens = self.all.iter().filter_map(|task| task.progress.as_ref());
        tokens.find(|(call, _)| *call == id).map(|(_, token)| token.as_slice())
    }

    pub fn forget(&mut self, is_gone: impl Fn(&KnownTask) -> bool) {
        self.all.retain(|task| !is_gone(task));
    }
}
