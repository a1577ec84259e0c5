//! The tasks that a server has created for its gateways. A task outlives its call: it keeps the process from being
//! stopped as idle, and what the server says of it goes to the gateway that has it.

use std::collections::VecDeque;
use std::time::Instant;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::client;
use super::output::{ClientId, Output};
use crate::control::frame::{Frame, PLACEHOLDER_ID};
use crate::mcp::json::{self, Object};
use crate::mcp::message::{self, Message};
use crate::mcp::task;
use crate::stream::SMALL;

/// At this many, those that are over are forgotten, and so is the one that expires first.
const MAX_TASKS: usize = 4096;
/// At this many, the oldest is dropped.
const MAX_EARLY: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
struct Task {
    /// The client that has created the task or has last asked about it.
    client: ClientId,
    /// The id of the request that has created the task, which is its progress token, and the client's number for it.
    progress: Option<(u64, u64)>,
    #[serde(with = "crate::encoding")]
    expires: Instant,
    /// Whether a client has yet to learn the task's outcome.
    is_open: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tasks {
    /// Whether the server has tasks. Otherwise no message is searched for one.
    pub are_possible: bool,
    /// By the server's own ids.
    by_id: FxHashMap<String, Task>,
    /// The task that each open `tasks/result` or `tasks/cancel` is about, by the id of the request.
    collecting: FxHashMap<u64, String>,
    /// The notifications of a status that have overtaken the reply that creates their task, each with the task's id.
    early: VecDeque<(String, String)>,
}

impl Tasks {
    pub fn has_open(&self, now: Instant) -> bool {
        self.by_id.values().any(|task| task.is_open && now < task.expires)
    }

    /// A client's request, which the server gets under `id`, may be about a task.
    pub fn on_request(&mut self, client: ClientId, id: u64, frame: &Frame) {
        if self.by_id.is_empty() || !task::may_be_named_in(frame.body) {
            return;
        }
        let mut line = Vec::new();
        frame.fill(&mut line, [PLACEHOLDER_ID.as_bytes(); 2]);
        if let Ok((_, Message::Request(request))) = message::parse(&line)
            && let Some(task_id) = request.params.string("taskId")
            && let Some(task) = self.by_id.get_mut(&*task_id)
        {
            task.progress.take_if(|_| task.client != client);
            task.client = client;
            if matches!(&*request.method, "tasks/result" | "tasks/cancel") {
                self.collecting.insert(id, task_id.into());
            }
        }
    }

    /// The client gets no reply of the server to the request `id`.
    pub fn on_unanswered(&mut self, id: u64) {
        self.collecting.remove(&id);
    }

    /// Keeps the notification `line` if it tells the status of a task that no client knows yet. Returns whether it does.
    pub fn hold_if_early(&mut self, line: &str, params: &Object) -> bool {
        let id = params.string("taskId").filter(|id| self.are_possible && !self.by_id.contains_key(&**id));
        let Some(id) = id.filter(|_| line.len() <= SMALL) else { return false };
        self.early.drain(..self.early.len().saturating_sub(MAX_EARLY - 1));
        self.early.push_back((id.into(), line.into()));
        true
    }

    /// The reply to the request `id`, which is the client's `call`, may create a task or tell its outcome. The client has
    /// been sent the reply.
    pub fn on_reply(
        &mut self,
        out: &mut impl Output,
        now: Instant,
        id: u64,
        (client, call): (ClientId, u64),
        result: Option<&str>,
    ) {
        if !self.are_possible {
            return;
        }
        if let Some(task_id) = self.collecting.remove(&id) {
            return self.close(&task_id);
        }
        let result = result.filter(|result| task::may_be_named_in(result.as_bytes()));
        let Some(result) = result.and_then(Object::parse) else { return };
        if let Some(created) = task::created(&result) {
            self.make_room(now);
            let task = Task {
                client,
                progress: Some((id, call)),
                expires: now + task::life(&created),
                is_open: true,
            };
            let task_id = created.string("taskId").unwrap_or_default();
            for (_, line) in self.early.iter().filter(|(id, _)| *id == task_id) {
                client::notify(out, client, 0, line);
            }
            self.early.retain(|(id, _)| *id != task_id);
            self.by_id.insert(task_id.into(), task);
        } else if task::is_over(&result) {
            self.close(&result.string("taskId").unwrap_or_default());
        }
    }

    /// The client of the task that a server's request or notification names, if the task is known.
    pub fn owner(&self, method: &str, params: &Object) -> Option<ClientId> {
        if self.by_id.is_empty() {
            return None;
        }
        let id = if method == task::STATUS_NOTIFICATION { task::id(params) } else { task::related(params) };
        Some(self.by_id.get(&*json::string(id?)?)?.client)
    }

    /// The client and the call that have created a task under the progress token `token`.
    pub fn creator(&self, token: u64) -> Option<(ClientId, u64)> {
        self.by_id
            .values()
            .find_map(|task| Some((task.client, task.progress.filter(|(id, _)| *id == token)?.1)))
    }

    fn close(&mut self, id: &str) {
        if let Some(task) = self.by_id.get_mut(id) {
            task.is_open = false;
        }
    }

    fn make_room(&mut self, now: Instant) {
        if self.by_id.len() >= MAX_TASKS {
            let first = self.by_id.values().map(|task| task.expires).min().unwrap_or(now);
            self.by_id.retain(|_, task| task.is_open && task.expires > first.max(now));
        }
    }
}
