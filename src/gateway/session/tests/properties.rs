//! Every call ends exactly once, under any order of events.
//!
//! The model plays a client and the supervisor. Frames wait in a queue for a random time, so that replies cross
//! cancellations, timeouts and the ends of connections.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::fixture::{Fixture, SERVERS, Sent, call_timeout, code_of, id};
use super::server_requests::input_required;
use crate::control::frame::Kind;
use crate::fault::Code;
use crate::mcp::revision::Era;

/// What one of the client's requests asks for. A stateless client repeats a call under new request ids.
#[derive(Clone, Copy)]
struct Asked {
    server: &'static str,
    call: u64,
}

#[derive(Default)]
struct Process {
    /// The frames that the supervisor has not read yet.
    unread: VecDeque<Sent>,
    /// The gateway's number and the client's for each call that the process has.
    open: Vec<(u64, u64)>,
}

struct Model {
    it: Fixture,
    server_era: Era,
    /// By request id.
    asked: Vec<Asked>,
    replies: BTreeMap<u64, Value>,
    cancelled: BTreeSet<u64>,
    /// What the client has yet to answer: requests to it, and results that ask for input.
    to_answer: Vec<Value>,
    processes: BTreeMap<&'static str, Process>,
    /// How often each call has reached a server.
    deliveries: BTreeMap<u64, usize>,
    /// How often a stateless server has asked for each call to be repeated.
    rounds: BTreeMap<u64, usize>,
    /// How many confirmations the client has accepted. The profile wants one for each call to `b`.
    confirmed: usize,
    last_server_request: u64,
}

impl Model {
    fn step(&mut self, step: u8, choice: usize) {
        let server = SERVERS[choice % 2];
        let choice = choice / 2;
        let is_connecting = self.it.out.connecting.contains_key(&id(server));
        match step {
            0..4 => {
                let call = self.asked.len() as u64;
                self.asked.push(Asked { server, call });
                self.it.call(call, server);
            }
            4 if !self.asked.is_empty() => {
                let request = (self.asked.len() - 1 - choice % self.asked.len()) as u64;
                self.cancelled.insert(request);
                self.it.cancel(request);
            }
            5..8 => self.answer(choice),
            8..12 if is_connecting && choice == 0 => self.it.refuse_connection(server),
            8..12 if is_connecting => {
                self.processes.insert(server, Process::default());
                self.it.connect(server, self.server_era);
            }
            8..15 => self.read_frame(server),
            15..19 => self.act_as_server(server, choice),
            19 => self.end_connection(server, choice),
            20 => self.it.wait(call_timeout() * choice as u32 / 8),
            _ => {}
        }
        self.collect_output();
    }

    fn answer(&mut self, choice: usize) {
        if self.to_answer.is_empty() {
            return;
        }
        let message = self.to_answer.remove(choice % self.to_answer.len());
        let action = if choice == 0 { "decline" } else { "accept" };
        self.confirmed += usize::from(action == "accept" && message.to_string().contains("Allow b__echo"));
        if message["method"].is_string() {
            self.it.answer(&message["id"], action);
        } else {
            let asked = self.asked[message["id"].as_u64().unwrap() as usize];
            self.asked.push(asked);
            self.it.repeat(self.asked.len() as u64 - 1, asked.server, asked.call, &message["result"], action);
        }
    }

    fn read_frame(&mut self, server: &str) {
        let Some(process) = self.processes.get_mut(server) else { return };
        match process.unread.pop_front() {
            Some(sent @ Sent { kind: Kind::Request, .. }) => {
                let params = &sent.json()["params"];
                let call = params["arguments"]["call"].as_u64().unwrap();
                assert_eq!(self.asked[call as usize].server, server);
                *self.deliveries.entry(call).or_default() += 1;
                process.open.push((sent.number, call));
            }
            Some(Sent { kind: Kind::Cancel, number, .. }) => process.open.retain(|&(open, _)| open != number),
            _ => {}
        }
    }

