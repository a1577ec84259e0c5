//! The client as its session knows it: what it said of itself, and how to write to it.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::bridge;
use super::http::Exchanges;
use crate::fault::Fault;
use crate::io::Writer;
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::revision::{Era, meta};
use crate::stream::{BUDGET, SMALL};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

impl LogLevel {
    pub fn parse(value: Option<&str>) -> Option<Self> {
        serde_json::from_str(value?).ok()
    }
}

/// What a client of the handshake era says once, and one of the stateless era in every request.
pub struct Handshake {
    pub revision: &'static str,
    pub capabilities: String,
    /// The same, as members for the `_meta` of a request to a stateless server.
    pub introduction: String,
    pub log_level: Option<LogLevel>,
}

/// Why a request is not served.
pub enum Refusal {
    Fault(Fault),
    /// An error that the specification prescribes, or a server's own.
    Error(String),
}

impl Refusal {
    pub fn as_error(&self) -> String {
        match self {
            Self::Fault(fault) => compose::fault_as_error(fault),
            Self::Error(error) => error.clone(),
        }
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// A JSON-RPC batch, which is answered as a whole.
struct Batch {
    unanswered: Vec<String>,
    replies: Vec<u8>,
}

pub enum Sink {
    Pipe(Writer),
    Http(Exchanges),
    Closed,
}

/// What a message belongs to. Over HTTP that decides which response carries it.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    /// It ends the request with this id.
    Reply(&'a [u8]),
    About(&'a [u8]),
    /// One of the requests that are open, but there is no telling which.
    Current,
    /// No request.
    Standing,
}

pub struct Client {
    pub sink: Sink,
    batches: Vec<Batch>,
    pub handshake: Option<Handshake>,
    /// The `clientInfo` that was seen last, and the name in it as JSON.
    known_as: (String, Arc<str>),
}

impl Client {
    pub fn new(sink: Sink) -> Self {
        Self { sink, batches: Vec::new(), handshake: None, known_as: (String::new(), "null".into()) }
    }

    /// What it calls itself, as JSON. `info` is what it says now, if anything.
    pub fn name(&mut self, info: Option<&str>) -> Arc<str> {
        if let Some(info) = info.filter(|info| *info != self.known_as.0) {
            let name = Object::parse(info).and_then(|info| info.string("name"));
            self.known_as = (info.to_owned(), json::text(&name.as_deref().map(clipped)).into());
        }
        self.known_as.1.clone()
    }

    /// A stateless request that names nobody is not from whoever sent the one before.
    pub fn name_in(&mut self, meta: &Object) -> Arc<str> {
        self.name(meta.get(meta::CLIENT).or(self.handshake.is_none().then_some("{}")))
    }

    pub fn open_batch(&mut self, ids: Vec<String>) {
        self.batches.extend((!ids.is_empty()).then_some(Batch { unanswered: ids, replies: Vec::new() }));
    }

    /// Answers the request `id` with what `write` appends.
    pub fn respond_with(&mut self, id: &[u8], write: impl FnOnce(&mut Vec<u8>)) {
        let position = |batch: &Batch| batch.unanswered.iter().position(|waiting| waiting.as_bytes() == id);
        let Some((at, index)) =
            self.batches.iter().enumerate().find_map(|(at, batch)| Some((at, position(batch)?)))
        else {
            return self.write_line(Route::Reply(id), write);
        };
        let Batch { unanswered, replies } = &mut self.batches[at];
        unanswered.swap_remove(index);
        let before = replies.len();
        write(replies);
        if replies.len() > before {
            replies.insert(before, if before == 0 { b'[' } else { b',' });
        }
        if unanswered.is_empty() {
            let replies = self.batches.remove(at).replies;
            self.write_line(Route::Reply(id), |out| {
                out.extend(replies.iter().chain(replies.first().map(|_| &b']')))
            });
        }
    }

    fn write_line(&mut self, route: Route, write: impl FnOnce(&mut Vec<u8>)) {
        let out = match &mut self.sink {
            Sink::Pipe(writer) => writer.batch(),
            Sink::Http(exchanges) => return exchanges.send(route, write),
            Sink::Closed => return,
        };
        let before = out.len();
        write(out);
        if out.len() > before {
            out.push(b'\n');
        }
    }

    /// The request `id` was cancelled, so a batch must not wait for it.
    pub fn never_respond(&mut self, id: &[u8]) {
        self.respond_with(id, |_| {});
    }

    pub fn respond(&mut self, id: &str, outcome: Result<&str, &str>) {
        self.respond_with(id.as_bytes(), |out| {
            out.extend_from_slice(compose::response(id, outcome).as_bytes())
        });
    }

    /// Answers with a result of our own, made of `members`.
    pub fn succeed(&mut self, id: &str, era: Era, members: &str) {
        if self.has_room_for(members.len()) {
            self.respond(id, Ok(&bridge::own_result(era, members)));
        } else {
            self.reject(id, &Fault::unread("chatloop-tools", BUDGET));
        }
    }

    pub fn reject(&mut self, id: &str, fault: &Fault) {
        self.respond(id, Err(&compose::fault_as_error(fault)));
    }

    pub fn refuse(&mut self, id: &str, refusal: &Refusal) {
        self.respond(id, Err(&refusal.as_error()));
    }

    pub fn fail_tool(&mut self, id: &str, era: Era, fault: &Fault) {
        self.respond(id, Ok(&bridge::own_result(era, &compose::fault_as_result(fault))));
    }

    /// Sends a request or a notification that must arrive.
    pub fn send(&mut self, line: &str) {
        self.write_line(Route::Current, |out| out.extend_from_slice(line.as_bytes()));
    }

    /// As [`Self::send`], for what no request has caused.
    pub fn announce(&mut self, line: &str) {
        self.write_line(Route::Standing, |out| out.extend_from_slice(line.as_bytes()));
    }

    /// Sends a notification that a client which is far behind can do without.
    pub fn notify_with(&mut self, route: Route, write: impl FnOnce(&mut Vec<u8>)) {
        if !self.is_behind() {
            self.write_line(route, write);
        }
    }

    pub fn notify(&mut self, route: Route, line: &str) {
        self.notify_with(route, |out| out.extend_from_slice(line.as_bytes()));
    }

    fn is_behind(&self) -> bool {
        match &self.sink {
            Sink::Pipe(writer) => writer.is_full(),
            Sink::Http(exchanges) => exchanges.is_full(),
            Sink::Closed => false,
        }
    }

    pub fn has_room_for(&self, len: usize) -> bool {
        (len <= SMALL || !self.is_behind())
            && self.batches.iter().map(|batch| batch.replies.len()).sum::<usize>() < BUDGET
    }

    pub fn should_disconnect(&self) -> bool {
        matches!(&self.sink, Sink::Pipe(writer) if writer.should_disconnect())
    }

    pub fn flush(&mut self) {
        if let Sink::Pipe(writer) = &mut self.sink {
            writer.flush();
        }
    }

    /// What is written afterwards goes nowhere.
    pub async fn close(&mut self, time_limit: Duration) {
        if let Sink::Pipe(writer) = std::mem::replace(&mut self.sink, Sink::Closed) {
            writer.close(time_limit).await;
        }
    }
}

/// A name that a client has made up, at a length that is fit for a log.
pub fn clipped(name: &str) -> &str {
    &name[..name.floor_char_boundary(128)]
}
