//! The requests that a process has yet to answer, and the audit of those that are calls.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use super::output::Output;
use super::step::Step;
use crate::audit::record::{Outcome, Record};
use crate::audit::trace::Trace;
use crate::mcp::id::Id;
use crate::mcp::json::{self, Object};
use crate::mcp::message::{self, Message, Request};
use crate::mcp::salvage::Remains;
use crate::server_id::ServerId;

/// Further requests are passed on, but get no audit record, and no error if the process ends.
const MAX_OPEN: usize = 1 << 16;
/// A longer name of a client, tool or prompt is left out of the audit log.
const MAX_NAME: usize = 256;

/// Who gets the reply to a request.
pub enum Waiter {
    /// The client, for a request that is no step.
    Client(Option<Call>),
    /// The client, for a step. Its answer is recorded if the process was fresh when it was sent.
    Step {
        is_fresh: bool,
    },
    Replay,
    /// The recorder, which has asked for this list again.
    Recorder(Box<Step>),
}

/// A request of a kind that the audit log knows.
pub struct Call {
    method: &'static str,
    name: Option<Arc<str>>,
    began: Instant,
    trace: Option<Box<Trace>>,
}

impl Call {
    pub fn of(out: &impl Output, request: &Request, began: Instant) -> Option<Self> {
        let method = ["tools/call", "prompts/get", "resources/read", "completion/complete"]
            .into_iter()
            .find(|it| request.method == *it)?;
        let name = request.params.get("name").filter(|name| name.len() <= MAX_NAME && name.starts_with('"'));
        let trace = out.trace_ids().and_then(|ids| Trace::begin(ids, request, None));
        Some(Self { method, name: name.map(Into::into), began, trace })
    }
}

pub struct Calls {
    server: ServerId,
    /// The name that the client gives itself, as JSON.
    client: Arc<str>,
    open: FxHashMap<Id, Waiter>,
}

impl Calls {
    pub fn new(server: ServerId) -> Self {
        Self { server, client: "null".into(), open: FxHashMap::default() }
    }

    pub fn set_client(&mut self, name: Option<&str>) {
        if let Some(name) = name.filter(|name| name.len() <= MAX_NAME) {
            self.client = json::text(name).into();
        }
    }

    pub fn client_name(&self) -> Option<String> {
        json::string(&self.client).map(String::from)
    }

    pub fn open(&mut self, id: Id, waiter: Waiter) {
        if self.open.len() < MAX_OPEN {
            self.open.insert(id, waiter);
        }
    }

    pub fn close(&mut self, id: &Id) -> Option<Waiter> {
        self.open.remove(id)
    }

    /// As [`Self::close`], but only for a request that the client waits for.
    pub fn cancel(&mut self, id: &Id) -> Option<Waiter> {
        self.open.get(id).is_some_and(Waiter::is_client).then(|| self.close(id))?
    }

    /// Closes every request, and returns those that the client waits for.
    pub fn drain(&mut self) -> Vec<(Id, Waiter)> {
        self.open.drain().filter(|(_, waiter)| waiter.is_client()).collect()
    }

    /// Whether `id` is of a step, which the client or the replay has sent.
    pub fn is_step(&self, id: &Id) -> bool {
        matches!(self.open.get(id), Some(Waiter::Step { .. } | Waiter::Replay))
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn is_client_waiting(&self) -> bool {
        self.open.values().any(Waiter::is_client)
    }

    pub fn audit(&self, out: &mut impl Output, ended: Instant, waiter: Waiter, outcome: Outcome) {
        if let Waiter::Client(Some(Call { method, name, began, trace })) = waiter {
            let (client, server) = (self.client.clone(), Some(self.server.clone()));
            out.audit(Record { client, server, method, name, began, ended, outcome, trace });
        }
    }
}

impl Waiter {
    fn is_client(&self) -> bool {
        matches!(self, Self::Client(_) | Self::Step { .. })
    }
}

/// How a call has ended, by the server's reply. Only a result that may have failed is parsed.
pub fn outcome_of(reply: Result<&str, &str>) -> Outcome {
    static SIGN: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""isError""#));
    let has_failed = |result: &str| {
        let is_true = |at| json::first_of_value(&result.as_bytes()[at + SIGN.needle().len()..]) == Some(b't');
        SIGN.find_iter(result.as_bytes()).any(is_true)
            && Object::parse(result).is_some_and(|result| result.get("isError") == Some("true"))
    };
    match reply {
        Ok(result) if has_failed(result) => Outcome::Error(None),
        Ok(_) => Outcome::Ok,
        Err(error) => Outcome::Error(Object::parse(error).and_then(|error| error.code())),
    }
}

/// The messages of a line, which may be a batch, as far as they parse.
fn messages_in(line: &[u8]) -> impl Iterator<Item = Message<'_>> {
    let line = message::trimmed(line);
    let items =
        message::batch(line).map_or(vec![line], |items| items.into_iter().map(str::as_bytes).collect());
    items.into_iter().filter_map(|item| Some(message::parse(item).ok()?.1))
}

/// The requests of a line, which may be a batch or flawed.
pub fn requests_in(out: &impl Output, line: &[u8], since: Instant) -> Vec<(Id, Waiter)> {
    let mut requests = Vec::from_iter(messages_in(line).filter_map(move |message| match message {
        Message::Request(request) => {
            Some((Id::of(request.id), Waiter::Client(Call::of(out, &request, since))))
        }
        _ => None,
    }));
    if requests.is_empty()
        && let Remains { id: Some(id), has_method: true, .. } = Remains::of_line(message::trimmed(line))
    {
        requests.push((Id::of(&id), Waiter::Client(None)));
    }
    requests
}

/// The ids that a batch or a flawed line answers.
pub fn replies_in(line: &[u8]) -> Vec<(String, Outcome)> {
    let parsed = messages_in(line).filter_map(|message| match message {
        Message::Response { id, outcome, .. } => Some((id.to_owned(), outcome_of(outcome))),
        _ => None,
    });
    let remains = Remains::of_line(message::trimmed(line));
    parsed.chain(remains.id.filter(|_| remains.has_outcome).map(|id| (id, Outcome::Error(None)))).collect()
}
