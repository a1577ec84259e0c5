//! Describes a run in the result of a tool: briefly for `list`, or in full.

use serde::Serialize;
use serde_json::{Value, json};

use super::run_state::{RunInfo, RunState};
use crate::builtin::claude::driver::message::ToolCall;
use crate::builtin::claude::runs::effects::Effects;
use crate::builtin::claude::runs::event::{Outcome, Status, Usage};
use crate::builtin::claude::session::SessionId;
use crate::fault::Fault;

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum RunStatus {
    Running,
    Done,
    Failed,
    Cancelled,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunResult<Detail> {
    status: RunStatus,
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
struct Brief {
    prompt: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Full {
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
    #[serde(flatten)]
    effects: Option<Effects>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

fn describe(run: &RunInfo, state: &RunState, detail: impl Serialize) -> Value {
    let asking = state
        .questions
        .first()
        .map(|question| format!("waiting for permission to use {}", question.call.name));
    let queued = (state.pid.is_none() && state.outcome.is_none()).then(|| "queued".into());
    json!(RunResult {
        status: match state.outcome.as_ref().map(|outcome| &outcome.status) {
            None => RunStatus::Running,
            Some(Status::Done) => RunStatus::Done,
            Some(Status::Failed(_)) => RunStatus::Failed,
            Some(Status::Cancelled) => RunStatus::Cancelled,
        },
        run_id: run.id.clone(),
        session_id: run.session,
        name: run.name.clone(),
        pid: state.pid,
        activity: asking.or(queued).or(state.activity.clone()),
        detail,
    })
}

pub fn brief(run: &RunInfo, state: &RunState) -> Value {
    describe(run, state, Brief { prompt: run.prompt_start.clone() })
}

pub fn full(run: &RunInfo, state: &RunState) -> Value {
    let Outcome { status, text, output, usage, denied, effects, note, .. } =
        state.outcome.clone().unwrap_or_default();
    let text = if text.is_empty() { state.tail.clone() } else { text };
    let error = if let Status::Failed(fault) = status { Some(fault) } else { None };
    let effects = state.outcome.is_some().then_some(effects);
    describe(
        run,
        state,
        Full { text, resumed: state.is_resumed, parsed_output: output, usage, denied, error, effects, note },
    )
}
