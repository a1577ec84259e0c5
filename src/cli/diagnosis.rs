//! The receipt of `doctor` and `tunnel doctor`: a list of checks, each of which passes or has a fault with
//! its fix.

use schemars::JsonSchema;
use serde::Serialize;

use crate::control::protocol::VERSION;
use crate::fault::{Fault, Result};
use crate::receipt::{self, Answer};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Readiness {
    LocalReady,
    NotReady,
}

#[derive(Serialize, JsonSchema)]
pub struct Check {
    name: String,
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    error: Option<Fault>,
    /// Something that works, and could be better.
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<String>,
}

impl Check {
    pub fn new(name: impl Into<String>, outcome: Result<String>) -> Self {
        Self {
            name: name.into(),
            ok: outcome.is_ok(),
            detail: outcome.clone().ok(),
            error: outcome.err(),
            advice: None,
        }
    }

    pub fn advising(self, advice: Option<String>) -> Self {
        Self { advice, ..self }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    contract: &'static str,
    request_id: String,
    action: &'static str,
    status: Readiness,
    version: &'static str,
    checks: Vec<Check>,
}

impl Diagnosis {
    pub fn new(action: &'static str, request_id: Option<&str>, checks: Vec<Check>) -> Self {
        let is_ready = checks.iter().all(|check| check.ok);
        let status = if is_ready { Readiness::LocalReady } else { Readiness::NotReady };
        let contract = receipt::TOOLS_CONTRACT;
        let request_id = receipt::request_id(request_id);
        Self { contract, request_id, action, status, version: VERSION, checks }
    }

    /// The answer that prints `receipt`, which is this diagnosis or a receipt that contains it.
    pub fn answer(&self, receipt: &impl Serialize) -> Answer {
        let faults = self.checks.iter().filter_map(|check| check.error.as_ref());
        let complaints: Vec<_> = faults.map(Fault::to_string).collect();
        let exit_code = u8::from(!complaints.is_empty());
        Answer { complaints, ..Answer::new(receipt, exit_code) }
    }
}
