//! Keeps the record true to what a new process says.
//!
//! A call may change what a server lists. So a process is recorded only while it is *fresh*: it has heard nothing but
//! steps.

use std::collections::BTreeSet;
use std::mem;
use std::time::{Duration, Instant};

use super::output::Output;
use super::record::{Answer, Habits, Record, Reply};
use super::step::{List, Step};
use crate::mcp::footprint::Footprint;
use crate::mcp::json::{self, Object};

/// What a server says this soon after an answer, in either direction, belongs to its opening.
const OPENING: Duration = Duration::from_secs(3);
/// What it says unasked this soon shows that its opening had not settled, even if it has had a call.
const LATE_OPENING: Duration = Duration::from_secs(10);
/// A list of data that a client asks for later than this is for its user, who expects it as it is now.
const CLIENT_OPENING: Duration = Duration::from_secs(30);
/// A server announces each item that it adds, so the recorder waits for more before it asks for a list.
const RELIST_DELAY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Recorder {
    /// Both are `None` until the client's first step has shown what kind of client it is.
    record: Option<Record>,
    first_step_at: Option<Instant>,
    process: Process,
}

/// What is known of the present process.
#[derive(Default)]
struct Process {
    is_fresh: bool,
    /// When either side last answered the other in the opening.
    answered_at: Option<Instant>,
    has_shown_eager: bool,
    changed: BTreeSet<List>,
    relist_at: Option<Instant>,
}

impl Recorder {
    /// Loads the record, if this is the client's first step.
    pub fn on_step(&mut self, out: &mut impl Output, now: Instant, step: &Step) {
        self.first_step_at.get_or_insert(now);
        self.record.get_or_insert_with(|| {
            let mut record = out.load_record(&step.key());
            record.expire(out.time_of_day());
            record
        });
    }

    pub fn habits(&self) -> Habits {
        self.record.as_ref().map(|record| record.habits).unwrap_or_default()
    }

    /// The answer that can be given without a process.
    pub fn recall(&self, now: Instant, step: &Step) -> Option<&Answer> {
        let is_for_user = step.lists_data() && now > self.first_step_at? + CLIENT_OPENING;
        self.record.as_ref().filter(|record| record.habits.seen_eager.is_none() && !is_for_user)?.get(step)
    }

    pub fn footprint(&self) -> Option<Footprint> {
        self.record.as_ref()?.footprint()
    }

    pub fn is_fresh(&self) -> bool {
        self.process.is_fresh
    }

    pub fn on_started(&mut self, is_fresh: bool) {
        self.process = Process { is_fresh, ..Process::default() };
    }

    /// The process has ended, or has heard more than steps.
    pub fn finish(&mut self) {
        self.process.is_fresh = false;
        self.process.relist_at = None;
    }

    /// Records the reply to a step that was sent to a fresh process, and logs how it differs from the last one.
    pub fn on_reply(
        &mut self,
        out: &mut impl Output,
        now: Instant,
        step: &Step,
        reply: &Reply,
        digest: Option<u64>,
    ) {
        self.process.answered_at = Some(now);
        let Some(record) = &mut self.record else { return };
        let digest = digest.filter(|_| !reply.outcome.is_ok_and(has_no_tool));
        let answer = digest.map(|digest| Answer::new(reply, digest, out.time_of_day()));
        let mut has_new_cursor = false;
        if let Some((old, new)) = record.get(step).zip(answer.as_ref())
            && old.digest != new.digest
        {
            out.log(&format!("The answer to {} differs from its record:\n{}", step.method, old.diff(new)));
            has_new_cursor = old.next_cursor() != new.next_cursor();
        }
        record.set(step, answer);
        out.save_record(record);
        if has_new_cursor {
            self.mark_eager(out, "its cursors differ between processes");
        } else if step.is_handshake() && reply.outcome.is_ok_and(is_experimental) {
            self.mark_eager(out, "it declares an experimental capability");
        }
    }

    /// The reply of a process that has had calls. What those have changed may have outlasted it.
    pub fn on_later_reply(&mut self, out: &mut impl Output, step: &Step, digest: Option<u64>) {
        if let Some(record) = self.record.as_mut().filter(|_| step.lists_data())
            && record.get(step).is_some_and(|answer| Some(answer.digest) != digest)
        {
            record.set(step, None);
            out.save_record(record);
        }
    }

    /// The server may have more to say of the client's answer.
    pub fn on_client_answer(&mut self, now: Instant) {
        if self.is_fresh() {
            self.process.answered_at = Some(now);
        }
    }

    /// The server has sent a request or a notification. `is_asked` tells whether it has a request to answer.
    pub fn on_message(&mut self, out: &mut impl Output, now: Instant, method: &str, is_asked: bool) {
        let Process { is_fresh, answered_at, .. } = self.process;
        let unasked_after = answered_at.filter(|_| !is_asked).map(|at| now - at);
        if method == "ping" || !is_fresh && unasked_after.is_none_or(|time| time > LATE_OPENING) {
            return;
        }
        if is_fresh && unasked_after > Some(OPENING) {
            self.mark_eager(out, "it speaks unasked");
        }
        let Some(record) = &mut self.record else { return };
        let (before, list) = (record.habits, List::changed_in(method));
        record.habits.asks_for_roots |= method == "roots/list";
        record.habits.changes_lists |= list.is_some();
        if list.is_some_and(|list| record.forget(list)) || record.habits != before {
            out.save_record(record);
        }
        if let Some(list) = list.filter(|_| is_fresh) {
            self.process.changed.insert(list);
            self.process.relist_at.get_or_insert(now + RELIST_DELAY);
        }
    }

    /// A replay has waited in vain for a request for roots, and the next need not.
    pub fn on_roots_not_asked(&mut self, out: &mut impl Output) {
        if let Some(record) = &mut self.record {
            record.habits.asks_for_roots = false;
            out.save_record(record);
        }
    }

    fn mark_eager(&mut self, out: &mut impl Output, why: &str) {
        let Some(record) = self.record.as_mut().filter(|_| !self.process.has_shown_eager) else { return };
        self.process.has_shown_eager = true;
        if record.habits.seen_eager.replace(out.time_of_day()).is_none() {
            out.log(&format!("chatloop-tools: the server will start with its client, since {why}"));
        }
        out.save_record(record);
    }

    /// When the lists of [`Self::take_changed`] should be asked for again.
    pub fn relist_at(&self) -> Option<Instant> {
        self.process.relist_at
    }

    pub fn take_changed(&mut self) -> BTreeSet<List> {
        self.process.relist_at = None;
        mem::take(&mut self.process.changed)
    }

    /// The server could not be started, so the next client must find that out for itself.
    pub fn void(&mut self, out: &mut impl Output) {
        if let Some(record) = &mut self.record {
            record.void();
            out.save_record(record);
        }
    }
}

/// With no tool to call, nothing would ever start a server that has tools by now.
fn has_no_tool(result: &str) -> bool {
    Object::parse(result).and_then(|it| json::array(it.get("tools")?)).is_some_and(|tools| tools.is_empty())
}

/// SDKs declare an empty `experimental` by default, which means nothing.
fn is_experimental(result: &str) -> bool {
    let declared = Object::parse(result).and_then(|it| it.object("capabilities")?.object("experimental"));
    declared.is_some_and(|experimental| !experimental.members.is_empty())
}
