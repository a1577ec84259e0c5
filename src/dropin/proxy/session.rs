//! What a proxy knows of its client and its server, and the changes to that which both sides can cause.

use std::time::Instant;

use super::calls::{self, Calls, Waiter};
use super::history::History;
use super::output::{Output, tell_client, tell_server};
use super::queue::Queue;
use super::record::Reply;
use super::recorder::Recorder;
use super::replay::Replay;
use super::roots::RootsCheck;
use super::server_requests::ServerRequests;
use super::step::{Kind, List, Step};
use crate::audit::record::Outcome;
use crate::crash_backoff::Backoff;
use crate::fault::{Code, Fault};
use crate::mcp::compose;
use crate::mcp::id::Id;
use crate::mcp::json;
use crate::mcp::message::Request;
use crate::server_id::ServerId;

pub enum Phase {
    Down {
        restart_at: Option<Instant>,
    },
    Starting,
    Replaying(Box<Replay>),
    Up,
    /// The process takes no more messages. Unless its stop is ordered, it counts as a crash.
    Stopping {
        is_ordered: bool,
        /// Whether another process has been asked for meanwhile.
        must_start: bool,
    },
}

pub struct Session {
    pub server: ServerId,
    pub is_eager: bool,
    pub phase: Phase,
    /// The [`Step::terms`] of the client's first step.
    pub terms: Option<String>,
    pub history: History,
    pub recorder: Recorder,
    pub queue: Queue,
    pub calls: Calls,
    pub server_requests: ServerRequests,
    pub roots: RootsCheck,
    pub backoff: Backoff,
    relists_sent: u64,
    /// Whether the client has had a result. Until then it can be told of an exit as it would be directly.
    pub is_established: bool,
    /// Whether the present process has listed its tools.
    pub has_listed: bool,
    pub is_client_done: bool,
    /// Why the last process ended, unless it was stopped.
    pub failure: Option<Fault>,
}

impl Session {
    pub fn new(server: ServerId, is_eager: bool) -> Self {
        Self {
            calls: Calls::new(server.clone()),
            server,
            is_eager,
            phase: Phase::Down { restart_at: None },
            terms: None,
            history: History::default(),
            recorder: Recorder::default(),
            queue: Queue::default(),
            server_requests: ServerRequests::default(),
            roots: RootsCheck::default(),
            backoff: Backoff::default(),
            relists_sent: 0,
            is_established: false,
            has_listed: false,
            is_client_done: false,
            failure: None,
        }
    }

    /// Starts a process, unless there is one that will stay.
    pub fn start(&mut self, out: &mut impl Output) {
        match &mut self.phase {
            Phase::Down { .. } => {
                self.phase = Phase::Starting;
                self.failure = None;
                out.start_server(self.terms.as_deref().unwrap_or_default());
            }
            Phase::Stopping { must_start, .. } => *must_start = true,
            Phase::Starting | Phase::Replaying(_) | Phase::Up => {}
        }
    }

    pub fn stop(&mut self, out: &mut impl Output) {
        self.phase = Phase::Stopping { is_ordered: true, must_start: false };
        out.stop_server();
    }

    /// Asks the client for its roots if a check is due. Calls then wait for the answer, as at the end of a replay.
    pub fn check_roots(&mut self, out: &mut impl Output) {
        if !matches!(self.phase, Phase::Up | Phase::Replaying(_)) || !self.history.has(Kind::Initialized) {
            return;
        }
        let Some(id) = self.roots.next_question() else { return };
        tell_client(out, compose::request(&id, "roots/list", "{}"));
        self.server_requests.open(id);
        match &mut self.phase {
            Phase::Replaying(replay) => replay.on_server_request("roots/list"),
            phase => *phase = Phase::Replaying(Box::default()),
        }
    }

    /// Leaves a shared process that may have other roots. The queue goes to a private one.
    pub fn leave(&mut self, out: &mut impl Output) {
        out.stop_sharing();
        self.stop(out);
        self.start(out);
    }

    pub fn step_of(
        &mut self,
        out: &mut impl Output,
        now: Instant,
        request: &Request,
        line: &[u8],
    ) -> Option<Step> {
        let step = Step::of(request, line)?;
        self.recorder.on_step(out, now, &step);
        self.terms.get_or_insert_with(|| step.terms());
        self.calls.set_client(step.client_name());
        Some(step)
    }

    /// Returns the answer's digest, or `None` if the step has failed.
    pub fn note_answer(
        &mut self,
        out: &mut impl Output,
        now: Instant,
        step: &Step,
        reply: &Reply,
        is_fresh: bool,
    ) -> Option<u64> {
        let digest = reply.digest(step);
        self.has_listed |= step.kind == Kind::List(List::Tools) && reply.outcome.is_ok();
        if is_fresh {
            self.recorder.on_reply(out, now, step, reply, digest);
        } else {
            self.recorder.on_later_reply(out, step, digest);
        }
        digest
    }

    /// Asks for the lists that a fresh process has changed, so that the record has them as they settle.
    pub fn relist(&mut self, out: &mut impl Output) {
        let changed = self.recorder.take_changed();
        for step in
            self.history.answered().filter(|step| changed.iter().any(|&list| step.kind == Kind::List(list)))
        {
            self.relists_sent += 1;
            let id = Id::own("list", self.relists_sent);
            tell_server(out, compose::request(&id, &step.method, &json::text(&step.params)));
            self.calls.open(id, Waiter::Recorder(step.clone().into()));
        }
    }

    pub fn finish_recording(&mut self, out: &mut impl Output) {
        if self.recorder.is_fresh() {
            self.relist(out);
            self.recorder.finish();
        }
    }

    /// The process runs, but cannot serve the session that the client has.
    pub fn give_up(&mut self, out: &mut impl Output, now: Instant, why: &str) {
        let hint = "The call was not delivered. Connect the client to the server again.";
        self.fail_start(out, now, Code::StartFailed.fault(format!("{} {why}", self.server), hint));
        self.stop(out);
    }

    pub fn fail_start(&mut self, out: &mut impl Output, now: Instant, fault: Fault) {
        self.recorder.void(out);
        self.fail_queue(out, now, &fault);
        self.failure = Some(fault);
    }

    pub fn fail_queue(&mut self, out: &mut impl Output, now: Instant, fault: &Fault) {
        while let Some(waiting) = self.queue.pop() {
            for (id, waiter) in calls::requests_in(out, &waiting.line, waiting.since) {
                self.fail(out, now, &id, waiter, fault);
            }
        }
    }

    pub fn fail(&self, out: &mut impl Output, now: Instant, id: &Id, waiter: Waiter, fault: &Fault) {
        tell_client(out, compose::response(id, Err(&compose::fault_in_words(fault))));
        self.calls.audit(out, now, waiter, Outcome::Failed(fault.code));
    }
}
