//! What to tell a person whose supervisor is another build than the program that has reached it.
//!
//! Nothing here acts: only the person knows when the supervisor's tools may stop.

use std::cmp::Ordering;

use super::protocol::{Greeting, PROTOCOL, VERSION};
use crate::fault::{Code, Fault, Result};
use crate::os;

const RENEW: &str =
    "Its tools go on. When they may stop, run `chatloop-tools shutdown` and start them again.";

pub fn incompatible(supervisor: &str, client: &str) -> Fault {
    let message = format!("the running supervisor is version {supervisor}, and this program is {client}");
    Code::IncompatibleVersion.fault(message, RENEW)
}

/// Whether this supervisor takes more from us than `status` and `shutdown`.
pub fn check_protocol(greeting: &Greeting) -> Result<()> {
    let fault = || incompatible(&greeting.version, VERSION);
    match greeting.protocol.cmp(&PROTOCOL) {
        Ordering::Equal => Ok(()),
        Ordering::Less => Err(fault()),
        // As a gateway from before an upgrade finds it. A new supervisor would be no different.
        Ordering::Greater => {
            let hint = "Restart the MCP client, or use the newer `chatloop-tools`. \
                    To go back to this one, run `chatloop-tools shutdown`.";
            Err(Fault { hint: hint.into(), ..fault() })
        }
    }
}

/// `None` if this supervisor is the program as it is installed.
pub fn advice(greeting: &Greeting) -> Option<String> {
    let fix = check_protocol(greeting).err().map(|fault| fault.hint);
    let how = if greeting.version != VERSION || fix.is_some() {
        format!("The supervisor is version {}, and this program is {VERSION}", greeting.version)
    } else if os::runs_replaced_file(greeting.pid) {
        "The supervisor's program has been replaced since it started".into()
    } else {
        return None;
    };
    Some(format!("{how}. {}", fix.as_deref().unwrap_or(RENEW)))
}
