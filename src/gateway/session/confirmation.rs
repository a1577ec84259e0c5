//! Asks the user to confirm a call, where the profile's `ask` says so. No server hears of the call before that.

use super::call::{CallId, Method, Stage};
use super::calls::Calls;
use super::context::Context;
use super::output::Output;
use super::request::StoredRequest;
use super::server_requests::{PendingRequest, check_capability};
use super::{request_state, translation};
use crate::fault::{Code, Fault};
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::message::Request;
use crate::mcp::revision::Era;
use crate::mcp::splice::Splice;
use crate::visible;

const ELICIT: &str = "elicitation/create";
/// The key of the confirmation among a stateless client's `inputRequests`.
const KEY: u64 = 0;
/// Of the arguments: more than a person reads, and less than breaks a dialog.
const MAX_SHOWN: usize = 8000;

pub fn impossible(what: &str) -> Fault {
    Code::Denied.fault(
        format!("the profile has the person confirm {what}, and there is no way to ask here"),
        "Nothing was delivered. Use a client with elicitation, or change `ask` in the profile.",
    )
}

pub fn ask(calls: &mut Calls, cx: &mut Context<impl Output>, id: CallId) {
    let Some(call) = calls.get_mut(id) else { return };
    let name = json::string(call.request.name()).unwrap_or_default().into_owned();
    let capabilities = match (call.client_era, cx.client.handshake()) {
        (Era::Handshake, Some(handshake)) => &handshake.capabilities,
        _ => call.declared_capabilities(),
    };
    if call.method == Method::Complete || check_capability(capabilities, ELICIT, &Object::default()).is_err()
    {
        return calls.fail(cx, id, impossible(&name));
    }
    let params = elicitation(&name, call.request.parse().0.params.get("arguments").unwrap_or_default());
    if call.client_era == Era::Stateless {
        let state = request_state::new(&cx.identity.key, &cx.out.random_id());
        let request = format!(r#""{KEY}":{{"method":"{ELICIT}","params":{params}}}"#);
        let result = translation::input_required(&state, &request);
        cx.client.respond(cx.out, call.request.id_text(), Ok(&result));
        call.stage = Stage::Confirming(Some(state));
    } else {
        call.stage = Stage::Confirming(None);
        let pending = PendingRequest::Confirmation { call: id };
        cx.server_requests.send(cx.out, pending, |id| compose::request(id, ELICIT, &params));
    }
}

/// Takes the answer from a stateless client's second `request`.
///
/// The server gets the arguments that the user saw, and whatever the first request said in answer to the server
/// itself. The rest, with the id, comes from the second request.
pub fn resume(
    calls: &mut Calls,
    cx: &mut Context<impl Output>,
    id: CallId,
    request: &Request,
    responses: &Object,
) {
    let Some(call) = calls.get_mut(id) else { return };
    let first = call.request.parse().0.params;
    let is_restored = |name: &str| matches!(name, "arguments" | "requestState" | "inputResponses");
    let restored = first.members.iter().filter(|member| is_restored(&member.name()));
    let restored = Vec::from_iter(restored.map(|member| format!("{}:{}", member.key, member.value)));
    let line = Splice::new(request.line).amend(&request.params, is_restored, &restored.join(",")).finish();
    call.request = StoredRequest::from_line(line);
    call.stage = Stage::Confirming(None);
    on_answer(calls, cx, id, responses.get(&KEY.to_string()));
}

/// `answer` is the result of the elicitation; `None` if the client has answered with an error.
pub fn on_answer(calls: &mut Calls, cx: &mut Context<impl Output>, id: CallId, answer: Option<&str>) {
    let Some(call) = calls.get_mut(id) else { return };
    call.restart_timeout(cx.now);
    let name = json::string(call.request.name()).unwrap_or_default().into_owned();
    // The profile may have been narrowed while the user was deciding.
    let catalog = cx.out.reload_catalog();
    let is_offered = match call.method {
        Method::CallTool => catalog.find_tool(&name).is_some(),
        Method::GetPrompt => catalog.prompts.find(&name).is_some(),
        _ => catalog.entry(&call.server.id).is_some_and(|it| it.has_resources),
    };
    let action = answer.and_then(Object::parse).and_then(|answer| answer.string("action"));
    if !is_offered {
        calls.fail(
            cx,
            id,
            Code::Denied.fault(format!("{name} is no longer offered"), "It was not delivered."),
        );
    } else if action.as_deref() == Some("accept") {
        calls.send(cx, id);
    } else {
        let hint = "It was not delivered. Do not repeat it unasked.";
        calls.fail(cx, id, Code::Denied.fault(format!("the person did not allow {name}"), hint));
    }
}

/// The params of the request that the user sees.
fn elicitation(name: &str, arguments: &str) -> String {
    let (shown, rest) = arguments.split_at(arguments.floor_char_boundary(MAX_SHOWN));
    let mut message = format!("Allow {name}?\n{shown}");
    if !rest.is_empty() {
        message += &format!("\n… and {} bytes that are not shown", rest.len());
    }
    let message = json::text(&visible::escape(message.trim_end()));
    format!(r#"{{"message":{message},"requestedSchema":{{"type":"object","properties":{{}}}}}}"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_person_is_shown_the_invisible_characters_of_the_arguments() {
        let params = elicitation("t__echo", "{\"text\":\"a\u{202e}b\"}");
        let message = Object::parse(&params).unwrap().string("message").unwrap();
        assert_eq!(message, "Allow t__echo?\n{\"text\":\"a\\u202eb\"}");
    }
}
