//! Schedules one session's calls: which command runs next, and when each call is answered. It does no I/O.

use std::collections::VecDeque;
use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use super::call::Call;
use super::report;
use super::until::Until;
use super::waiter::{OutputRequest, Patience, ReplyKind, Waiter};
use crate::builtin::terminal::keys;
use crate::builtin::terminal::name::Name;
use crate::builtin::terminal::output::PAGE;
use crate::builtin::terminal::protocol::{Answer, Open, Read, Reason, Reply, Run};
use crate::builtin::terminal::shell::Shell;
use crate::builtin::terminal::shell::job::{JobResult, Kind};
use crate::fault::{Code, Result};
use crate::pattern::Pattern;

const MAX_QUEUED: usize = 256;
const MAX_UNREAD_INPUT: usize = 4 << 20;
/// How long a command waits for a launch or an interruption to finish, even if its own wait is shorter.
const TRANSITION_TIMEOUT: Duration = Duration::from_secs(30);

/// A command that waits for the shell to be free.
struct Queued {
    call: Call,
    run: Run,
}

pub struct Session {
    pub name: Name,
    pub shell: Shell,
    queue: VecDeque<Queued>,
    waiters: Vec<Waiter>,
    /// The id of the call that started the current or latest command.
    owner: Option<u64>,
    /// Sentences for the `note` of the next command's result.
    notes: Vec<String>,
    /// Whether the next command is the first in a shell that replaces another.
    is_replaced: bool,
    /// Whether any launch has succeeded. A session whose first launch fails ends.
    has_had_a_shell: bool,
    close_when_idle: Option<Duration>,
    last_call: Instant,
}

impl Session {
    pub fn new(name: Name, folder: PathBuf, call: Call, open: Open) -> Self {
        Self {
            name,
            shell: Shell::new(open.launch, open.prompts, folder),
            queue: VecDeque::new(),
            waiters: vec![Waiter { call, kind: ReplyKind::Opened { reused: false } }],
            owner: None,
            notes: Vec::new(),
            is_replaced: false,
            has_had_a_shell: false,
            close_when_idle: open.close_when_idle,
            last_call: Instant::now(),
        }
    }

    pub fn open(&mut self, call: Call, open: Open) {
        let current = &self.shell.launch;
        let reused = !self.shell.has_ended();
        let is_elsewhere = open.has_location && open.launch.location() != current.location();
        if reused && is_elsewhere {
            let message = format!(
                "session {} is open on {}, not {}",
                self.name,
                current.location(),
                open.launch.location()
            );
            return call.answer(Reply::Failed(
                Code::InvalidArgument.fault(message, "`close` it, or use another name."),
            ));
        }
        if !reused {
            if open.has_location {
                self.shell.launch = open.launch;
            } else {
                self.shell.launch.cwd = open.launch.cwd.or(self.shell.launch.cwd.take());
                self.is_replaced = true;
            }
            self.shell.start();
        }
        self.add_waiter(call, Ok(ReplyKind::Opened { reused }));
    }

    pub fn run(&mut self, call: Call, run: Run) {
        if self.queue.len() >= MAX_QUEUED {
            return call.answer(Reply::Failed(report::busy(&self.name, &self.shell)));
        }
        self.shell.silence.recheck();
        self.last_call = Instant::now();
        self.queue.push_back(Queued { call, run });
    }

    /// The offset at which the output begins that no caller has received, unless it came before the latest command.
    fn unread_from(&self) -> u64 {
        self.shell.output.read_to().max(self.shell.output.start())
    }

    pub fn read(&mut self, mut call: Call, Read { offset, limit, has_explicit_wait, until, grep }: Read) {
        let from = offset.unwrap_or(self.unread_from());
        let end = self.shell.output.visible_end();
        if from > end {
            let message = format!("offset {from} is beyond the output, which ends at {end}");
            return self
                .add_waiter(call, Err(Code::InvalidArgument.fault(message, "Use a result's `nextOffset`.")));
        }
        let looks_back = grep.is_some() || (offset.is_some() && from < end);
        if looks_back && !has_explicit_wait && until.is_none() {
            call.deadline = call.arrived;
        }
        let request = OutputRequest {
            from,
            // A page might end before the match of `until`.
            limit: limit.or(offset.and(Some(PAGE)).filter(|_| until.is_none())),
            patience: if has_explicit_wait { Patience::Full } else { Patience::UnlessPrompted },
            is_for_background: until.is_some() && self.shell.job.is_reported,
            until: until.map(|until| Until::new(until, from, "")),
            grep: grep.map(|grep| (grep, offset.unwrap_or(0))),
            notes: Vec::new(),
        };
        self.add_waiter(call, Ok(ReplyKind::Output(request)));
    }

