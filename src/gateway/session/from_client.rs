//! Dispatches the messages of a client: answers what the gateway can answer itself, and opens a call for the rest.

use bytes::Bytes;

use super::audience::Audience;
use super::call::{Method, Target};
use super::calls::Calls;
use super::catalog_view::List;
use super::client::{LogLevel, clipped};
use super::context::Context;
use super::output::{Output, ResourceQuery};
use super::request::{self, Incoming};
use super::router::Router;
use super::server_requests::{self, PendingRequest};
use super::subscriptions::Subscriptions;
use super::validation::{self, MAX_BATCH, Refusal, invalid, routing_key};
use super::{
    confirmation, input_rounds, introduction, own_tools, parking, request_state, search, task_list,
    task_routing, translation,
};
use crate::audit::record::{Outcome, Record};
use crate::config::profile::CALL_TOOL;
use crate::control::frame::Kind;
use crate::fault::{Code, Result};
use crate::mcp::ambiguity;
use crate::mcp::compose::{self, INVALID_REQUEST, METHOD_NOT_FOUND};
use crate::mcp::json::{self, Object};
use crate::mcp::message::{self, Flaw, Message, Request};
use crate::mcp::revision::{self, Era, meta};
use crate::mcp::salvage::Remains;
use crate::stream::Chunk;

/// Handles the messages of one read from the client.
pub struct FromClient<'a, O> {
    pub cx: Context<'a, O>,
    pub calls: &'a mut Calls,
    pub subscriptions: &'a mut Subscriptions,
}

impl<'a, O: Output> FromClient<'a, O> {
    pub fn on_chunk(&mut self, chunk: Chunk) {
        match chunk {
            Chunk::Overlong { head, tail } => {
                self.on_unreadable(&Remains::of_ends(&head, &tail), &Flaw::TooLong)
            }
            Chunk::Lines(buffer) => {
                for line in message::lines(&buffer) {
                    match message::batch(line) {
                        Some(items) => self.on_batch(&buffer, &items),
                        None => self.on_message(&buffer, line),
                    }
                }
            }
        }
    }

    fn on_batch(&mut self, buffer: &Bytes, items: &[&str]) {
        let is_allowed = self.cx.client.handshake().is_some_and(|it| it.revision == revision::WITH_BATCHES);
        if !is_allowed || !(1..=MAX_BATCH).contains(&items.len()) {
            let error = compose::error(INVALID_REQUEST, validation::batch_rule());
            return self.cx.client.respond(self.cx.out, "null", Err(&error));
        }
        let reply_id = |item: &&str| match message::parse(item.as_bytes()) {
            Ok((_, Message::Request(request))) => Some(request.id.to_owned()),
            Ok(_) => None,
            Err(_) => Some(Remains::of_line(item.as_bytes()).request_id().to_owned()),
        };
        self.cx.client.open_batch(items.iter().filter_map(reply_id).collect());
        for item in items {
            self.on_message(buffer, item.as_bytes());
        }
    }

    fn on_message(&mut self, buffer: &Bytes, line: &[u8]) {
        // Under a profile's rules, a server must not be able to read a message otherwise than the gateway does.
        let ambiguity = self.cx.view.catalog().is_restricted().then(|| ambiguity::in_message(line)).flatten();
        match (message::parse(line), ambiguity.map(Flaw::Ambiguous)) {
            (Ok((_, Message::Request(request))), Some(flaw)) => {
                self.refuse(&request, Refusal::Error(flaw.as_error()))
            }
            (Ok((_, Message::Request(request))), None) => {
                if let Err(refusal) = self.on_request(buffer, &request) {
                    self.refuse(&request, refusal);
                }
            }
            (Err(flaw), _) | (_, Some(flaw)) => self.on_unreadable(&Remains::of_line(line), &flaw),
            (Ok((line, Message::Notification { method, params })), None) => {
                self.on_notification(line, &method, &params)
            }
            (Ok((line, Message::Response { id, outcome, .. })), None) => self.on_response(line, id, outcome),
        }
    }

