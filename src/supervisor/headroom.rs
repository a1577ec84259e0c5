//! Keeps descriptors free for commands, so that `status`, `stop` and `shutdown` work however many servers and clients
//! there are.

use std::io;
use std::os::fd::AsFd;

use crate::fault::{Code, Result};

/// Enough for a few commands at once, each with its connection and the files that it reads.
const RESERVE: usize = 24;

/// Call before a server or a client gets to keep the descriptors that it has opened. Fails with `code` if too few others
/// are free.
pub fn check(code: Code) -> Result<()> {
    let spare: io::Result<Vec<_>> = (0..RESERVE).map(|_| io::stderr().as_fd().try_clone_to_owned()).collect();
    spare.map(drop).map_err(|error| {
        let hint = "Stop some tools or close some clients. For more of them, raise the hard limit on open files \
            (`ulimit -Hn`), run `chatloop-tools shutdown`, and start the tools again from there.";
        code.fault(format!("the supervisor has no room for another tool or client: {error}"), hint)
    })
}
