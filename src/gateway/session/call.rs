//! One call: a client's request that a server is to answer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::client::Handshake;
use super::driven_task::DrivenTask;
use super::request::{Incoming, StoredRequest};
use super::translation::{self, Translation};
use crate::audit::record::{Outcome, Record};
use crate::audit::trace::Trace;
use crate::catalog::entry::CatalogEntry;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json::Object;
use crate::mcp::revision::{Era, meta};
use crate::mcp::task;

/// The gateway's number for a call. The supervisor sees this number, never the client's request id.
pub type CallId = u64;

/// The methods that the gateway forwards.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
pub enum Method {
    #[strum(serialize = "tools/call")]
    CallTool,
    #[strum(serialize = "prompts/get")]
    GetPrompt,
    #[strum(serialize = "resources/read")]
    ReadResource,
    #[strum(serialize = "completion/complete")]
    Complete,
    #[strum(serialize = "tasks/get")]
    GetTask,
    #[strum(serialize = "tasks/result")]
    TaskResult,
    #[strum(serialize = "tasks/update")]
    UpdateTask,
    #[strum(serialize = "tasks/cancel")]
    CancelTask,
}

impl Method {
    pub fn parse(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What a call has to do with a task.
pub enum TaskRole {
    /// The server may or may not create one.
    Unknown,
    /// The tool runs only as a task, so the gateway asks for one if the client does not.
    Required,
    Driven(Box<DrivenTask>),
    /// The request is about a task of this tool, whose own name is JSON.
    About {
        tool: Arc<str>,
    },
}

/// Where a request goes.
pub struct Target<'a> {
    pub server: Arc<CatalogEntry>,
    /// The name, URI or task id, as a slice of the request.
    pub written: &'a str,
    /// The same as the server knows it, as JSON.
    pub own_name: Arc<str>,
    pub needs_confirmation: bool,
    pub task: TaskRole,
}

pub enum Stage {
    /// Waiting for the user to confirm. Holds the `requestState` sent to a stateless client.
    Confirming(Option<String>),
    /// Waiting for a connection to the supervisor.
    Queued,
    Sent,
    /// A stateless server has asked for input. The call is sent again once the client has answered.
    CollectingInput(Box<InputRound>),
    /// A stateless client has been sent the server's requests as a result, while the call stays open at the server.
    Parked(Box<Parked>),
    /// The call's task is polled again at this time.
    Polling(Instant),
    /// A stateless client has been sent the questions of the call's task as a result, with this `requestState`.
    Asking(String),
}

pub struct InputRound {
    pub unanswered: usize,
    /// The members of `inputResponses` so far.
    pub responses: Vec<String>,
    /// The server's `requestState`, as JSON.
    pub state: Option<String>,
}

pub struct Parked {
    /// The `requestState` that the client was sent.
    pub state: String,
    /// The server's unanswered requests, by the supervisor's numbers for them.
    pub requests: BTreeMap<u64, String>,
    /// How the call has ended, if it ended before the client returned.
    pub outcome: Option<Result<String>>,
}

pub struct Call {
    pub request: StoredRequest,
    pub server: Arc<CatalogEntry>,
    pub own_name: Arc<str>,
    pub method: Method,
    pub client_era: Era,
    pub stage: Stage,
    pub task: TaskRole,
    /// How often a stateless server has asked for input.
    pub rounds: usize,
    /// The members that answer the last of those rounds.
    pub input_responses: String,
    pub trace: Option<Box<Trace>>,
    deadline: Instant,
    /// What the call counts for in the budget of its server.
    size: usize,
    client_name: Arc<str>,
    began: Instant,
}

impl Call {
    pub fn new(
        incoming: &Incoming,
        method: Method,
        target: Target,
        client_name: Arc<str>,
        now: Instant,
    ) -> Self {
        Self {
            request: StoredRequest::new(incoming, target.written),
            // This request waits for as long as its task runs.
            deadline: now
                + if method == Method::TaskResult { task::MAX_LIFE } else { target.server.call_timeout },
            task: target.task,
            server: target.server,
            own_name: target.own_name,
            method,
            client_era: incoming.era,
            stage: Stage::Queued,
            rounds: 0,
            input_responses: String::new(),
            trace: None,
            size: incoming.request.line.len(),
            client_name,
            began: now,
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// When the call times out or its task is polled, whichever is first.
    pub fn wakes_at(&self) -> Instant {
        if let Stage::Polling(at) = self.stage { at.min(self.deadline) } else { self.deadline }
    }

    pub fn restart_timeout(&mut self, now: Instant) {
        self.prolong(now + self.server.call_timeout);
    }

    /// A deadline only ever moves later.
    pub fn prolong(&mut self, until: Instant) {
        self.deadline = self.deadline.max(until);
    }

    /// Whether the server has had the call before, so that repeating the call is not known to be safe.
    pub fn was_delivered(&self) -> bool {
        self.rounds > 0 || matches!(self.task, TaskRole::Driven(_))
    }

    /// Whether the client has asked for a task, or agreed to one, in the form of the server's era.
    pub fn client_wants_task(&self, translation: Translation) -> bool {
        match translation {
            Translation::None(Era::Handshake) => self.request.parse().0.params.object("task").is_some(),
            Translation::None(Era::Stateless) => {
                Object::parse(self.declared_capabilities()).is_some_and(|it| translation::declares_tasks(&it))
            }
            Translation::ForHandshakeServer | Translation::ForStatelessServer => false,
        }
    }

    /// Takes a stateless client's answers to the questions of the call's task. What it has left out is asked again.
    pub fn answer_task(&mut self, responses: &Object) {
        if let TaskRole::Driven(task) = &mut self.task {
            task.asked.extend(responses.members.iter().map(|member| member.name().into_owned()));
            self.input_responses = format!(r#""inputResponses":{}"#, responses.text.unwrap_or("{}"));
        }
    }

    /// The members of `_meta` that introduce the client to a stateless server as one that has tasks.
    pub fn introduction_with_tasks(&self, handshake: Option<&Handshake>) -> String {
        match handshake.filter(|_| self.client_era == Era::Handshake) {
            Some(handshake) => translation::with_tasks(&format!("{{{}}}", handshake.introduction)),
            None => translation::with_tasks(self.request.parse().1.text.unwrap_or_default()),
        }
    }

    /// The server's own name for the tool that is called, or whose task this call is about, as JSON.
    pub fn tool(&self) -> &Arc<str> {
        if let TaskRole::About { tool } = &self.task { tool } else { &self.own_name }
    }

    /// A stateless server's status of a task holds the outcome of the task's call. Any other result is the outcome.
    pub fn outcome_in<'a>(&self, result: Object<'a>) -> Object<'a> {
        result.object("result").filter(|_| self.method == Method::GetTask).unwrap_or(result)
    }

    /// Whether the call has been sent, and the server has not answered.
    pub fn is_at_server(&self) -> bool {
        match &self.stage {
            Stage::Sent => true,
            Stage::Parked(parked) => parked.outcome.is_none(),
            Stage::Confirming(_)
            | Stage::Queued
            | Stage::CollectingInput(_)
            | Stage::Polling(_)
            | Stage::Asking(_) => false,
        }
    }

    /// The `requestState` that the client was sent. While there is one, no request of the client waits for this call.
    pub fn issued_state(&self) -> Option<&str> {
        match &self.stage {
            Stage::Parked(parked) => Some(&parked.state),
            Stage::Confirming(state) => state.as_deref(),
            Stage::Asking(state) => Some(state),
            Stage::Queued | Stage::Sent | Stage::CollectingInput(_) | Stage::Polling(_) => None,
        }
    }

    /// The capabilities that a stateless client has declared in the request.
    pub fn declared_capabilities(&self) -> &str {
        self.request.parse().1.get(meta::CAPABILITIES).unwrap_or_default()
    }

    /// What the client is told when the deadline passes. `None` if no request waits for the call.
    pub fn timeout_fault(&self) -> Option<Fault> {
        let id = &self.server.id;
        let limit = humantime::format_duration(self.server.call_timeout);
        Some(match self.stage {
            Stage::Queued => Code::ToolUnavailable.fault(
                format!("{id} was not ready within {limit}"),
                format!("The call was not delivered. See `chatloop-tools status {id}`."),
            ),
            Stage::Sent | Stage::CollectingInput(_) | Stage::Polling(_) => Code::Timeout.fault(
                format!("{id} gave no answer and no progress for {limit}, so the call was cancelled"),
                "It may have acted: check before repeating it. `call_timeout` in the entry sets the limit.",
            ),
            Stage::Confirming(None) => Code::Denied
                .fault(format!("nobody confirmed the call within {limit}"), "It was not delivered."),
            Stage::Parked(_) | Stage::Confirming(Some(_)) | Stage::Asking(_) => return None,
        })
    }

    pub fn audit_record(&mut self, outcome: Outcome, now: Instant) -> Record {
        Record {
            client: self.client_name.clone(),
            server: Some(self.server.id.clone()),
            method: self.method.name(),
            name: (!matches!(self.method, Method::ReadResource | Method::Complete))
                .then(|| self.tool().clone()),
            began: self.began,
            ended: now,
            outcome,
            trace: self.trace.take(),
        }
    }
}
