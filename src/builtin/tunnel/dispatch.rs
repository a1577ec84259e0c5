//! Runs each command at most once, and posts its reply before the command's deadline or not at all.

use std::cell::RefCell;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::cancellations::Cancellations;
use super::command::{Command, LISTEN, MAIN_CHANNEL, Payload};
use super::gateway::CallEvent;
use super::history::{History, Status};
use super::pool::GatewayPool;
use super::reply::Reply;
use super::service::Service;
use crate::fault::Code;
use crate::mcp::compose::{self, INVALID_REQUEST};
use crate::mcp::message::{self, Flaw, Message, Request};
use crate::mcp::salvage::Remains;
use crate::random;
use crate::stderr::log;

/// The limit for posting one notification, which delays the final reply that waits behind it.
const NOTIFICATION_TIMEOUT: Duration = Duration::from_secs(5);
/// The Language Server Protocol's error code for a cancelled request. MCP has none, because it does not
/// answer such a request.
const CANCELLED: i32 = -32800;

pub struct Dispatcher {
    pub service: Service,
    pub max_active: usize,
    gateways: GatewayPool,
    history: RefCell<History>,
    cancellations: Cancellations,
    permits: Semaphore,
    closing: CancellationToken,
}

impl Dispatcher {
    pub fn new(service: Service, gateways: GatewayPool, max_active: usize) -> Self {
        Self {
            service,
            max_active,
            gateways,
            history: RefCell::default(),
            cancellations: Cancellations::new(),
            permits: Semaphore::new(max_active),
            closing: CancellationToken::new(),
        }
    }

    /// Ends every open call with a reply that says that the tunnel was stopped.
    pub fn close(&self) {
        self.closing.cancel();
    }

    pub async fn handle(&self, command: Command) {
        if command.deadline <= Instant::now() {
            return log(format!("the command {:?} had expired, and was not run", command.id));
        }
        // At the deadline the second future is dropped, which cancels its call.
        tokio::select! {
            biased;
            () = sleep_until(command.deadline) => {
                log(format!("the command {:?} ran out of time", command.id));
            }
            () = self.run_once_and_post(&command) => {}
        }
    }

    async fn run_once_and_post(&self, command: &Command) {
        let Some(status) = self.history.borrow_mut().status(&command.id) else { return };
        let mut status = status.lock().await;
        let reply = match &*status {
            Status::Delivered => return,
            Status::Answered(reply) => reply.clone(),
            Status::Started => {
                let hint = "It may have acted: check before repeating it.";
                let lost = Code::UnknownResult
                    .fault("the request was delivered before, and its result is lost", hint);
                Reply::error(&request_id(command), &lost)
            }
            Status::New => {
                *status = Status::Started;
                self.run(command).await
            }
        };
        *status = Status::answered(&reply);
        let mut posted = self.service.post(command, &reply).await;
        if posted.as_ref().is_err_and(|failure| failure.status() == Some(413)) {
            let kib = reply.message().unwrap_or_default().len() >> 10;
            let message = format!("the result has {kib} KiB, which is more than the tunnel's service takes");
            let too_large = Code::ResultTooLarge.fault(message, "The call has run. Ask for less at a time.");
            posted = self.service.post(command, &Reply::error(&request_id(command), &too_large)).await;
        }
        match posted {
            Ok(()) => {
                *status = Status::Delivered;
                self.history.borrow_mut().mark_done(&command.id);
            }
            Err(failure) => log(format!("the reply to {:?} was not taken: {failure}", command.id)),
        }
    }

    async fn run(&self, command: &Command) -> Reply {
        let session = command.session.as_deref();
        let is_main_channel = command.channel == MAIN_CHANNEL;
        let line = match &command.payload {
            Payload::EndSession if !is_main_channel => return Reply::SessionEnded(400),
            Payload::EndSession => {
                self.cancellations.cancel(session, None);
                return Reply::SessionEnded(204);
            }
            Payload::Message(line) => line,
        };
        let invalid =
            |error: String| Reply::Response(400, compose::response(request_id(command), Err(&error)));
        match message::parse(line.as_bytes()).map(|(_, message)| message) {
            Ok(Message::Notification { .. }) if !is_main_channel => Reply::Acknowledged(400),
            // Only a cancellation matters. The tunnel has done its own handshake with the gateway, and no
            // other notification concerns the gateway.
            Ok(Message::Notification { method, params }) => {
                if let ("notifications/cancelled", Some(id)) = (method.as_ref(), params.get("requestId")) {
                    self.cancellations.cancel(session, Some(id));
                }
                Reply::Acknowledged(200)
            }
            Ok(Message::Request(_)) if !is_main_channel => {
                invalid(compose::error(INVALID_REQUEST, "this tunnel serves only the channel `main`"))
            }
            Ok(Message::Request(request)) => tokio::select! {
                biased;
                () = self.closing.cancelled() => {
                    Reply::transport_closed(request.id, "the tunnel was stopped; the call may have acted")
                }
                () = self.cancellations.cancelled(session, request.id) => {
                    let error = compose::error(CANCELLED, "the request was cancelled");
                    Reply::Response(200, compose::response(request.id, Err(&error)))
                }
                reply = self.call(command, &request) => reply,
            },
            Ok(Message::Response { .. }) => invalid(Flaw::NotJsonRpc("it answers nothing".into()).as_error()),
            Err(flaw) => invalid(flaw.as_error()),
        }
    }

    async fn call(&self, command: &Command, request: &Request<'_>) -> Reply {
        let is_listen = request.method == LISTEN;
        let _permit = if is_listen { None } else { Some(self.permits.acquire().await) };
        let lease = match self.gateways.lease(request) {
            Ok(lease) => lease,
            Err(error) => {
                return Reply::transport_closed(request.id, &format!("no gateway could be started: {error}"));
            }
        };
        let mut call = lease.gateway.call(request);
        let mut posts_notifications = true;
        loop {
            match call.next().await {
                CallEvent::Notification(line) if posts_notifications => {
                    let posted =
                        timeout(NOTIFICATION_TIMEOUT, self.service.post(command, &Reply::Notification(line)))
                            .await;
                    posts_notifications = matches!(posted, Ok(Ok(())));
                    // Its chat has gone, or else must learn that it has missed something.
                    if is_listen && !posts_notifications {
                        return Reply::transport_closed(
                            request.id,
                            "a notification was not taken; listen again",
                        );
                    }
                }
                CallEvent::Notification(_) => {}
                CallEvent::Response(line) => {
                    self.gateways.release(lease, &line);
                    return if request.method == "initialize" {
                        Reply::Initialized(line, random::id())
                    } else {
                        Reply::Response(200, line)
                    };
                }
                CallEvent::GatewayExited => {
                    return Reply::transport_closed(
                        request.id,
                        "the gateway has ended; the call may have acted",
                    );
                }
            }
        }
    }
}

/// Returns the JSON-RPC id to answer, or `null` if none can be read from the command.
fn request_id(command: &Command) -> String {
    let Payload::Message(line) = &command.payload else { return "null".into() };
    match message::parse(line.as_bytes()) {
        Ok((_, Message::Request(request))) => request.id.into(),
        _ => Remains::of_line(line.as_bytes()).request_id().into(),
    }
}
