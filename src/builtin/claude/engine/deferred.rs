//! The host's requests, other than `run`, whose answers take a while. Each runs as a task, so that it does
//! not hold up the events of runs.

use std::time::Duration;

use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::error::Error;
use super::host::Host;

/// The number is limited because each request may start a process.
const MAX_OPEN: usize = 16;
/// How long the requests that are open when the input ends have to finish.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

type Outcome = Result<Value, Error>;

/// Each task returns the id of its request, and the outcome.
#[derive(Default)]
pub struct DeferredRequests(JoinSet<(Value, Outcome)>);

impl DeferredRequests {
    pub fn spawn(
        &mut self,
        id: Value,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> Result<(), Error> {
        if self.0.len() >= MAX_OPEN {
            let message = format!("{MAX_OPEN} requests other than `run` are open");
            return Err(Error::new("engine_busy", message, "Repeat it when some have been answered."));
        }
        self.0.spawn(async { (id, work.await) });
        Ok(())
    }

    /// The id and the outcome of the next request to finish; `None` if none is open. Cancel safe.
    pub async fn next(&mut self) -> Option<(Value, Outcome)> {
        self.0.join_next().await?.ok()
    }

    /// Answers the open requests that finish within [`DRAIN_TIMEOUT`].
    pub async fn drain(&mut self, host: &mut Host) {
        let deadline = Instant::now() + DRAIN_TIMEOUT;
        while let Ok(Some((id, outcome))) = timeout_at(deadline, self.next()).await {
            host.respond(&id, outcome);
        }
    }
}
