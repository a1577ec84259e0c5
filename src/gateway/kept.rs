//! A request that is kept for as long as its call lasts, without a copy.

use std::ops::Range;

use bytes::Bytes;

use super::requests::Incoming;
use crate::mcp::json::{Object, span};
use crate::mcp::message::{self, Message, Request};
use crate::mcp::revision::Era;

/// A client's request, and where its parts lie.
#[derive(Clone)]
pub struct Kept {
    line: Bytes,
    id: Range<usize>,
    token: Option<Range<usize>>,
    name: Range<usize>,
}

impl Kept {
    pub fn new(incoming: &Incoming, name: &str) -> Self {
        let line = incoming.request.line.as_bytes();
        let token = progress_token(incoming.meta).map(|token| span(line, token));
        Self {
            id: span(line, incoming.request.id),
            token,
            name: span(line, name),
            line: incoming.buffer.slice_ref(line),
        }
    }

    /// Of a request that we have put together, which names what it asks for in `params`.
    pub fn of_line(line: String) -> Self {
        let buffer = Bytes::from(line);
        let (request, meta) = parse(&buffer);
        let key = if request.method == "resources/read" { "uri" } else { "name" };
        let name = request.params.get(key).expect("it was routed by this");
        Self::new(&Incoming { request: &request, meta: &meta, era: Era::Stateless, buffer: &buffer }, name)
    }

    pub fn id(&self) -> &[u8] {
        &self.line[self.id.clone()]
    }

    pub fn id_text(&self) -> &str {
        str::from_utf8(self.id()).unwrap_or_default()
    }

    pub fn token(&self) -> Option<&[u8]> {
        Some(&self.line[self.token.clone()?])
    }

    pub fn name(&self) -> &str {
        str::from_utf8(&self.line[self.name.clone()]).unwrap_or_default()
    }

    /// Where its name lies in `line`, which is its text.
    pub fn name_in<'a>(&self, line: &'a str) -> &'a str {
        &line[self.name.clone()]
    }

    /// The request read again, with its `_meta`.
    pub fn parse(&self) -> (Request<'_>, Object<'_>) {
        parse(&self.line)
    }
}

/// A line that is known to be a request, with its `_meta`.
pub fn parse(line: &[u8]) -> (Request<'_>, Object<'_>) {
    let Ok((_, Message::Request(request))) = message::parse(line) else { unreachable!("it parsed before") };
    let meta = request.params.object("_meta").unwrap_or_default();
    (request, meta)
}

pub fn progress_token<'a>(meta: &Object<'a>) -> Option<&'a str> {
    meta.get("progressToken").filter(|token| message::is_id(token))
}
