//! Puts a question to the user through `host/askUser`: one `confirm` for a permission, or a `select` for each
//! choice in turn.
//!
//! The host answers twice under one id: first with an acknowledgement, and then, with no deadline, with the
//! user's answer.

use serde_json::{Value, json};

use super::host::Host;
use crate::builtin::claude::runs::question::{Answer, Question};

pub struct Dialog {
    pub question: Question,
    /// The number of the request that is open.
    pub request: u64,
    chosen: Vec<String>,
}

impl Dialog {
    pub fn open(question: Question, run_id: &str, host: &mut Host) -> Self {
        let mut dialog = Self { question, request: 0, chosen: Vec::new() };
        dialog.ask(run_id, host);
        dialog
    }

    fn ask(&mut self, run_id: &str, host: &mut Host) {
        let question = &self.question;
        let step = self.chosen.len();
        let id = format!("{}-{step}", question.id);
        let request = match question.choices().get(step) {
            Some(choice) => {
                json!({"id": id, "method": "select", "title": choice.question, "options": choice.options})
            }
            None => {
                let title = question.title();
                let message = question.details();
                json!({"id": id, "method": "confirm", "title": title, "message": message})
            }
        };
        self.request = host.request("askUser", json!({"runId": run_id, "request": request}));
    }

    /// Handles a response to the open request; `result` is null for an error. Returns the answer once it is
    /// complete.
    pub fn on_response(&mut self, result: &Value, run_id: &str, host: &mut Host) -> Option<Answer> {
        let choices = self.question.choices().len();
        match result["value"].as_str() {
            Some(value) if choices > 0 => self.chosen.push(value.into()),
            _ if choices == 0 && result["confirmed"] == true => {}
            _ if result["ack"] == true => return None,
            _ if result.is_null() || result["unsupported"] == true => return Some(Answer::NobodyToAsk),
            _ => return Some(Answer::Declined),
        }
        if self.chosen.len() < choices {
            self.ask(run_id, host);
            return None;
        }
        Some(Answer::Allow(std::mem::take(&mut self.chosen)))
    }
}
