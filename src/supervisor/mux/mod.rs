//! Multiplexes its clients' connections onto one server process. This module is a core: it does no I/O and reads no
//! clock.
//!
//! The mux reads envelopes and swaps ids. It reads a payload only for a task's id and status. Its clients send it
//! frames, and it sends the server lines. They are either gateways, for which the supervisor does the handshake and the
//! listing, or windows, which do both themselves.

mod calls;
mod client;
mod decode;
mod opening;
mod output;
mod server;
mod server_requests;
mod tasks;
#[cfg(test)]
mod tests;
mod topics;

use std::mem;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use self::calls::{Owner, Requester, parse_id};
use self::decode::Item;
use self::opening::Opening;
pub use self::output::{Backlog, ClientId, Output, Signal};
use self::server::Server;
use self::server_requests::ServerRequests;
use self::tasks::Tasks;
use self::topics::Topics;
use crate::catalog::listing::ServerInfo;
use crate::config::entry::Share;
use crate::config::instance_id::InstanceId;
use crate::control::frame::{self, CANCEL_GRACE, EXTRA, Ending, Frame, ID, Kind};
use crate::fault::{Code, Fault};
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::message::{Flaw, Message, Request};
use crate::mcp::revision::{Era, meta};
use crate::mcp::salvage::Remains;
use crate::mcp::splice::Splice;
use crate::mcp::task;
use crate::server_id::ServerId;
use crate::stream::{BUDGET, Chunk, SMALL};

/// A reload hands over a mux and all its parts, so a new field needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mux {
    instance: InstanceId,
    /// The directory of the clients, for a process that is not shared by all.
    #[serde(with = "crate::encoding")]
    root: Option<PathBuf>,
    server: Server,
    /// Set if the clients are windows.
    opening: Option<Opening>,
    /// False once the server's input is closed.
    is_open: bool,
    clients: FxHashSet<ClientId>,
    /// How many clients have ever attached.
    last_client_id: ClientId,
    /// The client that has made the latest call.
    last_caller: ClientId,
    server_requests: ServerRequests,
    topics: Topics,
    tasks: Tasks,
    /// Whether the server has a log level that has yet to be set.
    has_unset_log_level: bool,
    has_asked_for_roots: bool,
    /// Why calls are refused, while they are.
    refusal: Option<Fault>,
    #[serde(with = "crate::encoding")]
    last_work: Instant,
    /// When a client's notification was last passed on.
    #[serde(with = "crate::encoding")]
    last_notified: Option<Instant>,
}

impl Mux {
    pub fn new(instance: InstanceId, root: Option<PathBuf>, tells_of_apps: bool, now: Instant) -> Self {
        Self {
            instance,
            server: Server::new(root.is_some(), tells_of_apps),
            root,
            opening: None,
            is_open: true,
            clients: FxHashSet::default(),
            last_client_id: 0,
            last_caller: 0,
            server_requests: ServerRequests::default(),
            topics: Topics::default(),
            tasks: Tasks::default(),
            has_unset_log_level: false,
            has_asked_for_roots: false,
            refusal: None,
            last_work: now,
            last_notified: None,
        }
    }

    pub fn for_windows(server: &ServerId, now: Instant) -> Self {
        Self { opening: Some(Opening::default()), ..Self::new(InstanceId::shared(server), None, false, now) }
    }

    pub fn era(&self) -> Era {
        self.server.era
    }

    pub fn client_count(&self) -> usize {
        self.clients.len()
    }

    /// How many clients have a call open.
    pub fn callers(&self) -> usize {
        self.server.calls.callers()
    }

    pub fn has_asked_for_roots(&self) -> bool {
        self.has_asked_for_roots
    }

    /// Sends the server a request of the supervisor's own, in the form of `era`, and returns its id.
    /// [`Output::reply_to_supervisor`] gets the reply.
    pub fn request(&mut self, out: &mut impl Output, era: Era, method: &str, members: &str) -> u64 {
        let params = match method {
            "initialize" => compose::hello(&self.server.capabilities()),
            _ => self.server.params(era, members),
        };
        self.server.request(out, Requester::Supervisor, method, &params)
    }

