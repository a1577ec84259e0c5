//! Puts a question to the user as an MCP elicitation. The question is returned as `input_required`, so it
//! reaches exactly the client that made the call, and that client repeats the call with the answer.

use rmcp::model::{InputRequiredResult, InputResponses, RequestMetaObject};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::builtin::claude::runs::question::{Answer, Question};
use crate::fault::{Code, Result};
use crate::mcp::json;

const KEY: &str = "claude";

/// The `requestState`, which tells a repeated call which run and question it continues.
#[derive(Serialize, Deserialize)]
pub struct RequestState {
    pub run: String,
    pub question: String,
    /// How many questions this call has asked.
    pub round: u32,
}

impl RequestState {
    pub fn read(state: &str) -> Result<Self> {
        serde_json::from_str(state).map_err(|_| {
            Code::InvalidArgument.fault("`requestState` is not one of ours", "Send it back unchanged.")
        })
    }
}

pub fn can_ask(meta: &RequestMetaObject) -> bool {
    let modes = &json!(meta.client_capabilities())["elicitation"];
    // Forms were the only mode before there were modes to declare.
    modes.is_object() && (modes["form"].is_object() || modes["url"].is_null())
}

fn field(index: usize) -> String {
    format!("answer{}", index + 1)
}

pub fn request(question: &Question, request_state: &RequestState) -> InputRequiredResult {
    let mut fields = Map::new();
    for (index, choice) in question.choices().into_iter().enumerate() {
        fields.insert(
            field(index),
            json!({"type": "string", "title": choice.question, "enum": choice.options}),
        );
    }
    let message = match fields.is_empty() {
        true => format!("{}\n{}", question.title(), question.details()),
        false => "Claude needs you to choose.".into(),
    };
    let schema =
        json!({"type": "object", "required": fields.keys().collect::<Vec<_>>(), "properties": fields});
    let request =
        json!({"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}});
    let requests = serde_json::from_value(json!({KEY: request})).expect("it has an elicitation's shape");
    InputRequiredResult::new(Some(requests), Some(json::text(request_state)))
}

/// Reads the client's answer. Anything but an acceptance with every choice made is a refusal.
pub fn answer(question: &Question, responses: Option<&InputResponses>) -> Answer {
    let response = responses.and_then(|responses| responses.get(KEY)).unwrap_or(&Value::Null);
    let chosen =
        (0..question.choices().len()).map(|index| Some(response["content"][field(index)].as_str()?.into()));
    let chosen = chosen.collect::<Option<_>>().filter(|_| response["action"] == "accept");
    chosen.map_or(Answer::Declined, Answer::Allow)
}
