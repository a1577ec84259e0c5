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
    /// `None` if the call names an item that is not listed.
    pub server: Option<ServerId>,
    pub method: &'static str,
    /// The name of the tool or prompt, as JSON. `None` for a resource, because its URI counts as an argument.
    pub name: Option<Arc<str>>,
    pub began: Instant,
    pub ended: Instant,
    pub outcome: Outcome,
}
