//! What to tell a user whose running supervisor is of another build than the program that connects to it.
//!
//! This module restarts nothing, because only the user knows when the supervisor's servers may stop.

use std::cmp::Ordering;

use super::protocol::{Greeting, PROTOCOL, VERSION};
use crate::fault::{Code, Fault, Result};
use crate::os;

pub const RENEW: &str =
    "Its tools go on. When they may stop, run `chatloop-tools shutdown` and start them again.";

const RELOAD: &str = "Run `chatloop-tools reload`; its tools go on.";

/// Fails if the supervisor is of a release that cannot hand over.
pub fn check_reload(greeting: &Greeting) -> Result<()> {
    let message =
        format!("the running supervisor, of release {}, cannot hand its tools over", greeting.version);
    if greeting.can_reload { Ok(()) } else { Err(Code::IncompatibleVersion.fault(message, RENEW)) }
}

pub fn incompatible(supervisor: &str, client: &str) -> Fault {
    let message = format!("the running supervisor is version {supervisor}, and this program is {client}");
    Code::IncompatibleVersion.fault(message, RENEW)
}

/// Fails if the supervisor speaks another protocol version, and so accepts only `status` and `shutdown`.
pub fn check_protocol(greeting: &Greeting) -> Result<()> {
    let fault = || incompatible(&greeting.version, VERSION);
    match greeting.protocol.cmp(&PROTOCOL) {
        Ordering::Equal => Ok(()),
        Ordering::Less => Err(fault()),
        // A gateway from before an upgrade gets here. Restarting the supervisor would not help.
        Ordering::Greater => {
            let hint = "Restart the MCP client, or use the newer `chatloop-tools`. \
                    To go back to this one, run `chatloop-tools shutdown`.";
            Err(Fault { hint: hint.into(), ..fault() })
        }
    }
}

/// What to do about an outdated supervisor; `None` if the supervisor runs the program that is now installed.
pub fn advice(greeting: &Greeting) -> Option<String> {
    let fix = check_protocol(greeting).err().map(|fault| fault.hint);
    let how = if greeting.version != VERSION || fix.is_some() {
        format!("The supervisor is version {}, and this program is {VERSION}", greeting.version)
    } else if os::runs_replaced_file(greeting.pid) {
        "The supervisor's program has been replaced since it started".into()
    } else {
        return None;
    };
    Some(format!("{how}. {}", fix.as_deref().unwrap_or(if greeting.can_reload { RELOAD } else { RENEW })))
}
