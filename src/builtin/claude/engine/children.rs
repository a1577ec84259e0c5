//! The CLI processes that the host has been told of. A process may outlive its run, so its end is reported
//! separately.

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::host::Host;
use crate::process::Exit;

/// Each task waits for one process, and returns the params that say how it ended.
#[derive(Default)]
pub struct Children(JoinSet<Value>);

impl Children {
    /// Tells the host of a new process, and starts to wait for its end.
    pub fn add(&mut self, pid: u32, record_id: &str, exit: watch::Receiver<Option<Exit>>, host: &mut Host) {
        let child = json!({"pid": pid, "recordId": record_id});
        host.request("childSpawned", child.clone());
        self.0.spawn(final_state(child, exit));
    }

    /// The params of `childStateChanged` for the next process to end; `None` if none is left. Cancel safe.
    pub async fn next_exit(&mut self) -> Option<Value> {
        self.0.join_next().await?.ok()
    }
}

async fn final_state(mut child: Value, mut exit: watch::Receiver<Option<Exit>>) -> Value {
    let exit = exit.wait_for(Option::is_some).await.ok().and_then(|exit| *exit);
    // The CLI turns TERM into the exit code that a shell would report.
    let is_killed = matches!(exit, Some(Exit::Signal(_) | Exit::Status(143)));
    child["state"] = "exited".into();
    child["killed"] = is_killed.into();
    match exit {
        Some(Exit::Status(status)) => child["exitCode"] = status.into(),
        Some(Exit::Signal(number)) if number == Signal::KILL.as_raw() => child["signal"] = "SIGKILL".into(),
        Some(Exit::Signal(number)) if number == Signal::TERM.as_raw() => child["signal"] = "SIGTERM".into(),
        Some(Exit::Signal(number)) => child["signal"] = number.to_string().into(),
        None => {}
    }
    child
}
