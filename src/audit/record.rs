//! What the audit log says of one call.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::trace::Trace;
use crate::fault::Code;
use crate::server_id::ServerId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Ok,
    /// The server says that the call has failed: with a JSON-RPC error of this code, or else in its result.
    Error(Option<i32>),
    Cancelled,
    Failed(Code),
}

impl Outcome {
    /// The code of the server's JSON-RPC error.
    pub fn code(self) -> Option<i32> {
        if let Self::Error(code) = self { code } else { None }
    }
}

/// The word that the log has for it.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok => f.write_str("OK"),
            Self::Error(_) => f.write_str("ERROR"),
            Self::Cancelled => f.write_str("CANCELLED"),
            Self::Failed(code) => code.fmt(f),
        }
    }
}

pub struct Record {
    /// The name that the client gives itself, as JSON.
    pub client: Arc<str>,
    /// `None` if the call names an item that is not listed.
    pub server: Option<ServerId>,
    pub method: &'static str,
    /// The name of the tool or prompt, as JSON. `None` for a resource, because its URI counts as an argument.
    pub name: Option<Arc<str>>,
    pub began: Instant,
    pub ended: Instant,
    pub outcome: Outcome,
    /// For the exporter of traces; the log holds none of it.
    pub trace: Option<Box<Trace>>,
}
