//! What a session does with a line from its client.

use bytes::Bytes;
use serde_json::json;

use super::calls::Verb;
use super::client::{Handshake, LogLevel, Refusal, clipped};
use super::routing::routing_key;
use super::{Session, bridge};
use crate::audit::record::{Outcome, Record};
use crate::control::frame::Kind;
use crate::fault::{Code, Fault, Result};
use crate::mcp::ambiguity;
use crate::mcp::compose::{self, INVALID_REQUEST, METHOD_NOT_FOUND};
use crate::mcp::json::{self, Object};
use crate::mcp::message::{self, Flaw, Message, Request};
use crate::mcp::revision::{self, Era, IMPLEMENTATION, meta};
use crate::mcp::salvage::Remains;
use crate::stream::Chunk;

pub const MAX_BATCH: usize = 1024;

/// A request, with what has been read of it.
pub struct Incoming<'a> {
    pub request: &'a Request<'a>,
    pub meta: &'a Object<'a>,
    pub era: Era,
    /// The buffer that the request is a slice of.
    pub buffer: &'a Bytes,
}

pub fn invalid(message: impl Into<String>) -> Fault {
    Code::InvalidArgument.fault(message, "Correct the request.")
}

/// Whether a request is of the stateless era; an error if it is a flawed one.
pub fn is_stateless(method: &str, meta: &Object) -> Result<bool, Refusal> {
    let missing = |key| invalid(format!("`_meta` has no valid `{key}`")).into();
    match meta.string(meta::VERSION).as_deref() {
        Some(revision::STATELESS)
            if meta.get(meta::CAPABILITIES).is_some_and(|text| text.starts_with('{')) =>
        {
            Ok(true)
        }
        Some(revision::STATELESS) => Err(missing(meta::CAPABILITIES)),
        Some(requested) if !revision::ALL.contains(&requested) => Err(unsupported(requested)),
        _ if method == "server/discover" => Err(missing(meta::VERSION)),
        _ => Ok(false),
    }
}

pub fn batch_rule() -> String {
    format!("only MCP {} has batches, of 1 to {MAX_BATCH} messages", revision::WITH_BATCHES)
}

pub fn unsupported(requested: &str) -> Refusal {
    let data = json!({"supported": revision::ALL, "requested": requested});
    Refusal::Error(compose::error_with(compose::UNSUPPORTED_REVISION, "Unsupported protocol version", data))
}

impl Session {
    pub(super) fn read_client(&mut self, batch: Chunk) {
        match batch {
            Chunk::Overlong { head, tail } => {
                self.unreadable(&Remains::of_ends(&head, &tail), &Flaw::TooLong)
            }
            Chunk::Lines(buffer) => {
                for line in message::lines(&buffer) {
                    match message::batch(line) {
                        Some(items) => self.read_batch(&buffer, &items),
                        None => self.read_message(&buffer, line),
                    }
                }
            }
        }
    }

    fn read_batch(&mut self, buffer: &Bytes, items: &[&str]) {
        let is_allowed =
            self.client.handshake.as_ref().is_some_and(|said| said.revision == revision::WITH_BATCHES);
        if !is_allowed || !(1..=MAX_BATCH).contains(&items.len()) {
            return self.client.respond("null", Err(&compose::error(INVALID_REQUEST, batch_rule())));
        }
        let awaited = |item: &&str| match message::parse(item.as_bytes()) {
            Ok((_, Message::Request(request))) => Some(request.id.to_owned()),
            Ok(_) => None,
            Err(_) => Some(Remains::of_line(item.as_bytes()).request_id().to_owned()),
        };
        self.client.open_batch(items.iter().filter_map(awaited).collect());
        items.iter().for_each(|item| self.read_message(buffer, item.as_bytes()));
    }

    fn read_message(&mut self, buffer: &Bytes, line: &[u8]) {
        let ambiguity =
            self.catalog.is_restricted().then(|| ambiguity::in_message(line)).flatten().map(Flaw::Ambiguous);
        match message::parse(line) {
            Ok((_, Message::Request(request))) => {
                let served = ambiguity.map_or_else(
                    || self.serve(buffer, &request),
                    |flaw| Err(Refusal::Error(flaw.as_error())),
                );
                if let Err(refusal) = served {
                    self.audit_refusal(&request, &refusal);
                    self.client.refuse(request.id, &refusal);
                }
            }
            Ok(_) if ambiguity.is_some() => {
                ambiguity.iter().for_each(|flaw| self.unreadable(&Remains::of_line(line), flaw))
            }
            Ok((line, Message::Notification { method, params })) => {
                match (method.as_ref(), params.get("requestId")) {
                    ("notifications/cancelled", Some(id)) => {
                        self.cancel_call(line, id);
                        self.cancel_listening(id);
                    }
                    ("notifications/roots/list_changed", _) => self.tell_own_processes(Kind::Notify, line),
                    _ => {}
                }
            }
            Ok((line, Message::Response { id, outcome })) => self.read_answer(line, id, outcome),
            Err(flaw) => self.unreadable(&Remains::of_line(line), &flaw),
        }
    }

    /// For a request that has not become a call.
    pub(super) fn audit_refusal(&mut self, request: &Request, refusal: &Refusal) {
        let Some(verb) = Verb::of(&request.method) else { return };
        let code = if let Refusal::Fault(fault) = refusal { fault.code } else { Code::InvalidArgument };
        self.audit_own(request, verb, &request.params, Outcome::Failed(code));
    }

