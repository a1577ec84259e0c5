//! What a receipt says of one tool: its state, what was done to it, and the evidence for both.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::row::{Row, Status};
use super::sandbox::Enforced;
use crate::fault::{Code, Fault};
use crate::server_id::ServerId;

/// Ordered by how much a state says about a tool that has several instances: the greatest one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schemars(description = "")]
pub enum State {
    Disabled,
    Stopped,
    Failed,
    Stopping,
    Starting,
    Running,
    Unknown,
}

impl State {
    /// Whether a process exists, or may exist.
    pub fn is_active(self) -> bool {
        !matches!(self, Self::Disabled | Self::Stopped | Self::Failed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    Observed,
    Started,
    AlreadyRunning,
    /// Each client's first call may now start its instance.
    Armed,
    LeftIdle,
    Stopped,
    AlreadyStopped,
    Restarted,
    /// The same process goes on, under the program as it is now installed.
    Reloaded,
    Added,
    /// Its entry is written, and `login` will pin it.
    NeedsLogin,
    LoggedIn,
    LoggedOut,
    Removed,
    Enabled,
    Disabled,
    Changed,
    Unchanged,
    Drifted,
    Pinned,
    /// A new version has been tried, and the old one stays.
    UpdateAvailable,
    Updated,
    Failed,
    IdentityUncertain,
    DeadlineExpired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Evidence {
    McpToolsList,
    LocalReadyz,
    SocketAccepts,
    LogPattern,
    ProcessSpawned,
    ProcessExited,
    ProcessTreeGone,
    /// An earlier supervisor's keeper still holds the tool's lock.
    KeeperLock,
    OwnerMarker,
    /// Nothing was checked: the user vouched for it.
    MarkerForgotten,
    NoProcess,
    NoManagerLock,
}

/// Whether a tunnel's service has recently answered it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Connection {
    Verified,
    Unverified,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InstanceResult {
    pub key: String,
    pub state: State,
    pub pid: Option<u32>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub tool_id: ServerId,
    pub enabled: bool,
    pub before: State,
    pub after: State,
    pub outcome: Outcome,
    /// The tool's own process.
    pub pid: Option<u32>,
    pub evidence: Evidence,
    pub error: Option<Fault>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instances: Option<Vec<InstanceResult>>,
    /// How many gateways are connected to the tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clients: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delays: Option<Delays>,
    /// Where a tunnel said that it can be reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<Connection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection_reason: Option<String>,
    /// What is enforced on the running process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Enforced>,
    /// Whether a call would start a process.
    pub starts_on_call: bool,
    /// Whether the running process was started from an older version of the entry.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restart_needed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<Diff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versions: Option<Versions>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// What `update` has found.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Versions {
    /// Before the command.
    pub installed: String,
    /// Null if the registry could not be asked.
    pub newest: Option<String>,
}

/// How often a running tool has answered nothing at all while calls of several clients were open.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delays {
    pub count: u64,
    pub longest_ms: u64,
}

impl Delays {
    /// What that means for the tool `id`, and the fix.
    pub fn advice(self, id: &ServerId) -> String {
        format!(
            "{id} handles one call at a time, so its clients wait for each other (delays: {}; longest: {:.1} s). To give \
             each client a process of its own, run `chatloop-tools set {id} share client` and `chatloop-tools restart {id}`.",
            self.count,
            self.longest_ms as f64 / 1000.0
        )
    }
}

/// How a server differs from its snapshot. Items are named as in `tools/echo` or `instructions`.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Diff {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub changed: Vec<String>,
    /// The differences as a unified diff.
    pub text: String,
}

impl Diff {
    /// The added, the removed and the changed items, for the event log.
    pub fn names(&self) -> [String; 3] {
        [&self.added, &self.removed, &self.changed].map(|names| names.join(" "))
    }

    /// The numbers of added, removed and changed items. An error must not show a model the text of a changed
    /// definition.
    pub fn summary(&self) -> String {
        let count = |names: &[String], what| (!names.is_empty()).then(|| format!("{} {what}", names.len()));
        let parts =
            [count(&self.added, "added"), count(&self.removed, "removed"), count(&self.changed, "changed")];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl ToolResult {
    pub fn failing(self, error: Fault) -> Self {
        let outcome = match error.code {
            Code::IdentityUncertain => Outcome::IdentityUncertain,
            Code::Timeout => Outcome::DeadlineExpired,
            _ => Outcome::Failed,
        };
        Self { outcome, error: Some(error), ..self }
    }
}

impl Row for ToolResult {
    fn error(&self) -> Option<&Fault> {
        self.error.as_ref()
    }

    fn status(&self) -> Status {
        match (self.after, self.outcome) {
            (State::Unknown, _) | (_, Outcome::IdentityUncertain) => Status::Unknown,
            (_, Outcome::Failed | Outcome::DeadlineExpired) => Status::Failed,
            _ => Status::Ok,
        }
    }
}
