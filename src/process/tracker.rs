//! Finds and follows the processes of a tree that nobody adopts: any tree on macOS, and on Linux one whose keeper was
//! killed. [`Tree`] has the rules, and docs/macos.md says what escapes them.

use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpid};
use tokio::time::{Instant, sleep};

use super::timeouts::{KILL_TIMEOUT, POLL_INTERVAL};
use super::tree::Tree;
use crate::os::{self, Forks, Process, ProcessId};

/// A build forks without end, and following it must cost only a twentieth of a core. So each scan runs up a debt of this
/// many times its duration, which the passing time pays off.
const DEBT_PER_SCAN: u32 = 20;
/// Scans wait only for a debt above this, so that the forks of a server's start or of one command are seen at once.
const MAX_DEBT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Tracker {
    pub tree: Tree,
    /// `NAME=value`, which is in the environment of the members that have not cleared it.
    pub tag: Option<String>,
    has_searched: bool,
    forks: Option<Forks>,
    /// Whether the tree may have a member that is not known, or not watched.
    is_stale: bool,
    /// When the debt of the scans so far is paid.
    paid_at: Option<Instant>,
}

impl Tracker {
    pub fn new(tag: Option<String>) -> Self {
        Self { tag, ..Self::default() }
    }

    /// Brings the tree up to date by descent alone. Returns whether a member is new.
    pub fn scan(&mut self) -> io::Result<bool> {
        Ok(self.tree.update(os::processes()?, &[]))
    }

    /// Brings the tree up to date, and returns its members. Reading every environment is slow, so the tag is sought
    /// only at first, and before the answer is that no member is left.
    pub fn remaining(&mut self) -> io::Result<&[Process]> {
        if self.tree.has_leads() {
            self.scan()?;
        }
        if !self.has_searched || self.tree.members().is_empty() {
            self.search()?;
        }
        Ok(self.tree.members())
    }

    /// Even without a tag, this second list finds the child of a member that forked and exited during the first.
    fn search(&mut self) -> io::Result<()> {
        let (processes, mut tagged) = (os::processes()?, Vec::new());
        if let Some(tag) = &self.tag {
            for Process { id, .. } in processes.iter().filter(|process| process.id.pid != getpid()) {
                if os::environment(id.pid)?.split(|&byte| byte == 0).any(|entry| entry == tag.as_bytes()) {
                    tagged.push(*id);
                }
            }
        }
        self.tree.update(processes, &tagged);
        self.has_searched = true;
        Ok(())
    }

    /// Scans whenever a root or a member forks, so that its child is known before it can be orphaned. Cancel safe.
    pub async fn follow(&mut self) -> Infallible {
        if self.forks.is_none() {
            self.forks = Forks::new().ok();
        }
        loop {
            let Some(forks) = &mut self.forks else { return pending().await };
            if !self.is_stale {
                forks.next().await;
                self.is_stale = true;
            }
            let debt = self.paid_at.map_or(Duration::ZERO, |paid_at| paid_at - Instant::now());
            sleep(debt.saturating_sub(MAX_DEBT)).await;
            let began = Instant::now();
            let members = self.tree.members().iter().map(|member| member.id.pid);
            members.chain(self.tree.roots().iter().copied()).for_each(|pid| forks.watch(pid));
            // A new member is not watched yet, so it takes another round.
            self.is_stale = self.scan().unwrap_or(false);
            let cost = began.elapsed() * DEBT_PER_SCAN;
            self.paid_at = Some(self.paid_at.unwrap_or(began).max(began) + cost);
        }
    }

    /// Adds a root, and returns its id unless it has exited. [`Self::follow`] will watch it.
    pub fn add_root(&mut self, root: Pid) -> Option<ProcessId> {
        self.tree.add_root(root);
        self.is_stale = true;
        let id = os::process(root).ok()??.id;
        self.tree.introduce(id);
        Some(id)
    }

    /// Signals the members that were last seen.
    pub fn signal(&self, signal: Signal) {
        for member in self.tree.members().iter().filter(|member| member.id.pid != getpid()) {
            os::signal(member.id, signal);
        }
    }

    pub async fn kill(&mut self) {
        let deadline = Instant::now() + KILL_TIMEOUT;
        while !self.remaining().is_ok_and(<[_]>::is_empty) && Instant::now() < deadline {
            self.signal(Signal::KILL);
            sleep(POLL_INTERVAL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use tokio::time::timeout;

    use super::*;

    async fn follow_until(tracker: &mut Tracker, holds: fn(&Tracker) -> bool) {
        let follow = async {
            while !holds(tracker) {
                let _ = timeout(POLL_INTERVAL * 5, tracker.follow()).await;
            }
        };
        timeout(Duration::from_secs(120), follow).await.unwrap();
    }

    #[tokio::test]
    async fn a_later_fork_is_noticed_and_its_child_is_still_known_when_nothing_ties_it_to_the_root() {
        let script = "use POSIX; <STDIN>; if (!fork) { setsid; sleep 300 } <STDIN>";
        let mut root = Command::new("perl").args(["-e", script]).stdin(Stdio::piped()).spawn().unwrap();
        let mut tracker = Tracker::new(None);
        tracker.add_root(Pid::from_child(&root));
        follow_until(&mut tracker, |tracker| !tracker.is_stale).await;
        writeln!(root.stdin.as_ref().unwrap()).unwrap();
        follow_until(&mut tracker, |tracker| !tracker.tree.members().is_empty()).await;

        tracker.tree.remove_root(Pid::from_child(&root));
        root.wait().unwrap();
        let [orphan] = tracker.remaining().unwrap().to_vec().try_into().unwrap();
        tracker.kill().await;
        assert!(os::process(orphan.id.pid).unwrap().is_none_or(|other| other.id != orphan.id));
    }
}
