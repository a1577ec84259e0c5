//! The requests that are on their way to a server or back. Each ends once, in [`Session::close_call`].
//!
//! A call keeps its request, so it can wait for a line, and can go out on the next line when the
//! supervisor vouches that the last one never delivered it. Nothing else sends it a second time.

use std::sync::Arc;

use tokio::time::Instant;

use super::bridge::{self, Additions, Crossing};
use super::kept::{Kept, progress_token};
use super::questions::{Asking, Parked};
use super::requests::Incoming;
use super::{Session, questions};
use crate::audit::record::{Outcome, Record};
use crate::catalog::entry::CatalogEntry;
use crate::control::frame::{EXTRA, ID, Kind};
use crate::fault::{Code, Result};
use crate::mcp::json::Object;
use crate::mcp::message::Request;
use crate::mcp::revision::{Era, meta};
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;
use crate::stream::BUDGET;

/// For one client and one tool.
const MAX_IN_FLIGHT: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Tool,
    Prompt,
    Read,
    Complete,
}

impl Verb {
    pub fn of(method: &str) -> Option<Self> {
        [Self::Tool, Self::Prompt, Self::Read, Self::Complete]
            .into_iter()
            .find(|verb| verb.method() == method)
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::Tool => "tools/call",
            Self::Prompt => "prompts/get",
            Self::Read => "resources/read",
            Self::Complete => "completion/complete",
        }
    }
}

/// Where a request goes.
pub struct Target<'a> {
    pub offer: Arc<CatalogEntry>,
    /// The name or URI in the request.
    pub written: &'a str,
    /// The same as the server knows it, as JSON.
    pub own: Arc<str>,
    /// The profile wants the person to confirm it.
    pub asks: bool,
}

pub enum Stage {
    /// For the person's yes. A stateless client has been returned the question, with this state.
    Confirming(Option<String>),
    /// For a line.
    Waiting,
    Sent,
    /// The server has returned questions, and the call goes out again with their answers.
    Asking(Box<Asking>),
    /// The client has been returned questions, while the call stays open at the server.
    Parked(Box<Parked>),
}

pub struct Call {
    pub request: Kept,
    pub offer: Arc<CatalogEntry>,
    pub own_name: Arc<str>,
    pub verb: Verb,
    pub era: Era,
    pub stage: Stage,
    pub deadline: Instant,
    /// How often a stateless server has asked back, and the members that answer it last.
    pub rounds: usize,
    pub answers: String,
    /// What it counts for in its line's budget.
    weight: usize,
    client: Arc<str>,
    began: Instant,
}

impl Call {
    /// Gives it the whole of its time again.
    pub fn prolong(&mut self) {
        self.deadline = Instant::now() + self.offer.call_timeout;
    }

    /// Whether its server has it, and has not answered.
    pub fn is_at_server(&self) -> bool {
        match &self.stage {
            Stage::Sent => true,
            Stage::Parked(parked) => parked.outcome.is_none(),
            Stage::Confirming(_) | Stage::Waiting | Stage::Asking(_) => false,
        }
    }

    /// The `requestState` that its client was returned. While there is one, no request waits for this call.
    pub fn returned_state(&self) -> Option<&str> {
        match &self.stage {
            Stage::Parked(parked) => Some(&parked.state),
            Stage::Confirming(state) => state.as_deref(),
            _ => None,
        }
    }
}

