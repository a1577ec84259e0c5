//! Claude's requests to the user: for permission to use a tool, or for a choice. The CLI sends both as
//! requests for permission. Their wording for every front end is here.

use serde_json::{Map, Value, json};

use crate::builtin::claude::driver::message::ToolCall;
use crate::builtin::claude::driver::wire::{self, Line};
use crate::builtin::javascript::{items, text};

/// How much of a tool's input is shown.
const MAX_SHOWN: usize = 16 << 10;

#[derive(Clone, Debug)]
pub struct Question {
    pub id: String,
    pub call: ToolCall,
}

pub struct Choice {
    pub question: String,
    pub options: Vec<String>,
}

#[derive(Debug)]
pub enum Answer {
    /// The user agrees, and has picked one option for each of the question's choices.
    Allow(Vec<String>),
    Declined,
    NobodyToAsk,
}

impl Question {
    /// The choices that the user is to make; empty for a request for permission.
    pub fn choices(&self) -> Vec<Choice> {
        let choice = |asked: &Value| Choice {
            question: text(&asked["question"]),
            options: items(&asked["options"]).iter().map(|option| text(&option["label"])).collect(),
        };
        let asked =
            if self.call.name == "AskUserQuestion" { items(&self.call.input["questions"]) } else { &[] };
        asked.iter().map(choice).collect()
    }

    pub fn title(&self) -> String {
        format!("Allow Claude to use {}?", self.call.name)
    }

    /// The tool's input as JSON, in which no value can pose as other text.
    pub fn details(&self) -> String {
        let input = format!("{:#}", self.call.input);
        match input.split_at(input.floor_char_boundary(MAX_SHOWN)) {
            (_, "") => input,
            (shown, rest) => format!("{shown}\n… and {} more bytes, which are not shown", rest.len()),
        }
    }

    /// `answer` in the form that the CLI takes. The model reads the message of a denial.
    pub(super) fn reply(&self, answer: Answer) -> Value {
        let deny = |message| json!({"behavior": "deny", "message": message});
        match answer {
            Answer::Declined => deny("The user has declined this."),
            Answer::NobodyToAsk => {
                deny("Denied: this needs the user's answer, and the user cannot be asked.")
            }
            Answer::Allow(chosen) => {
                let questions = self.choices().into_iter().map(|choice| choice.question);
                let answers: Map<_, _> = questions.zip(chosen.into_iter().map(Value::from)).collect();
                if answers.is_empty() {
                    return json!({"behavior": "allow"});
                }
                let mut input = self.call.input.clone();
                input["answers"] = answers.into();
                json!({"behavior": "allow", "updatedInput": input})
            }
        }
    }
}

/// The reply that refuses a request of the CLI, for a request that no front end will see.
pub(super) fn refusal(line: Line) -> Option<Value> {
    match line {
        Line::CanUseTool { request, call } => {
            let question = Question { id: request, call };
            Some(wire::reply(&question.id, Ok(question.reply(Answer::NobodyToAsk))))
        }
        Line::Unsupported { request } => Some(wire::reply(&request, Err("this host does not support that"))),
        _ => None,
    }
}
