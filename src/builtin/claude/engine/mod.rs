//! The front end that speaks version 1 of the subagent engine protocol: one JSON object on each line, as
//! requests, responses, events and reverse requests.
//!
//! One task owns all state. This file has its loop and the host's nine methods.

mod children;
mod deferred;
mod dialog;
mod environment;
mod error;
mod frames;
mod host;
mod identity;
pub mod package;
mod read;
mod run_events;
mod session_file;
mod task;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::task::Poll;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use self::children::Children;
use self::deferred::DeferredRequests;
use self::error::Error;
use self::frames::Frame;
use self::host::Host;
use self::identity::PROTOCOL;
use self::run_events::RunEvents;
use self::task::Params;
use super::runs::Runs;
use super::runs::event::Event;
use super::setup::{Flags, MAX_TIME, Setup};
use super::streams::Streams;
use crate::builtin::javascript::text;
use crate::fault::{Code, Result};
use crate::mcp::MAX_MESSAGE;
use crate::process::signals::Signals;
use crate::stream::Chunk;

const HOST_TIMEOUT: Duration = Duration::from_secs(30);

/// A request's result, or `None` if its response is sent later.
type Reply = Result<Option<Value>, Error>;

struct Engine {
    host: Host,
    /// The user's setup, before the host's `engineConfig` is applied.
    setup: Setup,
    /// `None` before `initialize`.
    runs: Option<Runs>,
    /// The runs that have not ended.
    active: Vec<RunEvents>,
    deferred: DeferredRequests,
    children: Children,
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
        active: Vec::new(),
        deferred: DeferredRequests::default(),
        children: Children::default(),
    };
    let served = engine.serve(signals).await;
    engine.dispose().await;
    engine.deferred.drain(&mut engine.host).await;
    engine.host.streams.close().await;
    served
}

