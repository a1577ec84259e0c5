//! Puts a question to the user through `host/askUser`, one dialog at a time: a `confirm` for a permission, a `select` for
//! a choice of one option, and a `confirm` for each option of a multiple choice.
//!
//! The host answers twice under one id: first with an acknowledgement, and then, with no deadline, with the
//! user's answer.

use serde_json::{Value, json};

use super::host::Host;
use crate::builtin::claude::runs::question::{Answer, Choice, Question};

pub struct Dialog {
    pub question: Question,
    /// The number of the request that is open.
    pub request: u64,
    choices: Vec<Choice>,
    /// The labels for each choice that has been made, and for the one that is being made.
    chosen: Vec<Vec<String>>,
    /// The option of a multiple choice that the open request is about.
    option: usize,
    steps: usize,
}

impl Dialog {
    pub fn open(question: Question, run_id: &str, host: &mut Host) -> Self {
        let choices = question.choices();
        let mut dialog =
            Self { question, request: 0, choices, chosen: vec![Vec::new()], option: 0, steps: 0 };
        dialog.ask(run_id, host);
        dialog
    }

    fn choice(&self) -> Option<&Choice> {
        self.choices.get(self.chosen.len() - 1)
    }

    fn ask(&mut self, run_id: &str, host: &mut Host) {
        let mut request = match self.choice().map(|choice| (choice, choice.options.get(self.option))) {
            Some((choice, Some(option))) if choice.is_multiple => {
                let title = format!("{} {}", choice.question, option.label);
                json!({"method": "confirm", "title": title, "message": option.description})
            }
            Some((choice, _)) => {
                json!({"method": "select", "title": choice.question, "message": choice.described(), "options": choice.labels()})
            }
            None => {
                json!({"method": "confirm", "title": self.question.title(), "message": self.question.details()})
            }
        };
        request["id"] = format!("{}-{}", self.question.id, self.steps).into();
        self.steps += 1;
        self.request = host.request("askUser", json!({"runId": run_id, "request": request}));
    }

    /// Handles a response to the open request; `result` is null for an error. Returns the answer once it is
    /// complete.
    pub fn on_response(&mut self, result: &Value, run_id: &str, host: &mut Host) -> Option<Answer> {
        let (label, is_last) = match (self.choice(), result["value"].as_str(), result["confirmed"].as_bool())
        {
            (None, _, Some(true)) => return Some(Answer::Allow),
            (Some(choice), _, Some(is_chosen)) if choice.is_multiple => {
                let label =
                    choice.options.get(self.option).filter(|_| is_chosen).map(|option| option.label.clone());
                (label, self.option + 1 >= choice.options.len())
            }
            (Some(_), Some(value), _) => (Some(value.into()), true),
            _ if result["ack"] == true => return None,
            _ if result.is_null() || result["unsupported"] == true => return Some(Answer::NobodyToAsk),
            _ => return Some(Answer::Declined),
        };
        self.chosen.last_mut()?.extend(label);
        self.option += 1;
        if is_last && self.chosen.len() == self.choices.len() {
            return Some(Answer::Chosen(self.chosen.clone()));
        } else if is_last {
            self.chosen.push(Vec::new());
            self.option = 0;
        }
        self.ask(run_id, host);
        None
    }
}
