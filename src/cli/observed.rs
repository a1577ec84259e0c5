//! One server's result as a supervisor of any version gave it, for a command that makes its own receipt from that.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::render::Progress;
use super::{operation, server_status};
use crate::control::protocol::Operation;
use crate::fault::{Code, Fault, Result};
use crate::receipt::{Outcome, Row};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

#[derive(Serialize)]
pub struct Observed {
    #[serde(flatten)]
    pub members: Map<String, Value>,
    #[serde(skip)]
    pub supervisor_pid: Option<u32>,
    /// Why this command has failed. The `error` of a mere status is the server's own.
    #[serde(skip)]
    failure: Option<Fault>,
}

impl Observed {
    pub async fn status(state: &StateDir, id: &ServerId) -> Result<Self> {
        Ok(Self { failure: None, ..Self::after(state, Operation::Status { id: Some(id.clone()) }).await? })
    }

    /// Runs an operation on one server.
    pub async fn after(state: &StateDir, operation: Operation) -> Result<Self> {
        let progress = Progress::new();
        let answer = operation::execute_with_progress(state, operation, |step| progress.show(&step)).await?;
        let empty = || {
            Code::IncompatibleVersion.fault("the supervisor gave no result", "Run `chatloop-tools reload`.")
        };
        let members: Map<_, _> = server_status::results(&answer)?.pop().ok_or_else(empty)?;
        let receipt: Value = serde_json::from_str(&answer.line).unwrap_or_default();
        let supervisor_pid = receipt["managerPid"].as_u64().and_then(|pid| pid.try_into().ok());
        let error = members.get("error").filter(|_| answer.exit_code != 0).cloned();
        Ok(Self { members, supervisor_pid, failure: error.and_then(|it| serde_json::from_value(it).ok()) })
    }

    pub fn with_outcome(mut self, outcome: Outcome) -> Self {
        self.members.insert("outcome".into(), json!(outcome));
        self
    }

    pub fn noting(mut self, notes: Vec<String>) -> Self {
        for note in notes {
            if let Value::Array(known) = self.members.entry("notes").or_insert(json!([])) {
                known.push(note.into());
            }
        }
        self
    }

    pub fn failing(mut self, fault: Fault) -> Self {
        self.members.insert("error".into(), json!(fault));
        Self { failure: Some(fault), ..self.with_outcome(Outcome::Failed) }
    }
}

impl Row for Observed {
    fn error(&self) -> Option<&Fault> {
        self.failure.as_ref()
    }
}
