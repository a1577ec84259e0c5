//! The host's frames: its nine methods, and its responses to our own requests.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::error::Error;
use super::identity::{self, PROTOCOL};
use super::run_events::RunEvents;
use super::task::Params;
use super::{Engine, environment, read};
use crate::builtin::claude::runs::Runs;
use crate::builtin::javascript::{self, text};
use crate::mcp::salvage::Remains;
use crate::mcp::{MAX_MESSAGE, message};
use crate::stream::Chunk;

/// Each may start a process.
const MAX_CHORES: usize = 16;
/// Hosts count from 1.
const NO_REQUEST: u64 = 0;

/// The result, or `None` if the response comes later.
type Reply = Result<Option<Value>, Error>;

impl Engine {
    pub(super) async fn read(&mut self, batch: Chunk) {
        let lines = match batch {
            Chunk::Lines(lines) => lines,
            Chunk::Overlong { head, tail } => {
                let why = format!("a line is longer than {} MiB", MAX_MESSAGE >> 20);
                return self.reject_frame(Remains::of_ends(&head, &tail), why);
            }
        };
        for line in message::lines(&lines) {
            match javascript::parse(line) {
                Ok(frame) => self.read_frame(frame).await,
                Err(error) => {
                    self.reject_frame(Remains::of_line(line), format!("a line is not JSON: {error}"))
                }
            }
        }
    }

    /// A host waits for a run without limit, so a request whose id can be told is answered under that.
    fn reject_frame(&mut self, remains: Remains, why: String) {
        let id = remains.request_id().parse().unwrap_or(NO_REQUEST);
        let recovery = r#"Send one {"id","method","params"} on each line."#;
        self.host.respond(&json!(id), Err(Error::new("engine_protocol_bad_frame", why, recovery)));
    }

    async fn read_frame(&mut self, mut frame: Value) {
        let params = frame.get_mut("params").map(Value::take).unwrap_or_default();
        match (&frame["id"], frame["method"].as_str()) {
            (_, Some(method)) if method.starts_with("host/") => {
                let why = format!("{method:.80} is for an engine to send, and not for a host");
                self.reject_frame(Remains::default(), why);
            }
            (id @ Value::Number(_), Some(method)) => {
                if let Some(outcome) = self.answer(id, method, params).await.transpose() {
                    self.host.respond(id, outcome);
                }
            }
            (id, None) => {
                let Some(request) = self.host.on_response(id) else { return };
                self.relays
                    .iter_mut()
                    .for_each(|relay| relay.on_response(request, &frame["result"], &mut self.host));
            }
            // A later host may send what this version cannot classify.
            _ => {}
        }
    }

    async fn answer(&mut self, id: &Value, method: &str, params: Value) -> Reply {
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
                for relay in self.relays.iter_mut().filter(|relay| params["runId"] == relay.run_id) {
                    relay.cancel_reason.get_or_insert(text(&params["reason"]));
                    relay.run.handle.cancel();
                }
                Ok(Some(json!({"ok": true})))
            }
            "run" => {
                setup?;
                self.run(id, serde_json::from_value(params).map_err(Error::bad_params)?).await
            }
            "probe" => {
                setup.and_then(|setup| self.later(id, async move { Ok(identity::probe(&setup).await) }))
            }
            "listModels" => {
                setup.and_then(|setup| self.later(id, async move { identity::list_models(&setup).await }))
            }
            "validateModel" => setup.and_then(|setup| {
                self.later(
                    id,
                    async move { identity::validate_model(&setup, params["modelRef"].as_str()).await },
                )
            }),
            "read" if !params["handle"].is_object() => Err(Error::bad_params("`handle` is missing")),
            "read" => setup.and_then(|setup| {
                let data_dir = params["dataDir"].as_str().map(PathBuf::from);
                // A long transcript would hold up the runs.
                let read = move || read::conversation(&setup, &params["handle"], data_dir.as_deref());
                self.later(id, async {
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

    fn later(
        &mut self,
        id: &Value,
        chore: impl Future<Output = Result<Value, Error>> + Send + 'static,
    ) -> Reply {
        if self.chores.len() >= MAX_CHORES {
            let message = format!("{MAX_CHORES} requests other than `run` are open");
            return Err(Error::new("engine_busy", message, "Repeat it when some have been answered."));
        }
        let id = id.clone();
        self.chores.spawn(async { (id, chore.await) });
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
        // The error would quote a value, which may be the very credential that must not be here.
        let config = Option::<BTreeMap<_, _>>::deserialize(&params["engineConfig"]);
        let config = config.map_err(|_| Error::bad_params("`engineConfig` is not an object of strings"))?;
        let mut setup = self.setup.clone();
        for key in environment::configure(&mut setup, config.unwrap_or_default())? {
            self.host
                .warn(&format!("`{key:.80}` in engineConfig is ignored; the keys are claudePath and model"));
        }
        let setup = self.runs.get_or_insert_with(|| Runs::new(setup)).setup.clone();
        self.later(id, async move { Ok(identity::handshake(&setup).await) })
    }

    async fn run(&mut self, id: &Value, params: Params) -> Reply {
        if self.relays.iter().any(|relay| relay.run_id == params.run_id) {
            let message = format!("the run `{:.80}` has not ended", params.run_id);
            return Err(Error::new(
                "engine_run_failed",
                message,
                "Wait for its response, or use another `runId`.",
            ));
        }
        let (runs, mut warnings) = (self.runs.as_ref().expect("it is initialized"), Vec::new());
        let job = params.job(&runs.setup, &mut warnings)?;
        let (session, run) = (job.session, runs.submit(job).await?);
        warnings.iter().for_each(|warning| self.host.warn(warning));
        self.relays.push(RunEvents::new(id.clone(), params, session, run));
        Ok(None)
    }
}
