//! Claude's requests to the user: for permission to use a tool, or for a choice. The CLI sends both as
//! requests for permission. Their wording for every front end is here.

use serde_json::{Map, Value, json};

use crate::builtin::claude::driver::message::ToolCall;
use crate::builtin::claude::driver::wire::{self, Line};
use crate::builtin::claude::excerpt;
use crate::builtin::javascript::{items, text};
use crate::visible;

#[derive(Clone, Debug)]
pub struct Question {
    pub id: String,
    pub call: ToolCall,
    /// The permission rules that would allow this use and others like it; empty if there are none.
    pub rules: Vec<String>,
}

pub struct Choice {
    pub question: String,
    pub options: Vec<ChoiceOption>,
    /// Whether any number of the options may be chosen.
    pub is_multiple: bool,
}

pub struct ChoiceOption {
    pub label: String,
    pub description: String,
}

impl Choice {
    pub fn labels(&self) -> Vec<&str> {
        self.options.iter().map(|option| option.label.as_str()).collect()
    }

    /// A line for each option, with its description.
    pub fn described(&self) -> String {
        let line = |ChoiceOption { label, description }: &ChoiceOption| format!("{label}: {description}");
        Vec::from_iter(self.options.iter().map(line)).join("\n")
    }
}

#[derive(Debug)]
pub enum Answer {
    Allow,
    /// The user allows this use, and all that the question's rules cover for the rest of the conversation.
    AllowForConversation,
    /// The labels that the user has picked for each of the question's choices.
    Chosen(Vec<Vec<String>>),
    Declined,
    NobodyToAsk,
}

impl Question {
    /// The choices that the user is to make; empty for a request for permission.
    pub fn choices(&self) -> Vec<Choice> {
        let option = |option: &Value| ChoiceOption {
            label: text(&option["label"]),
            description: text(&option["description"]),
        };
        let choice = |asked: &Value| Choice {
            question: text(&asked["question"]),
            options: items(&asked["options"]).iter().map(option).collect(),
            is_multiple: asked["multiSelect"] == true,
        };
        let asked =
            if self.call.name == "AskUserQuestion" { items(&self.call.input["questions"]) } else { &[] };
        asked.iter().map(choice).collect()
    }

    pub fn title(&self) -> String {
        let file = self.call.file().map(|file| format!(" on {}", json!(file))).unwrap_or_default();
        visible::one_line(&format!("Allow Claude to use {}{file}?", self.call.name))
    }

    /// The tool's input, with what matters first.
    pub fn details(&self) -> String {
        visible::escape(&excerpt::for_user(&self.call.input))
    }

    /// What [`Answer::AllowForConversation`] allows, if it can be given.
    pub fn lasting_offer(&self) -> Option<String> {
        let rules = visible::one_line(&self.rules.join(", "));
        (!rules.is_empty()).then(|| format!("You are not asked about {rules} again in this conversation"))
    }

    /// `answer` in the form that the CLI takes. The model reads the message of a denial.
    pub(super) fn reply(&self, answer: Answer) -> Value {
        let deny = |message| json!({"behavior": "deny", "message": message});
        match answer {
            Answer::Declined => deny("The user has declined this."),
            Answer::NobodyToAsk => {
                deny("Denied: this needs the user's answer, and the user cannot be asked.")
            }
            Answer::Allow | Answer::AllowForConversation => json!({"behavior": "allow"}),
            Answer::Chosen(chosen) => {
                let questions = self.choices().into_iter().map(|choice| choice.question);
                let answers: Map<_, _> =
                    questions.zip(chosen.iter().map(|labels| labels.join(", ").into())).collect();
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
        Line::CanUseTool { request, call, .. } => {
            let question = Question { id: request, call, rules: Vec::new() };
            Some(wire::reply(&question.id, Ok(question.reply(Answer::NobodyToAsk))))
        }
        Line::ToolCheck { request, .. } => Some(wire::tool_verdict(&request, false)),
        Line::Unsupported { request } => Some(wire::reply(&request, Err("this host does not support that"))),
        _ => None,
    }
}
