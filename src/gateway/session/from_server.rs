//! Dispatches the frames that arrive on a connection to a server.

use super::call::{Stage, TaskRole};
use super::calls::Calls;
use super::catalog_view::List;
use super::client::{self, LogLevel};
use super::context::Context;
use super::output::{Output, Route};
use super::server_requests::{self, PendingRequest, check_capability};
use super::subscriptions::Subscriptions;
use super::{parking, replies, task_driving, task_list, task_routing};
use crate::control::frame::{Frame, Kind, PLACEHOLDER_ID};
use crate::fault::Fault;
use crate::mcp::compose::{self, METHOD_NOT_FOUND};
use crate::mcp::message::{self, Message};
use crate::mcp::revision::{Era, meta};
use crate::mcp::splice::Splice;
use crate::mcp::task;
use crate::server_id::ServerId;

/// Handles the frames of one read from one server.
pub struct FromServer<'a, O> {
    pub cx: Context<'a, O>,
    pub calls: &'a mut Calls,
    pub subscriptions: &'a mut Subscriptions,
    pub server: &'a ServerId,
    pub era: Era,
}

impl<O: Output> FromServer<'_, O> {
    pub fn on_frame(&mut self, frame: &Frame) {
        let cx = &mut self.cx;
        match frame.kind {
            Kind::Reply | Kind::Failed
                if cx.tasks.refresh.is_some() && self.calls.get(frame.number).is_none() =>
            {
                task_list::on_answer(cx, self.server, frame)
            }
            Kind::Reply => replies::on_reply(self.calls, cx, self.era, frame),
            Kind::Failed => self.calls.fail(cx, frame.number, Fault::of_call(frame.body)),
            Kind::Progress => self.on_progress(frame),
            Kind::ServerRequest => self.on_request(frame),
            Kind::Withdrawn => {
                cx.server_requests.on_cancelled(cx.out, self.server, frame);
                parking::forget(self.calls, self.server, frame.number);
            }
            Kind::Subscribed => self.subscriptions.on_answer(cx, frame.number, &frame.text("")),
            Kind::Notice if frame.number != 0 => {
                self.subscriptions.on_update(cx, frame.number, &frame.text(""))
            }
            Kind::Notice => {
                let line = task_routing::outward_message(cx, self.server, frame.text(""));
                self.on_notification(&line);
            }
            Kind::Closed => cx.upstreams.on_closed_frame(self.server),
            // Only a gateway sends the other kinds.
            _ => {}
        }
    }

    fn on_progress(&mut self, frame: &Frame) {
        let cx = &mut self.cx;
        let (route, token) = match self.calls.get_mut(frame.number) {
            Some(call) => {
                call.restart_timeout(cx.now);
                if let TaskRole::Driven(task) = &mut call.task {
                    task.reports = None;
                }
                let token = call.request.progress_token().filter(|_| matches!(call.stage, Stage::Sent));
                (Route::About(call.request.id()), token)
            }
            None => (Route::AnyRequest, cx.tasks.progress_token(frame.number)),
        };
        let Some(token) = token.filter(|_| !cx.out.is_client_full()) else { return };
        if task::may_be_named_in(frame.body) {
            let line = frame.text(&String::from_utf8_lossy(token));
            let line = task_routing::outward_message(cx, self.server, line);
            client::send(cx.out, route, &line);
        } else {
            cx.out.send_to_client(route, |buffer| frame.fill(buffer, [token, b""]));
        }
    }

    /// A request from a server of the handshake era, which the supervisor has traced to this client.
    fn on_request(&mut self, frame: &Frame) {
        let cx = &mut self.cx;
        let line = task_routing::outward_message(cx, self.server, frame.text(PLACEHOLDER_ID));
        let Ok((_, Message::Request(request))) = message::parse(line.as_bytes()) else { return };
        self.calls.restart_timeouts(self.server, cx.now);
        let carrier = parking::carrier(self.calls, self.server)
            .and_then(|id| Some((id, self.calls.get(id)?)))
            .filter(|(_, call)| call.client_era == Era::Stateless);
        let checked = match (carrier, cx.client.handshake()) {
            (Some((_, call)), _) => {
                check_capability(call.declared_capabilities(), &request.method, &request.params)
            }
            (None, Some(handshake)) => {
                check_capability(&handshake.capabilities, &request.method, &request.params)
            }
            (None, None) => Err("the client can be asked only during a call".to_owned()),
        };
        match (checked, carrier) {
            (Ok(()), Some((id, _))) => parking::park(self.calls, cx, id, frame.number, &line),
            (Ok(()), None) => {
                let pending = PendingRequest::Relayed { server: self.server.clone(), number: frame.number };
                cx.server_requests.send(cx.out, pending, |id| {
                    Splice::new(&line).replace(request.id, id.to_string()).finish()
                });
            }
            (Err(why), _) => {
                let fallback = cx.fallback_answer(self.server, &request.method);
                let refusal = compose::error(METHOD_NOT_FOUND, why);
                server_requests::answer(
                    cx.out,
                    self.server,
                    frame.number,
                    fallback.as_deref().ok_or(&*refusal),
                );
            }
        }
    }

    fn on_notification(&mut self, line: &str) {
        let Ok((_, Message::Notification { method, params })) = message::parse(line.as_bytes()) else {
            return;
        };
        let is_wanted = match method.as_ref() {
            "notifications/resources/list_changed" => {
                return self.subscriptions.announce(&mut self.cx, List::Resources);
            }
            task::STATUS_NOTIFICATION => {
                task_driving::on_status(self.calls, &mut self.cx, self.server, &params);
                if let Some(status) = task_routing::note_status(&mut self.cx, self.server, &params) {
                    client::notify(self.cx.out, Route::AnyRequest, &compose::notification(&method, &status));
                }
                return;
            }
            "notifications/message" => {
                let level = LogLevel::parse(params.get("level")).unwrap_or(LogLevel::Debug);
                self.log_threshold().is_some_and(|threshold| level >= threshold)
            }
            _ => self.cx.client.handshake().is_some(),
        };
        if is_wanted {
            client::notify(self.cx.out, Route::AnyRequest, line);
        }
    }

    /// The lowest level that the client wants from this server. A stateless client wants logs only during a call
    /// that asks for them.
    fn log_threshold(&mut self) -> Option<LogLevel> {
        if let Some(handshake) = self.cx.client.handshake() {
            return handshake.log_level.or(Some(LogLevel::Debug));
        }
        let sent = self.calls.of_server(self.server).filter(|(_, call)| matches!(call.stage, Stage::Sent));
        sent.filter_map(|(_, call)| LogLevel::parse(call.request.parse().1.get(meta::LOG_LEVEL))).min()
    }
}
