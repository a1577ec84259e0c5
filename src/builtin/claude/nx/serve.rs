//! `serve`: serves one warm conversation in nx-ce's frames. Every query ends in one `done` or one `error`.

use std::collections::VecDeque;
use std::fmt::Display;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Choices;
use super::frames::{self, Decoder, Frame, MAX_FRAME};
use super::instance::Instance;
use crate::builtin::claude::driver::launch::{History, Options};
use crate::builtin::claude::driver::message::TextKind;
use crate::builtin::claude::runs::event::{Event, Outcome, Status};
use crate::builtin::claude::runs::question::Answer;
use crate::builtin::claude::runs::{Job, Run, Runs, faults};
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::streams::Streams;
use crate::builtin::javascript;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json::{self, Object};
use crate::process::signals::Signals;
use crate::stderr::log;

/// The most bytes of text in one frame. JSON escapes can make the text six times as long.
const MAX_TEXT: usize = 1 << 20;
const MAX_ID: usize = 1 << 10;

#[derive(clap::Args)]
pub struct Serve {
    /// Of this instance and its state file
    #[arg(long, default_value = "default")]
    name: String,
    #[command(flatten)]
    choices: Choices,
}

/// The id of a frame, as its sender wrote it.
type Id = Option<Box<RawValue>>;

#[derive(Serialize)]
struct Outgoing<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: &'a Id,
    #[serde(flatten)]
    body: Value,
}

struct Server {
    streams: Streams,
    instance: Instance,
    runs: Runs,
    session: SessionId,
    options: Options,
    /// The queries that have not ended, in the order in which they run.
    open: VecDeque<(Id, Run)>,
}

enum End {
    Input,
    Signal,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let (setup, options) = self.choices.resolve()?;
        let signals = Signals::listen();
        let streams = Streams::open(MAX_FRAME)?;
        let instance = Instance::claim(&self.name, options.model.as_deref())?;
        let session = instance.session().unwrap_or_else(SessionId::random);
        let mut server =
            Server { streams, instance, runs: Runs::new(setup), session, options, open: VecDeque::new() };
        let end = server.serve(signals).await;
        server.runs.close().await;
        while let Some((_, run)) = server.open.front_mut() {
            let event = run.next().await;
            server.on_event(event);
        }
        server.streams.close().await;
        match end? {
            End::Input => server.instance.remove(),
            // The state file stays, so that the next `serve` resumes the conversation, as with nx-ce.
            End::Signal => Ok(()),
        }
    }
}

impl Server {
    async fn serve(&mut self, mut signals: Signals) -> Result<End> {
        let mut decoder = Decoder::new(MAX_FRAME);
        loop {
            tokio::select! {
                biased;
                () = signals.next() => return Ok(End::Signal),
                Some(event) = async { Some(self.open.front_mut()?.1.next().await) } => self.on_event(event),
                bytes = self.streams.input.frames(<[u8]>::len) => match bytes {
                    Some(bytes) => decoder.feed(&bytes),
                    None if decoder.is_within_frame() => {
                        self.fail(&None, &malformed("the input has ended within a frame"));
                        return Ok(End::Input);
                    }
                    None => return Ok(End::Input),
                },
            }
            while let Some(frame) = decoder.next_frame() {
                match id_of(&frame) {
                    Ok(id) => self.read(&id, frame).await.unwrap_or_else(|fault| self.fail(&id, &fault)),
                    Err(fault) => self.fail(&None, &fault),
                }
            }
            self.streams.flush()?;
        }
    }

    async fn read(&mut self, id: &Id, frame: Frame) -> Result<()> {
        let message = match frame {
            Frame::Whole(bytes) => javascript::parse(&bytes),
            Frame::Oversized(len) => return Err(too_large(len)),
        };
        let mut message =
            message.map_err(|error| malformed(format!("a frame is not JSON in UTF-8: {error}")))?;
        let prompt = message.get_mut("prompt").map(Value::take).unwrap_or_default();
        match message["type"].as_str() {
            Some("ping") => self.send(id, json!({"type": "pong", "sessionId": self.instance.session()})),
            Some("query") => {
                let options = self.options.clone();
                let keep_warm = self.runs.setup.flags.keep_warm;
                let job = Job { session: self.session, history: History::IfAny, prompt, options, keep_warm };
                self.open.push_back((id.clone(), self.runs.submit(job).await?));
            }
            _ => {
                return Err(malformed(format!(
                    "a frame has the unknown `type` {:.40}",
                    message["type"].to_string()
                )));
            }
        }
        Ok(())
    }

