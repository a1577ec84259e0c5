//! What a process's one child leaves behind. Linux hands such orphans to this process; elsewhere they are tracked.

use std::convert::Infallible;
use std::future::pending;
use std::io;

use rustix::process::{self, Pid, Signal};

use super::orphans::reap;
use super::tracker::Tracker;
use crate::os::{self, ProcessId, posix};

/// For a process that has no other children, since any other child is taken for an orphan.
pub struct Descendants {
    /// `None` where orphans are adopted.
    tracker: Option<Tracker>,
    /// `None` before the child has started and after it has been reaped.
    child: Option<Pid>,
}

/// A descendant whose parent has gone, or the child itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Descendant {
    /// It has not been reaped, so its pid is still its own.
    Child(Pid),
    Tracked(ProcessId),
}

impl Descendant {
    pub fn pid(self) -> Pid {
        match self {
            Self::Child(pid) | Self::Tracked(ProcessId { pid, .. }) => pid,
        }
    }

    pub fn signal(self, signal: Signal) {
        match self {
            Self::Child(pid) => drop(process::kill_process(pid, signal)),
            Self::Tracked(id) => os::signal(id, signal),
        }
    }
}

impl Descendants {
    /// Call this before the child starts. `tag` is `NAME=value` from the child's environment.
    pub fn claim(tag: Option<String>) -> Self {
        os::set_subreaper(true);
        let mut tracker = (!os::CAN_ADOPT_ORPHANS).then(|| Tracker::new(tag));
        tracker.iter_mut().for_each(|tracker| tracker.tree.add_root(process::getpid()));
        Self { tracker, child: None }
    }

    pub fn child(&self) -> Option<Pid> {
        self.child
    }

    /// Returns the child's id, where a tracker can use it.
    pub fn set_child(&mut self, child: Pid) -> Option<ProcessId> {
        self.child = Some(child);
        self.tracker.as_mut()?.add_root(child)
    }

    /// Reaps the child, which has exited. From then on its group and session prove nothing, so they are noted first.
    pub fn reap_child(&mut self) {
        self.look();
        let Some(child) = self.child.take() else { return };
        self.tracker.iter_mut().for_each(|tracker| tracker.tree.remove_root(child));
        reap(child);
    }

    /// Notes the descendants that there are now.
    pub fn look(&mut self) {
        let _ = self.tracker.as_mut().map(Tracker::scan);
    }

    /// Keeps track for as long as it is polled. Cancel safe.
    pub async fn follow(&mut self) -> Infallible {
        match &mut self.tracker {
            Some(tracker) => tracker.follow().await,
            None => pending().await,
        }
    }

    /// Reaps the adopted orphans that have exited. Returns the others, and whether there was any of either kind.
    pub fn reap_adopted(&self) -> (Vec<Descendant>, bool) {
        let adopted = Vec::from_iter(os::children().into_iter().filter(|&pid| Some(pid) != self.child));
        (
            adopted.iter().copied().filter(|&pid| !reap(pid)).map(Descendant::Child).collect(),
            !adopted.is_empty(),
        )
    }

    /// The orphans that live. `None` if there is none, and none has just left children of its own. Once the child has
    /// exited, that means that no descendant is left.
    pub fn orphans(&mut self) -> io::Result<Option<Vec<Descendant>>> {
        let Some(tracker) = &mut self.tracker else {
            let (living, were_any) = self.reap_adopted();
            return Ok(were_any.then_some(living));
        };
        let are_any = !tracker.remaining()?.is_empty();
        Ok(are_any.then(|| tracker.tree.orphans().map(|orphan| Descendant::Tracked(orphan.id)).collect()))
    }

    /// Signals a descendant, and the rest of its process group if it leads one.
    pub fn signal_with_group(&self, leader: Descendant, signal: Signal) {
        let pid = leader.pid();
        match (leader, &self.tracker) {
            _ if !posix::is_in_group(pid, pid) => leader.signal(signal),
            (Descendant::Tracked(_), Some(tracker)) => {
                let group = tracker.tree.members().iter().filter(|member| member.group == Some(pid));
                group.for_each(|member| os::signal(member.id, signal));
            }
            _ => drop(process::kill_process_group(pid, signal)),
        }
    }
}
