//! The task that owns one conversation's process. The task takes runs one at a time, and keeps the process
//! warm between them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval, sleep, sleep_until, timeout};

use super::event::{Delivery, Event, Outcome, RunCommand, Status};
use super::job::Job;
use super::turn::Turn;
use super::{faults, question};
use crate::builtin::claude::driver::launch::{History, Options};
use crate::builtin::claude::driver::wire::Report;
use crate::builtin::claude::driver::{Cli, Lock};
use crate::builtin::claude::project;
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::setup::Setup;
use crate::process::Stop;

/// The time from the interrupt to SIGTERM. SIGKILL follows a second later, so a cancelled run ends within 3
/// s.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a change of model or mode may take. After that, a new process is started instead.
const ADAPT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a spare process waits before another replaces it. The CLI reads the state of its project only as it starts.
const SPARE_LIFETIME: Duration = Duration::from_secs(10 * 60);
const LOCK_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// A run that has not ended, with the channels to its front end.
pub struct PendingRun {
    pub job: Job,
    pub events: mpsc::UnboundedSender<Event>,
    pub commands: mpsc::UnboundedReceiver<RunCommand>,
}

impl PendingRun {
    /// A failed send is ignored: a front end that has stopped listening has cancelled the run.
    pub fn emit(&self, event: Event) {
        let _ = self.events.send(event);
    }
}

/// Awaits `work`, or returns `None` if the run is cancelled first. `Cancel` is the only command that can come
/// before the run's turn has begun.
async fn unless_cancelled<T>(
    commands: &mut mpsc::UnboundedReceiver<RunCommand>,
    work: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        biased;
        _ = commands.recv() => None,
        done = work => Some(done),
    }
}

/// Serves `first` and the runs that follow it. `finished` is called after each run, with the sender for the
/// next one.
pub async fn serve(setup: Arc<Setup>, first: PendingRun, finished: impl Fn(oneshot::Sender<PendingRun>)) {
    Conversation { setup, cli: None }.serve(first, finished).await;
}

/// Starts a process for a conversation that has no run yet, and goes on as [`serve`] if one comes. Returns whether the
/// process has waited in vain for as long as it may.
pub async fn serve_spare(
    setup: Arc<Setup>,
    (options, session, first): (Options, SessionId, oneshot::Receiver<PendingRun>),
    finished: impl Fn(oneshot::Sender<PendingRun>),
) -> bool {
    let began = Instant::now();
    // If the process cannot be started, the run that would have used it reports why.
    let start = async {
        Cli::start(&setup, &options, session, History::New, Lock::take(&setup.folder, session).await?).await
    };
    let cli = start.await.ok();
    let mut conversation = Conversation { setup, cli };
    let Some(first) = conversation.wait_for_next_run(first, SPARE_LIFETIME).await else {
        return began.elapsed() >= SPARE_LIFETIME;
    };
    conversation.serve(first, finished).await;
    false
}

struct Conversation {
    setup: Arc<Setup>,
    /// The process, while it is idle.
    cli: Option<Cli>,
}

enum TurnEnd {
    Reported(Box<Report>),
    Exited,
    IgnoredInterrupt,
}

impl Conversation {
    async fn serve(&mut self, first: PendingRun, finished: impl Fn(oneshot::Sender<PendingRun>)) {
        let mut next = Some(first);
        while let Some(mut run) = next {
            let outcome = match self.ready_process(&mut run).await {
                Ok(cli) => self.run_turn(cli, &mut run).await,
                Err(status) => status.into(),
            };
            let (sender, receiver) = oneshot::channel();
            finished(sender);
            run.emit(Event::Ended(outcome.into()));
            let keep_warm = run.job.keep_warm;
            drop(run);
            next = self.wait_for_next_run(receiver, keep_warm).await;
        }
    }

    /// Returns the warm process if it can take this run, or else a new process that resumes the conversation.
    async fn ready_process(&mut self, run: &mut PendingRun) -> Result<Cli, Status> {
        let job = &run.job;
        if let Some(mut cli) = self.cli.take() {
            let adapted = timeout(ADAPT_TIMEOUT, cli.adapt(&job.options));
            let adapted = unless_cancelled(&mut run.commands, adapted).await;
            if adapted == Some(Ok(true)) {
                return Ok(cli);
            }
            cli.stop(Stop::Gently).await;
            if adapted.is_none() {
                return Err(Status::Cancelled);
            }
        }
        let lock = unless_cancelled(&mut run.commands, Lock::take(&self.setup.folder, job.session));
        let lock = lock.await.ok_or(Status::Cancelled)?.map_err(Status::Failed)?;
        let cli = Cli::start(&self.setup, &job.options, job.session, job.history, lock);
        let mut cli = cli.await.map_err(Status::Failed)?;
        cli.initialize(&job.options);
        run.emit(Event::Spawned { pid: cli.pid(), exit: cli.exit() });
        Ok(cli)
    }

