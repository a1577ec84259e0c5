//! `capabilities`: reports what this build can do.

use clap::Command;
use schemars::JsonSchema;
use serde::Serialize;

use crate::config::builtin;
use crate::control::protocol::{PROTOCOL, VERSION};
use crate::mcp::{MAX_MESSAGE, revision};
use crate::os;
use crate::receipt::{self, Answer, Status};
use crate::server_id::ServerId;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    contract: &'static str,
    request_id: String,
    action: &'static str,
    status: Status,
    version: &'static str,
    control_protocol: u32,
    commands: Vec<String>,
    mcp_revisions: Vec<&'static str>,
    /// The transports on which clients are served.
    transports: Vec<&'static str>,
    /// The transports on which servers are reached.
    server_transports: Vec<&'static str>,
    builtins: Vec<ServerId>,
    max_message_bytes: usize,
    containment: Containment,
}

/// How much of a tool is certain to be ended when it stops.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Containment {
    ProcessTree,
    ProcessGroup,
}

pub fn run(program: &Command, request_id: Option<&str>) -> Answer {
    let commands = program.get_subcommands().filter(|command| !command.is_hide_set());
    let capabilities = Capabilities {
        contract: receipt::TOOLS_CONTRACT,
        request_id: receipt::request_id(request_id),
        action: "capabilities",
        status: Status::Ok,
        version: VERSION,
        control_protocol: PROTOCOL,
        commands: commands.map(|command| command.get_name().to_owned()).collect(),
        mcp_revisions: revision::ALL.into(),
        transports: vec!["stdio", "streamable-http"],
        server_transports: vec!["stdio", "streamable-http", "sse"],
        builtins: builtin::ids().collect(),
        max_message_bytes: MAX_MESSAGE,
        containment: if os::CAN_ADOPT_ORPHANS { Containment::ProcessTree } else { Containment::ProcessGroup },
    };
    Answer::new(&capabilities, 0)
}
