//! A session's open HTTP responses, and which of them carries each message.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::mpsc;

use super::meter::Meter;
use crate::gateway::driver::Sink;
use crate::gateway::session::Route;
use crate::mcp::revision::Era;
use crate::stream::BUDGET;

/// How many messages are held for a client that has no stream open. The oldest are dropped first, and a large
/// message is not held at all.
const MAX_BACKLOG: usize = 256;

pub struct Part {
    pub message: Bytes,
    pub is_last: bool,
}

pub struct Exchange {
    /// The ids of the requests that this response answers. The stream of a GET has none.
    pub ids: Vec<String>,
    /// Whether the client accepts an event stream, and so more messages than the reply.
    pub streams: bool,
    pub parts: mpsc::UnboundedSender<Part>,
}

impl Exchange {
    fn answers(&self, id: &[u8]) -> bool {
        self.ids.iter().any(|own| own.as_bytes() == id)
    }
}

#[derive(Default)]
pub struct Exchanges {
    /// Oldest first.
    open: Vec<Exchange>,
    backlog: VecDeque<Bytes>,
    unread: Meter,
    /// Whether the session is reading the body of the newest exchange. An error that names no id belongs to that one.
    pub(super) is_reading: bool,
}

impl Exchanges {
    /// Returns the exchange if one of its ids is in use, since the two replies could not be told apart.
    pub(super) fn open(&mut self, exchange: Exchange) -> Result<(), Exchange> {
        if self.open.iter().any(|other| exchange.ids.iter().any(|id| other.answers(id.as_bytes()))) {
            return Err(exchange);
        }
        if exchange.ids.is_empty() {
            self.open.retain(|other| !other.ids.is_empty());
            for message in self.backlog.drain(..) {
                let _ = exchange.parts.send(Part { message, is_last: false });
            }
        }
        self.open.push(exchange);
        Ok(())
    }

    /// Drops the responses whose clients have hung up, and returns the ids of the requests that this cancels.
    ///
    /// Hanging up is how a stateless client cancels. In the handshake era the request goes on.
    pub(super) fn drop_disconnected(&mut self, era: Era) -> Vec<String> {
        let is_over =
            |one: &mut Exchange| one.parts.is_closed() && (era == Era::Stateless || one.ids.is_empty());
        self.open.extract_if(.., is_over).flat_map(|exchange| exchange.ids).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// An empty `message` ends the response without a reply.
    fn close(&mut self, id: &[u8], message: Bytes) {
        if let Some(at) =
            self.open.iter().rposition(|one| one.answers(id) || self.is_reading && id == b"null")
        {
            let exchange = self.open.remove(at);
            self.is_reading &= at < self.open.len();
            if !message.is_empty() {
                let _ = exchange.parts.send(Part { message, is_last: true });
            }
        }
    }
}

impl Sink for Exchanges {
    const USES_PIPES: bool = false;

    fn is_full(&self) -> bool {
        self.unread.held() >= BUDGET
    }

    fn send(&mut self, route: Route, write: impl FnOnce(&mut Vec<u8>)) {
        let mut message = Vec::new();
        write(&mut message);
        let message = self.unread.count(message).into_bytes();
        let streams = || self.open.iter().rev().filter(|one| one.streams && !one.parts.is_closed());
        let newest_post = || streams().find(|one| !one.ids.is_empty());
        let get_stream = || streams().find(|one| one.ids.is_empty());
        let carrier = match route {
            Route::Reply(id) => return self.close(id, message),
            Route::About(id) => self.open.iter().find(|one| one.streams && one.answers(id)),
            Route::AnyRequest => newest_post().or_else(get_stream),
            Route::NoRequest => get_stream().or_else(newest_post),
        };
        match (carrier, route) {
            (Some(carrier), _) => drop(carrier.parts.send(Part { message, is_last: false })),
            (None, Route::About(_)) => {}
            (None, _) if message.len() > BUDGET / MAX_BACKLOG / 4 => {}
            (None, _) => {
                self.backlog.drain(..self.backlog.len().saturating_sub(MAX_BACKLOG - 1));
                self.backlog.push_back(message);
            }
        }
    }
}
