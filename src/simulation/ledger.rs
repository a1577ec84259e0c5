//! What clients and servers have seen of each call, and which processes live. It believes nothing that a core says.

use std::collections::BTreeMap;
use std::mem;

use super::event::{CallNumber, Pid};
use super::fault_kind::Harm;
use super::invariant::Invariant;
use super::registry::Place;
use super::tally::Tally;
use crate::fault::Code;

pub enum Outcome {
    /// The result of the call with this number.
    Result(CallNumber),
    InputRequired,
    Failed(Code),
}

struct Call {
    client: usize,
    /// Whether a server has read the call, and whether one has read its repetition with the input that was asked for.
    has_run: [bool; 2],
    is_refused: bool,
}

#[derive(Default)]
struct Requests {
    last_id: u64,
    /// By request id.
    open: BTreeMap<u64, CallNumber>,
    /// A reply may have crossed the cancellation.
    cancelled: BTreeMap<u64, CallNumber>,
}

#[derive(Default)]
pub struct Ledger {
    pub tally: Tally,
    /// The worst that the faults so far may still do to a call.
    pub harm: Harm,
    calls: Vec<Call>,
    /// Of each live client.
    requests: BTreeMap<usize, Requests>,
    processes: BTreeMap<Place, Pid>,
}

impl Ledger {
    pub fn new_call(&mut self, client: usize) -> CallNumber {
        self.calls.push(Call { client, has_run: [false; 2], is_refused: false });
        self.calls.len() - 1
    }

    /// Returns the id for a request that makes or continues `call`. All clients use the same ids.
    pub fn new_request(&mut self, call: CallNumber) -> u64 {
        let requests = self.requests.entry(self.calls[call].client).or_default();
        requests.last_id += 1;
        requests.open.insert(requests.last_id, call);
        requests.last_id
    }

    pub fn has_open_requests(&self) -> bool {
        self.requests.values().any(|requests| !requests.open.is_empty())
    }

    /// Returns the id of the client's newest open request, which now counts as cancelled.
    pub fn cancel_request(&mut self, client: usize) -> Option<u64> {
        let requests = self.requests.get_mut(&client)?;
        let (id, call) = requests.open.pop_last()?;
        requests.cancelled.insert(id, call);
        Some(id)
    }

    pub fn on_client_gone(&mut self, client: usize) {
        self.requests.remove(&client);
    }

    /// Returns the request's call, unless the client has cancelled it.
    pub fn on_reply(&mut self, client: usize, id: u64, outcome: &Outcome) -> Option<CallNumber> {
        let requests = self.requests.entry(client).or_default();
        let awaited = requests.open.remove(&id);
        let Some(call) = awaited.or_else(|| requests.cancelled.remove(&id)) else {
            let invariant =
                if id <= requests.last_id { Invariant::CallEndsOnce } else { Invariant::CallEndsAtItsClient };
            invariant.broken(format!("client {client} got a reply to {id}, which it does not wait for"))
        };
        match *outcome {
            Outcome::Result(answered) if answered == call => self.tally.count("calls answered"),
            Outcome::Result(other) => Invariant::CallEndsAtItsClient
                .broken(format!("client {client} got the result of call {other} for call {call}")),
            Outcome::InputRequired => {}
            Outcome::Failed(code) => self.on_failure(call, code),
        }
        awaited
    }

    fn on_failure(&mut self, call: CallNumber, code: Code) {
        if self.harm < if code == Code::Timeout { Harm::Timeout } else { Harm::Failure } {
            Invariant::FailureHasCause.broken(format!("no fault explains the {code} of call {call}"));
        }
        self.calls[call].is_refused = matches!(code, Code::ToolUnavailable | Code::SchemaDrift);
        self.check_refusal(call);
        self.tally.count(match code {
            _ if self.calls[call].is_refused => "calls refused",
            Code::UnknownResult => "calls with an unknown result",
            Code::Timeout => "calls timed out",
            _ => "calls failed otherwise",
        });
    }

    /// A client has got the progress or a question of `call`.
    pub fn on_news(&self, client: usize, call: CallNumber) {
        if self.calls[call].client != client {
            Invariant::CallEndsAtItsClient.broken(format!("client {client} heard of another's call {call}"));
        }
    }

    pub fn on_run(&mut self, call: CallNumber, has_input: bool) {
        if mem::replace(&mut self.calls[call].has_run[usize::from(has_input)], true) {
            Invariant::CallRunsOnce.broken(format!("call {call} has reached a server twice"));
        }
        self.check_refusal(call);
    }

    fn check_refusal(&self, call: CallNumber) {
        if self.calls[call].is_refused && self.calls[call].has_run != [false; 2] {
            Invariant::RefusedCallHasNotRun.broken(format!("call {call} was refused, and has run"));
        }
    }

    pub fn on_spawn(&mut self, place: Place, pid: Pid) {
        self.tally.count("processes");
        if let Some(other) = self.processes.insert(place, pid) {
            Invariant::OneProcessPerInstance.broken(format!("{place:?} has the processes {other} and {pid}"));
        }
    }

    pub fn on_exit(&mut self, place: Place) {
        self.processes.remove(&place);
    }

    pub fn process_at(&self, place: Place) -> Option<Pid> {
        self.processes.get(&place).copied()
    }

    pub fn check_calls_ended(&self) {
        for (client, requests) in &self.requests {
            if let Some((id, call)) = requests.open.first_key_value() {
                Invariant::CallEnds.broken(format!("client {client} has no reply to {id}, for call {call}"));
            }
        }
    }

    pub fn check_processes_ended(&self) {
        if let Some((place, pid)) = self.processes.first_key_value() {
            Invariant::AllComesToRest.broken(format!("process {pid} of {place:?} still runs"));
        }
    }
}
