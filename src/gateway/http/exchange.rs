//! A session's open HTTP responses, and which of them carries each message. No I/O.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::mpsc;

use super::meter::Meter;
use crate::gateway::client::Route;
use crate::stream::BUDGET;

/// How many messages wait for a client that has no stream open. The oldest give way, and large ones do not wait.
const MAX_BACKLOG: usize = 256;

pub struct Part {
    pub message: Bytes,
    pub is_last: bool,
}

pub struct Exchange {
    /// Of the requests that it answers. The stream of a GET has none.
    pub ids: Vec<String>,
    /// Whether its client accepts more than the reply.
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
    /// The body of the newest is being read, so a refusal that names no id is for that.
    pub(super) is_reading: bool,
}

impl Exchanges {
    /// Gives it back if one of its ids is in use, since the two replies could not be told apart.
    pub(super) fn open(&mut self, exchange: Exchange) -> Result<(), Exchange> {
        if self.open.iter().any(|other| exchange.ids.iter().any(|id| other.answers(id.as_bytes()))) {
            return Err(exchange);
        }
        if exchange.ids.is_empty() {
            self.open.retain(|other| !other.ids.is_empty());
            self.backlog
                .drain(..)
                .for_each(|message| drop(exchange.parts.send(Part { message, is_last: false })));
        }
        self.open.push(exchange);
        Ok(())
    }

    /// The ids of the requests whose clients have hung up. With `forget`, no reply to those will come.
    pub(super) fn deserted(&mut self, forget: bool) -> Vec<String> {
        let gone = self.open.extract_if(.., |one| one.parts.is_closed() && (forget || one.ids.is_empty()));
        gone.flat_map(|exchange| exchange.ids).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.unread.held() >= BUDGET
    }

    pub fn send(&mut self, route: Route, write: impl FnOnce(&mut Vec<u8>)) {
        let mut message = Vec::new();
        write(&mut message);
        let message = self.unread.count(message).into_bytes();
        let newest = |is_standing: bool| {
            let mut streams = self.open.iter().rev().filter(|one| one.streams && !one.parts.is_closed());
            streams.find(|one| one.ids.is_empty() == is_standing)
        };
        let carrier = match route {
            Route::Reply(id) => return self.close(id, message),
            Route::About(id) => self.open.iter().find(|one| one.streams && one.answers(id)),
            Route::Current => newest(false).or_else(|| newest(true)),
            Route::Standing => newest(true).or_else(|| newest(false)),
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
