//! Sends one run to the host: its events, in the order that the protocol demands, and then its response.
//!
//! The outcome's `content` is built from the deltas that are sent, so the two cannot differ.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::dialog::Dialog;
use super::error::Error;
use super::host::Host;
use super::identity::{ADAPTER_VERSION, ENGINE_ID};
use super::session_file;
use super::task::Params;
use crate::builtin::claude::driver::message::TextKind;
use crate::builtin::claude::runs::event::{Delivery, Event, Outcome, Status};
use crate::builtin::claude::runs::{Run, faults};
use crate::builtin::claude::setup::Setup;
use crate::builtin::javascript::without_nulls;
use crate::process::Exit;

/// An `activity` event is sent only when no other event has been sent for this long.
const ACTIVITY_INTERVAL: Duration = Duration::from_secs(1);

pub struct RunEvents {
    pub run: Run,
    pub run_id: String,
    /// The host's name for the task, under which the host keeps child processes and the journal.
    pub record_id: String,
    pub cancel_reason: Option<String>,
    /// The id of the request that the outcome answers.
    request: Value,
    session_dir: Option<PathBuf>,
    is_streaming: bool,
    /// Members of the outcome that are known from the start.
    fixed_members: Value,
    submitted: Instant,
    seq: u64,
    last_event: Instant,
    content: String,
    tool_calls: Vec<Value>,
    has_ended_message: bool,
    dialogs: Vec<Dialog>,
}

impl RunEvents {
    pub fn new(request: Value, params: Params, run: Run) -> Self {
        Self {
            run,
            request,
            session_dir: params.ctx.session_dir.clone(),
            is_streaming: params.ctx.stream_mode.as_deref() != Some("coarse"),
            fixed_members: json!({
                "worktreePath": params.worktree(), "engineFallback": params.ctx.engine_fallback,
            }),
            record_id: params.resume.map_or(params.run_id.clone(), |resume| resume.record_id),
            run_id: params.run_id,
            cancel_reason: None,
            submitted: Instant::now(),
            seq: 0,
            last_event: Instant::now(),
            content: String::new(),
            tool_calls: Vec::new(),
            has_ended_message: false,
            dialogs: Vec::new(),
        }
    }

    fn emit(&mut self, event: Value, host: &mut Host) {
        self.seq += 1;
        self.last_event = Instant::now();
        host.event(&self.run_id, self.seq, without_nulls(event));
    }

    fn session_ref(&self) -> Value {
        json!({"sessionId": self.run.session, "taskId": self.record_id})
    }

    /// Handles any event but `Ended`, which goes to [`Self::finish`].
    pub fn on_event(&mut self, event: Event, host: &mut Host) {
        match event {
            Event::Began { .. } => {
                host.request("handleReady", json!({"runId": self.run_id, "sessionRef": self.session_ref()}));
            }
            Event::Delta(TextKind::Text, delta) => self.send_text(delta, host),
            Event::Delta(TextKind::Thinking, delta) if self.is_streaming => {
                self.emit(json!({"type": "thinking_delta", "delta": delta}), host);
            }
            Event::ToolStart(call) => {
                self.tool_calls.push(json!({"name": call.name, "input": call.input.to_string()}));
                self.emit(json!({"type": "tool_start", "toolName": call.name, "args": call.input}), host);
            }
            Event::ToolEnd(call, result) => {
                let event = json!({
                    "type": "tool_end", "toolName": call.name, "args": call.input,
                    "result": {"content": result.content}, "isError": result.is_error,
                });
                self.emit(event, host);
            }
            Event::MessageEnd(tokens) => {
                self.has_ended_message = true;
                self.emit(json!({"type": "message_end", "usage": tokens}), host);
            }
            Event::Compacted => self.emit(json!({"type": "compaction"}), host),
            Event::Asked(question) => self.dialogs.push(Dialog::open(question, &self.run_id, host)),
            Event::Withdrawn(id) => self.dialogs.retain(|dialog| dialog.question.id != id),
            Event::Retrying(why) => {
                host.warn(&why);
                self.emit(json!({"type": "activity"}), host);
            }
            _ if self.last_event.elapsed() >= ACTIVITY_INTERVAL => {
                self.emit(json!({"type": "activity"}), host)
            }
            _ => {}
        }
    }

