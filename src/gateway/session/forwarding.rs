//! Writes the `Request` frames that a server gets: a client's request with its edits, or one of the gateway's own.

use super::call::{Call, CallId, Method, TaskRole};
use super::client::ClientState;
use super::context::Identity;
use super::request::progress_token;
use super::translation::{self, Changes, Translation};
use crate::catalog::Catalog;
use crate::control::frame::{EXTRA, ID, Kind, PLACEHOLDER_ID};
use crate::mcp::compose;
use crate::mcp::json::Object;
use crate::mcp::message::Request;
use crate::mcp::revision::Era;
use crate::mcp::splice::Splice;

/// `request` and `meta` are those of the call.
pub fn write(
    buffer: &mut Vec<u8>,
    (id, call): (CallId, &Call),
    (request, meta): (&Request, &Object),
    translation: Translation,
    (identity, client, catalog): (&Identity, &ClientState, &Catalog),
) {
    let mut splice = Splice::new(request.line);
    splice.cut(request.id, ID).replace(call.request.name_in(request.line), &*call.own_name);
    // The gateway accepts a request without `jsonrpc`, but a server would drop it in silence.
    if !request.has_jsonrpc_member {
        splice.replace(&request.line[1..1], r#""jsonrpc":"2.0","#);
    }
    let token = progress_token(meta);
    if let Some(token) = token {
        splice.cut(token, EXTRA);
    }
    let routes_tasks = call.server.has_tasks && call.client_wants_task(translation);
    let asks_for_task =
        matches!(call.task, TaskRole::Required) && !routes_tasks && identity.may_drive(translation);
    let with_tasks;
    let (introduction, params) = match (translation.server_era(), asks_for_task) {
        (Era::Handshake, true) => ("", r#""task":{}"#),
        (Era::Stateless, true) => {
            with_tasks = call.introduction_with_tasks(client.handshake());
            (with_tasks.as_str(), call.input_responses.as_str())
        }
        _ => {
            let handshake = client.handshake().filter(|_| translation == Translation::ForStatelessServer);
            (handshake.map_or("", |it| &it.introduction), call.input_responses.as_str())
        }
    };
    let trace_parent = call.trace.as_ref().map(|trace| trace.as_parent());
    let changes = Changes {
        trace_parent: trace_parent.as_deref().unwrap_or_default(),
        introduction,
        origin: if call.server.tell_caller { identity.origin(catalog.result_format()) } else { "" },
        params,
        // Only progress keeps a long call from timing out, and a server reports none without a token.
        has_progress_token: token.is_none() && call.method == Method::CallTool && call.server.can_time_out(),
        routes_tasks,
    };
    translation::request(&mut splice, translation, (&request.params, meta), changes);
    Kind::Request.write_spliced(buffer, id, &splice);
}

pub fn write_request(buffer: &mut Vec<u8>, number: u64, method: &str, params: &str) {
    let line = compose::request(PLACEHOLDER_ID, method, params);
    let id = Object::parse(&line).and_then(|request| request.get("id")).expect("a request has an id");
    Kind::Request.write_spliced(buffer, number, Splice::new(&line).cut(id, ID));
}
