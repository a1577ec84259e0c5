//! Runs a task to its end for a client that has not asked for one, or whose era is not the server's.
//!
//! The client's call stays open and ends with the task's outcome. Meanwhile [`Calls::send`] sends the next request
//! about the task in place of the call, so the tool runs once.

use std::mem;
use std::time::Duration;

use super::call::{Call, CallId, Method, Stage, TaskRole};
use super::calls::Calls;
use super::client;
use super::context::Context;
use super::driven_task::DrivenTask;
use super::output::{Output, Route};
use super::translation::{self, Translation};
use super::{input_rounds, request_state};
use crate::control::frame::PLACEHOLDER_ID;
use crate::fault::Code;
use crate::mcp::compose::{self, MISSING_CAPABILITY};
use crate::mcp::json::{self, Object};
use crate::mcp::revision::Era;
use crate::mcp::splice::Splice;
use crate::mcp::task;
use crate::server_id::ServerId;

const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The bounds on the interval that a server asks for.
const POLL_INTERVALS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(30)];

/// Takes a valid reply to the call `id`. Returns the reply that ends the call; `None` if the call goes on.
pub fn on_reply(
    calls: &mut Calls,
    cx: &mut Context<impl Output>,
    id: CallId,
    translation: Translation,
    line: String,
) -> Option<String> {
    let call = calls.get_mut(id)?;
    if call.method != Method::CallTool || !call.server.has_tasks || call.client_wants_task(translation) {
        return Some(line);
    }
    let (reply, result) = json::reply(&line);
    let server_era = translation.server_era();
    match &call.task {
        TaskRole::Driven(_) if server_era == Era::Stateless => {
            return on_poll(calls, cx, id, &reply, &result);
        }
        TaskRole::Driven(_) if result.text.is_some() => {
            let mut splice = Splice::new(&line);
            translation::drop_meta(&mut splice, &result, task::RELATED, |_| false);
            return Some(splice.finish());
        }
        // The server has not run the call, since it needs the extension for that.
        TaskRole::Unknown if needs_extension(&reply) && cx.identity.may_drive(translation) => {
            call.task = TaskRole::Required;
        }
        _ => match task::created(&result) {
            Some(created) => {
                call.prolong(cx.now + task::life(&created));
                call.input_responses.clear();
                call.task = TaskRole::Driven(Box::new(DrivenTask {
                    id: task::id(&created)?.to_owned(),
                    server_era,
                    introduction: call.introduction_with_tasks(cx.client.handshake()),
                    asked: Default::default(),
                    reports: Some(0),
                }));
            }
            None => return Some(line),
        },
    }
    calls.send(cx, id);
    None
}

fn needs_extension(reply: &Object) -> bool {
    let error = reply.object("error").unwrap_or_default();
    let required = error.object("data").and_then(|data| data.object("requiredCapabilities"));
    error.code() == Some(MISSING_CAPABILITY)
        && required.is_none_or(|required| translation::declares_tasks(&required))
}

/// Takes a stateless server's reply to `tasks/get` or `tasks/update`.
fn on_poll(
    calls: &mut Calls,
    cx: &mut Context<impl Output>,
    id: CallId,
    reply: &Object,
    task: &Object,
) -> Option<String> {
    let call = calls.get_mut(id)?;
    let was_update = !mem::take(&mut call.input_responses).is_empty();
    let how = match (task.string("status").as_deref(), task.object("result"), task.get("error")) {
        _ if task.text.is_none() => {
            format!("no longer tells of the call's task ({:.500})", reply.get("error").unwrap_or_default())
        }
        _ if was_update => {
            calls.send(cx, id);
            return None;
        }
        (Some("completed"), Some(result), _) => {
            let complete = Splice::new(result.text?)
                .amend(&result, |name| name == "resultType", translation::COMPLETE)
                .finish();
            return Some(compose::response(PLACEHOLDER_ID, Ok(&complete)));
        }
        (Some("failed"), _, Some(error)) => return Some(compose::response(PLACEHOLDER_ID, Err(error))),
        (Some("working" | "input_required"), ..) => {
            go_on(calls, cx, id, task);
            return None;
        }
        (status, ..) => {
            format!("has ended the call's task as {:.50} with no result", status.unwrap_or("it is"))
        }
    };
    let fault = Code::UnknownResult
        .fault(format!("{} {how}", call.server.id), "It may have acted: check before repeating it.");
    calls.fail(cx, id, fault);
    None
}

/// Puts the new questions of an unfinished task to the client, or else has the task polled again.
fn go_on(calls: &mut Calls, cx: &mut Context<impl Output>, id: CallId, task: &Object) {
    let Some(call) = calls.get_mut(id) else { return };
    call.restart_timeout(cx.now);
    report(call, cx, task);
    let TaskRole::Driven(driven) = &mut call.task else { return };
    let requests = task.object("inputRequests").unwrap_or_default().members;
    let unasked = requests.iter().filter(|request| !driven.asked.contains(&*request.name()));
    let unasked =
        Vec::from_iter(unasked.map(|request| format!("{}:{}", request.key, request.value))).join(",");
    if unasked.is_empty() {
        let [shortest, longest] = POLL_INTERVALS;
        let interval = task::poll_interval(task).unwrap_or(DEFAULT_POLL_INTERVAL).clamp(shortest, longest);
        calls.poll_at(id, cx.now + interval);
    } else if call.client_era == Era::Handshake {
        driven.asked.extend(requests.iter().map(|request| request.name().into_owned()));
        input_rounds::begin(
            calls,
            cx,
            id,
            &Object::parse(&format!(r#"{{"inputRequests":{{{unasked}}}}}"#)).unwrap_or_default(),
        );
    } else {
        let state = request_state::new(&cx.identity.key, &cx.out.random_id());
        cx.client.respond(cx.out, call.request.id_text(), Ok(&translation::input_required(&state, &unasked)));
        call.stage = Stage::Asking(state);
    }
}

/// Takes a server's notification of a task's status, which may concern a driven task.
pub fn on_status(calls: &mut Calls, cx: &mut Context<impl Output>, server: &ServerId, status: &Object) {
    let Some(own_id) = task::id(status) else { return };
    for (_, call) in calls.of_server(server) {
        if matches!(&call.task, TaskRole::Driven(driven) if json::is_same(&driven.id, own_id)) {
            call.restart_timeout(cx.now);
            report(call, cx, status);
        }
    }
}

/// Tells the client of the task's status as progress, which also keeps the client from timing out.
fn report(call: &mut Call, cx: &mut Context<impl Output>, status: &Object) {
    if let (TaskRole::Driven(driven), Stage::Sent) = (&mut call.task, &call.stage)
        && let Some(reports) = &mut driven.reports
        && let Some(token) = call.request.progress_token().and_then(|token| str::from_utf8(token).ok())
    {
        *reports += 1;
        let message =
            json::text(&status.string("statusMessage").or(status.string("status")).unwrap_or_default());
        let params = format!(r#"{{"progressToken":{token},"progress":{reports},"message":{message}}}"#);
        client::notify(
            cx.out,
            Route::About(call.request.id()),
            &compose::notification("notifications/progress", &params),
        );
    }
}