    fn on_unreadable(&mut self, remains: &Remains, flaw: &Flaw) {
        let error = flaw.as_error();
        self.cx.client.respond(self.cx.out, remains.request_id(), Err(&error));
        // The message may have been a response, for which a server waits.
        if let Some(id) = remains.id.as_ref().filter(|_| remains.has_outcome) {
            self.on_message(&Bytes::new(), compose::response(id, Err(&error)).as_bytes());
        }
    }

    fn on_notification(&mut self, line: &str, method: &str, params: &Object) {
        let cx = &mut self.cx;
        match (method, params.get("requestId")) {
            ("notifications/cancelled", Some(request_id)) => {
                self.calls.cancel(cx, line, request_id);
                self.subscriptions.cancel_listener(cx, request_id);
            }
            (compose::ROOTS_CHANGED, _) => {
                for server in cx.upstreams.servers() {
                    if cx.is_private(server) {
                        cx.out.send_frame(server, Kind::Notify, 0, line);
                    }
                }
            }
            _ => {}
        }
    }

    fn on_response(&mut self, line: &str, id: &str, outcome: Result<&str, &str>) {
        let cx = &mut self.cx;
        match cx.server_requests.take(id) {
            Some(PendingRequest::Relayed { server, number }) => {
                self.calls.restart_timeouts(&server, cx.now);
                let inward = task_routing::inward_response(cx, line);
                server_requests::forward_answer(cx.out, &server, number, inward.as_deref().unwrap_or(line));
            }
            Some(PendingRequest::Input { call, key }) => {
                input_rounds::on_answer(self.calls, cx, call, &key, outcome)
            }
            Some(PendingRequest::Confirmation { call }) => {
                confirmation::on_answer(self.calls, cx, call, outcome.ok())
            }
            None => {}
        }
    }

