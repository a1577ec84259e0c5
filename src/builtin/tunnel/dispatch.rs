//! The life of one command: it runs at most once, and its reply is posted before its deadline or not at all.

use std::cell::RefCell;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::chats::Chats;
use super::command::{Command, MAIN_CHANNEL, Work};
use super::gateway::Heard;
use super::gateways::Gateways;
use super::ledger::{Fate, Ledger};
use super::reply::Reply;
use super::service::Service;
use crate::fault::Code;
use crate::mcp::compose::{self, INVALID_REQUEST};
use crate::mcp::message::{self, Flaw, Message, Request};
use crate::mcp::salvage::Remains;
use crate::stderr::log;

/// The final reply waits behind a notification, so that gets no longer than this.
const NOTICE_TIMEOUT: Duration = Duration::from_secs(5);
/// As the Language Server Protocol has it. MCP has no code, since it sends no response.
const CANCELLED: i32 = -32800;

pub struct Dispatcher {
    pub service: Service,
    pub max_active: usize,
    gateways: Gateways,
    ledger: RefCell<Ledger>,
    chats: Chats,
    turns: Semaphore,
    closing: CancellationToken,
}

impl Dispatcher {
    pub fn new(service: Service, gateways: Gateways, max_active: usize) -> Self {
        let (ledger, closing) = Default::default();
        Self {
            service,
            max_active,
            gateways,
            ledger,
            chats: Chats::new(),
            turns: Semaphore::new(max_active),
            closing,
        }
    }

    /// Ends every call, each with a reply that says so.
    pub fn close(&self) {
        self.closing.cancel();
    }

    pub async fn handle(&self, command: Command) {
        if command.deadline <= Instant::now() {
            return log(format!("the command {:?} had expired, and was not run", command.id));
        }
        // Dropping the work is what cancels its call.
        tokio::select! {
            biased;
            () = sleep_until(command.deadline) => {
                log(format!("the command {:?} ran out of time", command.id));
            }
            () = self.settle(&command) => {}
        }
    }

    async fn settle(&self, command: &Command) {
        let fate = self.ledger.borrow_mut().fate(&command.id);
        let mut fate = fate.lock().await;
        let reply = match &*fate {
            Fate::Delivered => return,
            Fate::Answered(reply) => reply.clone(),
            Fate::Begun => {
                let hint = "It may have acted: check before repeating it.";
                let lost = Code::UnknownResult
                    .fault("the request was delivered before, and its result is lost", hint);
                Reply::refusal(&request_id(command), &lost)
            }
            Fate::New => {
                *fate = Fate::Begun;
                self.run(command).await
            }
        };
        *fate = Fate::answered(&reply);
        let mut posted = self.service.post(command, &reply).await;
        if posted.as_ref().is_err_and(|failure| failure.status() == Some(413)) {
            let kib = reply.message().unwrap_or_default().len() >> 10;
            let message = format!("the result has {kib} KiB, which is more than the tunnel's service takes");
            let too_large = Code::ResultTooLarge.fault(message, "The call has run. Ask for less at a time.");
            posted = self.service.post(command, &Reply::refusal(&request_id(command), &too_large)).await;
        }
        match posted {
            Ok(()) => *fate = Fate::Delivered,
            Err(failure) => log(format!("the reply to {:?} was not taken: {failure}", command.id)),
        }
    }

    async fn run(&self, command: &Command) -> Reply {
        let (session, is_ours) = (command.session.as_deref(), command.channel == MAIN_CHANNEL);
        let line = match &command.work {
            Work::EndSession if !is_ours => return Reply::SessionEnded(400),
            Work::EndSession => {
                self.chats.cancel(session, None);
                return Reply::SessionEnded(204);
            }
            Work::Message(line) => line,
        };
        let invalid =
            |error: String| Reply::Response(400, compose::response(request_id(command), Err(&error)));
        match message::parse(line.as_bytes()).map(|(_, message)| message) {
            Ok(Message::Notification { .. }) if !is_ours => Reply::Acknowledged(400),
            // The gateway has had a handshake of ours, and no other notification concerns it.
            Ok(Message::Notification { method, params }) => {
                if let ("notifications/cancelled", Some(id)) = (method.as_ref(), params.get("requestId")) {
                    self.chats.cancel(session, Some(id));
                }
                Reply::Acknowledged(200)
            }
            Ok(Message::Request(_)) if !is_ours => {
                invalid(compose::error(INVALID_REQUEST, "this tunnel serves only the channel `main`"))
            }
            Ok(Message::Request(request)) => tokio::select! {
                biased;
                () = self.closing.cancelled() => {
                    Reply::cut_off(request.id, "the tunnel was stopped; the call may have acted")
                }
                () = self.chats.cancelled(session, request.id) => {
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
        let _turn = self.turns.acquire().await;
        let lease = match self.gateways.lease(request) {
            Ok(lease) => lease,
            Err(error) => {
                return Reply::cut_off(request.id, &format!("no gateway could be started: {error}"));
            }
        };
        let (mut call, mut wants_notices) = (lease.gateway.call(request), true);
        loop {
            match call.next().await {
                Heard::Notice(line) if wants_notices => {
                    let posted =
                        timeout(NOTICE_TIMEOUT, self.service.post(command, &Reply::Notice(line))).await;
                    wants_notices = matches!(posted, Ok(Ok(())));
                }
                Heard::Notice(_) => {}
                Heard::Response(line) => {
                    self.gateways.take_back(lease, &line);
                    return match request.method == "initialize" {
                        true => Reply::Welcome(line, uuid::Uuid::new_v4().simple().to_string()),
                        false => Reply::Response(200, line),
                    };
                }
                Heard::Nothing => {
                    return Reply::cut_off(request.id, "the gateway has ended; the call may have acted");
                }
            }
        }
    }
}

/// The JSON-RPC id to answer, as far as the command shows one.
fn request_id(command: &Command) -> String {
    let Work::Message(line) = &command.work else { return "null".into() };
    match message::parse(line.as_bytes()) {
        Ok((_, Message::Request(request))) => request.id.into(),
        _ => Remains::of_line(line.as_bytes()).request_id().into(),
    }
}