    pub fn send(&mut self, call: Call, text: String, keys: &[String], until: Option<Pattern>) {
        let modes = self.shell.output.modes();
        let kind = keys::encode(keys, modes).and_then(|keys| {
            let typed = if until.is_some() { [text.as_str(), &keys].concat() } else { String::new() };
            let text = if self.shell.is_idle() { text } else { keys::encode_text(text, modes) };
            let notes = self.type_in(&(text + &keys))?;
            let from = self.unread_from();
            let until = until.map(|until| Until::new(until, from, &typed));
            Ok(ReplyKind::Output(OutputRequest { from, until, notes, ..OutputRequest::default() }))
        });
        self.add_waiter(call, kind);
    }

    /// Types the user's answer, unless the question has been answered in another way or the program has moved on.
    pub fn answer(&mut self, call: Call, Answer { text, question_end, from, until }: Answer) {
        let is_open = self.shell.job.result.is_none() && self.shell.output.visible_end() == question_end;
        if is_open {
            self.shell.input(text.as_bytes());
        }
        let note = match is_open {
            true => format!("The user has answered `{text}`."),
            false => format!("The user's answer `{text}` came too late, and was not typed."),
        };
        let notes = Vec::from_iter((!text.trim().is_empty()).then_some(note));
        let until = until.map(|until| Until::new(until, from, ""));
        self.add_waiter(
            call,
            Ok(ReplyKind::Output(OutputRequest { from, until, notes, ..OutputRequest::default() })),
        );
    }

    /// Types the input of `send`, and returns the notes for its result.
    fn type_in(&mut self, input: &str) -> Result<Vec<String>> {
        if self.shell.unread_input() > MAX_UNREAD_INPUT && !input.contains('\x03') {
            let message = format!("nothing was typed, since session {} has not read its input", self.name);
            return Err(Code::SessionBusy.fault(message, "Wait for it, or stop it with keys [\"C-c\"]."));
        }
        let unreported = report::unreported(&self.shell);
        let mut notes = Vec::new();
        if self.shell.has_ended() {
            notes.push("Nothing was typed.".into());
        } else if self.shell.send(input.as_bytes()) {
            notes.extend(unreported);
            notes.extend(report::unread(&self.shell));
            notes.push("No command was running, so the shell's prompt got this.".into());
        }
        Ok(notes)
    }

    pub fn add_waiter(&mut self, call: Call, kind: Result<ReplyKind>) {
        self.shell.silence.recheck();
        if !matches!(kind, Ok(ReplyKind::Description)) {
            self.last_call = Instant::now();
        }
        match kind {
            Ok(kind) => self.waiters.push(Waiter { call, kind }),
            Err(fault) => call.answer(Reply::Failed(fault)),
        }
    }

    /// Cancels a call. Only the call that started a command interrupts it; any other call just stops waiting.
    pub fn cancel(&mut self, id: u64) {
        self.queue.retain(|queued| queued.call.id != id);
        self.waiters.retain(|waiter| waiter.call.id != id);
        if self.owner == Some(id) && self.shell.job.kind == Kind::Command {
            self.shell.interrupt(Reason::Cancelled);
        }
    }

    pub fn close(&mut self) {
        self.shell.end(JobResult::Closed);
        for Queued { call, .. } in mem::take(&mut self.queue) {
            let message = format!("session {} was closed before the command's turn came", self.name);
            call.answer(Reply::Failed(
                Code::UnknownSession.fault(message, "Nothing was run. Open it again."),
            ));
        }
        self.answer_waiters();
    }

    pub fn is_awaited(&self) -> bool {
        !self.queue.is_empty() || !self.waiters.is_empty()
    }

    /// Whether the next command is to run in a shell that the current one has started.
    pub fn wants_nested(&self) -> bool {
        self.queue.front().is_some_and(|queued| queued.run.may_nest)
    }

    pub fn is_over(&self) -> bool {
        let has_failed = !self.has_had_a_shell && self.shell.job.is_reported;
        has_failed || self.idle_deadline().is_some_and(|deadline| deadline <= Instant::now())
    }

    fn last_use(&self) -> Instant {
        self.last_call.max(self.shell.silence.since)
    }

    fn idle_deadline(&self) -> Option<Instant> {
        let is_idle = self.shell.job.result.is_some() && !self.is_awaited();
        Some(self.last_use() + self.close_when_idle.filter(|_| is_idle)?)
    }

    /// The deadline of a queued command, which is extended while the shell is in a transition.
    fn queue_deadline(&self, call: &Call) -> Instant {
        if self.shell.is_in_transition() {
            call.deadline.max(call.arrived + TRANSITION_TIMEOUT)
        } else {
            call.deadline
        }
    }

