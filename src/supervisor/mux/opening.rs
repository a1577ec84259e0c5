//! The handshake of a process that windows share. The server hears the first window's, and every window gets the
//! server's answer. Every window also gets the roots that the server has been given, and leaves if it has others.

use serde::{Deserialize, Serialize};

use super::calls::Requester;
use super::client;
use super::output::{ClientId, Output};
use super::server::{self, Server};
use crate::control::frame::{Frame, ID, Kind};
use crate::mcp::json::{self, Object};
use crate::mcp::splice::Splice;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Opening {
    /// Each window that waits for the answer, with its own number for its request.
    waiting: Vec<(ClientId, u64)>,
    answer: Option<String>,
    is_initialized: bool,
    /// The latest result of `roots/list`.
    roots: Option<String>,
}

impl Opening {
    /// Takes an `Initialize` or an `Initialized` frame.
    pub fn on_frame(&mut self, out: &mut impl Output, server: &mut Server, client: ClientId, frame: &Frame) {
        match (frame.kind, &self.answer) {
            (Kind::Initialize, Some(answer)) => {
                self.roots.iter().for_each(|roots| client::send(out, client, Kind::Roots, 0, roots));
                reply(out, client, frame.number, answer);
            }
            (Kind::Initialize, None) => {
                if self.waiting.is_empty() {
                    server::forward(out, frame, &server.calls.open(Requester::Opening).to_string());
                }
                self.waiting.push((client, frame.number));
            }
            _ if self.is_initialized => {}
            _ => {
                self.is_initialized = true;
                server::forward(out, frame, "");
            }
        }
    }

    /// One window has answered `roots/list` with this `response`.
    pub fn on_roots(
        &mut self,
        out: &mut impl Output,
        others: impl Iterator<Item = ClientId>,
        response: &str,
    ) {
        let Some(roots) = Object::parse(response).and_then(|response| response.get("result")) else { return };
        if self.roots.replace(roots.into()).is_none_or(|earlier| !json::is_same(&earlier, roots)) {
            others.for_each(|client| client::send(out, client, Kind::Roots, 0, roots));
        }
    }

    /// A window may change the roots of the server only if it is alone.
    pub fn on_roots_changed(&self, out: &mut impl Output, client: ClientId, is_alone: bool, frame: &Frame) {
        match self.roots.as_ref().filter(|_| !is_alone) {
            Some(roots) => client::send(out, client, Kind::Roots, 0, roots),
            None => server::forward(out, frame, ""),
        }
    }

    /// After an error, the next window's request goes to the server again.
    pub fn on_reply(&mut self, out: &mut impl Output, line: &str, is_error: bool) {
        for (client, number) in self.waiting.drain(..) {
            reply(out, client, number, line);
        }
        self.answer = (!is_error).then(|| line.to_owned());
    }
}

fn reply(out: &mut impl Output, client: ClientId, number: u64, line: &str) {
    let id = Object::parse(line).and_then(|reply| reply.get("id")).expect("it was matched by its id");
    if let Some(buffer) = out.client_buffer(client) {
        Kind::Reply.write_spliced(buffer, number, Splice::new(line).cut(id, ID));
    }
}
