//! The state machine for one prompt: the CLI's lines and the front end's commands go in, and events and lines
//! for the CLI come out.
//!
//! This module does no I/O and reads no clock.

use std::time::Duration;

use serde_json::{Value, json};

use super::effects::Recorder;
use super::event::{Event, Outcome, RunCommand, Status, Usage};
use super::faults;
use super::messages::Messages;
use super::question::{Answer, Question, refusal};
use super::retries::Retries;
use crate::builtin::claude::driver::launch::Options;
use crate::builtin::claude::driver::message::{Block, Message, ToolCall, ToolResult};
use crate::builtin::claude::driver::rules;
use crate::builtin::claude::driver::wire::{self, Line, Report};

/// The CLI waits up to 30 s for its MCP servers before it prints anything.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// A shell command may be silent for the ten minutes that the CLI gives it.
const TOOL_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// How many denied calls an outcome lists.
const MAX_DENIED: usize = 50;

#[derive(Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    Working,
    Compacting,
}

#[derive(Default)]
pub struct Turn {
    /// The events that are yet to be sent to the front end.
    pub events: Vec<Event>,
    /// The lines that are yet to be sent to the CLI.
    pub lines: Vec<Value>,
    /// Why the turn is being interrupted.
    pub stopping: Option<Status>,
    pub has_used_tools: bool,
    /// The permission rules that the user has just added, which the CLI must get before `lines`.
    pub allowed: Vec<String>,
    /// The prompt's id.
    prompt: String,
    options: Options,
    effects: Recorder,
    phase: Phase,
    messages: Messages,
    retries: Retries,
    tools: Vec<ToolCall>,
    questions: Vec<Question>,
}

impl Turn {
    pub fn new(prompt: &Value, options: Options, retry_for: Option<Duration>) -> Self {
        // The CLI does not answer a prompt whose id it has seen before.
        let id = uuid::Uuid::new_v4().to_string();
        let lines = vec![wire::prompt(&id, prompt)];
        Self { lines, prompt: id, options, retries: Retries::new(retry_for), ..Self::default() }
    }

    /// How long the CLI may be silent from now on; `None` while it waits for the user. `for_model` is the
    /// limit while the model is writing.
    pub fn time_limit(&self, for_model: Duration) -> Option<Duration> {
        let least = match self.phase {
            _ if !self.questions.is_empty() => return None,
            Phase::Starting => START_TIMEOUT,
            Phase::Working if self.tools.is_empty() => Duration::ZERO,
            Phase::Working | Phase::Compacting => TOOL_TIMEOUT,
        };
        Some(for_model.max(least) + self.retries.pause)
    }

    pub fn stop(&mut self, why: Status) {
        if self.stopping.is_none() {
            self.stopping = Some(why);
            self.lines.push(wire::request("interrupt", json!({"cancel_queued": true})));
        }
    }

    pub fn on_command(&mut self, command: RunCommand) {
        match command {
            RunCommand::Cancel => self.stop(Status::Cancelled),
            RunCommand::Answer { question, answer } => {
                let Some(at) = self.questions.iter().position(|asked| asked.id == question) else { return };
                let asked = self.questions.remove(at);
                if let Answer::AllowForConversation = answer {
                    self.allowed.extend_from_slice(&asked.rules);
                }
                self.lines.push(wire::reply(&question, Ok(asked.reply(answer))));
                self.events.push(Event::Withdrawn(question));
            }
        }
    }

    /// Handles one line of the CLI. Returns the report, if the line ends the turn.
    pub fn read(&mut self, line: Line) -> Option<Box<Report>> {
        self.retries.pause = Duration::ZERO;
        match line {
            Line::Result(report) if report.prompts.as_ref().is_none_or(|all| all.contains(&self.prompt)) => {
                return Some(report);
            }
            Line::Status { has_schema: Some(false), .. } if self.options.schema.is_some() => {
                self.stop(Status::Failed(faults::refused_options("it cannot compile the schema")));
            }
            Line::Status { is_compacting: true, .. } => self.phase = Phase::Compacting,
            Line::Status { .. } => self.phase = Phase::Working,
            Line::MessageStart(message) => self.events.extend(self.messages.open(&message)),
            Line::Delta(kind, piece) => self.events.extend(self.messages.piece(kind, &piece)),
            Line::Usage(usage) => self.messages.count(&usage),
            Line::MessageStop => self.events.extend(self.messages.close()),
            Line::Abandoned => self.messages.abandon(),
            Line::Assistant(message) => self.read_assistant(message),
            Line::User(message) => self.read_tool_results(message),
            Line::Failed(error) => self.retries.last_error = Some(error),
            Line::Retry { error, attempt, delay } => match self.retries.allow(&error, attempt, delay) {
                Ok(why) => self.events.push(Event::Retrying(why)),
                Err(fault) => self.stop(Status::Failed(fault)),
            },
            Line::Compacted => {
                self.phase = Phase::Working;
                self.events.push(Event::Compacted);
            }
            Line::Subagent(message) => {
                self.effects.read(&message);
                self.events.push(Event::Activity);
            }
            Line::CanUseTool { request, call, suggestions } => {
                let rules = rules::suggested(&call, &suggestions, &self.options.cwd);
                let question = Question { id: request, call, rules };
                self.questions.push(question.clone());
                self.events.push(Event::Asked(question));
            }
            Line::ToolCheck { request, tool } => {
                self.lines.push(wire::tool_verdict(&request, self.options.allows_tool(&tool)));
            }
            Line::Withdrawn { request } => {
                self.questions.retain(|asked| asked.id != request);
                self.events.push(Event::Withdrawn(request));
            }
            Line::Unsupported { .. } => self.lines.extend(refusal(line)),
            // Without its system prompt, skills or schema, the run would not be the one that was asked for.
            Line::Reply { request, outcome: Err(why) } if request == "initialize" => {
                self.stop(Status::Failed(faults::refused_options(&why)));
            }
            Line::Result(_) | Line::Reply { .. } | Line::Other => self.events.push(Event::Activity),
        }
        None
    }

