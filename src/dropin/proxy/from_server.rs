//! The server's lines: passed on, unless they answer the proxy itself.

use std::time::Instant;

use super::calls::{self, Waiter, replies_in};
use super::output::{Output, tell_client, tell_server};
use super::record::Reply;
use super::roots::SHARED_ROOTS;
use super::server_requests;
use super::session::{Phase, Session};
use super::step::{Kind, List};
use crate::fault::Code;
use crate::mcp::compose::{self, CANCELLED};
use crate::mcp::id::Id;
use crate::mcp::json::Object;
use crate::mcp::message::{self, Flaw, Message, Request};
use crate::mcp::revision::meta;
use crate::mcp::salvage::Remains;
use crate::stream::Chunk;

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// What becomes of a line from the server.
#[derive(PartialEq)]
enum Verdict {
    Pass,
    /// The line was meant for the proxy, or has gone on in another form.
    Taken,
}

pub fn on_output(session: &mut Session, out: &mut impl Output, now: Instant, chunk: &Chunk) {
    match chunk {
        Chunk::Lines(lines) => message::raw_lines(lines).for_each(|line| on_line(session, out, now, line)),
        Chunk::Overlong { head, tail } => on_overlong_output(session, out, now, Remains::of_ends(head, tail)),
    }
}

fn on_line(session: &mut Session, out: &mut impl Output, now: Instant, line: &[u8]) {
    let verdict = match message::parse(message::trimmed(line)) {
        Ok((_, Message::Response { id, outcome, .. })) => {
            on_reply(session, out, now, &Reply { line, id, outcome })
        }
        Ok((text, Message::Request(request))) => on_request(session, out, now, text, &request),
        Ok((text, Message::Notification { method, params })) => {
            on_notification(session, out, now, line, text, &method, &params)
        }
        // The process has ended within a message. What follows must not be taken for the rest of it, and a result may
        // hold any secret.
        Err(_) if !line.ends_with(b"\n") && line.starts_with(b"{") => {
            return out.log(&format!("chatloop-tools: the output ends {} bytes into a message", line.len()));
        }
        Err(_) if !line.ends_with(b"\n") => return out.log(&String::from_utf8_lossy(line)),
        Err(_) => on_other_output(session, out, now, line),
    };
    if verdict == Verdict::Pass {
        out.send_to_client(line);
        if !line.ends_with(b"\n") {
            out.send_to_client(b"\n");
        }
    }
}

fn on_reply(session: &mut Session, out: &mut impl Output, now: Instant, reply: &Reply) -> Verdict {
    let id = Id::of(reply.id);
    match session.calls.close(&id) {
        Some(waiter @ Waiter::Client(_)) => {
            session.is_established |= reply.outcome.is_ok();
            session.calls.audit(out, now, waiter, calls::outcome_of(reply.outcome));
        }
        Some(Waiter::Step { is_fresh }) => {
            session.is_established |= reply.outcome.is_ok();
            if let Some(step) = session.history.get(&id).cloned() {
                let digest = session.note_answer(out, now, &step, reply, is_fresh);
                session.history.on_answer(&id, digest);
            }
        }
        Some(Waiter::Replay) => return on_replayed(session, out, now, &id, reply),
        Some(Waiter::Recorder(step)) => {
            session.note_answer(out, now, &step, reply, true);
            return Verdict::Taken;
        }
        // This is how a server ends a `subscriptions/listen`.
        None => session.history.on_end(&id),
    }
    Verdict::Pass
}

fn on_replayed(
    session: &mut Session,
    out: &mut impl Output,
    now: Instant,
    id: &Id,
    reply: &Reply,
) -> Verdict {
    let Phase::Replaying(replay) = &mut session.phase else { return Verdict::Taken };
    let Some(step) = replay.take_sent(id) else { return Verdict::Taken };
    replay.on_answer(now, &step, reply.digest(&step));
    let digest =
        session.note_answer(out, now, &step, reply, session.recorder.is_fresh() && step.kind != Kind::Ping);
    match (step.kind, reply.outcome) {
        (Kind::Initialize, Err(error)) => {
            session.give_up(out, now, &format!("now answers initialize with {error}"))
        }
        // The client must not go on waiting for notifications that will never come.
        (Kind::Listen, Err(_)) if digest != step.seen => {
            session.history.on_end(id);
            return Verdict::Pass;
        }
        _ => {}
    }
    Verdict::Taken
}

