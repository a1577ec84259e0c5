//! The gateway for one client that sends and reads lines.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use tokio::time::timeout;

use super::driver::{Driver, Setup, Sink};
use super::session::Route;
use crate::io::{Reader, Writer, stdio};
use crate::mcp::MAX_MESSAGE;

/// How long calls may still finish after the end of input, as when requests are piped in.
const LINGER: Duration = Duration::from_millis(500);
/// How long the client then gets to read what is left.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Serves on this process's standard streams, until the input ends or `stop` resolves.
pub async fn serve(setup: Setup, stop: impl Future<Output = ()>) -> io::Result<()> {
    let (input, output, mut guard) = stdio::borrow()?;
    let serve = async {
        // A task of its own, because each wake of the main future costs a system call.
        tokio::spawn(serve_on(setup, input, output)).await??;
        guard.flush().await
    };
    tokio::select! {
        served = serve => served,
        () = stop => Ok(()),
    }
}

/// Serves the client at the other end of these descriptors, until its input ends or it stops reading.
pub async fn serve_on(setup: Setup, input: OwnedFd, output: OwnedFd) -> io::Result<()> {
    let mut input = Reader::new(input, MAX_MESSAGE)?;
    let mut output = Writer::new(output)?;
    let mut driver = Driver::new(setup);
    let stalled = output.stalled();
    let forward = async {
        while !output.should_disconnect() {
            match driver.step(&mut output, input.lines()).await {
                Some(Some(chunk)) => driver.on_client_input(&mut output, chunk),
                Some(None) => break,
                None => {}
            }
            driver.flush();
            output.flush();
        }
    };
    tokio::select! {
        biased;
        () = forward => {}
        () = stalled => {}
    }
    let finish_calls = async {
        while driver.session().is_busy() && !output.should_disconnect() {
            driver.step(&mut output, std::future::pending::<()>()).await;
            driver.flush();
            output.flush();
        }
    };
    let _ = timeout(LINGER, finish_calls).await;
    drop(driver);
    output.close(DRAIN_TIMEOUT).await;
    Ok(())
}

impl Sink for Writer {
    const USES_PIPES: bool = true;

    fn send(&mut self, _: Route, write: impl FnOnce(&mut Vec<u8>)) {
        let buffer = self.batch();
        let before = buffer.len();
        write(buffer);
        if buffer.len() > before {
            buffer.push(b'\n');
        }
    }

    fn is_full(&self) -> bool {
        Writer::is_full(self)
    }
}
