//! The program's error type: a code to branch on, what happened, and what to do next.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    InvalidArgument,
    UnknownTool,
    DisabledTool,
    NoEnabledTools,
    RequestIdReuse,
    IncompatibleVersion,
    ManagerUnavailable,
    InsecureStateDir,
    InvalidConfig,
    NameClash,
    StartFailed,
    Crashed,
    SchemaDrift,
    ChecksumMismatch,
    ProfileNotFound,
    LoginRequired,
    LoginFailed,
    UnknownSession,
    /// The command was not run, because the terminal's shell is taken.
    SessionBusy,
    IdentityUncertain,
    IoError,
    NotInitialized,
    /// The call was not delivered, so it is safe to repeat.
    ToolUnavailable,
    /// The call was delivered and may have acted.
    UnknownResult,
    Timeout,
    ResultTooLarge,
    Denied,
    /// The server answered with a JSON-RPC error of its own.
    ServerError,
    NotInstalled,
    /// There are no credentials, or they were rejected.
    NotLoggedIn,
    RateLimited,
    ApiError,
    UnknownModel,
    UnknownConversation,
    PromptTooLarge,
    TurnLimit,
    CostLimit,
    /// An answer does not fit the schema that was asked for.
    SchemaMismatch,
    /// A queue is full, or another has what is needed. Nothing was done.
    Busy,
    /// Too many agents have each started the next.
    TooDeep,
    UnknownSecret,
    KeyringUnavailable,
    /// What the sandbox promises cannot be enforced, so the tool was not run.
    SandboxUnavailable,
    /// The MCP registry has no such server or version.
    UnknownServer,
    RegistryUnavailable,
    /// Nobody has approved what the command would do, so it has changed nothing.
    ConfirmationRequired,
}

impl Code {
    /// The exit code of a command that fails as a whole for this reason.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::InvalidArgument
            | Self::UnknownTool
            | Self::UnknownSession
            | Self::UnknownSecret
            | Self::UnknownServer
            | Self::ConfirmationRequired
            | Self::DisabledTool
            | Self::NoEnabledTools
            | Self::ProfileNotFound
            | Self::RequestIdReuse => 2,
            Self::IncompatibleVersion | Self::ManagerUnavailable | Self::InsecureStateDir => 3,
            _ => 5,
        }
    }

    pub fn fault(self, message: impl Into<String>, hint: impl Into<String>) -> Fault {
        Fault { code: self, message: message.into(), hint: hint.into(), stderr: None }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    #[serde(deserialize_with = "code_of_any_build")]
    pub code: Code,
    /// What happened and to what, without a full stop.
    pub message: String,
    /// What to do next, as a sentence.
    pub hint: String,
    /// The last lines that the process wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
}

/// A code of a later build tells this build nothing about what has happened.
fn code_of_any_build<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Code, D::Error> {
    let name = String::deserialize(deserializer)?;
    Ok(Code::deserialize(StrDeserializer::<Error>::new(&name)).unwrap_or(Code::UnknownResult))
}

impl Fault {
    /// Reads why the supervisor has failed a call. The call has ended even if the reason cannot be read.
    pub fn of_call(json: &[u8]) -> Self {
        serde_json::from_slice(json).unwrap_or_else(|_| {
            Code::UnknownResult.fault(
                "the supervisor has failed the call for a reason that this build cannot read",
                "The call may have acted: check before repeating it. Restart the client to run the installed build.",
            )
        })
    }

    pub fn io(verb: &str, path: &Path, error: impl fmt::Display) -> Self {
        Code::IoError.fault(
            format!("cannot {verb} {}: {error}", path.display()),
            "Check the path, its permissions and the free space on its disk.",
        )
    }

    /// A stored file has a format that this build does not know.
    pub fn other_format(path: &Path, found: impl fmt::Display, known: impl fmt::Display) -> Self {
        let message = format!("{} has format version {found}, and this build reads {known}", path.display());
        Code::InvalidConfig.fault(message, "Upgrade chatloop-tools.")
    }

    pub fn not_running(id: impl fmt::Display) -> Self {
        Code::ToolUnavailable
            .fault(format!("{id} is not running"), format!("Run `chatloop-tools start {id}`."))
    }

    /// A process has ended with a call open, as `how` says in words that follow its name.
    pub fn unanswered(id: impl fmt::Display, how: &str) -> Self {
        let hint = "The call may have acted: check before repeating it.";
        Code::UnknownResult.fault(format!("{id} {how} before it answered"), hint)
    }

    pub fn shutting_down() -> Self {
        Code::ManagerUnavailable.fault("the supervisor is shutting down", "Try again.")
    }

    pub fn drifted(id: impl fmt::Display, how: &str) -> Self {
        Code::SchemaDrift.fault(
            format!("{id} no longer offers what was pinned ({how})"),
            format!("See `chatloop-tools diff {id}`, and accept it with `chatloop-tools pin {id}`."),
        )
    }

    /// A result had to be dropped, because its reader is `budget` bytes behind.
    pub fn unread(id: impl fmt::Display, budget: usize) -> Self {
        let message =
            format!("the result of {id} was dropped, since {} MiB of earlier ones are unread", budget >> 20);
        Code::ResultTooLarge.fault(message, "The call has run. Read results as they come, or ask for less.")
    }

    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub fn with_stderr(self, stderr: String) -> Self {
        Self { stderr: Some(stderr), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", self.message, self.hint)?;
        match self.stderr.as_deref() {
            None | Some("") => Ok(()),
            Some(stderr) => write!(f, "\nIts last output:\n{stderr}"),
        }
    }
}
