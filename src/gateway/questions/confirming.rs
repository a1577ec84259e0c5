//! A call that its profile has the person confirm. Until they have, no server hears of it.

use super::{Asked, check_capability};
use crate::fault::{Code, Fault};
use crate::gateway::calls::{Stage, Verb};
use crate::gateway::kept::Kept;
use crate::gateway::{Session, bridge};
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::message::Request;
use crate::mcp::revision::Era;
use crate::mcp::splice::Splice;

const METHOD: &str = "elicitation/create";
const KEY: u64 = 0;
/// More than a person reads, and less than breaks a dialog.
const MAX_SHOWN: usize = 8000;
/// What a stateless request says in answer to the round before.
const ANSWERS: [&str; 2] = ["requestState", "inputResponses"];

pub fn unconfirmable(what: &str) -> Fault {
    Code::Denied.fault(
        format!("the profile has the person confirm {what}, and there is no way to ask here"),
        "Nothing was delivered. Use a client with elicitation, or change `ask` in the profile.",
    )
}

fn question(name: &str, arguments: Option<&str>) -> String {
    let arguments = arguments.unwrap_or_default();
    let (shown, rest) = arguments.split_at(arguments.floor_char_boundary(MAX_SHOWN));
    let rest = if rest.is_empty() {
        String::new()
    } else {
        format!("\n… and {} bytes that are not shown", rest.len())
    };
    let message = json::text(format!("Allow {name}?\n{shown}{rest}").trim_end());
    format!(r#"{{"message":{message},"requestedSchema":{{"type":"object","properties":{{}}}}}}"#)
}

impl Session {
    pub(in crate::gateway) fn confirm(&mut self, number: u64) {
        let (id, state) = (self.next_number(), self.new_state());
        let Some(call) = self.calls.get_mut(&number) else { return };
        let name = json::string(call.request.name()).unwrap_or_default().into_owned();
        let capabilities = match (call.era, &self.client.handshake) {
            (Era::Handshake, Some(handshake)) => &handshake.capabilities,
            _ => call.capabilities(),
        };
        if call.verb == Verb::Complete || check_capability(capabilities, METHOD, &Object::default()).is_err()
        {
            return self.fail_call(number, &unconfirmable(&name));
        }
        let params = question(&name, call.request.parse().0.params.get("arguments"));
        if call.era == Era::Stateless {
            let question = format!(r#"{{"method":"{METHOD}","params":{params}}}"#);
            let result = bridge::input_required(&state, [(KEY, question.as_str())].into_iter());
            self.client.respond(call.request.id_text(), Ok(&result));
            call.stage = Stage::Confirming(Some(state));
        } else {
            call.stage = Stage::Confirming(None);
            self.asked.insert(id, Asked::ForCall { call: number, key: String::new() });
            self.client.send(&compose::request(id, METHOD, &params));
        }
    }

    /// `request` brings the answer. What goes on to the server has the id of that request, the arguments
    /// that the person saw, and whatever the first request said in answer to the server itself.
    pub(super) fn resume_confirmed(&mut self, number: u64, request: &Request, responses: &Object) {
        let Some(call) = self.calls.get_mut(&number) else { return };
        let first = call.request.parse().0.params;
        let is_restored = |name: &str| name == "arguments" || ANSWERS.contains(&name);
        let restored = first.members.iter().filter(|member| is_restored(&member.name()));
        let restored: Vec<_> = restored.map(|member| format!("{}:{}", member.key, member.value)).collect();
        let line =
            Splice::new(request.line).amend(&request.params, is_restored, &restored.join(",")).finish();
        (call.request, call.stage) = (Kept::of_line(line), Stage::Confirming(None));
        call.prolong();
        self.read_confirmation(number, responses.get(&KEY.to_string()));
    }

    pub(super) fn read_confirmation(&mut self, number: u64, answer: Option<&str>) {
        self.refresh();
        let Some(call) = self.calls.get_mut(&number) else { return };
        let name = json::string(call.request.name()).unwrap_or_default().into_owned();
        // The profile may have been narrowed while the person thought.
        let is_offered = match call.verb {
            Verb::Tool => self.catalog.tools.find(&name).is_some(),
            Verb::Prompt => self.catalog.prompts.find(&name).is_some(),
            Verb::Read | Verb::Complete => {
                self.catalog.entry(&call.offer.id).is_some_and(|offer| offer.has_resources)
            }
        };
        if !is_offered {
            return self.fail_call(
                number,
                &Code::Denied.fault(format!("{name} is no longer offered"), "It was not delivered."),
            );
        }
        if answer.and_then(Object::parse).and_then(|answer| answer.string("action")).as_deref()
            == Some("accept")
        {
            call.stage = Stage::Waiting;
            return self.send(number);
        }
        let message = format!("the person did not allow {name}");
        self.fail_call(
            number,
            &Code::Denied.fault(message, "It was not delivered. Do not repeat it unasked."),
        );
    }
}
