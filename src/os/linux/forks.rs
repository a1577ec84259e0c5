//! Notices that a process has forked. Linux announces that only to root, so this looks at lists of children. Only a
//! `portable` build waits for forks.

use std::collections::HashMap;
use std::time::Duration;
use std::{fs, io};

use rustix::process::Pid;

use crate::state_dir::names_in;

const INTERVAL: Duration = Duration::from_millis(20);

/// The children that each watched process had at the last look.
pub struct Forks(HashMap<Pid, Vec<String>>);

impl Forks {
    pub fn new() -> io::Result<Self> {
        Ok(Self(HashMap::new()))
    }

    /// Watches a process from now until it exits. Watching it again changes nothing.
    pub fn watch(&mut self, pid: Pid) {
        self.0.entry(pid).or_insert_with(|| children(pid).unwrap_or_default());
    }

    /// Waits until a watched process has forked since the last call. Cancel safe.
    pub async fn next(&mut self) {
        let mut has_forked = false;
        while !has_forked {
            tokio::time::sleep(INTERVAL).await;
            self.0.retain(|&pid, known| {
                let Some(now) = children(pid) else { return false };
                has_forked |= now.iter().any(|child| !known.contains(child));
                *known = now;
                true
            });
        }
    }
}

/// `None` if the process has gone.
fn children(pid: Pid) -> Option<Vec<String>> {
    let threads = format!("/proc/{pid}/task");
    let of_thread = |thread| fs::read_to_string(format!("{threads}/{thread}/children")).ok();
    let lists = names_in(threads.as_ref()).filter_map(of_thread).reduce(|all, more| all + &more)?;
    Some(lists.split_whitespace().map(String::from).collect())
}