    async fn run_turn(&mut self, mut cli: Cli, run: &mut PendingRun) -> Outcome {
        let mut turn = Turn::new(&run.job.prompt, run.job.options.clone(), self.setup.flags.retry_for);
        turn.events.push(Event::Began { pid: cli.pid(), is_resumed: cli.is_resumed });
        let (report, exit) = match self.drive(&mut cli, &mut turn, run).await {
            // An interrupt spares a command that has detached from its shell. Only stopping the process tree
            // ends such a command.
            TurnEnd::Reported(report) if turn.stopping.is_some() && turn.has_used_tools => {
                (Some(report), Some(cli.stop(Stop::AtOnce).await.exit))
            }
            // The CLI has failed to start, and is about to exit.
            TurnEnd::Reported(report) if report.is_error && report.turns == 0 => {
                (Some(report), Some(cli.stop(Stop::Gently).await.exit))
            }
            TurnEnd::Reported(report) => {
                self.cli = Some(cli);
                (Some(report), None)
            }
            TurnEnd::IgnoredInterrupt => (None, Some(cli.stop(Stop::AtOnce).await.exit)),
            TurnEnd::Exited => {
                let ended = cli.stop(Stop::Gently).await;
                let exit = ended.exit;
                turn.stopping.get_or_insert(Status::Failed(ended.fault()));
                (None, Some(exit))
            }
        };
        let outcome = turn.finish(report);
        for event in turn.events {
            run.emit(event);
        }
        let note = project::untrusted_note(&self.setup, &run.job.options.cwd);
        Outcome { delivery: Delivery::Sent, exit, note, ..outcome }
    }

    async fn drive(&self, cli: &mut Cli, turn: &mut Turn, run: &mut PendingRun) -> TurnEnd {
        let mut deadline = None;
        loop {
            if !turn.allowed.is_empty() {
                cli.allow(std::mem::take(&mut turn.allowed));
            }
            for line in turn.lines.drain(..) {
                cli.send(&line);
            }
            for event in turn.events.drain(..) {
                run.emit(event);
            }
            if turn.stopping.is_some() && deadline.is_none() {
                deadline = Some(Instant::now() + INTERRUPT_TIMEOUT);
            }
            let time_limit = turn.time_limit(self.setup.flags.idle_timeout).filter(|_| deadline.is_none());
            tokio::select! {
                biased;
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    return TurnEnd::IgnoredInterrupt;
                }
                command = run.commands.recv(), if deadline.is_none() => {
                    turn.on_command(command.unwrap_or(RunCommand::Cancel));
                }
                line = cli.next() => match line.map(|line| turn.read(line)) {
                    Some(Some(report)) => return TurnEnd::Reported(report),
                    Some(None) => {}
                    None => return TurnEnd::Exited,
                },
                () = sleep(time_limit.unwrap_or_default()), if time_limit.is_some() => {
                    turn.stop(Status::Failed(faults::stalled(time_limit.unwrap_or_default())));
                }
            }
        }
    }

    /// Waits for the next run. The process is stopped when `keep_warm` has passed, when another process waits
    /// for the conversation, or when the pool drops its sender.
    async fn wait_for_next_run(
        &mut self,
        mut receiver: oneshot::Receiver<PendingRun>,
        keep_warm: Duration,
    ) -> Option<PendingRun> {
        if let Some(cli) = &mut self.cli {
            let retire_at = Instant::now() + keep_warm;
            let mut lock_check = interval(LOCK_CHECK_INTERVAL);
            loop {
                tokio::select! {
                    biased;
                    line = cli.next() => match line {
                        Some(line) => {
                            if let Some(reply) = question::refusal(line) {
                                cli.send(&reply);
                            }
                        }
                        None => break,
                    },
                    run = &mut receiver => match run {
                        Ok(run) => return Some(run),
                        Err(_) => break,
                    },
                    _ = lock_check.tick() => if cli.has_waiter() { break },
                    () = sleep_until(retire_at) => break,
                }
            }
        }
        receiver.close();
        if let Some(cli) = self.cli.take() {
            cli.stop(Stop::Gently).await;
        }
        receiver.try_recv().ok()
    }
}
