//! A request from a server of the handshake era, for a stateless client: the call stays open at the
//! server while its client is returned `input_required`, and the client's next request takes it over.
//! So the server runs the call once.

use std::collections::BTreeMap;

use crate::fault::{Code, Fault, Result};
use crate::gateway::Session;
use crate::gateway::bridge::{self, Crossing};
use crate::gateway::calls::{Call, Stage, Verb};
use crate::gateway::kept::Kept;
use crate::gateway::requests::{Incoming, invalid};
use crate::mcp::json::{self, Object};
use crate::mcp::revision::meta;
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;

const STATE_PREFIX: &str = "chatloop-";

pub struct Parked {
    /// Random, known to this session alone, and good for one request until the call's deadline.
    pub state: String,
    pub(super) questions: BTreeMap<u64, String>,
    /// The reply, if it has come while no request was open to take it.
    pub outcome: Option<Result<String>>,
}

pub fn is_ours(state: &str) -> bool {
    state.starts_with(STATE_PREFIX)
}

/// The key of the session that gave out a state.
pub fn issuer(state: &str) -> Option<&str> {
    Some(state.strip_prefix(STATE_PREFIX)?.split_once('-')?.0)
}

pub fn unknown_state() -> Fault {
    let hint = "Send the request without it to begin a new call; the earlier one may have acted.";
    Code::InvalidArgument
        .fault("`requestState` has expired, has been used, or belongs to another request", hint)
}

impl Call {
    pub(super) fn capabilities(&self) -> &str {
        self.request.parse().1.get(meta::CAPABILITIES).unwrap_or_default()
    }
}

impl Session {
    /// The newest call that can return a question, or else one whose next request will.
    ///
    /// It need not be the one that caused it. All are this client's, and an answer goes to the question.
    pub(super) fn call_to_carry_question(&self, tool: &ServerId) -> Option<u64> {
        let can_carry =
            |call: &Call| call.offer.id == *tool && call.verb != Verb::Complete && call.is_at_server();
        let calls = self.calls.iter().filter(|(_, call)| can_carry(call));
        calls
            .max_by_key(|&(number, call)| (matches!(call.stage, Stage::Sent), number))
            .map(|(&number, _)| number)
    }

    pub(super) fn park(&mut self, number: u64, question: u64, line: &str) {
        let request = Object::parse(line).unwrap_or_default();
        let text =
            Splice::new(line).amend(&request, |name| !matches!(name, "method" | "params"), "").finish();
        match self.calls.get_mut(&number).map(|call| &mut call.stage) {
            Some(Stage::Parked(parked)) => drop(parked.questions.insert(question, text)),
            _ => self.return_questions(number, BTreeMap::from([(question, text)])),
        }
    }

    pub(super) fn new_state(&self) -> String {
        format!("{STATE_PREFIX}{}-{}", self.key, uuid::Uuid::new_v4().simple())
    }

    fn return_questions(&mut self, number: u64, questions: BTreeMap<u64, String>) {
        let state = self.new_state();
        let Some(call) = self.calls.get_mut(&number) else { return };
        let result =
            bridge::input_required(&state, questions.iter().map(|(&key, text)| (key, text.as_str())));
        self.client.respond(call.request.id_text(), Ok(&result));
        call.stage = Stage::Parked(Parked { state, questions, outcome: None }.into());
    }

    /// `name` is the request's name or URI.
    pub(in crate::gateway) fn resume(&mut self, incoming: &Incoming, state: &str, name: &str) -> Result<()> {
        let params = &incoming.request.params;
        let is_meant = |call: &Call| call.returned_state() == Some(state);
        let (&number, call) =
            self.calls.iter_mut().find(|(_, call)| is_meant(call)).ok_or_else(unknown_state)?;
        let (first, _) = call.request.parse();
        let [before, now] = [&first.params, params].map(|params| params.get("arguments").unwrap_or("{}"));
        if first.method != incoming.request.method
            || !json::is_same(call.request.name(), name)
            || !json::is_same(before, now)
        {
            return Err(unknown_state());
        }
        let responses = Object::parse(params.get("inputResponses").unwrap_or("{}"));
        let responses = responses
            .filter(|responses| responses.members.iter().all(|member| member.value.starts_with('{')));
        let responses = responses.ok_or_else(|| invalid("`inputResponses` is no object of objects"))?;

        let Stage::Parked(parked) = std::mem::replace(&mut call.stage, Stage::Sent) else {
            self.resume_confirmed(number, incoming.request, &responses);
            return Ok(());
        };
        let (Parked { mut questions, outcome, .. }, tool) = (*parked, call.offer.id.clone());
        call.request = Kept::new(incoming, name);
        call.prolong();
        for member in &responses.members {
            if let Some((question, _)) =
                member.name().parse().ok().and_then(|key| questions.remove_entry(&key))
            {
                self.answer(&tool, question, Ok(member.value));
            }
        }
        if !questions.is_empty() {
            self.return_questions(number, questions);
        }
        match outcome {
            Some(Ok(reply)) => self.conclude(number, Crossing::ToHandshake, reply),
            Some(Err(fault)) => self.fail_call(number, &fault),
            None => {}
        }
        Ok(())
    }

    /// Forgets one question of a tool, or all of them.
    pub(super) fn unpark_questions(&mut self, tool: &ServerId, question: Option<u64>) {
        for call in self.calls.values_mut().filter(|call| call.offer.id == *tool) {
            if let Stage::Parked(parked) = &mut call.stage {
                parked.questions.retain(|&key, _| question.is_some_and(|question| question != key));
            }
        }
    }
}
