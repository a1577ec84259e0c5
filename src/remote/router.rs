//! Routes the server's messages. A reply goes to the request that awaits it, on whichever stream it arrives.
//! Every other message goes to the supervisor.

use std::cell::RefCell;
use std::collections::HashMap;

use tokio::sync::oneshot;

use super::events::Events;
use super::legacy::ENDPOINT_EVENT;
use crate::io::Writer;
use crate::mcp::message::{self, Message};
use crate::mcp::salvage::Remains;
use crate::mcp::{compose, json};
use crate::stderr::log;

/// A request id as a map key, without quotes: some servers return a numeric id as a string.
pub fn id_key(id: &str) -> String {
    id.trim_matches('"').to_owned()
}

pub struct Router {
    supervisor: RefCell<Writer>,
    /// The requests that await a reply, by [`id_key`].
    waiters: RefCell<HashMap<String, oneshot::Sender<String>>>,
}

impl Router {
    pub fn new(supervisor: Writer) -> Self {
        Self { supervisor: supervisor.into(), waiters: RefCell::default() }
    }

    pub fn send_to_supervisor(&self, line: &str) {
        let mut supervisor = self.supervisor.borrow_mut();
        supervisor.line(line);
        supervisor.flush();
    }

    /// Makes the supervisor compare the server's tools with its snapshot again. Call after a time without
    /// contact, in which a notification may have been missed.
    pub fn suggest_relisting(&self) {
        self.send_to_supervisor(&compose::notification("notifications/tools/list_changed", "{}"));
    }

    /// Call before the request is sent: its reply may arrive on a stream that is already open.
    pub fn expect_reply(&self, id: &str) -> oneshot::Receiver<String> {
        let (waiter, reply) = oneshot::channel();
        self.waiters.borrow_mut().insert(id_key(id), waiter);
        reply
    }

    pub fn forget(&self, id: &str) {
        self.waiters.borrow_mut().remove(&id_key(id));
    }

    /// Routes one message from the server, or each message of a batch. Returns the error of a reply that has no
    /// request's id, as a server sends when it turns a request away unread.
    pub fn route(&self, text: &str) -> Option<String> {
        let joined = json::joined(text.as_bytes());
        let text = joined.as_deref().unwrap_or(text).trim();
        if text.starts_with('[')
            && let Some(batch) = json::array(text)
        {
            for item in batch.into_iter().filter(|item| item.starts_with('{')) {
                self.route(item);
            }
            return None;
        }
        let mut error = None;
        let id = match message::parse(text.as_bytes()) {
            Ok((_, Message::Response { id, outcome, .. })) => {
                // A number is the id of a request that has been cancelled.
                error = outcome.err().filter(|_| id_key(id).parse::<u64>().is_err());
                Some(id.to_owned())
            }
            Ok(_) => {
                self.send_to_supervisor(text);
                return None;
            }
            Err(flaw) => {
                log(format!("the server sent a message that {flaw}"));
                // A malformed reply still goes to its waiter, so that the supervisor fails the call.
                let remains = Remains::of_line(text.as_bytes());
                if remains.has_outcome { remains.id } else { None }
            }
        };
        let Some(waiter) = id.and_then(|id| self.waiters.borrow_mut().remove(&id_key(&id))) else {
            return error.map(json::on_one_line);
        };
        let _ = waiter.send(text.replace('\n', " "));
        None
    }

    /// Routes the messages of an event stream until the stream ends.
    pub async fn route_stream(&self, events: &mut Events) {
        while let Some((kind, data)) = events.next().await {
            if kind == "message" {
                self.route(&data);
            }
        }
    }

    /// As [`Self::route_stream`], for the response to a POST. Stops where no reply can follow: at an error
    /// that [`Self::route`] returns, or where the server opens a session of the legacy transport.
    pub async fn route_response(&self, events: &mut Events) -> Option<String> {
        while let Some((kind, data)) = events.next().await.filter(|(kind, _)| kind != ENDPOINT_EVENT) {
            if kind == "message"
                && let Some(error) = self.route(&data)
            {
                return Some(error);
            }
        }
        None
    }
}
