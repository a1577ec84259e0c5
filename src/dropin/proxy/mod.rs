//! Stands between one client and one server, so that neither can tell. This module is a core: it does no I/O and
//! reads no clock.
//!
//! While a process is up, each line goes on as it came, and the proxy only notes which requests are open. While none
//! is, it answers the client's [`step`]s from the [`record`]. Any other message starts a process, and waits in the
//! [`queue`] until the [`replay`] has taken that process through the [`history`] of steps.
//!
//! ```text
//! Down ──a message needs a process──▶ Starting ──▶ Replaying ──▶ Up ──▶ Stopping
//!  ▲                                     │             │         │         │
//!  └─────────────────────────────────────┴─────────────┴──exit───┴─────────┘
//! ```

mod calls;
mod from_client;
mod from_server;
mod history;
mod output;
mod queue;
mod record;
mod recorder;
mod replay;
mod roots;
mod server_requests;
mod session;
mod step;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::mem;
use std::time::Instant;

use self::calls::Waiter;
pub use self::output::Output;
use self::output::tell_client;
pub use self::record::Record;
use self::replay::{Next, Replay};
pub use self::roots::SHARED_ROOTS;
use self::session::{Phase, Session};
use self::step::{List, Step};
use crate::control::frame::Ending;
use crate::fault::{Code, Fault};
use crate::mcp::compose;
use crate::mcp::footprint::Footprint;
use crate::mcp::id::Id;
use crate::mcp::message;
use crate::receipt::State;
use crate::server_id::ServerId;
use crate::stream::Chunk;

pub struct Proxy {
    session: Session,
}

impl Proxy {
    /// An eager server is started again after a crash without waiting for a call.
    pub fn new(server: ServerId, is_eager: bool) -> Self {
        Self { session: Session::new(server, is_eager) }
    }

    pub fn state(&self) -> State {
        match self.session.phase {
            Phase::Down { .. } if self.session.failure.is_some() => State::Failed,
            Phase::Down { .. } => State::Stopped,
            Phase::Up if self.session.is_established => State::Running,
            Phase::Starting | Phase::Replaying(_) | Phase::Up => State::Starting,
            Phase::Stopping { .. } => State::Stopping,
        }
    }

    pub fn failure(&self) -> Option<&Fault> {
        self.session.failure.as_ref()
    }

    pub fn terms(&self) -> &str {
        self.session.terms.as_deref().unwrap_or_default()
    }

    pub fn client_name(&self) -> Option<String> {
        self.session.calls.client_name()
    }

    pub fn footprint(&self) -> Option<Footprint> {
        self.session.recorder.footprint()
    }

    pub fn has_listed(&self) -> bool {
        self.session.has_listed
    }

    pub fn is_established(&self) -> bool {
        self.session.is_established
    }

    pub fn is_stop_ordered(&self) -> bool {
        matches!(self.session.phase, Phase::Stopping { is_ordered: true, .. })
    }

    pub fn has_queued(&self) -> bool {
        !self.session.queue.is_empty()
    }

    /// Whether the client should not be read for now.
    pub fn is_queue_full(&self) -> bool {
        self.session.queue.is_full()
    }

    pub fn is_client_waiting(&self) -> bool {
        self.has_queued() || self.session.calls.is_client_waiting()
    }

    /// When [`Self::on_time`] is due.
    pub fn deadline(&self) -> Option<Instant> {
        match &self.session.phase {
            Phase::Down { restart_at } => *restart_at,
            Phase::Replaying(replay) => replay.deadline(),
            Phase::Up => self.session.recorder.relist_at(),
            Phase::Starting | Phase::Stopping { .. } => None,
        }
    }

    pub fn on_time(&mut self, out: &mut impl Output, now: Instant) {
        match self.session.phase {
            _ if self.deadline().is_none_or(|deadline| now < deadline) => {}
            Phase::Down { .. } => self.session.start(out),
            Phase::Up => self.session.relist(out),
            _ => self.advance_replay(out, now),
        }
    }

    /// Starts a process, unless there is one that will stay.
    pub fn start(&mut self, out: &mut impl Output) {
        self.session.start(out);
    }

    /// Stops the process, if there is one. The next message that needs a process starts another.
    pub fn stop(&mut self, out: &mut impl Output, now: Instant) {
        let message = format!("{} was stopped before it was ready", self.session.server);
        self.session.fail_queue(
            out,
            now,
            &Code::ToolUnavailable.fault(message, "The call was not delivered."),
        );
        self.session.failure = None;
        if let Phase::Down { restart_at } = &mut self.session.phase {
            return *restart_at = None;
        }
        self.session.stop(out);
    }

    /// The client will send nothing more, so a process is started only for what it has sent.
    pub fn on_client_done(&mut self, out: &mut impl Output) {
        self.session.is_client_done = true;
        match &mut self.session.phase {
            Phase::Down { restart_at } => *restart_at = None,
            Phase::Up => self.session.finish_recording(out),
            _ => {}
        }
    }

