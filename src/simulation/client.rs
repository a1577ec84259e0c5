//! An MCP client of either era. It makes calls, answers every question, and tells the ledger what it gets.

use std::collections::BTreeMap;

use super::event::{CallNumber, PipeId};
use super::fault_kind::Harm;
use super::ledger::Outcome;
use super::machine::Machine;
use super::registry::SERVERS;
use crate::fault::Code;
use crate::gateway::session::request_state;
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::revision::{self, Era, meta};

const CAPABILITIES: &str = r#"{"elicitation":{}}"#;
const ANSWER: &str = r#"{"action":"accept"}"#;
/// The ledger's ids begin at 1.
const HELLO_ID: &str = "0";

pub struct Client {
    number: usize,
    era: Era,
    to_gateway: PipeId,
    /// The server of each open request.
    servers: BTreeMap<u64, usize>,
}

impl Client {
    pub fn new(machine: &mut Machine, number: usize, era: Era, to_gateway: PipeId) -> Self {
        if era == Era::Handshake {
            let hello = format!(
                r#"{{"id":{HELLO_ID},"method":"initialize","params":{}}}"#,
                compose::hello(CAPABILITIES)
            );
            machine.pipes.write_line(to_gateway, &hello);
        }
        Self { number, era, to_gateway, servers: BTreeMap::new() }
    }

    pub fn call(&mut self, machine: &mut Machine, server: usize) {
        let call = machine.ledger.new_call(self.number);
        self.request(machine, server, call, "");
    }

    /// Returns whether there was a request to cancel.
    pub fn cancel(&mut self, machine: &mut Machine) -> bool {
        let Some(id) = machine.ledger.cancel_request(self.number) else { return false };
        machine.pipes.write_line(self.to_gateway, &compose::cancellation(id, "no longer wanted"));
        true
    }

    pub fn make_noise(&self, machine: &mut Machine) {
        let noise = ["not JSON", r#"{"jsonrpc":"2.0","id":99999,"result":{}}"#, r#"{"method":"unheard/of"}"#];
        machine.pipes.write_line(self.to_gateway, noise[machine.clock.rng.usize(..noise.len())]);
    }

    /// `input` has more members for the params, each with a comma behind it.
    fn request(&mut self, machine: &mut Machine, server: usize, call: CallNumber, input: &str) {
        let id = machine.ledger.new_request(call);
        self.servers.insert(id, server);
        let introduction = match self.era {
            Era::Handshake => String::new(),
            Era::Stateless => {
                format!(
                    r#","{}":"{}","{}":{CAPABILITIES}"#,
                    meta::VERSION,
                    revision::STATELESS,
                    meta::CAPABILITIES
                )
            }
        };
        let name = SERVERS[server];
        let meta = format!(r#"{{"progressToken":{call}{introduction}}}"#);
        let params =
            format!(r#"{{{input}"name":"{name}__work","arguments":{{"call":{call}}},"_meta":{meta}}}"#);
        let line = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#);
        machine.pipes.write_line(self.to_gateway, &line);
    }

    pub fn on_line(&mut self, machine: &mut Machine, line: &str) {
        let (message, result) = json::reply(line);
        let params = || message.object("params").expect("it has params");
        match (message.get("id"), message.get("method")) {
            // The gateway answers noise with an error that has no id.
            (Some(HELLO_ID | "null"), None) => {}
            (Some(id), None) => {
                self.on_reply(machine, id.parse().expect("our ids are numbers"), &message, &result)
            }
            (Some(id), Some(_)) => {
                self.on_question(machine, &params());
                machine.pipes.write_line(self.to_gateway, &compose::response(id, Ok(ANSWER)));
            }
            (None, Some(r#""notifications/progress""#)) => {
                machine.ledger.on_news(self.number, call_in(&params(), "progress"))
            }
            (None, Some(_)) => {}
            (None, None) => panic!("the gateway wrote what is no message: {line}"),
        }
    }

    fn on_reply(&mut self, machine: &mut Machine, id: u64, reply: &Object, result: &Object) {
        let outcome = if result.get("call").is_some() {
            Outcome::Result(call_in(result, "call"))
        } else if result.get("inputRequests").is_some() {
            Outcome::InputRequired
        } else {
            Outcome::Failed(code_in(reply, result).expect("a reply without a result names its fault"))
        };
        let awaited = machine.ledger.on_reply(self.number, id, &outcome);
        if let (Some(server), Some(call), Outcome::InputRequired) =
            (self.servers.remove(&id), awaited, outcome)
        {
            self.repeat(machine, server, call, result);
        }
    }

    fn repeat(&mut self, machine: &mut Machine, server: usize, call: CallNumber, result: &Object) {
        assert_eq!(self.era, Era::Stateless, "only a stateless client knows `input_required`");
        let mut answers = Vec::new();
        for member in result.object("inputRequests").unwrap().members {
            self.on_question(machine, &Object::parse_with(member.value, "params").unwrap().1);
            answers.push(format!("{}:{ANSWER}", member.key));
        }
        let state = result.string("requestState").unwrap();
        // For a stateless server the repetition is a call of its own, which may be refused although the first has run.
        let call = if request_state::is_ours(&state) { call } else { machine.ledger.new_call(self.number) };
        let input = format!(r#""requestState":"{state}","inputResponses":{{{}}},"#, answers.join(","));
        self.request(machine, server, call, &input);
    }

    fn on_question(&self, machine: &mut Machine, params: &Object) {
        machine.ledger.tally.count("questions");
        // The mux traces a question to a cancelled call only for `CANCEL_GRACE`, which a delay can outlast.
        if machine.ledger.harm < Harm::Timeout {
            machine.ledger.on_news(self.number, call_in(params, "message"));
        }
    }
}

fn call_in(object: &Object, key: &str) -> CallNumber {
    object.get(key).and_then(|value| value.trim_matches('"').parse().ok()).expect("it names its call")
}

fn code_in(reply: &Object, result: &Object) -> Option<Code> {
    let code = match result.items("content").first() {
        Some(block) => Object::parse(block)?.get("text")?,
        None => reply.object("error")?.object("data")?.get("code")?,
    };
    serde_json::from_str(code).ok()
}
