//! Ends what is left of a tree whose keeper was killed.
//!
//! The supervisor and windows adopt such processes, and so find them among their children. Any other parent of a
//! keeper, and any parent on a system without adoption, uses a [`Tracker`](super::tracker::Tracker).

use std::cell::RefCell;
use std::collections::HashSet;

use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::time::{Instant, sleep};

use super::timeouts::{KILL_TIMEOUT, POLL_INTERVAL};
use crate::os;

thread_local! {
    /// The children that this process has started or inherited. Any other child has been adopted.
    static OWN_CHILDREN: RefCell<HashSet<Pid>> = RefCell::default();
}

/// While this lives, descendants that lose their parent become children of this process. So would a supervisor that
/// this process starts.
pub struct Adoption(());

impl Adoption {
    pub fn begin() -> Self {
        Self::sparing(os::children())
    }

    /// The children that have not been adopted, as a reload hands them over.
    pub fn state() -> Vec<i32> {
        OWN_CHILDREN.with_borrow(|own| own.iter().map(|child| child.as_raw_pid()).collect())
    }

    /// Unlike [`Self::begin`], this does not spare what a keeper has left while the program was being replaced.
    pub fn resume(own_children: Vec<i32>) -> Self {
        Self::sparing(own_children.into_iter().filter_map(Pid::from_raw))
    }

    fn sparing(own_children: impl IntoIterator<Item = Pid>) -> Self {
        OWN_CHILDREN.with_borrow_mut(|own| own.extend(own_children));
        os::set_subreaper(true);
        Self(())
    }
}

impl Drop for Adoption {
    fn drop(&mut self) {
        os::set_subreaper(false);
    }
}

pub(super) fn add_own_child(child: Pid) {
    OWN_CHILDREN.with_borrow_mut(|own| own.insert(child));
}

pub(super) fn remove_own_child(child: Pid) {
    OWN_CHILDREN.with_borrow_mut(|own| own.remove(&child));
}

/// Reaps `child` if it has ended, and returns whether it had.
pub(super) fn reap(child: Pid) -> bool {
    !matches!(process::waitpid(Some(child), WaitOptions::NOHANG), Ok(None))
}

pub(super) async fn kill_adopted() {
    let deadline = Instant::now() + KILL_TIMEOUT;
    while Instant::now() < deadline {
        let mut adopted = os::children();
        OWN_CHILDREN.with_borrow(|own| adopted.retain(|child| !own.contains(child)));
        if adopted.is_empty() {
            return;
        }
        for child in adopted {
            if !reap(child) {
                let _ = process::kill_process(child, Signal::KILL);
            }
        }
        sleep(POLL_INTERVAL).await;
    }
}
