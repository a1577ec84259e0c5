//! The part of a run that is particular to a plain process, which speaks no MCP, such as a tunnel.
//!
//! The process's output is logged, and a probe says when the process is ready.

use std::cell::RefCell;
use std::path::Path;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use regex::Regex;
use tokio::task::yield_now;
use tokio::time::{sleep, timeout_at};

use super::context::{Cause, Run, Stopping, Streams};
use super::output::Output;
use crate::config::ready::Ready;
use crate::io::awake::Allowance;
use crate::process::KeeperHandle;
use crate::process::claim::Claim;
use crate::receipt::Evidence;
use crate::supervisor::lifecycle::{Event, Readiness};
use crate::supervisor::probe::probe;
use crate::supervisor::steady::borrowing;

const PROBE_INTERVAL: Duration = Duration::from_millis(10);

/// Starts the process, and logs its output until the process is ready.
pub async fn start(
    run: &Run,
    keeper: &mut KeeperHandle,
    output: &RefCell<Output>,
    ready: &Ready,
    allowance: &Allowance,
) -> Result<(), Cause> {
    run.launch(keeper).await?;
    let readiness = tokio::select! {
        biased;
        fate = keeper.wait_for_exit() => return Err(Cause::ExitedEarly(fate.to_string())),
        () = allowance.spent() => return Err(run.start_timed_out("was not ready", "its `ready` table")),
        readiness = wait_until_ready(output, ready, &run.folder) => readiness,
    };
    run.report(Event::Ready(readiness));
    Ok(())
}

/// Awaits `start`, and then logs the output until there is a cause to end the process.
pub async fn supervise(
    run: &Run,
    claim: &Claim,
    keeper: &mut KeeperHandle,
    output: &Rc<RefCell<Output>>,
    start: impl AsyncFnOnce(&mut KeeperHandle) -> Result<(), Cause>,
) -> Stopping {
    let serve = async {
        start(keeper).await?;
        let described = output.clone();
        let describe = run.describer(claim, keeper, move || Streams::Plain(described.borrow_mut().state()));
        let fate = run.steady.during(describe, logging(output, keeper.wait_for_exit())).await;
        Ok(Cause::Crashed(fate.to_string()))
    };
    let cause = run.until_stopped(serve).await;
    let deadline = run.begin_stop(keeper, &cause).await;
    let _ = timeout_at(deadline, logging(output, keeper.wait_for_exit())).await;
    Stopping { cause, output: output.borrow_mut().finish(), deadline }
}

/// Awaits `event`, and logs meanwhile.
async fn logging<T>(output: &RefCell<Output>, event: impl Future<Output = T>) -> T {
    let mut event = pin!(event);
    loop {
        tokio::select! {
            done = &mut event => return done,
            // Two streams that flood could each be ready whenever the other gives way.
            _ = borrowing(output, Output::read) => yield_now().await,
        }
    }
}

async fn wait_until_ready(output: &RefCell<Output>, ready: &Ready, folder: &Path) -> Readiness {
    let Ready::Log(pattern) = ready else {
        while logging(output, probe(ready, folder)).await.is_none() {
            logging(output, sleep(PROBE_INTERVAL)).await;
        }
        let evidence =
            if let Ready::Http(..) = ready { Evidence::LocalReadyz } else { Evidence::SocketAccepts };
        return Readiness::Plain { evidence, url: None };
    };
    let pattern = Regex::new(pattern).expect("the pattern was checked when its entry was read");
    loop {
        let lines = borrowing(output, Output::read).await;
        let lines = String::from_utf8_lossy(&lines);
        if let Some(found) = lines.lines().find_map(|line| pattern.captures(line)) {
            let url = found.get(1).map(|url| output.borrow().log.redact(url.as_str()));
            return Readiness::Plain { evidence: Evidence::LogPattern, url };
        }
        yield_now().await;
    }
}
