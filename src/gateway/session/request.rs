//! A client's request: as it is being read, and as it is stored for the length of its call.

use std::ops::Range;

use bytes::Bytes;

use crate::mcp::json::{Object, span};
use crate::mcp::message::{self, Message, Request};
use crate::mcp::revision::Era;

/// A request, with what has been parsed of it.
pub struct Incoming<'a> {
    pub request: &'a Request<'a>,
    pub meta: &'a Object<'a>,
    pub era: Era,
    /// The buffer that the request is a slice of.
    pub buffer: &'a Bytes,
}

/// A request and the positions of its parts. It shares the buffer that it was read into, so storing copies nothing.
#[derive(Clone)]
pub struct StoredRequest {
    line: Bytes,
    id: Range<usize>,
    progress_token: Option<Range<usize>>,
    name: Range<usize>,
}

impl StoredRequest {
    /// `name` is the slice of the request that holds the name or URI by which it was routed.
    pub fn new(incoming: &Incoming, name: &str) -> Self {
        let line = incoming.request.line.as_bytes();
        Self {
            id: span(line, incoming.request.id),
            progress_token: progress_token(incoming.meta).map(|token| span(line, token)),
            name: span(line, name),
            line: incoming.buffer.slice_ref(line),
        }
    }

    /// Stores a stateless request that the gateway has rewritten, and that has its name or URI directly in `params`.
    pub fn from_line(line: String) -> Self {
        let buffer = Bytes::from(line);
        let (request, meta) = parse(&buffer);
        let key = if request.method == "resources/read" { "uri" } else { "name" };
        let name = request.params.get(key).expect("the request was routed by this member");
        Self::new(&Incoming { request: &request, meta: &meta, era: Era::Stateless, buffer: &buffer }, name)
    }

    pub fn id(&self) -> &[u8] {
        &self.line[self.id.clone()]
    }

    pub fn id_text(&self) -> &str {
        str::from_utf8(self.id()).unwrap_or_default()
    }

    pub fn progress_token(&self) -> Option<&[u8]> {
        Some(&self.line[self.progress_token.clone()?])
    }

    /// The name or URI, as JSON.
    pub fn name(&self) -> &str {
        str::from_utf8(&self.line[self.name.clone()]).unwrap_or_default()
    }

    /// The name or URI as a slice of `line`, which is the text of this request.
    pub fn name_in<'a>(&self, line: &'a str) -> &'a str {
        &line[self.name.clone()]
    }

    /// The request parsed again, with its `_meta`.
    pub fn parse(&self) -> (Request<'_>, Object<'_>) {
        parse(&self.line)
    }
}

/// Parses a line that is known to be a request, and its `_meta`.
pub fn parse(line: &[u8]) -> (Request<'_>, Object<'_>) {
    let Ok((_, Message::Request(request))) = message::parse(line) else { unreachable!("it parsed before") };
    let meta = request.params.object("_meta").unwrap_or_default();
    (request, meta)
}

pub fn progress_token<'a>(meta: &Object<'a>) -> Option<&'a str> {
    meta.get("progressToken").filter(|token| message::is_id(token))
}
