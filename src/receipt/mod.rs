//! Receipts: the one line of JSON that a command prints. A receipt states only what was observed.

mod row;
mod sandbox;
mod tool;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::row::{Row, Status};
pub use self::sandbox::Enforced;
pub use self::tool::{
    Connection, Delays, Diff, Evidence, InstanceResult, Outcome, State, ToolResult, Versions,
};
use crate::fault::{Code, Fault};
use crate::mcp::json::{self, Object};
use crate::mcp::splice::Splice;

pub const CONTROL_CONTRACT: &str = "chat-loop.local-control.v1";
pub const TOOLS_CONTRACT: &str = "chat-loop.local-tools.v1";

/// The id that the user gave, or a new one.
pub fn request_id(given: Option<&str>) -> String {
    given.map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned)
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scope {
    Tool,
    All,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "ReceiptOf{R}")]
pub struct Receipt<R = ToolResult> {
    contract: &'static str,
    request_id: String,
    action: String,
    scope: Scope,
    target: Option<String>,
    status: Status,
    results: Vec<R>,
    /// The supervisor that answered, if one did.
    manager_pid: Option<u32>,
    /// Why the command failed as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault>,
    /// What to do next: after `setup` or `add --from`, or about a supervisor that is not the program as it is now installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<String>,
}

impl Receipt {
    pub fn new(action: &str, target: Option<&str>, request_id: Option<&str>) -> Self {
        Self {
            contract: CONTROL_CONTRACT,
            request_id: self::request_id(request_id),
            action: action.to_owned(),
            scope: if target.is_some() { Scope::Tool } else { Scope::All },
            target: target.map(str::to_owned),
            status: Status::Ok,
            results: Vec::new(),
            manager_pid: None,
            error: None,
            advice: None,
        }
    }

    pub fn by_manager(self, manager_pid: Option<u32>) -> Self {
        Self { manager_pid, ..self }
    }

    pub fn with_results(self, results: Vec<ToolResult>) -> Answer {
        self.with_rows(results)
    }

    pub fn with_rows<R: Row>(self, results: Vec<R>) -> Answer {
        let any = |status| results.iter().any(|result| result.status() == status);
        let (status, exit_code) = match (any(Status::Ok), any(Status::Failed), any(Status::Unknown)) {
            (_, false, false) => (Status::Ok, 0),
            (true, _, _) => (Status::Partial, 4),
            (false, _, true) => (Status::Unknown, 5),
            (false, true, false) => (Status::Failed, 5),
        };
        let complaints = results.iter().filter_map(R::error).map(Fault::to_string).collect();
        let Self { contract, request_id, action, scope, target, manager_pid, error, advice, .. } = self;
        let receipt = Receipt {
            contract,
            request_id,
            action,
            scope,
            target,
            status,
            results,
            manager_pid,
            error,
            advice,
        };
        Answer { complaints, ..Answer::new(&receipt, exit_code) }
    }

    pub fn with_error(self, error: Fault) -> Answer {
        let status = match error.code {
            Code::Timeout | Code::UnknownResult => Status::Unknown,
            _ => Status::Failed,
        };
        let complaints = vec![error.to_string()];
        let exit_code = error.code.exit_code();
        Answer { complaints, ..Answer::new(&Self { status, error: Some(error), ..self }, exit_code) }
    }
}

/// A receipt ready to print. It is text, so that a command can print a receipt from a supervisor of any version.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub line: String,
    pub exit_code: u8,
    /// The failures in plain words, for a person.
    pub complaints: Vec<String>,
}

impl Answer {
    pub fn new(receipt: &impl Serialize, exit_code: u8) -> Self {
        Self { line: json::text(receipt), exit_code, complaints: Vec::new() }
    }

    /// Sets the receipt's `advice`, and leaves the rest as its supervisor wrote it.
    pub fn advising(self, advice: &str) -> Self {
        let Some(receipt) = Object::parse(&self.line) else { return self };
        let member = format!(r#""advice":{}"#, json::text(advice));
        let line = Splice::new(&self.line).amend(&receipt, |key| key == "advice", &member).finish();
        Self { line, ..self }
    }
}

/// How a command ends.
pub enum Finish {
    Report(Answer),
    /// Exit with this code and print no receipt: the command ran as a server, or has already printed its output.
    Exit(u8),
}
