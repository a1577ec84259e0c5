//! What the audit log says of one call.

use std::sync::Arc;
use std::time::Instant;

use crate::fault::Code;
use crate::server_id::ServerId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Ok,
    /// The server says that the call has failed.
    Error,
    Cancelled,
    Failed(Code),
}

pub struct Record {
    /// The name that the client gives itself, as JSON.
    pub client: Arc<str>,
    /// `None` for a call that names nothing that is listed.
    pub server: Option<ServerId>,
    pub method: &'static str,
    /// The tool or prompt, as JSON. A resource has no name here, because its URI is an argument.
    pub name: Option<Arc<str>>,
    pub began: Instant,
    pub ended: Instant,
    pub outcome: Outcome,
}
