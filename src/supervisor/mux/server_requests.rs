//! The requests of a server that its clients have yet to answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::output::{ClientId, Output};
use super::server::{self, Server};
use crate::control::frame::{Frame, ID, Kind};
use crate::mcp::message::Request;
use crate::mcp::splice::Splice;

const MAX_OPEN: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
struct ServerRequest {
    client: ClientId,
    /// The server's id for the request, as JSON.
    id: String,
    is_for_roots: bool,
}

/// By the numbers that the clients know.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ServerRequests(BTreeMap<u64, ServerRequest>);

impl ServerRequests {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Passes a request on to `client`, or else refuses it.
    pub fn send(&mut self, out: &mut impl Output, server: &mut Server, client: ClientId, request: &Request) {
        let Request { id, method, line, .. } = request;
        let number = server.calls.next_id();
        if self.0.len() >= MAX_OPEN {
            return server.refuse(out, id, "too many questions are open");
        }
        let is_full = out.is_client_full(client);
        let Some(buffer) = out.client_buffer(client).filter(|_| !is_full) else {
            return server.refuse(out, id, "the client has gone or is not reading");
        };
        Kind::ServerRequest.write_spliced(buffer, number, Splice::new(line).cut(id, ID));
        self.0.insert(
            number,
            ServerRequest { client, id: (*id).to_owned(), is_for_roots: method == "roots/list" },
        );
    }

    /// Passes on an `Answer` frame, if its request went to `client`. Returns whether it has given the server roots.
    pub fn answer(&mut self, out: &mut impl Output, client: ClientId, frame: &Frame) -> bool {
        let mut answered =
            self.0.extract_if(frame.number..=frame.number, |_, request| request.client == client);
        let Some((_, request)) = answered.next() else { return false };
        server::forward(out, frame, &request.id);
        request.is_for_roots
    }

    /// Passes on the server's cancellation `line` of its request `id`, which is a slice of `line`.
    pub fn withdraw(&mut self, out: &mut impl Output, line: &str, id: &str) {
        if let Some((number, request)) = self.0.extract_if(.., |_, request| request.id == id).next()
            && let Some(buffer) = out.client_buffer(request.client)
        {
            Kind::Withdrawn.write_spliced(buffer, number, Splice::new(line).cut(id, ID));
        }
    }

    pub fn refuse_for(&mut self, out: &mut impl Output, server: &mut Server, client: ClientId, why: &str) {
        for (_, request) in self.0.extract_if(.., |_, request| request.client == client) {
            server.refuse(out, &request.id, why);
        }
    }
}