    fn on_request(&mut self, buffer: &Bytes, request: &Request) -> Result<(), Refusal> {
        let Request { id, params, .. } = request;
        let meta = params.object("_meta").unwrap_or_default();
        let era = self.era_of(request, &meta)?;
        let incoming = &Incoming { request, meta: &meta, era, buffer };
        match (request.method.as_ref(), era) {
            ("tools/call", _) => self.on_tool_call(incoming)?,
            ("prompts/get", _) => {
                let target = self.router().route_name(Method::GetPrompt, params)?;
                self.start_call(incoming, Method::GetPrompt, target)?;
            }
            ("resources/read", _) => {
                let target = self.router().route_uri(era, params)?;
                self.start_call(incoming, Method::ReadResource, target)?;
            }
            ("completion/complete", _) => {
                let reference = params.object("ref").unwrap_or_default();
                let target = match reference.string("type").as_deref() {
                    Some("ref/prompt") => self.router().route_name(Method::GetPrompt, &reference)?,
                    _ => self.router().route_uri(Era::Stateless, &reference)?,
                };
                self.start_call(incoming, Method::Complete, target)?;
            }
            ("tasks/get" | "tasks/cancel", _)
            | ("tasks/result", Era::Handshake)
            | ("tasks/update", Era::Stateless) => {
                let target = self.router().route_task(incoming)?;
                self.start_call(incoming, Method::parse(&request.method).expect("it is forwarded"), target)?;
            }
            ("tasks/list", Era::Handshake) => {
                self.router().reload_catalog();
                task_list::begin(self.calls, &mut self.cx, id)?;
            }
            ("tools/list", _) => self.list(incoming, List::Tools)?,
            ("prompts/list", _) => self.list(incoming, List::Prompts)?,
            ("resources/list" | "resources/templates/list", _) => self.list(incoming, List::Resources)?,
            ("server/discover", Era::Stateless) => {
                let versions = format!(r#""supportedVersions":{}"#, json::text(&revision::ALL));
                let description = self.description(incoming, revision::STATELESS);
                self.succeed(
                    incoming,
                    &translation::join(&[&versions, &description, translation::NOT_CACHED]),
                );
            }
            ("subscriptions/listen", Era::Stateless) => self.listen(request)?,
            ("initialize", Era::Handshake) => {
                let revision = self.cx.client.initialize(params);
                let description = self.description(incoming, revision);
                let server_info = &self.cx.client.server_info;
                let members =
                    format!(r#""protocolVersion":"{revision}","serverInfo":{server_info},{description}"#);
                self.succeed(incoming, &members);
            }
            ("ping", Era::Handshake) => self.succeed(incoming, ""),
            ("logging/setLevel", Era::Handshake) => {
                let level =
                    LogLevel::parse(params.get("level")).ok_or_else(|| invalid("`level` is no log level"))?;
                self.cx.client.set_log_level(level);
                for server in self.cx.upstreams.servers() {
                    self.cx.out.send_frame(server, Kind::WantLogs, 0, "");
                }
                self.succeed(incoming, "");
            }
            ("resources/subscribe", Era::Handshake) => {
                let resource = self
                    .router()
                    .find_resource(era, &json::string(routing_key(params, "uri")?).unwrap_or_default())?;
                self.subscriptions.subscribe(&mut self.cx, id, resource)?;
            }
            ("resources/unsubscribe", Era::Handshake) => {
                let uri = json::string(routing_key(params, "uri")?).unwrap_or_default();
                self.subscriptions.unsubscribe(&mut self.cx, &uri);
                self.succeed(incoming, "");
            }
            _ => return Err(Refusal::Error(compose::error(METHOD_NOT_FOUND, "Method not found"))),
        }
        Ok(())
    }

    /// Each request has an era of its own, because a client may probe with one era and settle on the other.
    fn era_of(&self, request: &Request, meta: &Object) -> Result<Era, Refusal> {
        if validation::is_stateless(&request.method, meta)? {
            Ok(Era::Stateless)
        } else if self.cx.client.handshake().is_some() || matches!(&*request.method, "initialize" | "ping") {
            Ok(Era::Handshake)
        } else {
            let hint = format!("Send `initialize` first, or put `{}` in `_meta`.", meta::VERSION);
            Err(Code::NotInitialized.fault("the request names no revision of MCP", hint).into())
        }
    }

    fn on_tool_call(&mut self, incoming: &Incoming) -> Result<()> {
        let params = &incoming.request.params;
        if params.get("arguments").is_some_and(|arguments| !arguments.starts_with('{')) {
            return Err(invalid("`arguments` is no object"));
        }
        let catalog = self.cx.view.catalog();
        match catalog.search_detail().and_then(|_| params.string("name")).as_deref() {
            Some(CALL_TOOL) => {
                if let Err(fault) = self.call_found_tool(incoming) {
                    let arguments = params.object("arguments").filter(|it| it.get("name").is_some());
                    self.end_own_call(incoming, arguments.as_ref().unwrap_or(params), Err(fault));
                }
                Ok(())
            }
            Some(name) if own_tools::is_for_search(catalog, name) => {
                self.router().reload_catalog();
                self.call_own_tool(incoming).map_or_else(|| self.call_tool(incoming), Ok)
            }
            _ => self.call_tool(incoming),
        }
    }

    fn call_tool(&mut self, incoming: &Incoming) -> Result<()> {
        match self.router().route_name(Method::CallTool, &incoming.request.params) {
            Ok(target) => self.start_call(incoming, Method::CallTool, target),
            Err(fault) => self.call_own_tool(incoming).ok_or(fault),
        }
    }

    /// `None` if the request names no tool of the gateway.
    fn call_own_tool(&mut self, incoming: &Incoming) -> Option<()> {
        let (audience, params) = (self.audience(incoming), &incoming.request.params);
        let members = own_tools::answer(&mut self.cx, audience, params)?;
        self.end_own_call(incoming, params, members);
        Some(())
    }

    /// A mistake is the model's, and a model is shown a failed result but not a JSON-RPC error.
    fn end_own_call(&mut self, incoming: &Incoming, named: &Object, members: Result<String>) {
        let outcome = members.as_ref().map_or_else(|fault| Outcome::Failed(fault.code), |_| Outcome::Ok);
        self.audit(incoming.request, Method::CallTool, named, outcome);
        match members {
            Ok(members) => self.succeed(incoming, &members),
            Err(fault) => {
                self.cx.client.fail_tool_call(self.cx.out, incoming.request.id, incoming.era, &fault)
            }
        }
    }

    fn call_found_tool(&mut self, incoming: &Incoming) -> Result<()> {
        let buffer = Bytes::from(search::unwrap_call(incoming.request)?);
        let (request, meta) = request::parse(&buffer);
        let unwrapped = Incoming { request: &request, meta: &meta, era: incoming.era, buffer: &buffer };
        search::check_for_model(self.cx.view.catalog(), &request.params.string("name").unwrap_or_default())?;
        self.call_tool(&unwrapped).map_err(search::point_to_search)
    }

    fn start_call(&mut self, incoming: &Incoming, method: Method, target: Target) -> Result<()> {
        let cx = &mut self.cx;
        if incoming.era == Era::Stateless
            && let Some(state) = incoming.request.params.string("requestState")
            && request_state::is_ours(&state)
        {
            return parking::resume(self.calls, cx, incoming, &state, target.written);
        }
        let needs_confirmation = target.needs_confirmation;
        match self.calls.open(cx, incoming, method, target) {
            Some(id) if needs_confirmation => confirmation::ask(self.calls, cx, id),
            Some(id) => self.calls.send_parsed(cx, id, incoming.request, incoming.meta),
            None => {}
        }
        Ok(())
    }

    fn list(&mut self, incoming @ Incoming { request, era, .. }: &Incoming, list: List) -> Result<()> {
        if request.params.string("cursor").is_some_and(|cursor| !cursor.is_empty()) {
            return Err(invalid("`cursor` is not one of ours: every list has one page"));
        }
        self.router().reload_catalog();
        let audience = self.audience(incoming);
        let cx = &mut self.cx;
        if list == List::Resources {
            let wants_templates = request.method != "resources/list";
            let query = ResourceQuery { request_id: request.id.to_owned(), era: *era, wants_templates };
            cx.view.list_resources(cx.out, cx.client, query);
        } else {
            cx.view.list(cx.out, cx.client, request.id, audience, list);
            cx.out.look_for_updates();
        }
        Ok(())
    }

    fn listen(&mut self, request: &Request) -> Result<()> {
        let filter =
            request.params.object("notifications").ok_or_else(|| invalid("`notifications` is no object"))?;
        let is_wanted = |list: &List| filter.get(&format!("{}ListChanged", list.name())) == Some("true");
        let lists = List::ALL.into_iter().filter(is_wanted).collect();
        let uris = filter.items("resourceSubscriptions").into_iter().filter_map(json::string);
        let mut resources =
            Vec::from_iter(uris.filter_map(|uri| self.router().find_resource(Era::Stateless, &uri).ok()));
        resources.extend(filter.items("taskIds").into_iter().filter_map(|id| self.router().find_task(id)));
        self.subscriptions.listen(&mut self.cx, request.id, lists, resources)
    }

    fn router(&mut self) -> Router<'_, 'a, O> {
        Router { cx: &mut self.cx, subscriptions: self.subscriptions }
    }

    fn audience(&mut self, incoming: &Incoming) -> Audience {
        Audience::of(self.cx.client, incoming.era, incoming.meta)
    }

    fn description(&mut self, incoming: &Incoming, revision: &str) -> String {
        let audience = self.audience(incoming);
        introduction::description(self.cx.view.catalog(), audience, revision)
    }

    fn succeed(&mut self, incoming: &Incoming, members: &str) {
        self.cx.client.succeed(self.cx.out, incoming.request.id, incoming.era, members);
    }

    fn refuse(&mut self, request: &Request, refusal: Refusal) {
        if let Some(method) = Method::parse(&request.method) {
            let code = if let Refusal::Fault(fault) = &refusal { fault.code } else { Code::InvalidArgument };
            self.audit(request, method, &request.params, Outcome::Failed(code));
        }
        self.cx.client.refuse(self.cx.out, request.id, refusal);
    }

    /// Records a request that has ended without becoming a call. `named` has the `name` that was asked for.
    fn audit(&mut self, request: &Request, method: Method, named: &Object, outcome: Outcome) {
        let trace = self.cx.begin_trace(request);
        self.cx.out.audit(Record {
            client: self.cx.client.name_for(&request.params.object("_meta").unwrap_or_default()),
            server: None,
            method: method.name(),
            name: named.string("name").map(|name| json::text(clipped(&name)).into()),
            began: self.cx.now,
            ended: self.cx.now,
            outcome,
            trace,
        });
    }
}
