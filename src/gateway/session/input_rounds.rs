//! A stateless server's `input_required`, for a client of the handshake era.
//!
//! Each of the server's input requests becomes a request to the client. Once the client has answered them all, the
//! gateway repeats the call with the answers, as a stateless client would.

use super::call::{CallId, InputRound, Stage};
use super::calls::Calls;
use super::context::Context;
use super::output::Output;
use super::server_requests::{PendingRequest, check_capability};
use super::translation;
use crate::fault::Code;
use crate::mcp::compose;
use crate::mcp::json::Object;

pub const MAX_ROUNDS: usize = 32;

/// `result` is the server's `input_required`.
pub fn begin(calls: &mut Calls, cx: &mut Context<impl Output>, id: CallId, result: &Object) {
    let Some(call) = calls.get_mut(id) else { return };
    let server = call.server.id.clone();
    call.rounds += 1;
    if call.rounds > MAX_ROUNDS {
        let message = format!("{server} has asked for input {MAX_ROUNDS} times in one call");
        return calls.fail(
            cx,
            id,
            Code::UnknownResult.fault(message, "The call was given up; it may have acted."),
        );
    }
    let requests = result.object("inputRequests").unwrap_or_default().members;
    let state = result.get("requestState").map(str::to_owned);
    call.stage = Stage::CollectingInput(
        InputRound { unanswered: requests.len(), responses: Vec::new(), state }.into(),
    );
    call.restart_timeout(cx.now);
    for member in &requests {
        let request = Object::parse(member.value).unwrap_or_default();
        let method = request.string("method").unwrap_or_default();
        let params = request.object("params").unwrap_or_default();
        let capabilities = cx.client.handshake().map_or("", |handshake| &handshake.capabilities);
        if let Err(why) = check_capability(capabilities, &method, &params) {
            let Some(answer) = cx.fallback_answer(&server, &method) else { return deny(calls, cx, id, &why) };
            on_answer(calls, cx, id, member.key, Ok(&answer));
            continue;
        }
        let params = translation::input_request_params(&params, || cx.out.random_id());
        let pending = PendingRequest::Input { call: id, key: member.key.to_owned() };
        cx.server_requests.send(cx.out, pending, |id| compose::request(id, &method, &params));
    }
    repeat_if_answered(calls, cx, id);
}

/// `key` is the server's key for the request that is answered.
pub fn on_answer(
    calls: &mut Calls,
    cx: &mut Context<impl Output>,
    id: CallId,
    key: &str,
    answer: Result<&str, &str>,
) {
    let Some(call) = calls.get_mut(id) else { return };
    call.restart_timeout(cx.now);
    let Stage::CollectingInput(round) = &mut call.stage else { return };
    match answer {
        Ok(response) => {
            round.unanswered -= 1;
            round.responses.push(format!("{key}:{response}"));
            repeat_if_answered(calls, cx, id);
        }
        // The stateless era has no way to hand a server an error.
        Err(error) => deny(calls, cx, id, &format!("the client answered {error:.500}")),
    }
}

fn deny(calls: &mut Calls, cx: &mut Context<impl Output>, id: CallId, why: &str) {
    let Some(call) = calls.get(id) else { return };
    let message = format!("{} asked for input, but {why}", call.server.id);
    calls.fail(cx, id, Code::Denied.fault(message, "The call was not completed."));
}

fn repeat_if_answered(calls: &mut Calls, cx: &mut Context<impl Output>, id: CallId) {
    let Some(call) = calls.get_mut(id) else { return };
    let Stage::CollectingInput(round) = &call.stage else { return };
    if round.unanswered > 0 {
        return;
    }
    let mut members = Vec::new();
    if !round.responses.is_empty() {
        members.push(format!(r#""inputResponses":{{{}}}"#, round.responses.join(",")));
    }
    if let Some(state) = &round.state {
        members.push(format!(r#""requestState":{state}"#));
    }
    call.input_responses = members.join(",");
    calls.send(cx, id);
}