    /// `is_new` is false for a process that other windows have opened.
    pub fn on_started(&mut self, out: &mut impl Output, now: Instant, is_new: bool) {
        if let Phase::Starting = self.session.phase {
            self.session.recorder.on_started(is_new);
            let habits = self.session.recorder.habits();
            self.session.phase = Phase::Replaying(
                Replay::new(self.session.history.answered().cloned().collect(), habits).into(),
            );
            self.advance_replay(out, now);
        }
    }

    /// The process has closed its input or its output, and its exit will follow.
    pub fn on_pipe_closed(&mut self) {
        if let Phase::Up = self.session.phase {
            self.session.phase = Phase::Stopping { is_ordered: false, must_start: false };
        }
    }

    /// The process has ended, or could not be started.
    pub fn on_exit(&mut self, out: &mut impl Output, now: Instant, ending: &Ending) {
        let Ending { how, last_output, .. } = ending;
        let fault = |code: Code, when: &str, hint: &str| {
            code.fault(format!("{} {how}{when}", self.session.server), hint).with_stderr(last_output.clone())
        };
        let lost = Fault::unanswered(&self.session.server, how).with_stderr(last_output.clone());
        let crash = fault(Code::Crashed, "", "The next call starts it again.");
        let start_failure = fault(Code::StartFailed, " before it was ready", "The call was not delivered.");
        // Some servers exit when they have been idle for a while.
        let crash = (ending.code != 0 || self.session.calls.is_client_waiting()).then_some(crash);
        for (id, waiter) in self.session.calls.drain() {
            self.session.history.on_end(&id);
            self.session.fail(out, now, &id, waiter, &lost);
        }
        for id in self.session.server_requests.orphan_all() {
            tell_client(out, compose::cancellation(id, &lost.message));
        }
        self.session.roots.abandon();
        self.session.recorder.finish();
        self.session.has_listed = false;
        let was_ordered = self.is_stop_ordered();
        let must_start = matches!(self.session.phase, Phase::Stopping { must_start: true, .. });
        match mem::replace(&mut self.session.phase, Phase::Down { restart_at: None }) {
            Phase::Starting | Phase::Replaying(_) => self.session.fail_start(out, now, start_failure),
            _ if was_ordered => {}
            _ => self.session.failure = crash,
        }
        let must_run = self.session.is_eager
            || self.session.recorder.habits().seen_eager.is_some()
            || self.session.history.answered().any(Step::is_subscription);
        if must_start {
            self.session.start(out);
        } else if must_run && !was_ordered && !self.session.is_client_done {
            self.session.phase =
                Phase::Down { restart_at: self.session.backoff.on_crash(now).map(|delay| now + delay) };
        }
    }

    pub fn on_client_input(&mut self, out: &mut impl Output, now: Instant, chunk: &Chunk) {
        from_client::on_input(&mut self.session, out, now, chunk);
        self.advance_replay(out, now);
    }

    pub fn on_server_output(&mut self, out: &mut impl Output, now: Instant, chunk: &Chunk) {
        from_server::on_output(&mut self.session, out, now, chunk);
        self.advance_replay(out, now);
    }

    fn advance_replay(&mut self, out: &mut impl Output, now: Instant) {
        while let Phase::Replaying(replay) = &mut self.session.phase {
            match replay.next(now, !self.session.server_requests.is_empty()) {
                Next::Send(step) => {
                    if step.is_subscription() {
                        self.session.recorder.finish();
                    }
                    step.id.iter().for_each(|id| self.session.calls.open(id.clone(), Waiter::Replay));
                    out.send_to_server(&step.line);
                }
                Next::Wait => return,
                Next::GiveUp => {
                    let seconds = replay::HANDSHAKE_TIMEOUT.as_secs();
                    self.session.give_up(out, now, &format!("has not answered its handshake in {seconds} s"));
                }
                Next::Done if self.session.roots.is_waiting() => self.session.leave(out),
                Next::Done => {
                    if replay.awaits_roots() {
                        self.session.recorder.on_roots_not_asked(out);
                    }
                    let differing = replay.take_differing();
                    self.finish_replay(out, now, differing);
                }
            }
        }
    }

    fn finish_replay(
        &mut self,
        out: &mut impl Output,
        now: Instant,
        differing: Vec<(Id, List, Option<u64>)>,
    ) {
        self.session.phase = Phase::Up;
        // The replay has asked for these lists again by itself.
        self.session.recorder.take_changed();
        for list in BTreeSet::from_iter(differing.iter().map(|&(_, list, _)| list)) {
            self.session.history.announcements(list).into_iter().for_each(|line| tell_client(out, line));
        }
        differing.iter().for_each(|(id, _, digest)| self.session.history.on_answer(id, *digest));
        // A line may begin a check of roots, for which the rest then waits.
        while let Phase::Up = self.session.phase
            && let Some(waiting) = self.session.queue.pop()
        {
            let message = message::parse(message::trimmed(&waiting.line)).ok().map(|(_, message)| message);
            from_client::deliver(&mut self.session, out, now, waiting.since, &waiting.line, message);
        }
    }
}