    fn send_text(&mut self, delta: String, host: &mut Host) {
        self.content += &delta;
        if self.is_streaming {
            self.emit(json!({"type": "text_delta", "delta": delta}), host);
            host.request("streamDelta", json!({"runId": self.run_id, "delta": delta}));
        }
    }

    /// Handles a response of the host, if it answers one of this run's questions.
    pub fn on_response(&mut self, request: u64, result: &Value, host: &mut Host) {
        let Some(at) = self.dialogs.iter().position(|dialog| dialog.request == request) else { return };
        if let Some(answer) = self.dialogs[at].on_response(result, &self.run_id, host) {
            self.run.handle.answer(self.dialogs.remove(at).question.id, answer);
        }
    }

    pub fn finish(mut self, outcome: Outcome, setup: &Setup, host: &mut Host) {
        let error = match outcome.status.clone() {
            Status::Done => None,
            // A failure before the prompt was sent is an error response. A later failure is an outcome.
            Status::Failed(fault) if outcome.delivery == Delivery::NotSent => {
                return host.respond(&self.request, Err(fault.into()));
            }
            Status::Failed(fault) => Some(Error::from(fault)),
            Status::Cancelled => {
                let reason = self.cancel_reason.as_deref().unwrap_or("the engine is shutting down");
                let message = format!("the run was cancelled ({reason:.200})");
                Some(faults::cancelled(message, outcome.delivery, self.run.session).into())
            }
        };
        for call in &outcome.denied {
            host.warn(&format!("Claude was denied a use of {} in the run {}", call.name, self.run_id));
        }
        if let Some(note) = &outcome.note {
            host.warn(note);
        }
        let file = session_file::find(setup, self.run.session, self.session_dir.as_deref(), host);
        if self.content.is_empty() && !outcome.text.is_empty() {
            // A structured answer arrives without any text deltas.
            self.send_text(outcome.text.clone(), host);
        }
        let message = error.as_ref().map(Error::with_recovery);
        if message.is_some() || !self.has_ended_message {
            self.emit(json!({"type": "message_end", "error": message}), host);
        }
        if let Some(message) = &message {
            self.emit(json!({"type": "error", "message": message}), host);
        }
        self.emit(json!({"type": "turn_end"}), host);
        let handle = json!({
            "v": 1, "engineId": ENGINE_ID, "sessionRef": self.session_ref(),
            "adapterVersion": ADAPTER_VERSION,
        });
        host.respond(
            &self.request,
            Ok(json!({"handle": handle, "outcome": self.outcome(outcome, error, file)})),
        );
    }

    fn outcome(&self, outcome: Outcome, error: Option<Error>, file: Option<PathBuf>) -> Value {
        let mut members = without_nulls(json!({
            "content": self.content,
            "engineId": ENGINE_ID,
            "error": error.as_ref().map(Error::with_recovery),
            "failureKind": error.as_ref().map(Error::failure_kind),
            "parsedOutput": outcome.output,
            "durationMs": self.submitted.elapsed().as_millis() as u64,
            "sessionId": self.run.session,
            "sessionFile": file.as_deref().map(Path::to_string_lossy),
            "toolCalls": self.tool_calls,
            "usage": outcome.usage,
            "worktreePath": self.fixed_members["worktreePath"],
            "engineFallback": self.fixed_members["engineFallback"],
        }));
        // `exitCode` describes the run, since the process usually lives on. Null tells the host that the run
        // was cancelled or killed.
        members["exitCode"] = match (outcome.status, outcome.exit) {
            (Status::Done, _) => json!(0),
            (Status::Cancelled, _) | (_, Some(Exit::Signal(_))) => Value::Null,
            (_, Some(Exit::Status(status))) if status != 0 => json!(status),
            (Status::Failed(_), _) => json!(1),
        };
        members
    }
}
