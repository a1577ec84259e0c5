//! The part of a run that is particular to a plain process, which speaks no MCP, such as a tunnel.
//!
//! The process's output is logged, and a probe says when the process is ready.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use regex::Regex;
use tokio::time::{sleep, timeout_at};

use super::context::{Cause, Run, Stopping};
use crate::config::ready::Ready;
use crate::io::Reader;
use crate::io::awake::Allowance;
use crate::process::{KeeperHandle, Pipes};
use crate::receipt::Evidence;
use crate::server_log::{self, ServerLog};
use crate::stream::Chunk;
use crate::supervisor::lifecycle::{Event, Readiness};
use crate::supervisor::probe::probe;

const PROBE_INTERVAL: Duration = Duration::from_millis(10);

/// Starts the process, and logs its output until there is a cause to end it.
pub async fn supervise(
    run: &Run,
    keeper: &mut KeeperHandle,
    pipes: Pipes,
    log: ServerLog,
    ready: &Ready,
    allowance: &Allowance,
) -> io::Result<Stopping> {
    let mut output = Output::new(pipes, log)?;
    let serve = async {
        if let Err(cause) = run.launch(keeper).await {
            return cause;
        }
        tokio::select! {
            biased;
            fate = keeper.wait_for_exit() => return Cause::ExitedEarly(fate.to_string()),
            () = allowance.spent() => return run.start_timed_out("was not ready", "its `ready` table"),
            readiness = output.wait_until_ready(ready, &run.folder) => run.report(Event::Ready(readiness)),
        }
        Cause::Crashed(output.during(keeper.wait_for_exit()).await.to_string())
    };
    let cause = tokio::select! {
        cause = serve => cause,
        _ = run.stop.clone() => Cause::Stopped,
    };
    let deadline = run.begin_stop(keeper, &cause).await;
    let _ = timeout_at(deadline, output.during(keeper.wait_for_exit())).await;
    Ok(Stopping { cause, output: output.finish(), deadline })
}

struct Output {
    /// Held open, because some programs exit at the end of their input.
    _stdin: OwnedFd,
    streams: [Option<Reader>; 2],
    log: ServerLog,
}

impl Output {
    fn new(pipes: Pipes, log: ServerLog) -> io::Result<Self> {
        let reader = |fd| Reader::new(fd, server_log::MAX_LINE).map(Some);
        Ok(Self { _stdin: pipes.stdin, streams: [reader(pipes.stdout)?, reader(pipes.stderr)?], log })
    }

    /// Logs the next lines of either stream, and returns them. Cancel safe.
    async fn read(&mut self) -> Bytes {
        async fn next(stream: &mut Option<Reader>) -> Chunk {
            if let Some(reader) = stream
                && let Some(chunk) = reader.some_lines().await
            {
                return chunk;
            }
            *stream = None;
            std::future::pending().await
        }
        let [stdout, stderr] = &mut self.streams;
        let chunk = tokio::select! { chunk = next(stdout) => chunk, chunk = next(stderr) => chunk };
        self.log.write_chunk(chunk)
    }

    /// Awaits `event`, and logs meanwhile.
    async fn during<T>(&mut self, event: impl Future<Output = T>) -> T {
        let mut event = std::pin::pin!(event);
        loop {
            tokio::select! {
                done = &mut event => return done,
                _ = self.read() => {}
            }
        }
    }

    async fn wait_until_ready(&mut self, ready: &Ready, folder: &Path) -> Readiness {
        let Ready::Log(pattern) = ready else {
            while self.during(probe(ready, folder)).await.is_none() {
                self.during(sleep(PROBE_INTERVAL)).await;
            }
            let evidence =
                if let Ready::Http(..) = ready { Evidence::LocalReadyz } else { Evidence::SocketAccepts };
            return Readiness::Plain { evidence, url: None };
        };
        let pattern = Regex::new(pattern).expect("the pattern was checked when its entry was read");
        loop {
            let lines = self.read().await;
            let lines = self.log.redact(&String::from_utf8_lossy(&lines));
            if let Some(found) = lines.lines().find_map(|line| pattern.captures(line)) {
                let url = found.get(1).map(|url| url.as_str().to_owned());
                return Readiness::Plain { evidence: Evidence::LogPattern, url };
            }
        }
    }

    /// Logs what is left in the pipes, and returns the last lines of the log.
    fn finish(mut self) -> String {
        for stream in self.streams.into_iter().flatten() {
            self.log.write(&stream.remainder());
        }
        self.log.tail()
    }
}
