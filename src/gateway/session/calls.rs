//! The calls in flight: how each is sent, and how each ends.
//!
//! Only this file removes a call, and in the same step it answers a client that waits. So every call ends exactly once.
//!
//! A call that has been sent is sent again for two reasons only: the supervisor has vouched that it never reached
//! the server, or the server has asked for input or for the tasks extension, and expects the repetition.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::call::{Call, CallId, Method, Stage, Target, TaskRole};
use super::context::Context;
use super::forwarding::{self, write_request};
use super::output::{ConnectMode, Output};
use super::request::Incoming;
use super::translation::Translation;
use super::upstreams::Disconnect;
use super::{request_state, server_requests};
use crate::audit::record::Outcome;
use crate::control::frame::{ID, Kind};
use crate::fault::{Code, Fault};
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::message::Request;
use crate::mcp::revision::meta;
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;
use crate::stream::BUDGET;

/// For one client and one server.
pub const MAX_IN_FLIGHT: usize = 4096;

#[derive(Default)]
struct InFlight {
    count: usize,
    bytes: usize,
}

#[derive(Default)]
pub struct Calls {
    by_id: FxHashMap<CallId, Call>,
    last_id: CallId,
    /// Changed only by [`Self::open`] and [`Self::remove`].
    in_flight: FxHashMap<ServerId, InFlight>,
    /// No deadline is earlier than this. The call that had this deadline may have ended or been prolonged.
    next_deadline: Option<Instant>,
    last_cancelled_at: Option<Instant>,
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.next_deadline
    }

    /// When a server was last told to cancel a call.
    pub fn last_cancelled_at(&self) -> Option<Instant> {
        self.last_cancelled_at
    }

    pub fn get(&self, id: CallId) -> Option<&Call> {
        self.by_id.get(&id)
    }

    pub fn get_mut(&mut self, id: CallId) -> Option<&mut Call> {
        self.by_id.get_mut(&id)
    }

    /// The calls that `is_meant` picks, oldest first.
    pub fn select(&self, is_meant: impl Fn(&Call) -> bool) -> Vec<CallId> {
        let mut ids = Vec::from_iter(self.by_id.iter().filter(|(_, call)| is_meant(call)).map(|(&id, _)| id));
        ids.sort_unstable();
        ids
    }

    /// The calls to one server, in no order.
    pub fn of_server(&mut self, server: &ServerId) -> impl Iterator<Item = (CallId, &mut Call)> {
        self.by_id.iter_mut().filter(move |(_, call)| call.server.id == *server).map(|(&id, call)| (id, call))
    }

    /// A server's request and the answer to it both count as progress, for every call that may have caused them.
    pub fn restart_timeouts(&mut self, server: &ServerId, now: Instant) {
        for (_, call) in self.of_server(server) {
            call.restart_timeout(now);
        }
    }

    /// Adds a call, which is not sent yet. Returns `None` if the call was over its server's budget, and has failed.
    pub fn open(
        &mut self,
        cx: &mut Context<impl Output>,
        incoming: &Incoming,
        method: Method,
        target: Target,
    ) -> Option<CallId> {
        let mut call = Call::new(incoming, method, target, cx.client.name_for(incoming.meta), cx.now);
        call.trace = cx.begin_trace(incoming.request);
        let server = &call.server.id;
        let in_flight = self.in_flight.entry(server.clone()).or_default();
        let is_over_budget =
            in_flight.count >= MAX_IN_FLIGHT || in_flight.bytes >= BUDGET || cx.out.is_upstream_full(server);
        let refusal = is_over_budget.then(|| over_budget(server));
        in_flight.count += 1;
        in_flight.bytes += call.size();
        self.wake_by(call.deadline());
        self.last_id += 1;
        self.by_id.insert(self.last_id, call);
        if let Some(fault) = refusal {
            self.fail(cx, self.last_id, fault);
            return None;
        }
        Some(self.last_id)
    }

    /// Sends a call to its server. Without a connection, queues the call and has a connection opened.
    pub fn send(&mut self, cx: &mut Context<impl Output>, id: CallId) {
        let Some(call) = self.by_id.get(&id) else { return };
        let stored = call.request.clone();
        let (request, meta) = stored.parse();
        self.send_parsed(cx, id, &request, &meta);
    }

    /// As [`Self::send`], for a caller that has the call's request parsed already.
    pub fn send_parsed(
        &mut self,
        cx: &mut Context<impl Output>,
        id: CallId,
        request: &Request,
        meta: &Object,
    ) {
        let Some(call) = self.by_id.get_mut(&id) else { return };
        let server = &call.server.id;
        let (Some(server_era), Some(buffer)) = (cx.upstreams.era(server), cx.out.upstream_buffer(server))
        else {
            call.stage = Stage::Queued;
            return cx.upstreams.connect(cx.out, &call.server, ConnectMode::Active);
        };
        if let TaskRole::Driven(task) = &call.task {
            let method = task.next_method(&call.input_responses);
            write_request(buffer, id, method, &task.params(&call.input_responses));
            call.stage = Stage::Sent;
            return;
        }
        let translation = Translation::between(call.client_era, server_era);
        if translation == Translation::ForHandshakeServer {
            if ["requestState", "inputResponses"].iter().any(|key| request.params.get(key).is_some()) {
                return self.fail(cx, id, request_state::unknown());
            }
            if meta.get(meta::LOG_LEVEL).is_some() {
                Kind::WantLogs.write(buffer, 0, "");
            }
        }
        if let Some(trace) = &mut call.trace {
            trace.sent.get_or_insert(cx.now);
        }
        forwarding::write(
            buffer,
            (id, call),
            (request, meta),
            translation,
            (cx.identity, cx.client, cx.view.catalog()),
        );
        call.stage = Stage::Sent;
    }

    /// Sends a request of the gateway's own, which is no call. Returns its number; `None` without a connection.
    pub fn send_own(
        &mut self,
        out: &mut impl Output,
        server: &ServerId,
        method: &str,
        params: &str,
    ) -> Option<u64> {
        self.last_id += 1;
        write_request(out.upstream_buffer(server)?, self.last_id, method, params);
        Some(self.last_id)
    }

    /// Has the call's task polled at this time.
    pub fn poll_at(&mut self, id: CallId, at: Instant) {
        if let Some(call) = self.by_id.get_mut(&id) {
            call.stage = Stage::Polling(at);
            self.wake_by(at);
        }
    }

    fn wake_by(&mut self, at: Instant) {
        self.next_deadline = Some(self.next_deadline.map_or(at, |next| next.min(at)));
    }

    pub fn send_queued(&mut self, cx: &mut Context<impl Output>, server: &ServerId) {
        for id in self.queued_for(server) {
            self.send(cx, id);
        }
    }

    pub fn fail_queued(&mut self, cx: &mut Context<impl Output>, server: &ServerId, fault: &Fault) {
        for id in self.queued_for(server) {
            self.fail(cx, id, fault.clone());
        }
    }

    fn queued_for(&self, server: &ServerId) -> Vec<CallId> {
        self.select(|call| call.server.id == *server && matches!(call.stage, Stage::Queued))
    }

    /// Ends a call with its server's reply. `write` is given the client's request id, and appends the reply.
    pub fn finish(
        &mut self,
        cx: &mut Context<impl Output>,
        id: CallId,
        outcome: Outcome,
        write: impl FnOnce(&[u8], &mut Vec<u8>),
    ) {
        if let Some(call) = self.remove(cx, id, outcome) {
            cx.client.respond_with(cx.out, call.request.id(), |buffer| write(call.request.id(), buffer));
        }
    }

    /// Ends a call with a fault. A parked call keeps the fault until its client returns.
    pub fn fail(&mut self, cx: &mut Context<impl Output>, id: CallId, mut fault: Fault) {
        if let Some(Call { stage: Stage::Parked(parked), .. }) = self.by_id.get_mut(&id) {
            parked.outcome.get_or_insert(Err(fault));
            return;
        }
        let Some(call) = self.abort(cx, id, Outcome::Failed(fault.code)) else { return };
        if call.issued_state().is_some() {
            return;
        }
        if matches!(fault.code, Code::ToolUnavailable | Code::SchemaDrift) && call.was_delivered() {
            fault.code = Code::UnknownResult;
        }
        if call.method == Method::CallTool && fault.code != Code::InvalidArgument {
            cx.client.fail_tool_call(cx.out, call.request.id_text(), call.client_era, &fault);
        } else {
            cx.client.refuse(cx.out, call.request.id_text(), fault);
        }
    }

    /// Ends the call that the client's `notification` cancels. `request_id` is the id that the notification names.
    pub fn cancel(&mut self, cx: &mut Context<impl Output>, notification: &str, request_id: &str) {
        let is_meant =
            |call: &Call| json::is_same(call.request.id_text(), request_id) && call.issued_state().is_none();
        let Some(&id) = self.select(is_meant).first() else { return };
        self.cancel_at_server(cx, id, notification);
        if let Some(call) = self.abort(cx, id, Outcome::Cancelled) {
            cx.client.end_without_reply(cx.out, call.request.id());
        }
    }

    /// Ends the calls whose deadline has passed, and polls the tasks that are due.
    pub fn expire(&mut self, cx: &mut Context<impl Output>) {
        for id in self.select(|call| call.deadline() <= cx.now) {
            self.cancel_at_server(cx, id, &compose::cancellation(0, "timed out"));
            match self.by_id.get(&id).and_then(Call::timeout_fault) {
                Some(fault) => self.fail(cx, id, fault),
                None => drop(self.abort(cx, id, Outcome::Failed(Code::Timeout))),
            }
        }
        for id in self.select(|call| call.wakes_at() <= cx.now) {
            self.send(cx, id);
        }
        self.next_deadline = self.by_id.values().map(Call::wakes_at).min();
    }

    /// Queues the calls that are known never to have reached the server, and fails the others that were sent.
    pub fn on_disconnected(&mut self, cx: &mut Context<impl Output>, server: &ServerId, how: Disconnect) {
        // The next process knows nothing of a task, or gives its id to another.
        for id in self.select(|call| call.server.id == *server && matches!(call.task, TaskRole::Driven(_))) {
            self.fail(cx, id, Fault::unanswered(server, "ended"));
        }
        for (_, call) in self.of_server(server) {
            match &mut call.stage {
                Stage::Sent if how == Disconnect::Orderly => call.stage = Stage::Queued,
                Stage::Parked(parked) => parked.requests.clear(),
                _ => {}
            }
        }
        for id in self.select(|call| call.server.id == *server && call.is_at_server()) {
            let message = format!("the supervisor went away while {server} had the call");
            let hint = "The call may have acted: check before repeating it.";
            self.fail(cx, id, Code::UnknownResult.fault(message, hint));
        }
    }

    /// Ends every call because the client has gone.
    pub fn abandon(&mut self, cx: &mut Context<impl Output>) {
        for id in self.select(|_| true) {
            self.abort(cx, id, Outcome::Cancelled);
        }
    }

    fn cancel_at_server(&mut self, cx: &mut Context<impl Output>, id: CallId, cancellation: &str) {
        if let Some(call) = self.by_id.get(&id).filter(|call| call.is_at_server())
            && let Some(buffer) = cx.out.upstream_buffer(&call.server.id)
            && let Some(request_id) =
                Object::parse(cancellation).and_then(|it| it.object("params")?.get("requestId"))
        {
            Kind::Cancel.write_spliced(buffer, id, Splice::new(cancellation).cut(request_id, ID));
            self.last_cancelled_at = Some(cx.now);
        }
    }

    /// Removes a call that ends without its reply, and ends its task and the server requests that depend on it.
    fn abort(&mut self, cx: &mut Context<impl Output>, id: CallId, outcome: Outcome) -> Option<Call> {
        let call = self.remove(cx, id, outcome)?;
        let server = &call.server.id;
        if let TaskRole::Driven(task) = &call.task {
            self.send_own(cx.out, server, "tasks/cancel", &task.params(""));
        }
        cx.server_requests.withdraw_for_call(cx.out, id);
        // A relayed request names no call, so it is known to be moot only when the server has no call left.
        if self.in_flight[server].count == 0 {
            cx.server_requests.withdraw_from_server(cx.out, server);
        }
        if let Stage::Parked(parked) = &call.stage {
            for &number in parked.requests.keys() {
                server_requests::refuse_as_ended(cx.out, server, number);
                self.restart_timeouts(server, cx.now);
            }
        }
        Some(call)
    }

    fn remove(&mut self, cx: &mut Context<impl Output>, id: CallId, outcome: Outcome) -> Option<Call> {
        let mut call = self.by_id.remove(&id)?;
        cx.out.audit(call.audit_record(outcome, cx.now));
        let in_flight =
            self.in_flight.get_mut(&call.server.id).expect("the call was counted when it was opened");
        in_flight.count -= 1;
        in_flight.bytes -= call.size();
        Some(call)
    }
}

fn over_budget(server: &ServerId) -> Fault {
    let message =
        format!("{server} has {MAX_IN_FLIGHT} calls or {} MiB of this client's in flight", BUDGET >> 20);
    Code::ToolUnavailable.fault(message, "The call was not delivered; repeat it later.")
}
