//! What the supervisor itself says to a server, and the requests that the server has yet to answer.

use serde::{Deserialize, Serialize};

use super::calls::{Calls, Requester};
use super::output::{Backlog, Output};
use crate::control::frame::Frame;
use crate::mcp::compose::{self, INVALID_REQUEST};
use crate::mcp::revision::{APPS, Era, IMPLEMENTATION, meta};

/// How many bytes of the supervisor's own answers may wait for a server. Nothing else limits them, since the server asks.
pub const MAX_WAITING_ANSWERS: usize = 256 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Server {
    pub calls: Calls,
    /// The handshake era, until the handshake has shown otherwise.
    pub era: Era,
    has_root: bool,
    tells_of_apps: bool,
    /// The bytes of the answers since the server was last seen to keep up.
    #[serde(skip)]
    waiting_answers: usize,
}

impl Server {
    pub fn new(has_root: bool, tells_of_apps: bool) -> Self {
        Self { calls: Calls::default(), era: Era::Handshake, has_root, tells_of_apps, waiting_answers: 0 }
    }

    /// The client capabilities that the supervisor declares. They are fixed, because what a server lists may depend on
    /// them. A shared process gets no roots: a server may prefer them to its own settings, and they would be one
    /// client's.
    pub fn capabilities(&self) -> String {
        let roots = if self.has_root { r#","roots":{"listChanged":true}"# } else { "" };
        let apps = format!(r#","extensions":{{"{APPS}":{{"mimeTypes":["text/html;profile=mcp-app"]}}}}"#);
        let apps = if self.tells_of_apps { apps.as_str() } else { "" };
        format!(r#"{{"elicitation":{{"form":{{}},"url":{{}}}},"sampling":{{}}{roots}{apps}}}"#)
    }

    /// The params of a request of the supervisor's own: `members`, and in the stateless era its `_meta`.
    pub fn params(&self, era: Era, members: &str) -> String {
        let separator = if members.is_empty() { "" } else { "," };
        match era {
            Era::Handshake => format!("{{{members}}}"),
            Era::Stateless => {
                let introduction = meta::introduction(&self.capabilities(), IMPLEMENTATION);
                format!(r#"{{{members}{separator}"_meta":{{{introduction}}}}}"#)
            }
        }
    }

    /// Sends a request with these very params, and returns its id.
    pub fn request(
        &mut self,
        out: &mut impl Output,
        requester: Requester,
        method: &str,
        params: &str,
    ) -> u64 {
        let id = self.calls.open(requester);
        send(out, &compose::request(id, method, params));
        id
    }

    /// As [`Self::request`], with the params that the server's era needs around `members`.
    pub fn request_with(
        &mut self,
        out: &mut impl Output,
        requester: Requester,
        method: &str,
        members: &str,
    ) -> u64 {
        self.request(out, requester, method, &self.params(self.era, members))
    }

    /// Answers the server's request `id`, unless the server asks without reading.
    pub fn answer(&mut self, out: &mut impl Output, id: &str, outcome: Result<&str, &str>) {
        if out.server_backlog() == Backlog::Empty {
            self.waiting_answers = 0;
        }
        if self.waiting_answers < MAX_WAITING_ANSWERS {
            let line = compose::response(id, outcome);
            self.waiting_answers += line.len();
            send(out, &line);
        }
    }

    pub fn refuse(&mut self, out: &mut impl Output, id: &str, why: &str) {
        self.answer(out, id, Err(&compose::error(INVALID_REQUEST, why)));
    }
}

pub fn send(out: &mut impl Output, line: &str) {
    if out.server_backlog() != Backlog::Overflowed
        && let Some(buffer) = out.server_buffer()
    {
        buffer.extend_from_slice(line.as_bytes());
        buffer.push(b'\n');
    }
}

/// Sends the server a client's message, with `id` in its holes.
pub fn forward(out: &mut impl Output, frame: &Frame, id: &str) {
    if let Some(buffer) = out.server_buffer() {
        frame.fill(buffer, [id.as_bytes(); 2]);
        buffer.push(b'\n');
    }
}
