//! Runs slow work on a thread of its own, so that the supervisor's one thread goes on forwarding calls.

use std::thread;

use tokio::sync::oneshot;

use super::resources::out_of_resources;
use crate::fault::Result;

/// Unlike tokio's `spawn_blocking`, which would panic, this fails when the system has no thread to spare.
pub async fn run<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, outcome) = oneshot::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(out_of_resources)?;
    outcome.await.map_err(out_of_resources)?
}
