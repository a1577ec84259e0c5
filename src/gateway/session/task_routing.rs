//! Tasks that the client handles itself. The gateway only swaps the server's ids for the client's.

use super::call::{Call, CallId, Method, TaskRole};
use super::context::Context;
use super::known_tasks::KnownTask;
use super::output::Output;
use super::task_id::OwnTask;
use super::translation;
use crate::mcp::json::{self, Object};
use crate::mcp::message::{self, Message};
use crate::mcp::revision::Era;
use crate::mcp::splice::Splice;
use crate::mcp::task;
use crate::server_id::ServerId;

/// Notes a task that a client of the handshake era has created or named. Returns its outward id.
pub fn remember(
    cx: &mut Context<impl Output>,
    era: Era,
    task: &OwnTask,
    progress: Option<(CallId, Vec<u8>)>,
) -> String {
    let outward_id = task.outward(cx, era);
    if era == Era::Handshake {
        cx.out.rely_on(&task.server.id);
        cx.tasks.add(KnownTask {
            server: task.server.id.clone(),
            tool: task.tool.to_string(),
            own_id: task.id.to_string(),
            outward_id: outward_id.clone(),
            progress,
            latest: None,
        });
    }
    outward_id
}

/// Puts the client's id for a task into the result of the call `id`, if that creates the task or is about it.
pub fn rewrite_result(
    cx: &mut Context<impl Output>,
    id: CallId,
    call: &Call,
    splice: &mut Splice,
    result: &Object,
) {
    let (outward_id, status) = match &call.task {
        // The result of `tasks/result` is the tool's own.
        TaskRole::About { .. } => {
            (call.request.name().to_owned(), (call.method != Method::TaskResult).then(|| result.clone()))
        }
        _ if call.method == Method::CallTool && call.server.has_tasks => {
            let Some(created) = task::created(result) else { return };
            let own_id = task::id(&created).unwrap_or_default().into();
            let task = OwnTask { server: call.server.clone(), tool: call.own_name.clone(), id: own_id };
            let progress = call.request.progress_token().map(|token| (id, token.to_vec()));
            (remember(cx, call.client_era, &task, progress), Some(created))
        }
        _ => return,
    };
    for own_id in status.as_ref().and_then(task::id).into_iter().chain(task::related(result)) {
        splice.replace(own_id, outward_id.clone());
    }
    if let Some(status) = status {
        note_status(cx, &call.server.id, &status);
    }
}

/// Keeps the status of a task for `tasks/list`. Returns the task as the client is to see it, if the client has it.
pub fn note_status(cx: &mut Context<impl Output>, server: &ServerId, status: &Object) -> Option<String> {
    let own_id = task::id(status)?;
    let known = cx.tasks.get(server, own_id)?;
    let mut splice = Splice::new(status.text?);
    splice.replace(own_id, known.outward_id.as_str());
    translation::drop_meta(&mut splice, status, task::RELATED, |_| false);
    known.latest = Some(splice.finish());
    known.latest.clone()
}

/// A server's request or notification as the client is to get it. It names a task only if the client has that task.
pub fn outward_message(cx: &mut Context<impl Output>, server: &ServerId, line: String) -> String {
    if !task::may_be_named_in(line.as_bytes()) {
        return line;
    }
    let params = Object::parse(&line).and_then(|message| message.object("params")).unwrap_or_default();
    let Some(own_id) = task::related(&params) else { return line };
    let mut splice = Splice::new(&line);
    match cx.tasks.get(server, own_id) {
        Some(known) => _ = splice.replace(own_id, known.outward_id.as_str()),
        None => translation::drop_meta(&mut splice, &params, task::RELATED, |_| false),
    }
    splice.finish()
}

/// A client's response with the server's own id for the task that it names; `None` if it names none.
pub fn inward_response(cx: &Context<impl Output>, line: &str) -> Option<String> {
    let Ok((_, Message::Response { outcome: Ok(result), .. })) = message::parse(line.as_bytes()) else {
        return None;
    };
    let outward_id = task::related(&Object::parse(result)?)?;
    let known = cx.tasks.all().iter().find(|known| json::is_same(&known.outward_id, outward_id))?;
    Some(Splice::new(line).replace(outward_id, known.own_id.as_str()).finish())
}
