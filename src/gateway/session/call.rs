//! One call: a client's request that a server is to answer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::request::{Incoming, StoredRequest};
use crate::audit::record::{Outcome, Record};
use crate::catalog::entry::CatalogEntry;
use crate::fault::{Code, Fault, Result};
use crate::mcp::revision::{Era, meta};

/// The gateway's number for a call. The supervisor sees this number, never the client's request id.
pub type CallId = u64;

/// The methods that the gateway forwards.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    CallTool,
    GetPrompt,
    ReadResource,
    Complete,
}

impl Method {
    pub fn parse(name: &str) -> Option<Self> {
        [Self::CallTool, Self::GetPrompt, Self::ReadResource, Self::Complete]
            .into_iter()
            .find(|it| it.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::CallTool => "tools/call",
            Self::GetPrompt => "prompts/get",
            Self::ReadResource => "resources/read",
            Self::Complete => "completion/complete",
        }
    }
}

/// Where a request goes.
pub struct Target<'a> {
    pub server: Arc<CatalogEntry>,
    /// The name or URI, as a slice of the request.
    pub written: &'a str,
    /// The name or URI that the server knows, as JSON.
    pub own_name: Arc<str>,
    pub needs_confirmation: bool,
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
    /// How often a stateless server has asked for input.
    pub rounds: usize,
    /// The members that answer the last of those rounds.
    pub input_responses: String,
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
            deadline: now + target.server.call_timeout,
            server: target.server,
            own_name: target.own_name,
            method,
            client_era: incoming.era,
            stage: Stage::Queued,
            rounds: 0,
            input_responses: String::new(),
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

    /// A deadline only ever moves later.
    pub fn restart_timeout(&mut self, now: Instant) {
        self.deadline = now + self.server.call_timeout;
    }

    /// Whether the call has been sent, and the server has not answered.
    pub fn is_at_server(&self) -> bool {
        match &self.stage {
            Stage::Sent => true,
            Stage::Parked(parked) => parked.outcome.is_none(),
            Stage::Confirming(_) | Stage::Queued | Stage::CollectingInput(_) => false,
        }
    }

    /// The `requestState` that the client was sent. While there is one, no request of the client waits for this call.
    pub fn issued_state(&self) -> Option<&str> {
        match &self.stage {
            Stage::Parked(parked) => Some(&parked.state),
            Stage::Confirming(state) => state.as_deref(),
            Stage::Queued | Stage::Sent | Stage::CollectingInput(_) => None,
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
            Stage::Sent | Stage::CollectingInput(_) => Code::Timeout.fault(
                format!("{id} gave no answer and no progress for {limit}, so the call was cancelled"),
                "It may have acted: check before repeating it. `call_timeout` in the entry sets the limit.",
            ),
            Stage::Confirming(None) => Code::Denied
                .fault(format!("nobody confirmed the call within {limit}"), "It was not delivered."),
            Stage::Parked(_) | Stage::Confirming(Some(_)) => return None,
        })
    }

    pub fn audit_record(&self, outcome: Outcome, now: Instant) -> Record {
        Record {
            client: self.client_name.clone(),
            server: Some(self.server.id.clone()),
            method: self.method.name(),
            name: matches!(self.method, Method::CallTool | Method::GetPrompt).then(|| self.own_name.clone()),
            began: self.began,
            ended: now,
            outcome,
        }
    }
}
