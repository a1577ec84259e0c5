//! How a built-in server puts a question to the user. The question is returned as `input_required`, so it reaches exactly
//! the client that made the call, and that client repeats the call with the answer and the question's `requestState`.

use rmcp::model::{InputRequiredResult, InputResponses, RequestMetaObject};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::fault::{Code, Result};
use crate::mcp::json;

/// The most questions in one call. Some clients give up on a call at its tenth.
pub const MAX_ROUNDS: u32 = 8;

pub fn can_ask(meta: &RequestMetaObject) -> bool {
    let modes = &json!(meta.client_capabilities())["elicitation"];
    // Forms were the only mode before there were modes to declare.
    modes.is_object() && (modes["form"].is_object() || modes["url"].is_null())
}

/// Whether a form may have a list as a field. Lists came with the revision in which a client declares its modes.
pub fn takes_lists(meta: &RequestMetaObject) -> bool {
    json!(meta.client_capabilities())["elicitation"]["form"].is_object()
}

/// A form under the name `key`, with these `fields`, of which those without a `default` are required.
pub fn request(
    key: &str,
    message: &str,
    fields: Map<String, Value>,
    state: &impl Serialize,
) -> InputRequiredResult {
    let required: Vec<_> =
        fields.iter().filter(|(_, field)| field["default"].is_null()).map(|(name, _)| name).collect();
    let schema = json!({"type": "object", "required": required, "properties": fields});
    let request =
        json!({"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}});
    let requests = serde_json::from_value(json!({key: request})).expect("it has an elicitation's shape");
    InputRequiredResult::new(Some(requests), Some(json::text(state)))
}

/// The `state` of [`request`], if the call is repeated with an answer.
pub fn state<T: DeserializeOwned>(request_state: Option<&str>) -> Result<Option<T>> {
    let foreign =
        |_| Code::InvalidArgument.fault("`requestState` is not one of ours", "Send it back unchanged.");
    request_state.map(serde_json::from_str).transpose().map_err(foreign)
}

/// The client's response, with its `action` and `content`; null if there is none.
pub fn response<'a>(key: &str, responses: Option<&'a InputResponses>) -> &'a Value {
    responses.and_then(|responses| responses.get(key)).unwrap_or(&Value::Null)
}