    /// The deadline of a waiter. The call that started the command has its deadline extended like a queued
    /// one: an interruption ends within seconds, and its result is more useful than the status `running`.
    fn waiter_deadline(&self, call: &Call) -> Instant {
        if self.owner == Some(call.id) { self.queue_deadline(call) } else { call.deadline }
    }

    pub fn next_wake(&self) -> Option<Instant> {
        let queued = self.queue.iter().map(|Queued { call, .. }| (call, self.queue_deadline(call)));
        let waiting = self.waiters.iter().map(|Waiter { call, .. }| (call, self.waiter_deadline(call)));
        let since = self.shell.silence.since;
        let calls = queued.chain(waiting).map(|(call, deadline)| deadline.min(call.next_progress(since)));
        let own = [self.shell.next_tick(), self.shell.next_probe(self.is_awaited()), self.idle_deadline()];
        calls.chain(own.into_iter().flatten()).min()
    }

    /// Answers the calls that are ready, starts the next command if the shell is free, and sends progress.
    pub fn advance(&mut self) {
        self.has_had_a_shell |= matches!(self.shell.job.result, Some(JobResult::Launched));
        self.queue.retain(|queued| !queued.call.is_abandoned());
        self.waiters.retain(|waiter| !waiter.call.is_abandoned());
        self.refuse_queued();
        self.answer_waiters();
        if self.shell.job.result.is_some() && self.shell.action.is_none() {
            self.start_next_command();
        }
        let now = Instant::now();
        let since = self.shell.silence.since;
        for queued in self.queue.iter_mut().filter(|queued| queued.call.next_progress(since) <= now) {
            queued.call.progress("Waiting for its turn.".into());
        }
        for waiter in self.waiters.iter_mut().filter(|waiter| waiter.call.next_progress(since) <= now) {
            waiter.call.progress(self.shell.output.progress());
        }
    }

    fn answer_waiters(&mut self) {
        let mut waiters = mem::take(&mut self.waiters);
        // Decide for all waiters before answering any, because a reply changes what counts as reported.
        let is_due = |Waiter { call, kind }: &mut Waiter| {
            self.waiter_deadline(call) <= Instant::now() || kind.is_ready(&mut self.shell)
        };
        let due: Vec<_> = waiters.extract_if(.., is_due).collect();
        self.waiters = waiters;
        let last_use = self.last_use();
        for Waiter { call, kind } in due {
            call.answer(kind.into_reply(&self.name, &mut self.shell, last_use).unwrap_or_else(Reply::Failed));
        }
    }

    /// Fails the queued commands that cannot run: the launch has failed, their nested shell has gone, a program waits
    /// for input, or their wait is over.
    fn refuse_queued(&mut self) {
        let failure = match &self.shell.job.result {
            _ if self.queue.is_empty() => return,
            Some(JobResult::Failed(fault)) if !self.shell.job.is_reported => Some(if self.has_had_a_shell {
                report::not_launched(&self.shell, fault)
            } else {
                fault.clone()
            }),
            Some(_) if mem::take(&mut self.shell.nesting.has_untold_exit) => {
                Some(report::not_nested(&self.shell))
            }
            Some(_) => return,
            None => None,
        };
        for queued in mem::take(&mut self.queue) {
            if let Some(fault) = failure.clone() {
                self.shell.job.is_reported = true;
                queued.call.answer(Reply::Failed(fault));
            } else if self.shell.silence.waiting.is_some()
                || self.queue_deadline(&queued.call) <= Instant::now()
            {
                queued.call.answer(Reply::Failed(report::busy(&self.name, &self.shell)));
            } else {
                self.queue.push_back(queued);
            }
        }
    }

    fn start_next_command(&mut self) {
        let Some(queued) = self.queue.pop_front() else { return };
        self.notes.extend(report::unreported(&self.shell));
        if self.shell.has_ended() {
            self.is_replaced = true;
            self.shell.start();
            return self.queue.push_front(queued);
        }
        let Queued { call, mut run } = queued;
        let until = run.until.take();
        self.shell.run(run);
        self.owner = Some(call.id);
        if mem::take(&mut self.is_replaced) {
            self.notes.push(self.shell.launch.replacement_note());
        }
        self.notes.extend(report::unread(&self.shell));
        let from = self.shell.output.start();
        let request = OutputRequest {
            from,
            until: until.map(|until| Until::new(until, from, "")),
            notes: mem::take(&mut self.notes),
            ..OutputRequest::default()
        };
        self.waiters.push(Waiter { call, kind: ReplyKind::Output(request) });
    }
}
