//! Reads the parts of a supervisor's receipt that other commands build on. The receipt may come from a
//! supervisor of any version.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::operation;
use crate::control::protocol::Operation;
use crate::control::window::Window;
use crate::control::window_summary;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::receipt::{Answer, Connection, Delays, Enforced};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// One result of `status`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerStatus {
    #[serde(rename = "toolId")]
    pub server_id: ServerId,
    pub after: ServerState,
    pub pid: Option<u32>,
    pub error: Option<Fault>,
    pub clients: Option<usize>,
    delays: Option<Delays>,
    #[serde(default)]
    notes: Vec<String>,
    #[serde(default)]
    pub restart_needed: bool,
    pub sandbox: Option<Value>,
    #[serde(default)]
    pub instances: Vec<Instance>,
    #[serde(default)]
    pub starts_on_call: bool,
    pub connection: Option<Connection>,
    pub connection_reason: Option<String>,
}

/// A server's state as a receipt spells it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ServerState {
    Disabled,
    Stopped,
    Failed,
    Stopping,
    Starting,
    Running,
    Unknown,
    /// A state that only a supervisor of another version has. It is shown as it was written.
    #[serde(untagged)]
    Other(String),
}

impl fmt::Display for ServerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Deserialize)]
pub struct Instance {
    pub pid: Option<u32>,
}

/// The status of every registered server.
pub async fn all(state: &StateDir) -> Result<Vec<ServerStatus>> {
    results(&operation::execute_with_progress(state, Operation::Status { id: None }, drop).await?)
}

impl ServerStatus {
    /// A server that `run` stands in for. Windows that share a process count as one instance.
    pub fn of_windows(server_id: ServerId, windows: &[Window]) -> Self {
        Self {
            after: serde_json::from_str(&json::text(&window_summary::state(windows)))
                .expect("any word will do"),
            pid: None,
            error: window_summary::fault(&server_id, windows),
            clients: Some(windows.len()),
            instances: window_summary::pids(windows)
                .into_iter()
                .map(|pid| Instance { pid: Some(pid) })
                .collect(),
            delays: None,
            notes: Vec::from_iter(window_summary::why_apart(&server_id, windows)),
            restart_needed: false,
            sandbox: window_summary::grants(windows).map(|grants| json!(Enforced::from(&grants))),
            starts_on_call: true,
            connection: None,
            connection_reason: None,
            server_id,
        }
    }

    /// What a person should know of the server, besides its error.
    pub fn all_notes(&self) -> Vec<String> {
        self.notes.iter().cloned().chain(self.delays.map(|delays| delays.advice(&self.server_id))).collect()
    }
}

/// Reads the results of a receipt into `R`, which may leave members out. Fails with the receipt's own error,
/// if it has one.
pub fn results<R: DeserializeOwned>(answer: &Answer) -> Result<Vec<R>> {
    #[derive(Deserialize)]
    struct Receipt<R> {
        results: Vec<R>,
        error: Option<Fault>,
    }
    let Receipt { results, error } = serde_json::from_str(&answer.line).map_err(|error| {
        let message = format!("the supervisor's receipt cannot be read: {error}");
        Code::IncompatibleVersion.fault(message, "Run `chatloop-tools shutdown`.")
    })?;
    error.map_or(Ok(results), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_is_shown_as_it_was_written_even_if_it_is_unknown() {
        for (word, state) in
            [("RUNNING", ServerState::Running), ("Paused", ServerState::Other("Paused".into()))]
        {
            assert_eq!(serde_json::from_value::<ServerState>(word.into()).unwrap(), state);
            assert_eq!(state.to_string(), word);
        }
    }
}
