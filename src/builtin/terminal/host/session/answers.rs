//! When a call that watches the shell has waited enough, and what it is then told.

use std::mem;

use tokio::time::Instant;

use super::Session;
use crate::builtin::terminal::host::calls::{Reading, Watcher, Wish};
use crate::builtin::terminal::host::report;
use crate::builtin::terminal::launch::Launch;
use crate::builtin::terminal::protocol::{Description, Opened, Reply};
use crate::builtin::terminal::shell::Shell;
use crate::builtin::terminal::shell::job::{Ending, Kind};
use crate::builtin::terminal::shell::silence::Waiting;
use crate::fault::Result;

impl Session {
    pub(super) fn answer_watchers(&mut self) {
        let (ripe, rest): (Vec<_>, _) =
            mem::take(&mut self.watchers).into_iter().partition(|w| self.is_ripe(w));
        self.watchers = rest;
        for Watcher { call, wish } in ripe {
            call.answer(self.fulfil(wish).unwrap_or_else(Reply::Failed));
        }
    }

    fn is_ripe(&self, Watcher { call, wish }: &Watcher) -> bool {
        let Shell { job, silence, output, display, need, .. } = &self.shell;
        // That a shell was destroyed is said only once it is so.
        let has_ended = job.ending.is_some() && need.is_none();
        let is_old_guess = silence.waiting == Some(Waiting::Probably) && silence.is_told;
        self.deadline(call, false) <= Instant::now()
            || match wish {
                Wish::Opened { .. } => has_ended || job.kind != Kind::Launch || silence.waiting.is_some(),
                Wish::Output(Reading { from, limit, is_patient, .. }) => {
                    let has_page = limit.is_some_and(|limit| output.end() >= from + limit);
                    has_ended || has_page || (silence.waiting.is_some() && !(is_old_guess && *is_patient))
                }
                Wish::Drawn => display.is_drawn(),
                Wish::Description => true,
            }
    }

    fn fulfil(&mut self, wish: Wish) -> Result<Reply> {
        let (session, status) = (self.name.clone(), report::status(&self.shell));
        Ok(match wish {
            Wish::Drawn => Reply::Drawn,
            Wish::Description => {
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
            Wish::Opened { reused } => {
                let mut opened =
                    Opened { session, reused, status, output: String::new(), note: String::new() };
                match &self.shell.job.ending {
                    Some(Ending::Failed(fault)) if !(reused && self.shell.job.is_told) => {
                        self.shell.job.is_told = true;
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
            Wish::Output(Reading { from, limit, notes, .. }) => {
                let Shell { output, job, silence, .. } = &mut self.shell;
                output.flush();
                (job.is_told, silence.is_told) = (job.ending.is_some(), silence.waiting.is_some());
                let excerpt = match limit {
                    Some(limit) => output.page(from, limit),
                    None => output.summary(from),
                };
                Reply::Report(report::report(&session, &self.shell, excerpt, notes)?)
            }
        })
    }
}