    /// Forgets a request that the supervisor no longer waits for.
    pub fn abandon(&mut self, id: u64) {
        self.server.calls.close(id);
    }

    /// Completes the handshake, and has the server announce changes to its lists.
    pub fn on_handshake(&mut self, out: &mut impl Output, info: &ServerInfo) {
        self.server.era = info.era;
        self.tasks.are_possible = info.has_tasks();
        self.has_unset_log_level = info.era == Era::Handshake && info.offers("logging");
        if info.era == Era::Handshake {
            return server::send(out, &compose::notification("notifications/initialized", "{}"));
        }
        self.topics.listen_to_lists(out, &mut self.server, info);
    }

    /// Renews the subscriptions that the server has ended. Only a stateless server can end one.
    pub fn listen_again(&mut self, out: &mut impl Output) {
        if self.server.era == Era::Stateless {
            self.topics.renew(out, &mut self.server);
        }
    }

    /// Tells every client that the server lists other resources.
    pub fn announce_resources(&self, out: &mut impl Output) {
        let notification = compose::notification("notifications/resources/list_changed", "{}");
        for &client in &self.clients {
            client::notify(out, client, 0, &notification);
        }
    }

    /// Fails new calls with `fault`. `None` accepts calls again.
    pub fn refuse_calls(&mut self, fault: Option<Fault>) {
        self.refusal = fault;
    }

    /// From now on no frame of a client is acted on, or answered. After the `Closed` frame, a gateway knows by that
    /// silence that its request was never delivered.
    pub fn close_input(&mut self, out: &mut impl Output) {
        self.is_open = false;
        out.close_server_input();
    }

    /// Closes the server's input if there has been no work for `limit`. Otherwise returns when to check again.
    pub fn close_if_idle(
        &mut self,
        out: &mut impl Output,
        now: Instant,
        limit: Duration,
    ) -> Option<Duration> {
        if self.server.calls.has_client_calls()
            || !self.server_requests.is_empty()
            || !self.topics.is_empty()
            || self.tasks.has_open(now)
        {
            return Some(limit);
        }
        let wait = limit.checked_sub(now - self.last_work);
        if wait.is_none() {
            self.close_input(out);
        }
        wait
    }

    /// The process has ended: fails every call that it had, and then tells every client. A window fails its calls by
    /// itself.
    pub fn on_exit(&mut self, out: &mut impl Output, ending: &Ending) {
        let fault =
            Fault::unanswered(&self.instance.server, &ending.how).with_stderr(ending.last_output.clone());
        for (client, call) in self.server.calls.drain().into_iter().filter(|_| self.opening.is_none()) {
            client::fail(out, client, call, &fault);
        }
        self.close_input(out);
        let body = self.opening.as_ref().map(|_| json::text(ending)).unwrap_or_default();
        for client in self.clients.drain() {
            client::send(out, client, Kind::Closed, 0, &body);
        }
    }

    /// The client of each window reads the server's standard error, as it would directly.
    pub fn on_server_stderr(&mut self, out: &mut impl Output, text: &[u8]) {
        for &client in self.clients.iter().filter(|_| self.opening.is_some() && !text.is_empty()) {
            if !out.is_client_full(client) {
                client::send(out, client, Kind::Stderr, 0, &String::from_utf8_lossy(text));
            }
        }
    }

    pub fn attach(&mut self, now: Instant) -> ClientId {
        self.last_client_id += 1;
        self.clients.insert(self.last_client_id);
        self.last_work = now;
        self.last_client_id
    }

    /// Ends all that a client has under way.
    pub fn detach(&mut self, out: &mut impl Output, now: Instant, client: ClientId) {
        const GONE: &str = "the client has gone";
        self.clients.remove(&client);
        for id in self.server.calls.cancel(client, None, now) {
            self.tasks.on_unanswered(id);
            server::send(out, &compose::cancellation(id, GONE));
        }
        self.server_requests.refuse_for(out, &mut self.server, client, GONE);
        self.topics.unsubscribe(out, &mut self.server, client, None);
        self.last_work = now;
    }

    /// `frames` holds one or more whole frames.
    pub fn on_client_frames(&mut self, out: &mut impl Output, now: Instant, client: ClientId, frames: &[u8]) {
        if self.is_open && self.clients.contains(&client) {
            for frame in frame::frames(frames) {
                self.on_client_frame(out, now, client, &frame);
            }
        }
    }

