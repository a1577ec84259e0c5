//! Answers `tasks/list` with the client's own tasks, once their servers have told the status of each.

use super::calls::Calls;
use super::context::Context;
use super::known_tasks::Refresh;
use super::output::Output;
use super::task_routing;
use super::validation::invalid;
use crate::control::frame::{Frame, Kind, PLACEHOLDER_ID};
use crate::fault::Result;
use crate::mcp::compose::INVALID_PARAMS;
use crate::mcp::json::Object;
use crate::mcp::revision::Era;
use crate::server_id::ServerId;

const MAX_WAITING: usize = 256;

pub fn begin(calls: &mut Calls, cx: &mut Context<impl Output>, request_id: &str) -> Result<()> {
    let mut refresh = cx.tasks.refresh.take().unwrap_or_else(|| {
        let mut refresh = Refresh::new(cx.now);
        for task in cx.tasks.all() {
            let params = format!(r#"{{"taskId":{}}}"#, task.own_id);
            let number = calls.send_own(cx.out, &task.server, "tasks/get", &params);
            refresh.unanswered.extend(number.map(|number| (number, task.outward_id.clone())));
        }
        refresh
    });
    let has_room = refresh.request_ids.len() < MAX_WAITING;
    refresh.request_ids.extend(has_room.then(|| request_id.to_owned()));
    cx.tasks.refresh = Some(refresh);
    finish_if_due(cx);
    if has_room {
        Ok(())
    } else {
        Err(invalid(format!("{MAX_WAITING} requests for the list of tasks are open")))
    }
}

/// Takes a `Reply` or a `Failed` frame that belongs to no call.
pub fn on_answer(cx: &mut Context<impl Output>, server: &ServerId, frame: &Frame) {
    let asked = cx.tasks.refresh.as_mut().and_then(|refresh| refresh.unanswered.remove(&frame.number));
    let Some(outward_id) = asked else { return };
    let line = frame.text(PLACEHOLDER_ID);
    let reply = Object::parse(&line).filter(|_| frame.kind == Kind::Reply).unwrap_or_default();
    if let Some(status) = reply.object("result") {
        task_routing::note_status(cx, server, &status);
    } else if reply.object("error").and_then(|error| error.code()) == Some(INVALID_PARAMS) {
        cx.tasks.forget(|task| task.outward_id == outward_id);
    }
    finish_if_due(cx);
}

pub fn finish_if_due(cx: &mut Context<impl Output>) {
    let is_due = |refresh: &mut Refresh| refresh.unanswered.is_empty() || refresh.deadline <= cx.now;
    let Some(refresh) = cx.tasks.refresh.take_if(is_due) else { return };
    let catalog = cx.view.catalog();
    let offered = cx
        .tasks
        .all()
        .iter()
        .filter(|task| catalog.entry(&task.server).is_some_and(|it| it.offers_tool(&task.tool)));
    let members = format!(
        r#""tasks":[{}]"#,
        Vec::from_iter(offered.filter_map(|task| task.latest.as_deref())).join(",")
    );
    for request_id in &refresh.request_ids {
        cx.client.succeed(cx.out, request_id, Era::Handshake, &members);
    }
}
