//! A process that waits for a new conversation, so that the conversation need not wait for the CLI to start.
//!
//! A process cannot change its directory or its conversation's id. So a new conversation takes the spare's id, and the
//! next spare starts in the directory of the latest new conversation.

use std::path::PathBuf;
use std::time::SystemTime;

use tokio::sync::oneshot;

use super::conversation::PendingRun;
use crate::builtin::claude::driver::launch::Options;
use crate::builtin::claude::project;
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::setup::Setup;

/// The spare of one `--spare` directory and those below it.
pub struct Spare {
    root: PathBuf,
    options: Options,
    waiting: Option<Waiting>,
}

struct Waiting {
    session: SessionId,
    since: SystemTime,
    /// Dropping this sender stops the process.
    first_run: oneshot::Sender<PendingRun>,
}

impl Spare {
    pub fn new(setup: &Setup, root: PathBuf) -> Self {
        Self { options: Options::new(setup, root.clone()), root, waiting: None }
    }

    /// If no process waits, returns what a new one needs: its options, its id, and where its first run comes from.
    pub fn renew(&mut self) -> Option<(Options, SessionId, oneshot::Receiver<PendingRun>)> {
        if self.waiting.as_ref().is_some_and(|waiting| !waiting.first_run.is_closed()) {
            return None;
        }
        let (session, (first_run, receiver)) = (SessionId::random(), oneshot::channel());
        self.waiting = Some(Waiting { session, since: SystemTime::now(), first_run });
        Some((self.options.clone(), session, receiver))
    }
}

/// Takes the process that can serve a new conversation with these options, if one waits.
pub fn take(
    spares: &mut [Spare],
    setup: &Setup,
    options: &Options,
) -> Option<(SessionId, oneshot::Sender<PendingRun>)> {
    let covering = spares.iter_mut().filter(|spare| options.cwd.starts_with(&spare.root));
    let spare = covering.max_by_key(|spare| spare.root.as_os_str().len())?;
    let usual = Options::new(setup, options.cwd.clone());
    if !usual.can_begin(options) {
        return None;
    }
    let is_in_place = std::mem::replace(&mut spare.options, usual).cwd == options.cwd;
    let Waiting { session, since, first_run } = spare.waiting.take()?;
    (is_in_place && !project::has_changed(setup, &options.cwd, since)).then_some((session, first_run))
}
