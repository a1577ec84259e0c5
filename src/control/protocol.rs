//! The JSON lines that open a connection.
//!
//! [`Greeting`], [`Hello`], [`Reply::Working`], [`Reply::Done`] and the operations `status` and `shutdown` never change
//! shape, so that any version can inspect and stop the supervisor of any other. The way in which a supervisor is
//! started or reloaded never changes either, because a gateway from before an upgrade starts the new program.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::catalog::listing::Resources;
use crate::config::caller::Caller;
use crate::fault::Fault;
use crate::mcp::revision::Era;
use crate::process::LaunchSpec;
use crate::receipt::{Answer, Receipt};
use crate::server_id::ServerId;

/// The protocol's version. Raise it with any change to the frames or the messages that an older peer would misread.
pub const PROTOCOL: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Serialize, Deserialize)]
pub struct Greeting {
    pub protocol: u32,
    pub version: String,
    pub pid: u32,
    /// Whether the supervisor knows [`Request::Reload`].
    #[serde(default)]
    pub can_reload: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub request: Request,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    Command(Command),
    /// Asks for a connection to a server. A `passive` request does not start an on-demand server.
    Attach {
        id: ServerId,
        passive: bool,
        /// A user may have only so many pipes, so a gateway with many clients stays on the socket.
        on_pipes: bool,
        caller: Caller,
    },
    /// Asks which resources the caller's running servers have now.
    Resources {
        caller: Caller,
    },
    /// Asks for a look at a stopped server that may have been updated. A supervisor that does not know this request
    /// refuses it.
    Look {
        id: ServerId,
        caller: Caller,
    },
    /// Asks for a connection to the process that windows share. A supervisor that does not know this request refuses
    /// it.
    Share(Box<Sharing>),
    /// Asks the supervisor to turn into `program`.
    Reload {
        program: OsString,
    },
}

/// A process for the windows that agree on `key`. It may hold secrets, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sharing {
    pub id: ServerId,
    /// Letters and digits.
    pub key: String,
    pub spec: LaunchSpec,
    /// What to keep out of the log.
    pub secrets: Vec<String>,
    /// The window's [`crate::os::confinement`], which the supervisor must have too.
    pub confinement: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Command {
    #[serde(rename = "order")]
    pub operation: Operation,
    pub request_id: Option<String>,
    /// Omitted for an operation that cannot start a process.
    #[serde(default)]
    pub caller: Option<Caller>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum Operation {
    Status {
        id: Option<ServerId>,
    },
    Shutdown,
    Start {
        id: Option<ServerId>,
    },
    Stop {
        id: Option<ServerId>,
        forget: bool,
    },
    Restart {
        id: Option<ServerId>,
    },
    /// `entry` is the text of the entry's file.
    Add {
        id: ServerId,
        entry: String,
    },
    /// The first step of `update`. A supervisor that does not know it refuses it.
    Try {
        id: ServerId,
        entry: Replacement,
    },
    /// Accepts what [`Self::Try`] has shown.
    Update {
        id: ServerId,
        entry: Replacement,
    },
    Remove {
        id: ServerId,
    },
    Enable {
        id: ServerId,
        on_demand: bool,
    },
    Disable {
        id: ServerId,
    },
    Diff {
        id: ServerId,
    },
    Pin {
        id: ServerId,
    },
    /// Tokens have just been stored.
    Login {
        id: ServerId,
    },
    Logout {
        id: ServerId,
    },
}

/// The text of an entry as it was read, and as it is to be.
#[derive(Clone, Serialize, Deserialize)]
pub struct Replacement {
    pub old: String,
    pub new: String,
}

impl Operation {
    /// `None` for an operation on all servers.
    pub fn server(&self) -> Option<&ServerId> {
        match self {
            Self::Shutdown => None,
            Self::Status { id } | Self::Start { id } | Self::Stop { id, .. } | Self::Restart { id } => {
                id.as_ref()
            }
            Self::Add { id, .. }
            | Self::Try { id, .. }
            | Self::Update { id, .. }
            | Self::Remove { id }
            | Self::Enable { id, .. }
            | Self::Disable { id }
            | Self::Diff { id }
            | Self::Pin { id }
            | Self::Login { id }
            | Self::Logout { id } => Some(id),
        }
    }

    /// Whether the operation may start a process, and so needs a supervisor that outlives the command.
    pub fn may_start(&self) -> bool {
        matches!(
            self,
            Self::Start { .. }
                | Self::Restart { .. }
                | Self::Add { .. }
                | Self::Try { .. }
                | Self::Update { .. }
                | Self::Diff { .. }
                | Self::Pin { .. }
                | Self::Login { .. }
        )
    }
}

impl Command {
    /// The command's receipt, with no results yet.
    pub fn receipt(&self) -> Receipt {
        let operation = serde_json::to_value(&self.operation).expect("an operation serialises");
        Receipt::new(
            operation["action"].as_str().unwrap_or_default(),
            self.operation.server().map(ServerId::as_str),
            self.request_id.as_deref(),
        )
    }
}

impl Request {
    pub fn works_across_versions(&self) -> bool {
        matches!(
            self,
            Self::Command(Command { operation: Operation::Status { .. } | Operation::Shutdown, .. })
        )
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    /// Sent twice a second until the next reply, to show that the supervisor is alive. Says what it is waiting for.
    Working(String),
    Done(Answer),
    /// `Attached` follows on the pipes that the client now sends.
    SendPipes,
    Attached(Era),
    /// Frames follow. `is_first` tells that no other window has spoken to the process.
    Shared {
        pid: u32,
        is_first: bool,
    },
    Resources(BTreeMap<ServerId, Resources>),
    Looked,
    Refused(Fault),
}