/// The next event of any run, with the index of that run.
async fn next_event(active: &mut [RunEvents]) -> (usize, Event) {
    std::future::poll_fn(|context| {
        for (index, events) in active.iter_mut().enumerate() {
            if let Poll::Ready(event) = events.run.poll_next(context) {
                return Poll::Ready((index, event));
            }
        }
        Poll::Pending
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
                (index, event) = next_event(&mut self.active) => self.on_event(index, event),
                chunk = self.host.streams.input.lines() => match chunk {
                    Some(chunk) => self.on_input(chunk).await,
                    None => return Ok(()),
                },
                Some((id, outcome)) = self.deferred.next() => self.host.respond(&id, outcome),
                Some(state) = self.children.next_exit() => {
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

    fn on_event(&mut self, index: usize, event: Event) {
        match event {
            Event::Spawned { pid, exit } => {
                self.children.add(pid, &self.active[index].record_id, exit, &mut self.host)
            }
            Event::Ended(outcome) => self.active.remove(index).finish(*outcome, &self.setup, &mut self.host),
            event => self.active[index].on_event(event, &mut self.host),
        }
    }

    async fn on_input(&mut self, chunk: Chunk) {
        for frame in frames::parse(chunk) {
            match frame {
                Frame::Request { id, method, params } => {
                    if let Some(outcome) = self.on_request(&id, &method, params).await.transpose() {
                        self.host.respond(&id, outcome);
                    }
                }
                Frame::Response { id, result } => {
                    let Some(request) = self.host.on_response(&id) else { continue };
                    for events in &mut self.active {
                        events.on_response(request, &result, &mut self.host);
                    }
                }
                Frame::Invalid { id, error } => self.host.respond(&id, Err(error)),
            }
        }
    }

    async fn on_request(&mut self, id: &Value, method: &str, params: Value) -> Reply {
        let setup = self.runs.as_ref().map(|runs| runs.setup.clone()).ok_or_else(|| {
            let message = format!("`{method:.80}` has come before `initialize`");
            Error::new("engine_protocol_not_initialized", message, "Send `initialize` first.")
        });
        match method {
            "initialize" => self.initialize(id, &params),
            "ping" => Ok(Some(json!({"pong": true}))),
            "dispose" => {
                self.dispose().await;
                Ok(Some(json!({"ok": true})))
            }
            "cancel" => {
                for events in self.active.iter_mut().filter(|events| params["runId"] == events.run_id) {
                    events.cancel_reason.get_or_insert(text(&params["reason"]));
                    events.run.handle.cancel();
                }
                Ok(Some(json!({"ok": true})))
            }
            "run" => {
                setup?;
                self.run(id, serde_json::from_value(params).map_err(Error::bad_params)?).await
            }
            "probe" => {
                setup.and_then(|setup| self.defer(id, async move { Ok(identity::probe(&setup).await) }))
            }
            "listModels" => {
                setup.and_then(|setup| self.defer(id, async move { identity::list_models(&setup).await }))
            }
            "validateModel" => setup.and_then(|setup| {
                self.defer(
                    id,
                    async move { identity::validate_model(&setup, params["modelRef"].as_str()).await },
                )
            }),
            "read" if !params["handle"].is_object() => Err(Error::bad_params("`handle` is missing")),
            "read" => setup.and_then(|setup| {
                let data_dir = params["dataDir"].as_str().map(PathBuf::from);
                // Reading a long transcript on this thread would hold up the runs.
                let read = move || read::conversation(&setup, &params["handle"], data_dir.as_deref());
                self.defer(id, async {
                    Ok(tokio::task::spawn_blocking(read).await.expect("a panic ends the process"))
                })
            }),
            _ => Err(Error::new(
                "engine_protocol_unknown_method",
                format!("version {PROTOCOL} of the protocol has no method `{method:.80}`"),
                "Use a host that speaks the protocol of subagent-engine-sdk 0.4.",
            )),
        }
    }

    fn defer(
        &mut self,
        id: &Value,
        work: impl Future<Output = Result<Value, Error>> + Send + 'static,
    ) -> Reply {
        self.deferred.spawn(id.clone(), work)?;
        Ok(None)
    }

    fn initialize(&mut self, id: &Value, params: &Value) -> Reply {
        let version = &params["protocolVersion"];
        if version.as_f64().is_none_or(|version| version as u64 != PROTOCOL) {
            let message =
                format!("the host speaks version {:.20}, and this engine {PROTOCOL}", version.to_string());
            return Err(Error::new(
                "engine_protocol_mismatch",
                message,
                "Update whichever of the two is older.",
            ));
        }
        // serde's error is dropped: it would quote a value, which may be a credential that the host should
        // not have sent.
        let config = Option::<BTreeMap<_, _>>::deserialize(&params["engineConfig"]);
        let config = config.map_err(|_| Error::bad_params("`engineConfig` is not an object of strings"))?;
        let mut setup = self.setup.clone();
        for key in environment::configure(&mut setup, config.unwrap_or_default())? {
            self.host
                .warn(&format!("`{key:.80}` in engineConfig is ignored; the keys are claudePath and model"));
        }
        let setup = self.runs.get_or_insert_with(|| Runs::new(setup)).setup.clone();
        self.defer(id, async move { Ok(identity::handshake(&setup).await) })
    }

    async fn run(&mut self, id: &Value, params: Params) -> Reply {
        if self.active.iter().any(|events| events.run_id == params.run_id) {
            let message = format!("the run `{:.80}` has not ended", params.run_id);
            return Err(Error::new(
                "engine_run_failed",
                message,
                "Wait for its response, or use another `runId`.",
            ));
        }
        let runs = self.runs.as_ref().expect("it is initialized");
        let mut warnings = Vec::new();
        let job = params.job(&runs.setup, &mut warnings)?;
        let run = runs.submit(job).await?;
        for warning in &warnings {
            self.host.warn(warning);
        }
        self.active.push(RunEvents::new(id.clone(), params, run));
        Ok(None)
    }

    /// Ends every run and process, and tells the host of each.
    async fn dispose(&mut self) {
        let Some(runs) = self.runs.take() else { return };
        runs.close().await;
        while !self.active.is_empty() {
            let (index, event) = next_event(&mut self.active).await;
            self.on_event(index, event);
        }
        while let Some(state) = self.children.next_exit().await {
            self.host.request("childStateChanged", state);
        }
        self.runs = Some(Runs::new(Setup::clone(&runs.setup)));
    }
}
