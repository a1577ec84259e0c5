//! Routes the server's messages. A reply goes to the request that awaits it, on whichever stream it arrives.
//! Every other message goes to the supervisor.

use std::cell::RefCell;
use std::collections::HashMap;

use tokio::sync::oneshot;

use super::events::Events;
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

    /// Routes one message from the server, or each message of a batch.
    pub fn route(&self, text: &str) {
        let joined = json::joined(text.as_bytes());
        let text = joined.as_deref().unwrap_or(text).trim();
        if text.starts_with('[')
            && let Some(batch) = json::array(text)
        {
            for item in batch.into_iter().filter(|item| item.starts_with('{')) {
                self.route(item);
            }
            return;
        }
        let id = match message::parse(text.as_bytes()) {
            Ok((_, Message::Response { id, .. })) => Some(id.to_owned()),
            Ok(_) => return self.send_to_supervisor(text),
            Err(flaw) => {
                log(format!("the server sent a message that {flaw}"));
                // A malformed reply still goes to its waiter, so that the supervisor fails the call.
                let remains = Remains::of_line(text.as_bytes());
                if remains.has_outcome { remains.id } else { None }
            }
        };
        if let Some(waiter) = id.and_then(|id| self.waiters.borrow_mut().remove(&id_key(&id))) {
            let _ = waiter.send(text.replace('\n', " "));
        }
    }

    /// Routes the messages of an event stream until the stream ends.
    pub async fn route_stream(&self, events: &mut Events) {
        while let Some((kind, data)) = events.next().await {
            if kind == "message" {
                self.route(&data);
            }
        }
    }
}
