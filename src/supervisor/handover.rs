//! The format in which a supervisor hands all that it has to the next program in its process.
//!
//! The state is JSON, and holds secrets, so it goes through a file in memory. Every later release must read what a
//! released one writes: a new field has a default, and any other change needs a new [`VERSION`] and a migration.
//! `tests/product/upgrade/handovers` keeps a sample of each version.

use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::table::TableState;
use crate::control::protocol::PROTOCOL;
use crate::encoding;
use crate::fault::{Code, Fault, Result};
use crate::io::Descriptor;
use crate::io::connection::ConnectionState;
use crate::mcp::json;
use crate::os::{self, posix};

const VERSION: u32 = 1;

/// The first line, which never changes shape.
#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    /// What the connections speak.
    protocol: u32,
}

/// The second line.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub lock: Descriptor,
    pub listener: Descriptor,
    /// The `reload` command, which the next program answers.
    pub command: ConnectionState,
    /// The limit on open files that servers get.
    pub file_limit: Option<u64>,
    pub own_children: Vec<i32>,
    pub table: TableState,
}

impl Handover {
    /// Returns the file, and the descriptors that the state names.
    pub fn write(&self) -> io::Result<(OwnedFd, Vec<RawFd>)> {
        let mut text = (json::text(&Header { version: VERSION, protocol: PROTOCOL }) + "\n").into_bytes();
        let serialize = || encoding::at(Instant::now(), || serde_json::to_writer(&mut text, self));
        let (serialized, descriptors) = Descriptor::collect(serialize);
        serialized?;
        Ok((os::memory_file(&text)?, descriptors))
    }

    /// Reads and closes the inherited file `fd`. Takes none of the other descriptors.
    pub fn read(fd: RawFd) -> Result<Self> {
        let file = posix::inherit(fd).ok_or_else(|| unreadable("it is missing"))?;
        let text = os::read_memory_file(file).map_err(unreadable)?;
        let mut lines = serde_json::Deserializer::from_slice(&text);
        // An error of serde's may quote a value, and so a secret.
        let misread = |error: serde_json::Error| {
            unreadable(format!("see line {}, column {}", error.line(), error.column()))
        };
        let Header { version, protocol } = Header::deserialize(&mut lines).map_err(misread)?;
        if (version, protocol) != (VERSION, PROTOCOL) {
            return Err(unreadable(format!(
                "it has format {version} and protocol {protocol}, and this program has {VERSION} and {PROTOCOL}"
            )));
        }
        encoding::at(Instant::now(), || Self::deserialize(&mut lines)).map_err(misread)
    }
}

pub fn unreadable(why: impl std::fmt::Display) -> Fault {
    Code::IncompatibleVersion
        .fault(format!("the supervisor's state cannot be taken over: {why}"), "Start the tools again.")
}