    /// `named` has the `name` that was asked for.
    pub(super) fn audit_own(&mut self, request: &Request, verb: Verb, named: &Object, outcome: Outcome) {
        let client = self.client.name_in(&request.params.object("_meta").unwrap_or_default());
        let (name, now) =
            (named.string("name").map(|name| json::text(clipped(&name)).into()), self.now.into_std());
        self.source.audit.add(Record {
            client,
            server: None,
            method: verb.method(),
            name,
            began: now,
            ended: now,
            outcome,
        });
    }

    fn unreadable(&mut self, remains: &Remains, flaw: &Flaw) {
        let error = flaw.as_error();
        self.client.respond(remains.request_id(), Err(&error));
        // It may have been the answer to a question, for which a server waits.
        if let Some(id) = remains.id.as_ref().filter(|_| remains.has_outcome) {
            let line = compose::response(id, Err(&error));
            self.read_message(&Bytes::new(), line.as_bytes());
        }
    }

    fn serve(&mut self, buffer: &Bytes, request: &Request) -> Result<(), Refusal> {
        let meta = request.params.object("_meta").unwrap_or_default();
        let (id, params, era) = (request.id, &request.params, self.era_of(request, &meta)?);
        let incoming = Incoming { request, meta: &meta, era, buffer };
        match (request.method.as_ref(), era) {
            ("tools/call", _) => {
                if params.get("arguments").is_some_and(|arguments| !arguments.starts_with('{')) {
                    return Err(invalid("`arguments` is no object").into());
                }
                if !(self.catalog.is_searched() && self.call_stand_in(&incoming)) {
                    self.call_tool(&incoming)?;
                }
            }
            ("prompts/get", _) => {
                let target = self.by_name(Verb::Prompt, routing_key(params, "name")?)?;
                self.call(&incoming, Verb::Prompt, target)?;
            }
            ("resources/read", _) => {
                let target = self.by_uri(era, routing_key(params, "uri")?)?;
                self.call(&incoming, Verb::Read, target)?;
            }
            ("completion/complete", _) => {
                let reference = params.object("ref").unwrap_or_default();
                let target = match reference.string("type").as_deref() {
                    Some("ref/prompt") => self.by_name(Verb::Prompt, routing_key(&reference, "name")?)?,
                    _ => self.by_uri(Era::Stateless, routing_key(&reference, "uri")?)?,
                };
                self.call(&incoming, Verb::Complete, target)?;
            }
            ("tools/list" | "prompts/list" | "resources/list" | "resources/templates/list", _) => {
                self.list(&incoming)?
            }
            ("server/discover", Era::Stateless) => {
                let versions = format!(r#""supportedVersions":{}"#, json::text(&revision::ALL));
                let members = bridge::join(&[&versions, &self.self_description(), bridge::NOT_CACHED]);
                self.client.succeed(id, era, &members);
            }
            ("subscriptions/listen", Era::Stateless) => self.listen(request)?,
            ("initialize", Era::Handshake) => self.initialize(request),
            ("ping", Era::Handshake) => self.client.succeed(id, era, ""),
            ("logging/setLevel", Era::Handshake) => self.set_log_level(request)?,
            ("resources/subscribe", Era::Handshake) => self.subscribe(request)?,
            ("resources/unsubscribe", Era::Handshake) => self.unsubscribe(request)?,
            _ => return Err(Refusal::Error(compose::error(METHOD_NOT_FOUND, "Method not found"))),
        }
        Ok(())
    }

    /// Each request has an era of its own: a client may probe with one and settle on the other.
    fn era_of(&self, request: &Request, meta: &Object) -> Result<Era, Refusal> {
        if is_stateless(&request.method, meta)? {
            Ok(Era::Stateless)
        } else if self.client.handshake.is_some()
            || request.method == "initialize"
            || request.method == "ping"
        {
            Ok(Era::Handshake)
        } else {
            let hint = format!("Send `initialize` first, or put `{}` in `_meta`.", meta::VERSION);
            Err(Code::NotInitialized.fault("the request names no revision of MCP", hint).into())
        }
    }

    fn initialize(&mut self, request: &Request) {
        let asked = request.params.string("protocolVersion").unwrap_or_default();
        let known = revision::ALL.into_iter().find(|&known| known == asked && known != revision::STATELESS);
        let revision = known.unwrap_or(revision::LATEST_HANDSHAKE);
        let object = |key| request.params.get(key).filter(|value| value.starts_with('{'));
        self.client.name(object("clientInfo"));
        let capabilities = object("capabilities").unwrap_or("{}").to_owned();
        // Until a level is set, a server may send whatever it logs.
        let introduction =
            bridge::introduction(&capabilities, object("clientInfo").unwrap_or(IMPLEMENTATION), r#""debug""#);
        self.client.handshake = Some(Handshake { revision, capabilities, introduction, log_level: None });
        let members = format!(
            r#""protocolVersion":"{revision}","serverInfo":{IMPLEMENTATION},{}"#,
            self.self_description()
        );
        self.client.succeed(request.id, Era::Handshake, &members);
    }

    fn set_log_level(&mut self, request: &Request) -> Result<()> {
        let level =
            LogLevel::parse(request.params.get("level")).ok_or_else(|| invalid("`level` is no log level"))?;
        self.client.handshake.iter_mut().for_each(|handshake| handshake.log_level = Some(level));
        self.lines.values_mut().for_each(|line| line.send(Kind::WantLogs, 0, ""));
        self.client.succeed(request.id, Era::Handshake, "");
        Ok(())
    }

    pub(super) fn call_tool(&mut self, incoming: &Incoming) -> Result<()> {
        let target = self.by_name(Verb::Tool, routing_key(&incoming.request.params, "name")?)?;
        self.call(incoming, Verb::Tool, target)
    }
}
