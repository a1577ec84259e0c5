//! How often each tool has been called, as far as the audit log goes back.

use std::collections::HashMap;
use std::time::SystemTime;

use super::line::{Kind, Line};
use crate::log_tail::Tail;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

pub struct Tally {
    log: Tail,
    /// By server, and by the server's own name for the tool.
    calls: HashMap<(ServerId, String), usize>,
    /// When the first call in the log ended.
    pub since: Option<SystemTime>,
}

impl Tally {
    pub fn new(state: &StateDir) -> Self {
        Self { log: Tail::new(state.audit()), calls: HashMap::new(), since: None }
    }

    pub fn update(&mut self) {
        self.log.read(|text| {
            let Some(Line { ended, kind, .. }) = Line::parse(text, SystemTime::UNIX_EPOCH) else { return };
            self.since.get_or_insert(ended);
            if let Kind { server: Some(server), name: Some(name), method, .. } = kind
                && method == "tools/call"
            {
                *self.calls.entry((server, name)).or_default() += 1;
            }
        });
    }

    pub fn calls(&self, server: &ServerId, tool: &str) -> usize {
        self.calls.get(&(server.clone(), tool.into())).copied().unwrap_or(0)
    }
}
