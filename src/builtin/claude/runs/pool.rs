//! The task that owns the queue and hands each run to its conversation's task, and the handles by which a
//! front end talks to that task.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::conversation::{self, PendingRun};
use super::event::{Event, RunCommand, Status};
use super::job::Job;
use super::question::Answer;
use super::queue::{Queue, RunKey};
use super::spare::{self, Spare};
use crate::builtin::claude::driver::launch::History;
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::setup::Setup;
use crate::fault::Result;

pub enum PoolMessage {
    Submit(Box<Job>, oneshot::Sender<Result<Run>>),
    Command(u64, RunCommand),
    /// A conversation's task has ended a run, and takes its next run through this sender.
    Finished(SessionId, oneshot::Sender<PendingRun>),
    /// A spare process has waited for as long as it may.
    SpareExpired,
    /// The sender is dropped when no process is left.
    Close(oneshot::Sender<()>),
}

struct Pool {
    setup: Arc<Setup>,
    sender: mpsc::UnboundedSender<PoolMessage>,
    queue: Queue<PendingRun>,
    /// The command channel of every run that has not ended.
    commands: HashMap<u64, mpsc::UnboundedSender<RunCommand>>,
    /// The conversations that wait for another run, the longest idle first.
    idle: VecDeque<(SessionId, oneshot::Sender<PendingRun>)>,
    spares: Vec<Spare>,
    tasks: JoinSet<()>,
    last_run: u64,
}

pub fn spawn(setup: Arc<Setup>, spares: Vec<PathBuf>) -> mpsc::UnboundedSender<PoolMessage> {
    let (sender, inbox) = mpsc::unbounded_channel();
    let pool = Pool {
        queue: Queue::new(setup.flags.max_runs.get() as usize),
        spares: spares.into_iter().map(|directory| Spare::new(&setup, directory)).collect(),
        setup,
        sender: sender.clone(),
        commands: HashMap::new(),
        idle: VecDeque::new(),
        tasks: JoinSet::new(),
        last_run: 0,
    };
    tokio::spawn(pool.serve(inbox));
    sender
}

impl Pool {
    async fn serve(mut self, mut inbox: mpsc::UnboundedReceiver<PoolMessage>) {
        self.renew_spares();
        let _closer = loop {
            match inbox.recv().await.expect("the pool holds a sender of its own") {
                PoolMessage::Submit(job, reply) => {
                    let _ = reply.send(self.admit(*job));
                }
                PoolMessage::Command(run, command) => self.forward(run, command),
                PoolMessage::Finished(session, next_run) => {
                    self.queue.finish(session);
                    self.idle.push_back((session, next_run));
                    // Only now, so that the CLI's start does not compete with the run that took the spare.
                    self.renew_spares();
                }
                PoolMessage::SpareExpired => self.renew_spares(),
                PoolMessage::Close(closer) => break closer,
            }
            self.dispatch();
        };
        for run in self.commands.keys().copied().collect::<Vec<_>>() {
            self.forward(run, RunCommand::Cancel);
        }
        // A conversation's task stops its process when it can no longer be handed a run.
        drop(inbox);
        drop(self.idle);
        drop(self.spares);
        self.tasks.join_all().await;
    }

    fn admit(&mut self, mut job: Job) -> Result<Run> {
        if job.history == History::New
            && let Some((session, first_run)) = spare::take(&mut self.spares, &self.setup, &job.options)
        {
            job.session = session;
            self.idle.push_back((session, first_run));
        }
        self.last_run += 1;
        let key = RunKey { run: self.last_run, session: job.session, depth: job.options.depth };
        let (events, event_receiver) = mpsc::unbounded_channel();
        let (command_sender, commands) = mpsc::unbounded_channel();
        self.queue.push(key, PendingRun { job, events, commands })?;
        self.commands.insert(key.run, command_sender);
        let handle = RunHandle { run: key.run, pool: self.sender.clone() };
        Ok(Run { session: key.session, events: event_receiver, handle })
    }

    fn renew_spares(&mut self) {
        for spare in self.spares.iter_mut().filter_map(Spare::renew) {
            let finished = on_finish(self.sender.clone(), spare.1);
            let (setup, pool) = (self.setup.clone(), self.sender.clone());
            self.tasks.spawn(async move {
                if conversation::serve_spare(setup, spare, finished).await {
                    let _ = pool.send(PoolMessage::SpareExpired);
                }
            });
        }
    }

    fn forward(&mut self, id: u64, command: RunCommand) {
        // A queued run has asked no question, so the only possible command for it is `Cancel`.
        if let Some(run) = self.queue.withdraw(id) {
            run.emit(Event::Ended(Box::new(Status::Cancelled.into())));
        } else if let Some(commands) = self.commands.get(&id) {
            let _ = commands.send(command);
        }
    }

    fn dispatch(&mut self) {
        while let Some((RunKey { session, .. }, run)) = self.queue.pop() {
            let idle =
                self.idle.iter().position(|(id, _)| *id == session).and_then(|at| self.idle.remove(at));
            let unclaimed = match idle {
                Some((_, next_run)) => next_run.send(run).err(),
                None => Some(run),
            };
            if let Some(run) = unclaimed {
                let finished = on_finish(self.sender.clone(), session);
                self.tasks.spawn(conversation::serve(self.setup.clone(), run, finished));
            }
        }
        self.commands.retain(|_, commands| !commands.is_closed());
        self.idle.retain(|(_, next_run)| !next_run.is_closed());
        self.idle.drain(..self.idle.len().saturating_sub(self.setup.flags.max_runs.get() as usize));
        while self.tasks.try_join_next().is_some() {}
    }
}

/// What a conversation's task calls after each run.
fn on_finish(
    pool: mpsc::UnboundedSender<PoolMessage>,
    session: SessionId,
) -> impl Fn(oneshot::Sender<PendingRun>) {
    move |next_run| drop(pool.send(PoolMessage::Finished(session, next_run)))
}

/// The events of one run. Dropping this value cancels the run.
pub struct Run {
    /// The id of the run's conversation. A new conversation may get another than its job had.
    pub session: SessionId,
    events: mpsc::UnboundedReceiver<Event>,
    pub handle: RunHandle,
}

impl Run {
    /// The next event of the run. Cancel safe.
    pub async fn next(&mut self) -> Event {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    pub fn poll_next(&mut self, context: &mut Context) -> Poll<Event> {
        let ended = || Event::Ended(Box::new(Status::Cancelled.into()));
        self.events.poll_recv(context).map(|event| event.unwrap_or_else(ended))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.handle.cancel();
    }
}

/// Sends commands to a run. A run that has ended ignores them.
#[derive(Clone)]
pub struct RunHandle {
    run: u64,
    pool: mpsc::UnboundedSender<PoolMessage>,
}

impl RunHandle {
    pub fn cancel(&self) {
        let _ = self.pool.send(PoolMessage::Command(self.run, RunCommand::Cancel));
    }

    pub fn answer(&self, question: String, answer: Answer) {
        let _ = self.pool.send(PoolMessage::Command(self.run, RunCommand::Answer { question, answer }));
    }
}