    pub fn on_server_output(&mut self, out: &mut impl Output, now: Instant, chunk: &Chunk) {
        decode::decode(chunk, |item| match item {
            Item::Message(line, Message::Response { id: "null", outcome: Err(error), .. }) => {
                self.on_anonymous_error(out, now, line, error)
            }
            Item::Message(line, Message::Response { id, outcome, is_regular }) => {
                self.on_reply(out, now, line, id, outcome, is_regular)
            }
            Item::Message(line, Message::Notification { method, params }) => {
                self.on_notification(out, now, line, &method, &params)
            }
            Item::Message(_, Message::Request(request)) => self.on_server_request(out, now, &request),
            Item::Noise(text) => out.log(text),
            Item::Broken(remains, flaw) => self.on_broken_message(out, &remains, &flaw),
        });
    }

    fn on_client_frame(&mut self, out: &mut impl Output, now: Instant, client: ClientId, frame: &Frame) {
        let number = frame.number;
        match frame.kind {
            Kind::Request => match self.reason_to_refuse(out) {
                Some(fault) => client::fail(out, client, number, &fault),
                None => {
                    if mem::replace(&mut self.last_caller, client) != client && !self.server.calls.is_empty()
                    {
                        out.signal(Signal::CallsOverlap);
                    }
                    let id = self.server.calls.open(Requester::Client { client, call: number });
                    self.tasks.on_request(client, id, frame);
                    server::forward(out, frame, itoa::Buffer::new().format(id));
                }
            },
            Kind::Cancel => {
                for id in self.server.calls.cancel(client, Some(number), now) {
                    self.tasks.on_unanswered(id);
                    server::forward(out, frame, &id.to_string());
                }
                self.last_work = now;
            }
            Kind::Answer => {
                if self.server_requests.answer(out, client, frame)
                    && let Some(opening) = &mut self.opening
                {
                    let others = self.clients.iter().copied().filter(|&other| other != client);
                    opening.on_roots(out, others, &frame.text(frame::PLACEHOLDER_ID));
                }
            }
            // Nothing else limits how many of these a client sends.
            Kind::Notify | Kind::RootsChanged if out.server_backlog() >= Backlog::Full => {}
            Kind::Notify => {
                self.last_notified = Some(now);
                server::forward(out, frame, "");
            }
            Kind::Initialize | Kind::Initialized => {
                if let Some(opening) = &mut self.opening {
                    opening.on_frame(out, &mut self.server, client, frame);
                }
            }
            Kind::RootsChanged => self
                .opening
                .iter()
                .for_each(|it| it.on_roots_changed(out, client, self.clients.len() == 1, frame)),
            Kind::Subscribe => self.topics.subscribe(out, &mut self.server, client, number, frame.text("")),
            Kind::Unsubscribe => self.topics.unsubscribe(out, &mut self.server, client, Some(number)),
            // The process has one level for all clients, so it is set to everything and each gateway filters.
            Kind::WantLogs if self.has_unset_log_level => {
                self.has_unset_log_level = false;
                self.server.request_with(out, Requester::Nobody, "logging/setLevel", r#""level":"debug""#);
            }
            _ => {}
        }
    }

    fn reason_to_refuse(&self, out: &impl Output) -> Option<Fault> {
        if out.server_backlog() < Backlog::Full {
            return self.refusal.clone();
        }
        let message =
            format!("{} has not read the last {} MiB that it was sent", self.instance.server, BUDGET >> 20);
        Some(Code::ToolUnavailable.fault(message, "The call was not delivered; repeat it later."))
    }

    fn on_reply(
        &mut self,
        out: &mut impl Output,
        now: Instant,
        line: &str,
        id: &str,
        outcome: Result<&str, &str>,
        is_regular: bool,
    ) {
        let Some(number) = parse_id(id) else { return out.log(line.as_bytes()) };
        match self.server.calls.close(number) {
            Some(Requester::Client { client, call }) => {
                self.last_work = now;
                if line.len() > SMALL && out.is_client_full(client) {
                    self.tasks.on_unanswered(number);
                    return client::fail(out, client, call, &Fault::unread(&self.instance.server, BUDGET));
                }
                let mut reply = Splice::new(line);
                reply.cut(id, ID);
                if let Some(members) = outcome.ok().filter(|_| is_regular).and_then(|it| it.strip_prefix('{'))
                {
                    reply.cut(&members[..0], EXTRA);
                }
                if let Some(buffer) = out.client_buffer(client) {
                    Kind::Reply.write_spliced(buffer, call, &reply);
                }
                self.tasks.on_reply(out, now, number, (client, call), outcome.ok());
            }
            Some(Requester::Supervisor) => out.reply_to_supervisor(number, outcome),
            Some(Requester::Opening) => {
                self.opening.iter_mut().for_each(|it| it.on_reply(out, line, outcome.is_err()))
            }
            Some(Requester::Topic(uri)) => self.topics.on_reply(out, self.server.era, &uri, outcome.err()),
            Some(Requester::Lists) => self.topics.on_lists_ended(out, outcome.err()),
            Some(Requester::Nobody) | None => {}
        }
    }

    /// An error without an id is all that a server says of a message that it cannot read. It answers a gateway's call
    /// if no other message can have caused it. A window's client gets what it would get directly.
    fn on_anonymous_error(&mut self, out: &mut impl Output, now: Instant, line: &str, error: &str) {
        out.log(line.as_bytes());
        // A JSON log line may have an `error` too.
        let is_reply = Object::parse(line).is_some_and(|it| it.get("id").or(it.get("jsonrpc")).is_some());
        let may_concern_notification = self.last_notified.is_some_and(|at| now - at < CANCEL_GRACE);
        if let Some(id) = self.server.calls.sole_call(now)
            && is_reply
            && self.opening.is_none()
            && !may_concern_notification
        {
            self.on_server_output(out, now, &Chunk::Lines(compose::response(id, Err(error)).into()));
        }
    }

    /// Ends whatever waits for a message that cannot be passed on.
    fn on_broken_message(&mut self, out: &mut impl Output, remains: &Remains, flaw: &Flaw) {
        let Some(id) = &remains.id else { return };
        if remains.has_method {
            return self.server.refuse(out, id, &format!("the request {flaw}"));
        }
        // A JSON log line may have an `id` too, but has no result or error.
        let Some(number) = parse_id(id).filter(|_| remains.has_outcome) else { return };
        let problem = format!("a reply that {flaw}");
        let error = compose::error(compose::INTERNAL_ERROR, &problem);
        match self.server.calls.close(number) {
            Some(Requester::Client { client, call }) => {
                self.tasks.on_unanswered(number);
                let (code, hint) = match flaw {
                    Flaw::TooLong => (Code::ResultTooLarge, "The call has run. Ask for less."),
                    _ => (Code::UnknownResult, "The call may have acted. The reply is in the tool's log."),
                };
                client::fail(
                    out,
                    client,
                    call,
                    &code.fault(format!("{} sent {problem}", self.instance.server), hint),
                );
            }
            Some(Requester::Supervisor) => out.reply_to_supervisor(number, Err(&problem)),
            Some(Requester::Opening) => {
                let line = compose::response(number, Err(&error));
                self.opening.iter_mut().for_each(|opening| opening.on_reply(out, &line, true));
            }
            Some(Requester::Topic(uri)) => {
                self.topics.on_reply(out, self.server.era, &uri, Some(&error));
            }
            Some(Requester::Lists) => self.topics.on_lists_ended(out, Some(&error)),
            Some(Requester::Nobody) | None => {}
        }
    }

    fn on_notification(
        &mut self,
        out: &mut impl Output,
        now: Instant,
        line: &str,
        method: &str,
        params: &Object,
    ) {
        let listener = self.opening.as_ref().and_then(|_| params.object("_meta")?.get(meta::SUBSCRIPTION));
        match method {
            "notifications/progress" => self.pass_to_caller(out, line, params.get("progressToken")),
            _ if listener.is_some() => {
                listener.and_then(parse_id).into_iter().for_each(|id| self.server.calls.mark_as_listen(id));
                self.pass_to_caller(out, line, listener);
            }
            _ if self.opening.is_some() && method.ends_with("/list_changed") => {
                self.clients.iter().for_each(|&client| client::notify(out, client, 0, line))
            }
            // A stateless server makes no requests, so it can only mean a `subscriptions/listen`.
            "notifications/cancelled" if self.server.era == Era::Stateless => {
                if let Some(id) = params.get("requestId").and_then(parse_id)
                    && matches!(self.server.calls.get(id), Some(Requester::Topic(_) | Requester::Lists))
                {
                    self.on_server_output(out, now, &Chunk::Lines(compose::response(id, Ok("{}")).into()));
                }
            }
            "notifications/cancelled" => params
                .get("requestId")
                .into_iter()
                .for_each(|id| self.server_requests.withdraw(out, line, id)),
            "notifications/tools/list_changed" | "notifications/prompts/list_changed" => {
                out.signal(Signal::ListChanged)
            }
            "notifications/resources/list_changed" => {
                out.signal(Signal::ListChanged);
                self.announce_resources(out);
            }
            "notifications/resources/updated" | "notifications/tasks" => {
                self.topics.on_update(out, &self.server, line, params)
            }
            task::STATUS_NOTIFICATION if self.tasks.hold_if_early(line, params) => {}
            "notifications/subscriptions/acknowledged" => {
                self.topics.on_acknowledged(out, &self.server, params)
            }
            _ => {
                if method == "notifications/message" {
                    out.log(line.as_bytes());
                }
                match self.owner(now, method, params) {
                    Owner::Only(client) => client::notify(out, client, 0, line),
                    // With no call in flight, a notification is safe to pass on only if no other client ever attached.
                    Owner::Nobody if self.last_client_id == 1 => client::notify(out, 1, 0, line),
                    Owner::Nobody | Owner::Unclear => {}
                }
            }
        }
    }

    /// Which client can have caused a request or a notification of the server.
    fn owner(&self, now: Instant, method: &str, params: &Object) -> Owner {
        self.tasks.owner(method, params).map_or_else(|| self.server.calls.owner(now), Owner::Only)
    }

    /// Passes on a notification in which `token` is the id of a client's call.
    fn pass_to_caller(&self, out: &mut impl Output, line: &str, token: Option<&str>) {
        let caller = |id| self.server.calls.get(id).map_or_else(|| self.tasks.creator(id), Requester::client);
        if let Some(token) = token
            && let Some((client, call)) = parse_id(token).and_then(caller)
            && !out.is_client_full(client)
            && let Some(buffer) = out.client_buffer(client)
        {
            Kind::Progress.write_spliced(buffer, call, Splice::new(line).cut(token, ID));
        }
    }

    /// A request names no call, so it goes to a client only if no other client can have caused it.
    fn on_server_request(&mut self, out: &mut impl Output, now: Instant, request: &Request) {
        let Request { id, method, params, .. } = request;
        let is_private = self.instance.share() == Share::Client && self.clients.len() == 1;
        // Windows whose roots differ from the answer then leave the process.
        let is_for_any_window =
            self.opening.is_some() && (method == "roots/list" || self.last_client_id == 1);
        let sole_client = self.clients.iter().min().copied().filter(|_| is_private || is_for_any_window);
        match (method.as_ref(), &self.root) {
            ("ping", _) => return self.server.answer(out, id, Ok("{}")),
            ("roots/list", Some(root)) if !is_private => {
                if self.last_client_id == 0 {
                    self.has_asked_for_roots = true;
                    out.signal(Signal::AskedForRoots);
                }
                return self.server.answer(out, id, Ok(&compose::roots(root)));
            }
            _ => {}
        }
        let caller = self.owner(now, method, params).only().filter(|client| self.clients.contains(client));
        let Some(client) = caller.or(sole_client) else {
            let fix = match self.opening {
                Some(_) => format!("Running {} without `--share`", self.instance.server),
                None => format!("`share = \"client\"` in the entry of {}", self.instance.server),
            };
            let why = format!(
                "chatloop-tools cannot tell which client's call this {method} belongs to. {fix} solves that."
            );
            out.log(why.as_bytes());
            return self.server.refuse(out, id, &why);
        };
        self.server_requests.send(out, &mut self.server, client, request);
    }
}
