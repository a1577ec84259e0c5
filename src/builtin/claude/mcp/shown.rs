//! A run as results show it: in a line for `list`, or whole.

use serde::Serialize;
use serde_json::Value;

use super::board::Tracked;
use crate::builtin::claude::driver::message::ToolCall;
use crate::builtin::claude::runs::event::{Outcome, Status, Usage};
use crate::builtin::claude::session::SessionId;
use crate::fault::Fault;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Running,
    Done,
    Failed,
    Cancelled,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown<Detail> {
    pub status: Stage,
    run_id: String,
    session_id: SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity: Option<String>,
    #[serde(flatten)]
    detail: Detail,
}

#[derive(Serialize)]
pub struct Subject {
    prompt: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Whole {
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    resumed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parsed_output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    denied: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault>,
}

impl Tracked {
    fn shown<Detail>(&self, detail: Detail) -> Shown<Detail> {
        let view = self.view.borrow();
        let asking = view
            .questions
            .first()
            .map(|question| format!("waiting for permission to use {}", question.call.name));
        let queued = (view.pid.is_none() && view.outcome.is_none()).then(|| "queued".into());
        Shown {
            status: match view.outcome.as_ref().map(|outcome| &outcome.status) {
                None => Stage::Running,
                Some(Status::Done) => Stage::Done,
                Some(Status::Failed(_)) => Stage::Failed,
                Some(Status::Cancelled) => Stage::Cancelled,
            },
            run_id: self.id.clone(),
            session_id: self.session,
            name: self.name.clone(),
            pid: view.pid,
            activity: asking.or(queued).or(view.activity.clone()),
            detail,
        }
    }

    pub fn listed(&self) -> Shown<Subject> {
        self.shown(Subject { prompt: self.subject.clone() })
    }

    pub fn whole(&self) -> Shown<Whole> {
        let view = self.view.borrow();
        let Outcome { status, text, output, usage, denied, .. } = view.outcome.clone().unwrap_or_default();
        let text = if text.is_empty() { view.tail.clone() } else { text };
        let error = if let Status::Failed(fault) = status { Some(fault) } else { None };
        self.shown(Whole { text, resumed: view.is_resumed, parsed_output: output, usage, denied, error })
    }
}
