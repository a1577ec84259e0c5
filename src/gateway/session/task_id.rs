//! The ids under which a client knows the tasks of all servers.
//!
//! An id holds the server, the tool and the server's own id, so any gateway can route it and apply its profile. It is
//! signed, since a shared server takes all clients for one, and its own ids may be easy to guess.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use subtle::ConstantTimeEq;

use super::context::Context;
use super::output::Output;
use crate::catalog::entry::CatalogEntry;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::mcp::revision::Era;

/// A shorter id may be a count, which the server's next process gives to another task. So it is valid only for the
/// present process. A longer one stays valid, for a server that stores its tasks.
const MIN_UNIQUE_LEN: usize = 16;

/// A task as its server knows it.
pub struct OwnTask {
    pub server: Arc<CatalogEntry>,
    /// The server's own name for the tool, as JSON.
    pub tool: Arc<str>,
    /// As JSON.
    pub id: Arc<str>,
}

impl OwnTask {
    /// The id for a client of `era`, as JSON.
    pub fn outward(&self, cx: &mut Context<impl Output>, era: Era) -> String {
        let server = self.server.id.as_str();
        let [tool, id] = [&self.tool, &self.id].map(|text| json::string(text).unwrap_or_default());
        let process =
            if id.len() < MIN_UNIQUE_LEN { cx.out.process_mark(&self.server) } else { String::new() };
        let scope = cx.identity.scope(self.server.share);
        let signature = cx.out.sign(&[server, &tool, &id, &json::text(&era), &scope, &process]);
        let [tool, id] = [tool, id].map(|text| BASE64_URL_SAFE_NO_PAD.encode(&*text));
        format!(r#""{server}.{tool}.{id}.{signature}""#)
    }

    /// The task that a client of `era` knows as `outward`, which is JSON. Fails if the client may not use its tool.
    pub fn find(cx: &mut Context<impl Output>, era: Era, outward: &str) -> Result<Self> {
        let given = json::string(outward).unwrap_or_default();
        let decode =
            |part| Some(json::text(str::from_utf8(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok()?).into());
        let read = || {
            let [server, tool, id, _] = Vec::from_iter(given.splitn(4, '.')).try_into().ok()?;
            let server = cx.view.catalog().entry(&server.parse().ok()?)?.clone();
            Some(Self { server, tool: decode(tool)?, id: decode(id)? })
        };
        let task = read().filter(|task| task.server.offers_tool(&task.tool)).ok_or_else(unknown)?;
        let is_signed = task.outward(cx, era).as_bytes().ct_eq(json::text(&given).as_bytes());
        if is_signed.into() { Ok(task) } else { Err(unknown()) }
    }
}

fn unknown() -> Fault {
    Code::InvalidArgument
        .fault("this client has no task with that id", "Use the `taskId` that the tool call returned.")
}
