//! The part of a run that is particular to a process which speaks no MCP, such as a tunnel: its output is
//! logged, and a probe says when it is up.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use regex::Regex;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Attended, Cause, Report, Run, Service};
use crate::config::ready::Ready;
use crate::io::Reader;
use crate::process::{KeeperHandle, Pipes};
use crate::receipt::Evidence;
use crate::stream::Chunk;
use crate::supervisor::probe::{Proof, probe};
use crate::supervisor::tool_log::{self, ToolLog};

const PROBE_PAUSE: Duration = Duration::from_millis(10);

impl<R: Fn(Report)> Run<R> {
    pub(super) async fn attend_plain(
        &self,
        tree: &mut KeeperHandle,
        pipes: Pipes,
        log: ToolLog,
        ready: &Ready,
        deadline: Instant,
    ) -> Attended {
        let mut output = match Output::new(pipes, log) {
            Ok(output) => output,
            Err(error) => return self.give_up(tree, error).await,
        };
        let serve = async {
            if let Err(cause) = self.launch(tree).await {
                return cause;
            }
            let folder = self.name.folder(&self.state);
            tokio::select! {
                biased;
                how = tree.wait_for_exit().map(|fate| fate.to_string()) => return Cause::Exited(how),
                () = sleep_until(deadline) => return self.too_slow("was not ready", "its `ready` table"),
                proof = output.await_proof(ready, &folder) => (self.report)(Report::Ready(Service::Plain(proof))),
            }
            Cause::Crashed(output.during(tree.wait_for_exit().map(|fate| fate.to_string())).await)
        };
        let cause = tokio::select! {
            cause = serve => cause,
            _ = self.stop.clone() => Cause::Asked,
        };
        let give_up = self.begin_stop(tree, &cause).await;
        let _ = timeout_at(give_up, output.during(tree.wait_for_exit().map(|fate| fate.to_string()))).await;
        (cause, output.end(), give_up)
    }
}

struct Output {
    /// Held open: some programs take its end for an order to stop.
    _stdin: OwnedFd,
    streams: [Option<Reader>; 2],
    log: ToolLog,
}

impl Output {
    fn new(pipes: Pipes, log: ToolLog) -> io::Result<Self> {
        let reader = |fd| Reader::new(fd, tool_log::MAX_LINE).map(Some);
        Ok(Self { _stdin: pipes.stdin, streams: [reader(pipes.stdout)?, reader(pipes.stderr)?], log })
    }

    /// Logs the next lines of either stream, and returns them. Cancel safe.
    async fn read(&mut self) -> Bytes {
        async fn next(stream: &mut Option<Reader>) -> Chunk {
            if let Some(reader) = stream
                && let Some(batch) = reader.lines().await
            {
                return batch;
            }
            *stream = None;
            std::future::pending().await
        }
        // A flood must not keep the thread from other tools.
        tokio::task::yield_now().await;
        let [stdout, stderr] = &mut self.streams;
        let batch = tokio::select! { batch = next(stdout) => batch, batch = next(stderr) => batch };
        self.log.write_batch(batch)
    }

    /// Logs while it awaits `event`.
    async fn during<T>(&mut self, event: impl Future<Output = T>) -> T {
        let mut event = std::pin::pin!(event);
        loop {
            tokio::select! {
                done = &mut event => return done,
                _ = self.read() => {}
            }
        }
    }

    async fn await_proof(&mut self, ready: &Ready, folder: &Path) -> Proof {
        let Ready::Log(pattern) = ready else {
            while self.during(probe(ready, folder)).await.is_none() {
                self.during(sleep(PROBE_PAUSE)).await;
            }
            let evidence =
                if let Ready::Http(..) = ready { Evidence::LocalReadyz } else { Evidence::SocketAccepts };
            return Proof { evidence, url: None };
        };
        let pattern = Regex::new(pattern).expect("it was checked with its entry");
        loop {
            let lines = self.read().await;
            let lines = self.log.redact(&String::from_utf8_lossy(&lines));
            if let Some(found) = lines.lines().find_map(|line| pattern.captures(line)) {
                let url = found.get(1).map(|url| url.as_str().to_owned());
                return Proof { evidence: Evidence::LogPattern, url };
            }
        }
    }

    /// What it printed last.
    fn end(mut self) -> String {
        self.streams.into_iter().flatten().for_each(|stream| self.log.write(&stream.remainder()));
        self.log.tail()
    }
}
