//! The client's lines: passed on while a process is up, and otherwise answered from the record or queued.

use std::time::Instant;

use super::calls::{Call, Waiter, requests_in};
use super::output::{Output, tell_client, tell_server};
use super::server_requests::{self, Delivery};
use super::session::{Phase, Session};
use super::step::{Kind, Step};
use crate::audit::record::Outcome;
use crate::mcp::compose::{self, CANCELLED, INITIALIZED, ROOTS_CHANGED};
use crate::mcp::id::Id;
use crate::mcp::json::Object;
use crate::mcp::message::{self, Flaw, Message, Request};
use crate::mcp::salvage::Remains;
use crate::stream::Chunk;

pub fn on_input(session: &mut Session, out: &mut impl Output, now: Instant, chunk: &Chunk) {
    match chunk {
        Chunk::Lines(lines) => message::raw_lines(lines).for_each(|line| on_line(session, out, now, line)),
        Chunk::Overlong { head, tail } => match Remains::of_ends(head, tail) {
            Remains { id: Some(id), has_outcome: true, .. } => {
                let refusal = compose::response(id, Err(&Flaw::TooLong.as_error())) + "\n";
                on_line(session, out, now, refusal.as_bytes());
            }
            remains => {
                tell_client(out, compose::response(remains.request_id(), Err(&Flaw::TooLong.as_error())))
            }
        },
    }
}

fn on_line(session: &mut Session, out: &mut impl Output, now: Instant, line: &[u8]) {
    let parsed = message::parse(message::trimmed(line)).ok();
    match (&session.phase, &parsed) {
        (_, Some((text, Message::Response { id, outcome, .. }))) => {
            match session.roots.on_answer(&Id::of(id), *outcome) {
                Some(is_same) => on_roots_checked(session, out, id, is_same),
                None => on_answer(session, out, now, line, text, id),
            }
        }
        (Phase::Up, _) => deliver(session, out, now, now, line, parsed.map(|(_, message)| message)),
        (_, Some((_, Message::Request(request)))) => hold_request(session, out, now, line, request),
        (_, Some((_, Message::Notification { method, params }))) => {
            hold_notification(session, out, now, line, method, params)
        }
        (_, None) if message::trimmed(line).is_empty() => {}
        (_, None) => enqueue(session, out, now, line, None),
    }
}

/// Answers a request without a process if it can, and otherwise queues it.
fn hold_request(session: &mut Session, out: &mut impl Output, now: Instant, line: &[u8], request: &Request) {
    if request.method == "ping" && session.history.has(Kind::Initialize) {
        return tell_client(out, compose::response(request.id, Ok("{}")));
    }
    if let Some(step) = session.step_of(out, now, request, line)
        && let Phase::Down { .. } = session.phase
        && let Some(answer) = session.recorder.recall(now, &step).filter(|_| !step.is_subscription())
    {
        out.send_to_client(answer.line(request.id).as_bytes());
        session.is_established |= !answer.is_error;
        return session.history.add(Step { seen: Some(answer.digest), ..step });
    }
    enqueue(session, out, now, line, Some(Id::of(request.id)));
}

fn hold_notification(
    session: &mut Session,
    out: &mut impl Output,
    now: Instant,
    line: &[u8],
    method: &str,
    params: &Object,
) {
    let cancelled = params.get("requestId").filter(|_| method == CANCELLED).map(Id::of);
    if let Some(waiting) = cancelled.as_ref().and_then(|id| session.queue.cancel(id)) {
        for (_, waiter) in requests_in(out, &waiting.line, waiting.since) {
            session.calls.audit(out, now, waiter, Outcome::Cancelled);
        }
        return;
    }
    if let Some(id) = &cancelled {
        on_cancelled(session, out, now, id);
    }
    match (method, &session.phase) {
        (INITIALIZED, Phase::Down { .. }) => session.history.add(Step::initialized(line)),
        // A process that is yet to come knows of no request, and asks for roots by itself.
        (CANCELLED | ROOTS_CHANGED, Phase::Down { .. } | Phase::Stopping { .. }) => {}
        _ => enqueue(session, out, now, line, None),
    }
}

fn enqueue(session: &mut Session, out: &mut impl Output, now: Instant, line: &[u8], id: Option<Id>) {
    session.queue.push(line, id, now);
    session.start(out);
}

/// Passes a line on to the process. `message` is `None` for a batch, or for a line that does not parse.
pub fn deliver(
    session: &mut Session,
    out: &mut impl Output,
    now: Instant,
    since: Instant,
    line: &[u8],
    message: Option<Message>,
) {
    match message {
        Some(Message::Request(request)) => {
            let waiter = match session.step_of(out, now, &request, line) {
                Some(step) => begin_step(session, out, step),
                None => begin_call(session, out, since, &request),
            };
            session.calls.open(Id::of(request.id), waiter);
        }
        Some(Message::Notification { method, .. }) if method == INITIALIZED => {
            session.history.add(Step::initialized(line));
            session.check_roots(out);
        }
        Some(Message::Notification { method, params }) if method == CANCELLED => {
            params.get("requestId").into_iter().for_each(|id| on_cancelled(session, out, now, &Id::of(id)))
        }
        Some(_) => session.finish_recording(out),
        None => {
            session.finish_recording(out);
            requests_in(out, line, since).into_iter().for_each(|(id, waiter)| session.calls.open(id, waiter));
        }
    }
    out.send_to_server(line);
}

fn begin_step(session: &mut Session, out: &mut impl Output, step: Step) -> Waiter {
    if step.is_subscription() {
        session.finish_recording(out);
    }
    session.history.add(step);
    Waiter::Step { is_fresh: session.recorder.is_fresh() }
}

fn begin_call(session: &mut Session, out: &mut impl Output, since: Instant, request: &Request) -> Waiter {
    if request.method != "ping" {
        session.finish_recording(out);
    }
    if request.method == "resources/unsubscribe" {
        session.history.unsubscribe(&request.params.string("uri").unwrap_or_default());
    }
    Waiter::Client(Call::of(out, request, since))
}

fn on_cancelled(session: &mut Session, out: &mut impl Output, now: Instant, id: &Id) {
    session.history.on_end(id);
    if let Some(waiter) = session.calls.cancel(id) {
        session.calls.audit(out, now, waiter, Outcome::Cancelled);
    }
}

fn on_roots_checked(session: &mut Session, out: &mut impl Output, id: &str, is_same: bool) {
    session.server_requests.on_answer(&Id::of(id));
    if !is_same && let Phase::Replaying(_) = session.phase {
        session.leave(out);
    }
}

/// An answer overtakes the queue, since the replay may be waiting for it.
fn on_answer(session: &mut Session, out: &mut impl Output, now: Instant, line: &[u8], text: &str, id: &str) {
    match session.server_requests.on_answer(&Id::of(id)) {
        Delivery::AsItIs => out.send_to_server(line),
        Delivery::Under(original) => tell_server(out, server_requests::with_id(text, id, &original)),
        Delivery::Drop => return,
    }
    session.recorder.on_client_answer(now);
    if let Phase::Replaying(replay) = &mut session.phase {
        replay.on_client_answer();
    }
}
