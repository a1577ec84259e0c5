//! The front that speaks version 1 of the subagent engine protocol: a JSON object on each line, in
//! requests, responses, events and reverse requests. One task owns all of its state.

mod dialog;
mod environment;
mod error;
mod host;
mod identity;
pub mod package;
mod read;
mod requests;
mod run_events;
mod task;

use std::task::Poll;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};

use self::error::Error;
use self::host::Host;
use self::run_events::RunEvents;
use super::runs::Runs;
use super::runs::event::Event;
use super::setup::{Flags, MAX_TIME, Setup};
use super::streams::Streams;
use crate::fault::{Code, Result};
use crate::mcp::MAX_MESSAGE;
use crate::process::Exit;
use crate::process::signals::Signals;

const HOST_TIMEOUT: Duration = Duration::from_secs(30);
/// For the requests that are open when the input ends.
const CHORE_TIMEOUT: Duration = Duration::from_secs(2);

struct Engine {
    host: Host,
    /// As the person has set it up, before the host's `engineConfig`.
    setup: Setup,
    /// `None` before `initialize`.
    runs: Option<Runs>,
    relays: Vec<RunEvents>,
    /// Requests other than `run` that take a while, each with its id.
    chores: JoinSet<(Value, Result<Value, Error>)>,
    /// For each process that the host was told of, the params that will say how it ended.
    children: JoinSet<Value>,
}

pub async fn serve(flags: Flags) -> Result<()> {
    let mut setup = Setup::new(flags)?;
    let time_limit = environment::host_variable(&setup, "ENGINE_HOST_REQUEST_TIMEOUT_MS");
    let time_limit =
        time_limit.and_then(|ms| ms.parse().ok()).filter(|ms| *ms > 0).map(Duration::from_millis);
    environment::prepare(&mut setup);
    let signals = Signals::listen();
    let host = Host::new(Streams::open(MAX_MESSAGE)?, time_limit.unwrap_or(HOST_TIMEOUT).min(MAX_TIME));
    let mut engine = Engine {
        host,
        setup,
        runs: None,
        relays: Vec::new(),
        chores: JoinSet::new(),
        children: JoinSet::new(),
    };
    let served = engine.serve(signals).await;
    engine.dispose().await;
    engine.finish_chores().await;
    engine.host.streams.close().await;
    served
}

/// The next event of any run, and where that run is.
async fn next_event(relays: &mut [RunEvents]) -> (usize, Event) {
    std::future::poll_fn(|context| {
        let mut polled = relays
            .iter_mut()
            .enumerate()
            .map(|(at, relay)| relay.run.poll_next(context).map(|event| (at, event)));
        polled.find(Poll::is_ready).unwrap_or(Poll::Pending)
    })
    .await
}

impl Engine {
    async fn serve(&mut self, mut signals: Signals) -> Result<()> {
        loop {
            let deadline = self.host.deadline();
            tokio::select! {
                biased;
                () = signals.next() => return Ok(()),
                (at, event) = next_event(&mut self.relays) => self.relay(at, event),
                batch = self.host.streams.input.lines() => match batch {
                    Some(batch) => self.read(batch).await,
                    None => return Ok(()),
                },
                Some(Ok((id, outcome))) = self.chores.join_next() => self.host.respond(&id, outcome),
                Some(Ok(state)) = self.children.join_next() => {
                    self.host.request("childStateChanged", state);
                }
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    let waited = humantime::format_duration(self.host.time_limit);
                    let message = format!("the host has left a request unanswered for {waited}");
                    return Err(Code::Timeout.fault(message, "A host must answer every host/* request."));
                }
            }
            self.host.streams.flush()?;
        }
    }

    fn relay(&mut self, at: usize, event: Event) {
        match event {
            Event::Spawned { pid, exit } => {
                let child = json!({"pid": pid, "recordId": self.relays[at].record_id});
                self.host.request("childSpawned", child.clone());
                self.children.spawn(final_state(child, exit));
            }
            Event::Ended(outcome) => self.relays.remove(at).finish(*outcome, &self.setup, &mut self.host),
            event => self.relays[at].on_event(event, &mut self.host),
        }
    }

    /// Ends every run and process, and tells the host of each.
    async fn dispose(&mut self) {
        let Some(runs) = self.runs.take() else { return };
        runs.close().await;
        while !self.relays.is_empty() {
            let (at, event) = next_event(&mut self.relays).await;
            self.relay(at, event);
        }
        while let Some(Ok(state)) = self.children.join_next().await {
            self.host.request("childStateChanged", state);
        }
        self.runs = Some(Runs::new(Setup::clone(&runs.setup)));
    }

    /// What was asked before the input ended is still answered, if that is quick.
    async fn finish_chores(&mut self) {
        let deadline = Instant::now() + CHORE_TIMEOUT;
        while let Ok(Some(Ok((id, outcome)))) = timeout_at(deadline, self.chores.join_next()).await {
            self.host.respond(&id, outcome);
        }
    }
}

async fn final_state(mut child: Value, mut exit: watch::Receiver<Option<Exit>>) -> Value {
    let exit = exit.wait_for(Option::is_some).await.ok().and_then(|exit| *exit);
    // The CLI turns TERM into the exit code that a shell would report.
    let is_killed = matches!(exit, Some(Exit::Signal(_) | Exit::Status(143)));
    (child["state"], child["killed"]) = ("exited".into(), is_killed.into());
    match exit {
        Some(Exit::Status(status)) => child["exitCode"] = status.into(),
        Some(Exit::Signal(number)) if number == Signal::KILL.as_raw() => child["signal"] = "SIGKILL".into(),
        Some(Exit::Signal(number)) if number == Signal::TERM.as_raw() => child["signal"] = "SIGTERM".into(),
        Some(Exit::Signal(number)) => child["signal"] = number.to_string().into(),
        None => {}
    }
    child
}
