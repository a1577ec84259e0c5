//! Puts Claude's question to the user as a form, and reads the answer.

use rmcp::model::{InputRequiredResult, InputResponses, RequestMetaObject};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::builtin::claude::runs::question::{Answer, Choice, Question};
use crate::builtin::elicitation;
use crate::builtin::javascript::{items, text};

const KEY: &str = "claude";
const LASTING: &str = "allowForConversation";

/// The `requestState`, which tells a repeated call which run and question it continues.
#[derive(Serialize, Deserialize)]
pub struct RequestState {
    pub run: String,
    pub question: String,
    /// How many questions this call has asked.
    pub round: u32,
}

fn field(choice: usize) -> String {
    format!("answer{}", choice + 1)
}

fn checkbox(choice: usize, option: usize) -> String {
    format!("{}_{}", field(choice), option + 1)
}

pub fn request(
    question: &Question,
    request_state: &RequestState,
    meta: &RequestMetaObject,
) -> InputRequiredResult {
    let choices = question.choices();
    if choices.is_empty() {
        let lasting = |offer| json!({"type": "boolean", "title": "Allow for this conversation", "description": offer, "default": false});
        let fields = Map::from_iter(question.lasting_offer().map(|offer| (LASTING.into(), lasting(offer))));
        return elicitation::request(
            KEY,
            &format!("{}\n{}", question.title(), question.details()),
            fields,
            request_state,
        );
    }
    let fields = choices
        .iter()
        .enumerate()
        .flat_map(|(index, choice)| fields(index, choice, elicitation::takes_lists(meta)));
    elicitation::request(KEY, "Claude needs you to choose.", fields.collect(), request_state)
}

/// The fields for one choice. In a form that cannot have a list, each option of a multiple choice is a checkbox.
fn fields(index: usize, choice: &Choice, takes_lists: bool) -> Vec<(String, Value)> {
    let mut schema = json!({"type": "string", "enum": choice.labels()});
    if choice.is_multiple && !takes_lists {
        let checkboxes = choice.options.iter().enumerate().map(|(at, option)| {
            let title = format!("{} {}", choice.question, option.label);
            (checkbox(index, at), json!({"type": "boolean", "title": title, "description": option.description, "default": false}))
        });
        return checkboxes.collect();
    } else if choice.is_multiple {
        schema = json!({"type": "array", "items": schema});
    }
    schema["title"] = choice.question.as_str().into();
    schema["description"] = choice.described().into();
    vec![(field(index), schema)]
}

/// Reads the client's answer. Anything but an acceptance with every choice made is a refusal.
pub fn answer(question: &Question, responses: Option<&InputResponses>) -> Answer {
    let response = elicitation::response(KEY, responses);
    let (content, choices) = (&response["content"], question.choices());
    let chosen = |(index, choice): (usize, &Choice)| match &content[field(index)] {
        Value::String(label) => Some(vec![label.clone()]),
        list if choice.is_multiple => {
            let checked =
                choice.options.iter().enumerate().filter(|(at, _)| content[checkbox(index, *at)] == true);
            Some(
                items(list).iter().map(text).chain(checked.map(|(_, option)| option.label.clone())).collect(),
            )
        }
        _ => None,
    };
    if response["action"] != "accept" {
        Answer::Declined
    } else if !choices.is_empty() {
        choices.iter().enumerate().map(chosen).collect::<Option<_>>().map_or(Answer::Declined, Answer::Chosen)
    } else if content[LASTING] == true {
        Answer::AllowForConversation
    } else {
        Answer::Allow
    }
}
