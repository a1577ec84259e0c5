//! A request from a server of the handshake era, for a stateless client.
//!
//! The gateway answers the client's call with `input_required`, but keeps the call open at the server: the call is
//! parked. The client's next request brings the answers and takes the call over, so the server runs the call once.

use std::collections::BTreeMap;
use std::mem;

use super::call::{Call, CallId, Method, Parked, Stage};
use super::calls::Calls;
use super::context::Context;
use super::output::Output;
use super::request::{Incoming, StoredRequest};
use super::translation::{self, Translation};
use super::validation::invalid;
use super::{confirmation, replies, request_state, server_requests};
use crate::fault::Result;
use crate::mcp::json::{self, Object};
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;

/// The call that is to carry a server's request to the client: the newest that the client waits for, or else the
/// newest parked one.
///
/// That need not be the call that caused the request. All the calls are this client's, and the answer goes to the
/// request whichever call brings it.
pub fn carrier(calls: &mut Calls, server: &ServerId) -> Option<CallId> {
    let able =
        calls.of_server(server).filter(|(_, call)| call.method != Method::Complete && call.is_at_server());
    able.max_by_key(|(id, call)| (matches!(call.stage, Stage::Sent), *id)).map(|(id, _)| id)
}

/// Adds the server's request `number`, whose text is `line`, to a call.
pub fn park(calls: &mut Calls, cx: &mut Context<impl Output>, id: CallId, number: u64, line: &str) {
    let Some(call) = calls.get_mut(id) else { return };
    let request = Object::parse(line).unwrap_or_default();
    let text = Splice::new(line).amend(&request, |name| !matches!(name, "method" | "params"), "").finish();
    match &mut call.stage {
        Stage::Parked(parked) => drop(parked.requests.insert(number, text)),
        _ => return_requests(call, cx, BTreeMap::from([(number, text)])),
    }
}

/// Forgets a request that its server has cancelled.
pub fn forget(calls: &mut Calls, server: &ServerId, number: u64) {
    for (_, call) in calls.of_server(server) {
        if let Stage::Parked(parked) = &mut call.stage {
            parked.requests.remove(&number);
        }
    }
}

/// Continues the call that was given `state`, with the client's new request. `name` is that request's name or URI.
pub fn resume(
    calls: &mut Calls,
    cx: &mut Context<impl Output>,
    incoming: &Incoming,
    state: &str,
    name: &str,
) -> Result<()> {
    let issued =
        calls.select(|call| call.issued_state() == Some(state) && is_repetition(call, incoming, name));
    let &id = issued.first().ok_or_else(request_state::unknown)?;
    let responses = Object::parse(incoming.request.params.get("inputResponses").unwrap_or("{}"))
        .filter(|responses| responses.members.iter().all(|member| member.value.starts_with('{')))
        .ok_or_else(|| invalid("`inputResponses` is no object of objects"))?;

    let call = calls.get_mut(id).expect("the call has just been found");
    match mem::replace(&mut call.stage, Stage::Sent) {
        Stage::Parked(parked) => {
            call.request = StoredRequest::new(incoming, name);
            unpark(calls, cx, id, *parked, &responses);
        }
        Stage::Asking(_) => {
            call.request = StoredRequest::new(incoming, name);
            call.answer_task(&responses);
            call.restart_timeout(cx.now);
            calls.send(cx, id);
        }
        _ => confirmation::resume(calls, cx, id, incoming.request, &responses),
    }
    Ok(())
}

fn unpark(calls: &mut Calls, cx: &mut Context<impl Output>, id: CallId, parked: Parked, responses: &Object) {
    let Some(call) = calls.get_mut(id) else { return };
    let Parked { mut requests, outcome, .. } = parked;
    let server = call.server.id.clone();
    call.restart_timeout(cx.now);
    let asked = requests.len();
    for member in &responses.members {
        if let Some((number, _)) = member.name().parse().ok().and_then(|key| requests.remove_entry(&key)) {
            server_requests::answer(cx.out, &server, number, Ok(member.value));
        }
    }
    let has_answered = requests.len() < asked;
    if !requests.is_empty() {
        return_requests(call, cx, requests);
    }
    if has_answered {
        calls.restart_timeouts(&server, cx.now);
    }
    match outcome {
        Some(Ok(reply)) => replies::deliver(calls, cx, id, Translation::ForHandshakeServer, reply),
        Some(Err(fault)) => calls.fail(cx, id, fault),
        None => {}
    }
}

/// A state is valid only for a request with the same method, name and arguments as the one that was given it.
fn is_repetition(call: &Call, incoming: &Incoming, name: &str) -> bool {
    let (first, _) = call.request.parse();
    let [before, now] =
        [&first.params, &incoming.request.params].map(|params| params.get("arguments").unwrap_or("{}"));
    first.method == incoming.request.method
        && json::is_same(call.request.name(), name)
        && json::is_same(before, now)
}

fn return_requests(call: &mut Call, cx: &mut Context<impl Output>, requests: BTreeMap<u64, String>) {
    let state = request_state::new(&cx.identity.key, &cx.out.random_id());
    let members = Vec::from_iter(requests.iter().map(|(key, text)| format!(r#""{key}":{text}"#)));
    let result = translation::input_required(&state, &members.join(","));
    cx.client.respond(cx.out, call.request.id_text(), Ok(&result));
    call.stage = Stage::Parked(Parked { state, requests, outcome: None }.into());
}
