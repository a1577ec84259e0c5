//! The age and memory of process trees, for `ps`.

use std::time::Duration;

use procfs::process::{Process, Stat, all_processes};
use procfs::{Current, Uptime};

/// All processes at one moment. Each is read once, however many trees are asked about.
pub struct ProcessTable(Vec<Stat>);

impl ProcessTable {
    pub fn take() -> Self {
        Self(
            all_processes()
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|process| process.stat().ok())
                .collect(),
        )
    }

    fn find(&self, pid: i32) -> Option<&Stat> {
        self.0.iter().find(|stat| stat.pid == pid)
    }

    pub fn age(&self, pid: u32) -> Option<Duration> {
        let started = Duration::from_millis(
            self.find(pid.cast_signed())?.starttime * 1000 / procfs::ticks_per_second(),
        );
        Uptime::current().ok()?.uptime_duration().checked_sub(started)
    }

    /// The memory of the keeper of `pid` and all its descendants. A shared page is divided among its processes.
    pub fn tree_bytes(&self, pid: u32) -> Option<u64> {
        let (mut tree, mut searched) = (vec![self.find(pid.cast_signed())?.ppid], 0);
        while let Some(&parent) = tree.get(searched) {
            tree.extend(self.0.iter().filter(|stat| stat.ppid == parent).map(|stat| stat.pid));
            searched += 1;
        }
        let share = |&pid| {
            let rollup = Process::new(pid).and_then(|process| process.smaps_rollup()).ok()?;
            rollup.memory_map_rollup.0.first()?.extension.map.get("Pss").copied()
        };
        Some(tree.iter().filter_map(share).sum())
    }
}
