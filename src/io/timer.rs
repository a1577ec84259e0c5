//! A timer that may stay set while messages flow, at no cost to them.
//!
//! While a runtime has a timer, each of its waits for input sets and cancels a timer in the kernel. So this one belongs
//! to a runtime of its own, on a thread that the first use starts.

use std::future::pending;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::Instant;
use std::{io, thread};

use tokio::runtime::{Builder, Handle};
use tokio::time::{Sleep, sleep_until};

#[derive(Default)]
pub struct Timer(Option<Pin<Box<Sleep>>>);

impl Timer {
    /// Ready once `deadline` has passed. Polling with the same deadline as before is cheap.
    pub fn poll_until(&mut self, deadline: Instant, context: &mut Context) -> Poll<()> {
        static RUNTIME: LazyLock<io::Result<Handle>> = LazyLock::new(spawn_runtime);

        let sleep = self.0.get_or_insert_with(|| {
            // Without a thread, the caller's own runtime serves.
            let _entered = RUNTIME.as_ref().map(Handle::enter);
            Box::pin(sleep_until(deadline.into()))
        });
        if sleep.deadline() != deadline.into() {
            sleep.as_mut().reset(deadline.into());
        }
        sleep.as_mut().poll(context)
    }
}

fn spawn_runtime() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_time().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new().spawn(move || runtime.block_on(pending::<()>()))?;
    Ok(handle)
}
