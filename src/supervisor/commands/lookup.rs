//! Finds the server that a command names.
//!
//! A fault of the request, such as an unknown id, fails the whole receipt. A fault of a server is that server's result.

use std::rc::Rc;

use crate::config::entry::Entry;
use crate::config::store;
use crate::fault::{Code, Result};
use crate::receipt::ToolResult;
use crate::server_id::ServerId;
use crate::supervisor::observe;
use crate::supervisor::table::InstanceTable;

/// The server as the command finds it. Fails if it is neither registered nor running.
pub fn existing(table: &Rc<InstanceTable>, id: &ServerId) -> Result<ToolResult> {
    match store::load(&table.state, id) {
        Err(fault) if fault.code == Code::UnknownTool && !table.is_active(id) => Err(fault),
        _ => Ok(observe::server(table, id)),
    }
}

/// Sorts the fault of loading an entry: the outer error is the request's, and the inner error is the server's.
pub fn fail_if_unknown_or_disabled(loaded: Result<Entry>) -> Result<Result<Entry>> {
    match loaded {
        Err(fault) if matches!(fault.code, Code::UnknownTool | Code::DisabledTool) => Err(fault),
        loaded => Ok(loaded),
    }
}