    fn act_as_server(&mut self, server: &str, choice: usize) {
        let Some(process) = self.processes.get_mut(server).filter(|process| !process.open.is_empty()) else {
            return;
        };
        if choice.is_multiple_of(3) && self.server_era == Era::Handshake {
            self.last_server_request += 1;
            return self.it.elicit(server, self.last_server_request);
        }
        let (number, call) = process.open.remove(choice % process.open.len());
        if choice.is_multiple_of(3) {
            *self.rounds.entry(call).or_default() += 1;
            return self.it.reply(server, number, input_required());
        }
        let request = self.asked.iter().rposition(|asked| asked.call == call).unwrap() as u64;
        let is_awaited = !self.replies.contains_key(&request) && !self.cancelled.contains(&request);
        self.it.reply(server, number, json!({"call": call}));
        self.collect_output();
        if is_awaited {
            assert_eq!(self.replies[&request]["result"]["call"], call);
        }
    }

    /// Either the process ends and the supervisor says so, or the supervisor dies, perhaps after passing frames on.
    fn end_connection(&mut self, server: &str, choice: usize) {
        for _ in 0..choice / 2 {
            self.read_frame(server);
        }
        let Some(process) = self.processes.remove(server) else { return };
        if choice.is_multiple_of(2) {
            for (number, _) in process.open {
                self.it.fail(server, number, Code::UnknownResult);
            }
            self.it.server_sends(server, Kind::Closed, 0, "");
        }
        self.it.disconnect(server);
    }

    fn collect_output(&mut self) {
        for (server, process) in &mut self.processes {
            process.unread.extend(self.it.server_got(server));
        }
        for message in self.it.client_got() {
            let Some(id) = message["id"].as_u64() else { continue };
            if message["method"].is_string() || message["result"]["resultType"] == "input_required" {
                self.to_answer.push(message.clone());
            }
            if message["method"].is_null() {
                assert!(!self.cancelled.contains(&id), "a reply after the cancellation: {message}");
                assert_eq!(self.replies.insert(id, message), None, "a second reply");
            }
        }
    }
}

fn era() -> impl Strategy<Value = Era> {
    prop_oneof![Just(Era::Handshake), Just(Era::Stateless)]
}

proptest! {
    #[test]
    fn every_request_gets_its_own_reply_once_and_no_call_is_delivered_twice(
        client_era in era(),
        server_era in era(),
        steps in prop::collection::vec((0..21_u8, 0..16_usize), 0..250),
    ) {
        let mut model = Model {
            it: Fixture::with_profile(client_era, json!({"ask": ["b__echo"]})),
            server_era,
            asked: Vec::new(),
            replies: BTreeMap::new(),
            cancelled: BTreeSet::new(),
            to_answer: Vec::new(),
            processes: BTreeMap::new(),
            deliveries: BTreeMap::new(),
            rounds: BTreeMap::new(),
            confirmed: 0,
            last_server_request: 0,
        };
        for (step, choice) in steps {
            model.step(step, choice);
        }
        // A parked call that times out answers its server, which restarts the timeouts of the other calls.
        model.it.wait(call_timeout() * (1 + model.asked.len() as u32));
        model.collect_output();

        prop_assert!(!model.it.session.is_busy());
        prop_assert_eq!(model.it.session.next_deadline(), None);
        for (call, &count) in &model.deliveries {
            prop_assert!(count <= 1 + model.rounds.get(call).unwrap_or(&0), "call {call} was delivered twice");
        }
        let guarded = model.deliveries.keys().filter(|&&call| model.asked[call as usize].server == "b");
        prop_assert!(guarded.count() <= model.confirmed);
        for (request, Asked { call, .. }) in (0..).zip(&model.asked) {
            let Some(reply) = model.replies.get(&request) else {
                prop_assert!(model.cancelled.contains(&request), "request {request} was never answered");
                continue;
            };
            prop_assert!(reply["result"].get("call").is_none_or(|answered| answered == call), "{reply}");
            // A stateless client's repetition for a stateless server is a call of its own.
            let is_one_call = client_era == Era::Handshake || server_era == Era::Handshake;
            if is_one_call && code_of(reply) == Some(Code::ToolUnavailable) {
                prop_assert!(!model.deliveries.contains_key(call), "{reply} says that it was not delivered");
            }
        }
    }
}
