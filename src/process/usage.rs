//! The age and memory of process trees, for `ps`.

use std::time::Duration;

use rustix::process::Pid;

use super::tree::Tree;
use crate::os::{self, Process};

/// All processes at one moment. Each is read once, however many trees are asked about.
pub struct ProcessTable(Vec<Process>);

impl ProcessTable {
    pub fn take() -> Self {
        Self(os::processes().unwrap_or_default())
    }

    fn find(&self, pid: u32) -> Option<&Process> {
        self.0.iter().find(|process| process.id.pid.as_raw_pid().unsigned_abs() == pid)
    }

    pub fn age(&self, pid: u32) -> Option<Duration> {
        os::age(self.find(pid)?.id.pid)
    }

    /// The memory of the keeper of `pid` and all its descendants.
    pub fn tree_bytes(&self, pid: u32) -> Option<u64> {
        // A program whose keeper was killed may have become a child of init.
        let keeper = self.find(pid)?.parent.filter(|&parent| parent != Pid::INIT)?;
        let mut tree = Tree::default();
        tree.add_root(keeper);
        tree.update(self.0.clone(), &[]);
        Some(tree.members().iter().map(|member| member.id.pid).chain([keeper]).filter_map(os::memory).sum())
    }
}
