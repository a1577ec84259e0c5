//! When a call that watches the shell has waited enough, and what it is then told.

use std::mem;

use tokio::time::Instant;

use super::Session;
use crate::builtin::terminal::host::calls::{OutputRequest, ReplyKind, Waiter};
use crate::builtin::terminal::host::report;
use crate::builtin::terminal::launch::Launch;
use crate::builtin::terminal::protocol::{Description, Opened, Reply};
use crate::builtin::terminal::shell::Shell;
use crate::builtin::terminal::shell::job::{JobResult, Kind};
use crate::builtin::terminal::shell::silence::Waiting;
use crate::fault::Result;

impl Session {
    pub(super) fn answer_waiters(&mut self) {
        let (ready, rest): (Vec<_>, _) =
            mem::take(&mut self.waiters).into_iter().partition(|w| self.is_ready(w));
        self.waiters = rest;
        for Waiter { call, kind } in ready {
            call.answer(self.reply(kind).unwrap_or_else(Reply::Failed));
        }
    }

    fn is_ready(&self, Waiter { call, kind }: &Waiter) -> bool {
        let Shell { job, silence, output, display, action, .. } = &self.shell;
        // That a shell was destroyed is said only once it is so.
        let has_ended = job.result.is_some() && action.is_none();
        let is_old_guess = silence.waiting == Some(Waiting::Probably) && silence.is_reported;
        self.deadline(call, false) <= Instant::now()
            || match kind {
                ReplyKind::Opened { .. } => {
                    has_ended || job.kind != Kind::Launch || silence.waiting.is_some()
                }
                ReplyKind::Output(OutputRequest { from, limit, has_explicit_wait, .. }) => {
                    let has_page = limit.is_some_and(|limit| output.end() >= from + limit);
                    has_ended
                        || has_page
                        || (silence.waiting.is_some() && !(is_old_guess && *has_explicit_wait))
                }
                ReplyKind::Drawn => display.is_drawn(),
                ReplyKind::Description => true,
            }
    }

    fn reply(&mut self, kind: ReplyKind) -> Result<Reply> {
        let (session, status) = (self.name.clone(), report::status(&self.shell));
        Ok(match kind {
            ReplyKind::Drawn => Reply::Drawn,
            ReplyKind::Description => {
                let (launch, idle_seconds) = (self.shell.launch.clone(), self.last_use().elapsed().as_secs());
                let Launch { driver, target, is_custom: launch_cmd, cwd, .. } = launch;
                Reply::Described(Description {
                    session,
                    driver,
                    target,
                    launch_cmd,
                    status,
                    cwd,
                    idle_seconds,
                })
            }
            ReplyKind::Opened { reused } => {
                let mut opened =
                    Opened { session, reused, status, output: String::new(), note: String::new() };
                match &self.shell.job.result {
                    Some(JobResult::Failed(fault)) if !(reused && self.shell.job.is_reported) => {
                        self.shell.job.is_reported = true;
                        return Err(fault.clone());
                    }
                    None if self.shell.job.kind == Kind::Launch => {
                        opened.note = report::advice(&self.shell).unwrap_or_default();
                        opened.output = self.shell.output.progress();
                    }
                    _ => {}
                }
                Reply::Opened(opened)
            }
            ReplyKind::Output(OutputRequest { from, limit, notes, .. }) => {
                let Shell { output, job, silence, .. } = &mut self.shell;
                output.flush();
                (job.is_reported, silence.is_reported) = (job.result.is_some(), silence.waiting.is_some());
                let excerpt = match limit {
                    Some(limit) => output.page(from, limit),
                    None => output.summary(from),
                };
                Reply::Report(report::report(&session, &self.shell, excerpt, notes)?)
            }
        })
    }
}
