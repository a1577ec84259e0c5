//! How long each step of ending a process tree may take.

use std::time::Duration;

/// How often a tree that is being ended is checked. No signal announces that a process has been adopted.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// From the closing of a program's stdin to TERM.
pub const EOF_GRACE: Duration = Duration::from_secs(1);
/// How long a killed process may take to exit. A process that outlasts this is stuck in the kernel or is not ours.
pub const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a keeper may take to end its tree, given the time from TERM to KILL.
pub fn whole_stop(stop_timeout: Duration) -> Duration {
    EOF_GRACE + stop_timeout + KILL_TIMEOUT
}