    /// Ends the open message and tool calls, and returns the outcome. Without a report, `self.stopping` must
    /// say why the turn has ended.
    pub fn finish(&mut self, report: Option<Box<Report>>) -> Outcome {
        let mut outcome = self.outcome(report);
        let unanswered = self.questions.iter().map(|question| &question.call);
        outcome.effects = std::mem::take(&mut self.effects)
            .finish(&Vec::from_iter(outcome.denied.iter().chain(unanswered)));
        outcome.denied.truncate(MAX_DENIED);
        outcome
    }

    fn outcome(&mut self, report: Option<Box<Report>>) -> Outcome {
        self.events.extend(self.messages.close());
        for call in self.tools.drain(..) {
            let content = vec![json!({"type": "text", "text": "The run ended before this call did."})];
            self.events.push(Event::ToolEnd(call, ToolResult { content, is_error: true }));
        }
        let stopping = self.stopping.take();
        let Some(report) = report else { return stopping.unwrap_or_default().into() };
        let report = *report;
        let tokens = report.tokens;
        let cost = report.cost;
        let turns = report.turns;
        let usage = Some(Usage { tokens, cost, turns, context_tokens: self.messages.context_tokens() });
        if report.is_error {
            let failed = || Status::Failed(faults::of_turn(&report, self.retries.last_error.as_ref()));
            let status = stopping.unwrap_or_else(failed);
            return Outcome { status, usage, denied: report.denied, ..Outcome::default() };
        }
        // A turn that has finished before the interrupt reached it is done.
        let (status, output) = match self
            .options
            .schema
            .as_ref()
            .map(|schema| schema.check(report.output, &report.text))
            .transpose()
        {
            Ok(output) => (Status::Done, output),
            Err(fault) => (Status::Failed(fault), None),
        };
        Outcome { status, text: report.text, output, usage, denied: report.denied, ..Outcome::default() }
    }

    fn read_assistant(&mut self, message: Message) {
        self.events.extend(self.messages.open(&message));
        self.retries.succeeded();
        self.effects.read(&message);
        for block in message.blocks {
            match block {
                Block::Text(kind, text) => self.events.extend(self.messages.whole(kind, text)),
                Block::ToolUse(call) => {
                    self.has_used_tools = true;
                    self.tools.push(call.clone());
                    self.events.push(Event::ToolStart(call));
                }
                Block::ToolResult { .. } => {}
            }
        }
    }

    fn read_tool_results(&mut self, message: Message) {
        self.effects.read(&message);
        for block in message.blocks {
            if let Block::ToolResult { id, result } = block
                && let Some(at) = self.tools.iter().position(|call| call.id == id)
            {
                self.events.push(Event::ToolEnd(self.tools.remove(at), result));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Lines with the CLI's keywords in any combination, and with values of any type.
    fn line() -> impl Strategy<Value = Value> {
        let one_of = |text: &'static str| prop::sample::select(text.split(' ').collect::<Vec<_>>());
        let odd =
            prop_oneof![Just(json!(null)), Just(json!(-1e30)), Just(json!(u64::MAX)), Just(json!([[]]))];
        let kinds = one_of("assistant user stream_event system control_request control_cancel_request new");
        let parts = one_of("tool_use tool_result text message_start message_stop api_retry can_use_tool");
        (kinds, parts, "[ab]", odd).prop_map(|(kind, part, id, odd)| {
            let block = json!({"type": part, "id": id, "tool_use_id": id, "text": id, "content": odd});
            let usage = json!({"input_tokens": odd, "output_tokens": odd});
            json!({
                "type": kind, "subtype": part, "request_id": id, "retry_delay_ms": odd, "response": odd,
                "request": {"subtype": part, "input": odd}, "event": {"type": part, "message": odd},
                "message": {"id": id, "usage": usage, "content": [block, odd]},
            })
        })
    }

    proptest! {
        #[test]
        fn whatever_the_cli_prints_every_tool_that_starts_ends(
            lines in prop::collection::vec(line(), 0..30),
        ) {
            let mut turn = Turn::new(&"hello".into(), Options::default(), None);
            for line in lines {
                turn.read(Line::read(line.to_string().as_bytes()));
                turn.time_limit(Duration::from_secs(1));
            }
            turn.finish(None);
            let mut open = 0_u32;
            for event in turn.events {
                match event {
                    Event::ToolStart(_) => open += 1,
                    Event::ToolEnd(..) => open = open.checked_sub(1).unwrap(),
                    _ => {}
                }
            }
            prop_assert_eq!(open, 0);
        }
    }
}
