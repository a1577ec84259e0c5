//! The JSON lines that open a connection.
//!
//! [`Greeting`], [`Hello`], [`Reply::Working`], [`Reply::Done`] and the orders `status` and `shutdown`
//! never change shape, so that any version can look at and end the supervisor of any other. Nor does
//! the way in which one is started, since a gateway from before an upgrade starts the new program.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::catalog::listing::Resources;
use crate::config::caller::Caller;
use crate::fault::Fault;
use crate::mcp::revision::Era;
use crate::receipt::{Answer, Receipt};
use crate::server_id::ServerId;

/// Raised by any change to the other requests or to the frames.
pub const PROTOCOL: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Serialize, Deserialize)]
pub struct Greeting {
    pub protocol: u32,
    pub version: String,
    pub pid: u32,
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
    /// Asks for a line to a tool. A `passive` one starts no on-demand tool.
    Attach {
        id: ServerId,
        passive: bool,
        /// A user may have only so many pipes, so a gateway with many clients stays on the socket.
        on_pipes: bool,
        caller: Caller,
    },
    /// Asks what resources the caller's running tools have now.
    Resources {
        caller: Caller,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Command {
    #[serde(rename = "order")]
    pub operation: Operation,
    pub request_id: Option<String>,
    /// Left out where nothing can be started.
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
    /// `entry` is the text of its file.
    Add {
        id: ServerId,
        entry: String,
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

impl Operation {
    /// Whether it may start a process, which only a lasting supervisor may own.
    pub fn may_start(&self) -> bool {
        matches!(
            self,
            Self::Start { .. }
                | Self::Restart { .. }
                | Self::Add { .. }
                | Self::Diff { .. }
                | Self::Pin { .. }
                | Self::Login { .. }
        )
    }
}

impl Command {
    /// Its receipt, with nothing observed yet.
    pub fn receipt(&self) -> Receipt {
        let operation = serde_json::to_value(&self.operation).expect("an operation serialises");
        Receipt::new(
            operation["action"].as_str().unwrap_or_default(),
            operation["id"].as_str(),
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
    /// Sent twice a second until one of the others: the supervisor lives, and this is what it waits for.
    Working(String),
    Done(Answer),
    /// `Attached` follows on the pipes that the client now sends.
    SendPipes,
    Attached(Era),
    Resources(BTreeMap<ServerId, Resources>),
    Refused(Fault),
}
