//! Turns a server's reply into the reply to the client.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::call::{Call, CallId, Method, Stage, TaskRole};
use super::calls::Calls;
use super::context::Context;
use super::output::Output;
use super::translation::{self, Translation};
use super::{cutting, input_rounds, task_driving, task_routing};
use crate::audit::record::Outcome;
use crate::catalog::apps::view_uris;
use crate::control::frame::{EXTRA, Frame, PLACEHOLDER_ID};
use crate::fault::Fault;
use crate::mcp::json::{self, Object};
use crate::mcp::revision::Era;
use crate::mcp::splice::Splice;
use crate::mcp::{mend, task};
use crate::stream::BUDGET;

/// Nearly every reply needs only the client's id put in, and is not parsed.
pub fn on_reply(calls: &mut Calls, cx: &mut Context<impl Output>, server_era: Era, frame: &Frame) {
    let id = frame.number;
    let Some(call) = calls.get(id) else { return };
    if !cx.client.has_room_for(cx.out, frame.body.len()) {
        return calls.fail(cx, id, Fault::unread(&call.server.id, BUDGET));
    }
    let translation = Translation::between(call.client_era, server_era);
    let can_skip_parsing = matches!(call.stage, Stage::Sent)
        && matches!(call.method, Method::CallTool | Method::GetPrompt | Method::Complete)
        && cx.view.catalog().max_result().is_none_or(|max| frame.body.len() <= max)
        && !may_concern_task(call, frame.body)
        && !may_have_links(call, frame.body)
        && !may_have_failed(frame);
    match translation::result_prefix(translation, frame.body, frame.holes[EXTRA]).filter(|_| can_skip_parsing)
    {
        Some(members) => {
            calls.finish(cx, id, Outcome::Ok, |request_id, buffer| {
                frame.fill(buffer, [request_id, members.as_bytes()])
            });
        }
        None => {
            let line = frame.text(PLACEHOLDER_ID);
            let is_for_tool = matches!(call.method, Method::CallTool | Method::TaskResult);
            let mended = frame.holes[EXTRA].is_none().then(|| mend::reply(&line, is_for_tool)).flatten();
            deliver(calls, cx, id, translation, mended.unwrap_or(line));
        }
    }
}

/// Parses a valid reply, fits it to the client, and ends the call with it.
pub fn deliver(
    calls: &mut Calls,
    cx: &mut Context<impl Output>,
    id: CallId,
    translation: Translation,
    line: String,
) {
    let Some(call) = calls.get_mut(id) else { return };
    if let Stage::Parked(parked) = &mut call.stage {
        parked.outcome = Some(Ok(line));
        return;
    }
    let Some(line) = task_driving::on_reply(calls, cx, id, translation, line) else { return };
    let Some(call) = calls.get(id) else { return };
    let line = cutting::cut(cx, call, &line).unwrap_or(line);
    let (reply, result) = json::reply(&line);
    let Some(placeholder) = reply.get("id") else { return };
    let mut splice = Splice::new(&line);
    let outcome = &call.outcome_in(result.clone());
    let has_failed = result.text.is_none() || outcome.get("isError") == Some("true");
    let error = reply.object("error");
    let code = error.as_ref().and_then(Object::code);
    if let Some(error) = error {
        if let Err(fault) = translation::error(&mut splice, translation, &error) {
            return calls.fail(cx, id, fault);
        }
    } else if translation == Translation::ForStatelessServer
        && result.string("resultType").as_deref() == Some("input_required")
    {
        return input_rounds::begin(calls, cx, id, &result);
    } else if result.text.is_some() {
        translation::result(&mut splice, translation, &result, call.method == Method::ReadResource);
        task_routing::rewrite_result(cx, id, call, &mut splice, &result);
        qualify_links(call, cx, &mut splice, outcome);
    }
    splice.replace(placeholder, call.request.id_text().to_owned());
    let outcome = if has_failed { Outcome::Error(code) } else { Outcome::Ok };
    calls.finish(cx, id, outcome, |_, buffer| _ = splice.write(buffer));
}

/// Makes every URI in a result one that the client can read through the gateway.
fn qualify_links(call: &Call, cx: &mut Context<impl Output>, splice: &mut Splice, result: &Object) {
    let objects = |key| result.items(key).into_iter().filter_map(Object::parse);
    let in_messages = objects("messages").filter_map(|message| message.object("content"));
    let blocks = objects("content").chain(objects("contents")).chain(in_messages);
    let uris = blocks.filter_map(|block| block.get("uri").or_else(|| block.object("resource")?.get("uri")));
    for written in uris.chain(view_uris(result.text.unwrap_or_default())) {
        if call.method == Method::ReadResource && json::is_same(written, &call.own_name) {
            if !json::is_same(written, call.request.name()) {
                splice.replace(written, call.request.name().to_owned());
            }
        } else if let Some(uri) = json::string(written) {
            let outward = cx.view.link(&call.server.id, &uri);
            if outward != uri {
                splice.replace(written, json::text(&outward));
            }
        }
    }
}

fn may_have_links(call: &Call, reply: &[u8]) -> bool {
    static SIGNS: LazyLock<[Finder; 2]> = LazyLock::new(|| [r#""uri""#, r#""ui:"#].map(Finder::new));
    call.server.has_resources && SIGNS.iter().any(|sign| sign.find(reply).is_some())
}

fn may_concern_task(call: &Call, reply: &[u8]) -> bool {
    call.server.has_tasks && (matches!(call.task, TaskRole::Driven(_)) || task::may_be_named_in(reply))
}

fn may_have_failed(reply: &Frame) -> bool {
    static SIGN: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""isError""#));
    let is_true = |at| json::first_of_value(&reply.body[at + SIGN.needle().len()..]) == Some(b't');
    // Only a valid reply with a result has this hole.
    reply.holes[EXTRA].is_none() || SIGN.find_iter(reply.body).any(is_true)
}