impl Session {
    pub(super) fn call(&mut self, incoming: &Incoming, verb: Verb, target: Target) -> Result<()> {
        if incoming.era == Era::Stateless
            && let Some(state) =
                incoming.request.params.string("requestState").filter(|state| questions::is_ours(state))
        {
            return self.resume(incoming, &state, target.written);
        }
        let (number, weight, Target { offer, written, own, asks }) =
            (self.next_number(), incoming.request.line.len(), target);
        let (request, deadline) = (Kept::new(incoming, written), self.now + offer.call_timeout);
        let line = self.line(&offer.id);
        let is_over_budget = line.calls >= MAX_IN_FLIGHT || line.bytes >= BUDGET || line.is_full();
        (line.calls, line.bytes) = (line.calls + 1, line.bytes + weight);
        let (client, began) = (self.client.name_in(incoming.meta), self.now);
        let (era, stage, answers) = (incoming.era, Stage::Waiting, String::new());
        self.calls.insert(
            number,
            Call {
                request,
                offer,
                own_name: own,
                verb,
                era,
                stage,
                deadline,
                rounds: 0,
                answers,
                weight,
                client,
                began,
            },
        );
        self.wake_at(deadline);
        if is_over_budget {
            let (id, mib) = (&self.calls[&number].offer.id, BUDGET >> 20);
            let message = format!("{id} has {MAX_IN_FLIGHT} calls or {mib} MiB of this client's in flight");
            self.fail_call(
                number,
                &Code::ToolUnavailable.fault(message, "The call was not delivered; repeat it later."),
            );
        } else if asks {
            self.confirm(number);
        } else {
            self.send_parsed(number, incoming.request, incoming.meta);
        }
        Ok(())
    }

    /// Sends a call that is waiting, or has a line opened for it.
    pub(super) fn send(&mut self, number: u64) {
        let Some(call) = self.calls.get(&number) else { return };
        let kept = call.request.clone();
        let (request, meta) = kept.parse();
        self.send_parsed(number, &request, &meta);
    }

    fn send_parsed(&mut self, number: u64, request: &Request, meta: &Object) {
        let call = self.calls.get_mut(&number).expect("only an open call is sent");
        let Some((writer, server)) = self.lines.get_mut(&call.offer.id).and_then(|line| line.open()) else {
            let offer = call.offer.clone();
            return self.connect(&offer, false);
        };
        let crossing = Crossing::between(call.era, server);
        if crossing == Crossing::ToHandshake {
            if ["requestState", "inputResponses"].iter().any(|key| request.params.get(key).is_some()) {
                return self.fail_call(number, &questions::unknown_state());
            }
            if meta.get(meta::LOG_LEVEL).is_some() {
                Kind::WantLogs.write(writer.batch(), 0, "");
            }
        }
        let mut splice = Splice::new(request.line);
        splice.cut(request.id, ID).replace(call.request.name_in(request.line), &*call.own_name);
        // We have served this client without it, and a server would drop the request in silence.
        if !request.has_version {
            splice.replace(&request.line[1..1], r#""jsonrpc":"2.0","#);
        }
        if let Some(token) = progress_token(meta) {
            splice.cut(token, EXTRA);
        }
        let additions = Additions {
            introduction: self.client.handshake.as_ref().map_or("", |said| &said.introduction),
            origin: if call.offer.tell_caller { &self.origin } else { "" },
            answers: &call.answers,
        };
        bridge::request(&mut splice, crossing, (&request.params, meta), additions);
        Kind::Request.write_spliced(writer.batch(), number, &splice);
        call.stage = Stage::Sent;
    }

    pub(super) fn close_call(&mut self, number: u64, outcome: Outcome) -> Option<Call> {
        let call = self.calls.remove(&number)?;
        self.source.audit.add(Record {
            client: call.client.clone(),
            server: Some(call.offer.id.clone()),
            method: call.verb.method(),
            name: matches!(call.verb, Verb::Tool | Verb::Prompt).then(|| call.own_name.clone()),
            began: call.began.into_std(),
            ended: self.now.into_std(),
            outcome,
        });
        if let Some(line) = self.lines.get_mut(&call.offer.id) {
            (line.calls, line.bytes) = (line.calls - 1, line.bytes - call.weight);
        }
        Some(call)
    }

    /// The numbers of a tool's calls, oldest first.
    pub(super) fn calls_to(&self, tool: &ServerId) -> Vec<u64> {
        let calls = self.calls.iter().filter(|(_, call)| call.offer.id == *tool);
        let mut numbers: Vec<_> = calls.map(|(&number, _)| number).collect();
        numbers.sort_unstable();
        numbers
    }
}