    /// Handles an event of the first open run.
    fn on_event(&mut self, event: Event) {
        let Some((id, run)) = self.open.pop_front() else { return };
        match event {
            Event::Began { .. } => {
                if let Err(fault) = self.instance.record(self.session) {
                    log(format!("warning: this would not be resumed after a crash: {fault}"));
                }
            }
            Event::Block(kind, words) => self.send_text(&id, kind, &words),
            Event::ToolStart(call) => {
                self.send(
                    &id,
                    json!({"type": "tool_use", "name": call.name, "input": call.input, "toolUseId": call.id}),
                );
            }
            Event::Asked(question) => run.handle.answer(question.id, Answer::NobodyToAsk),
            Event::Ended(outcome) => return self.finish(&id, *outcome),
            _ => {}
        }
        self.open.push_front((id, run));
    }

    fn send_text(&mut self, id: &Id, kind: TextKind, mut words: &str) {
        let frame_type = if kind == TextKind::Text { "text" } else { "thinking" };
        while !words.is_empty() {
            let (content, rest) = words.split_at(words.floor_char_boundary(MAX_TEXT));
            self.send(id, json!({"type": frame_type, "content": content}));
            words = rest;
        }
    }

    fn finish(&mut self, id: &Id, outcome: Outcome) {
        match outcome.status {
            Status::Done => {
                let mut done = json!({"type": "done", "sessionId": self.session});
                if let Some(output) = outcome.output {
                    done["parsedOutput"] = output;
                }
                if let Some(note) = outcome.note {
                    done["note"] = note.into();
                }
                if !outcome.denied.is_empty() {
                    done["denied"] = json!(outcome.denied);
                }
                self.send(id, done);
            }
            Status::Failed(fault) => self.fail(id, &fault),
            Status::Cancelled => {
                let message = "the query was cancelled, since `serve` is ending";
                self.fail(id, &faults::cancelled(message, outcome.delivery, self.session));
            }
        }
    }

    fn fail(&mut self, id: &Id, fault: &Fault) {
        self.send(id, json!({"type": "error", "content": fault.to_string(), "code": fault.code}));
    }

    fn send(&mut self, id: &Id, body: Value) {
        let mut outgoing = Outgoing { id, body };
        let mut text = json::text(&outgoing);
        if text.len() > MAX_FRAME {
            // A frame over the limit would put the reader out of step. Only the members that the model wrote
            // can be so large.
            for key in ["input", "parsedOutput", "denied"] {
                if let Some(value) = outgoing.body.get_mut(key) {
                    *value = Value::Null;
                }
            }
            outgoing.body["truncated"] = true.into();
            text = json::text(&outgoing);
        }
        frames::encode(text.as_bytes(), self.streams.output.batch());
    }
}

/// Reads a frame's id. An overlong id is an error, since a query must not run if its answers could not name
/// it.
fn id_of(frame: &Frame) -> Result<Id> {
    let Frame::Whole(bytes) = frame else { return Ok(None) };
    let text = str::from_utf8(bytes).unwrap_or_default().trim_start_matches('\u{feff}');
    match Object::parse(text).and_then(|frame| frame.get("id")) {
        Some(id) if id.len() > MAX_ID => {
            Err(malformed(format!("a frame's `id` is longer than {MAX_ID} bytes")))
        }
        id => Ok(id.and_then(|id| RawValue::from_string(id.into()).ok())),
    }
}

fn malformed(what: impl Display) -> Fault {
    let hint = r#"Send {"id","type":"query","prompt"} or {"type":"ping"}, after its length in four bytes."#;
    Code::InvalidArgument.fault(what.to_string(), hint)
}

fn too_large(len: usize) -> Fault {
    let message = format!("message too large: a frame of {len} bytes is skipped");
    Code::PromptTooLarge.fault(message, format!("Send at most {} MiB.", MAX_FRAME >> 20))
}