fn on_request(
    session: &mut Session,
    out: &mut impl Output,
    now: Instant,
    text: &str,
    request: &Request,
) -> Verdict {
    session.recorder.on_message(out, now, &request.method, !session.calls.is_empty());
    if let Phase::Replaying(replay) = &mut session.phase {
        replay.on_server_request(&request.method);
    }
    let alias = session.server_requests.open(Id::of(request.id));
    pass_under(out, text, request.id, alias)
}

fn on_notification(
    session: &mut Session,
    out: &mut impl Output,
    now: Instant,
    line: &[u8],
    text: &str,
    method: &str,
    params: &Object,
) -> Verdict {
    if method == SHARED_ROOTS {
        session.roots.begin(params.text.unwrap_or_default());
        session.check_roots(out);
        return Verdict::Taken;
    }
    if method == ACKNOWLEDGED
        && let Some(id) = params.object("_meta").and_then(|members| members.get(meta::SUBSCRIPTION))
        && session.calls.is_step(&Id::of(id))
    {
        let outcome = Ok(params.get("notifications").unwrap_or("{}"));
        return on_reply(session, out, now, &Reply { line, id, outcome });
    }
    session.recorder.on_message(out, now, method, !session.calls.is_empty());
    match (method, &mut session.phase) {
        (CANCELLED, _) => {
            let id = params.get("requestId").unwrap_or_default();
            pass_under(out, text, id, session.server_requests.withdraw(&Id::of(id)))
        }
        // The client has had the answer to the step that this progress is of.
        ("notifications/progress", Phase::Replaying(_)) => Verdict::Taken,
        // The client hears of the change at the end of the replay, if its list is out of date then.
        (_, Phase::Replaying(replay)) => List::changed_in(method).map_or(Verdict::Pass, |list| {
            replay.on_list_changed(list, session.history.answered());
            Verdict::Taken
        }),
        _ => Verdict::Pass,
    }
}

/// A batch, or a line that does not parse here. The client may be more lenient, so the line goes on.
#[cold]
fn on_other_output(session: &mut Session, out: &mut impl Output, now: Instant, line: &[u8]) -> Verdict {
    let mut verdict = Verdict::Pass;
    for (id, outcome) in replies_in(line) {
        let id = Id::of(&id);
        match session.calls.close(&id) {
            Some(waiter @ Waiter::Client(_)) => session.calls.audit(out, now, waiter, outcome),
            Some(Waiter::Step { .. }) => session.history.on_answer(&id, Some(0)),
            Some(Waiter::Replay | Waiter::Recorder(_)) => verdict = Verdict::Taken,
            None => {}
        }
        session.is_established = true;
        if let Phase::Replaying(replay) = &mut session.phase {
            replay.take_sent(&id);
        }
    }
    verdict
}

fn on_overlong_output(session: &mut Session, out: &mut impl Output, now: Instant, remains: Remains) {
    let message = format!("{} sent a message that {}", session.server, Flaw::TooLong);
    out.log(&message);
    let Some(id) = remains.id.map(|id| Id::of(&id)) else { return };
    if remains.has_method {
        tell_server(out, compose::response(id, Err(&Flaw::TooLong.as_error())));
    } else if let Some(waiter) = session.calls.cancel(&id) {
        session.history.on_end(&id);
        let fault = Code::ResultTooLarge.fault(message, "The call has run. Ask for less.");
        session.fail(out, now, &id, waiter, &fault);
    }
}

/// Sends the client `text` with `alias` in the place of `id`, if there is an alias.
fn pass_under(out: &mut impl Output, text: &str, id: &str, alias: Option<Id>) -> Verdict {
    let Some(alias) = alias else { return Verdict::Pass };
    tell_client(out, server_requests::with_id(text, id, &alias));
    Verdict::Taken
}
