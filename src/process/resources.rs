//! What to say when the system has no process, thread or descriptor to spare.

use std::fmt;

use crate::fault::{Code, Fault};

pub fn out_of_resources(error: impl fmt::Display) -> Fault {
    let hint = "Check the limits on processes, memory and open files (`ulimit -a`).";
    Code::StartFailed.fault(format!("no process could be started: {error}"), hint)
}
