//! A server's questions (elicitation, sampling, roots), put to the client in the way of its era.
//!
//! | server \ client | handshake | stateless |
//! |---|---|---|
//! | handshake | relayed as a request, here | [`parked`]: returned as `input_required` |
//! | stateless | [`asking`]: sent as requests | passes by as a result |
//!
//! A profile's `ask` is a question of our own, in [`confirming`].

mod asking;
mod confirming;
mod parked;

pub use self::asking::Asking;
pub use self::confirming::unconfirmable;
pub use self::parked::{Parked, is_ours, issuer, unknown_state};
use super::Session;
use super::calls::{Call, Stage};
use crate::config::entry::Share;
use crate::control::frame::{Frame, ID, Kind};
use crate::mcp::compose::{self, INVALID_REQUEST, METHOD_NOT_FOUND};
use crate::mcp::json::Object;
use crate::mcp::message::{self, Message};
use crate::mcp::revision::Era;
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;

/// Why we have sent the client a request.
pub enum Asked {
    Relayed {
        tool: ServerId,
        question: u64,
    },
    /// `key` is the server's for the question, as JSON.
    ForCall {
        call: u64,
        key: String,
    },
}

/// Whether a client with these capabilities may be asked this; if not, why.
fn check_capability(capabilities: &str, method: &str, params: &Object) -> Result<(), String> {
    let declared = |name| Object::parse(capabilities)?.object(name);
    let is_declared = match method {
        "roots/list" => declared("roots").is_some(),
        "sampling/createMessage" => declared("sampling")
            .is_some_and(|sampling| params.get("tools").is_none() || sampling.get("tools").is_some()),
        "elicitation/create" => declared("elicitation").is_some_and(|modes| {
            let mode = params.string("mode").unwrap_or("form".into());
            // Forms were the only mode before there were modes to declare.
            modes.get(&mode).is_some() || mode == "form" && modes.get("url").is_none()
        }),
        _ => false,
    };
    if is_declared { Ok(()) } else { Err(format!("the client does not support this {method}")) }
}

impl Session {
    /// A request from a server of the handshake era, which the supervisor has traced to this client.
    pub(super) fn read_question(&mut self, tool: &ServerId, frame: &Frame) {
        let number = self.next_number();
        let line = frame.text(&number.to_string());
        let Ok((_, Message::Request(request))) = message::parse(line.as_bytes()) else { return };
        self.prolong_calls_to(tool);
        let call = self.call_to_carry_question(tool);
        let capabilities = match (call.map(|call| &self.calls[&call]), &self.client.handshake) {
            (Some(call), _) if call.era == Era::Stateless => Some(call.capabilities()),
            (_, handshake) => handshake.as_ref().map(|handshake| handshake.capabilities.as_str()),
        };
        let checked = match capabilities {
            Some(capabilities) => check_capability(capabilities, &request.method, &request.params),
            None => Err("the client can be asked only during a call".to_owned()),
        };
        match (checked, call.filter(|call| self.calls[call].era == Era::Stateless)) {
            (Err(why), _) => match self.own_roots(tool, &request.method) {
                Some(roots) => self.answer(tool, frame.number, Ok(&roots)),
                None => self.answer(tool, frame.number, Err(&compose::error(METHOD_NOT_FOUND, why))),
            },
            (Ok(()), Some(call)) => self.park(call, frame.number, &line),
            (Ok(()), None) => {
                self.asked.insert(number, Asked::Relayed { tool: tool.clone(), question: frame.number });
                self.client.send(&line);
            }
        }
    }

    /// The answer to `roots/list` for a process that is not shared by all, if its client has no roots.
    fn own_roots(&self, tool: &ServerId, method: &str) -> Option<String> {
        let has_root = self.catalog.entry(tool).is_some_and(|offer| offer.share != Share::All);
        (has_root && method == "roots/list").then(|| compose::roots(self.caller.cwd.as_ref()))
    }

    /// A question and its answer are both progress.
    fn prolong_calls_to(&mut self, tool: &ServerId) {
        self.calls.values_mut().filter(|call| call.offer.id == *tool).for_each(Call::prolong);
    }

    fn answer(&mut self, tool: &ServerId, question: u64, outcome: Result<&str, &str>) {
        let line = compose::response(0, outcome);
        let id = Object::parse(&line).and_then(|response| response.get("id")).expect("a response has an id");
        self.relay_answer(tool, question, &line, id);
    }

    fn relay_answer(&mut self, tool: &ServerId, question: u64, line: &str, id: &str) {
        self.prolong_calls_to(tool);
        if let Some((writer, _)) = self.line(tool).open() {
            Kind::Answer.write_spliced(writer.batch(), question, Splice::new(line).cut(id, ID));
        }
    }

    pub(super) fn read_answer(&mut self, line: &str, id: &str, outcome: Result<&str, &str>) {
        match id.parse().ok().and_then(|number| self.asked.remove(&number)) {
            Some(Asked::Relayed { tool, question }) => self.relay_answer(&tool, question, line, id),
            Some(Asked::ForCall { call, key }) => self.collect_answer(call, &key, outcome),
            None => {}
        }
    }

    pub(super) fn read_withdrawal(&mut self, tool: &ServerId, frame: &Frame) {
        let is_meant = |asked: &Asked| matches!(asked, Asked::Relayed { tool: t, question } if t == tool && *question == frame.number);
        for (number, _) in self.asked.extract_if(|_, asked| is_meant(asked)) {
            self.client.send(&frame.text(&number.to_string()));
        }
        self.unpark_questions(tool, Some(frame.number));
    }

    /// Takes back from the client what `is_moot` picks, and refuses it at the server.
    fn withdraw(&mut self, is_moot: impl Fn(&Asked) -> bool) {
        for (number, asked) in self.asked.extract_if(|_, asked| is_moot(asked)).collect::<Vec<_>>() {
            self.client.send(&compose::cancellation(number, CALL_ENDED));
            if let Asked::Relayed { tool, question } = asked {
                self.answer(&tool, question, Err(&compose::error(INVALID_REQUEST, CALL_ENDED)));
            }
        }
    }

    /// The process that asked has gone.
    pub(super) fn withdraw_questions_from(&mut self, tool: &ServerId) {
        self.withdraw(|asked| matches!(asked, Asked::Relayed { tool: asker, .. } if asker == tool));
        self.unpark_questions(tool, None);
    }

    /// A call has ended without its result, and neither side should be left waiting.
    pub(super) fn drop_questions_of(&mut self, number: u64, call: &Call) {
        let tool = &call.offer.id;
        let was_last = self.line(tool).calls == 0;
        self.withdraw(|asked| match asked {
            Asked::ForCall { call, .. } => *call == number,
            Asked::Relayed { tool: asker, .. } => was_last && asker == tool,
        });
        if let Stage::Parked(parked) = &call.stage {
            for &question in parked.questions.keys() {
                self.answer(tool, question, Err(&compose::error(INVALID_REQUEST, CALL_ENDED)));
            }
        }
    }
}

const CALL_ENDED: &str = "the call has ended";
