//! The task that owns the queue, and hands each run to its conversation's task when its turn comes.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::conversation::{self, Ticket};
use super::event::{Event, Order, Status};
use super::queue::{Place, Queue};
use super::{Job, Remote, Run};
use crate::builtin::claude::session::SessionId;
use crate::builtin::claude::setup::Setup;
use crate::fault::Result;

pub enum Mail {
    Submit(Box<Job>, oneshot::Sender<Result<Run>>),
    Order(u64, Order),
    /// A conversation's task has ended a run, and would take the next this way.
    Finished(SessionId, oneshot::Sender<Ticket>),
    /// The sender is dropped when no process is left.
    Close(oneshot::Sender<()>),
}

struct Pool {
    setup: Arc<Setup>,
    address: mpsc::UnboundedSender<Mail>,
    queue: Queue<Ticket>,
    /// Of every run that has not ended.
    orders: HashMap<u64, mpsc::UnboundedSender<Order>>,
    /// The longest idle first.
    idle: VecDeque<(SessionId, oneshot::Sender<Ticket>)>,
    tasks: JoinSet<()>,
    last_run: u64,
}

pub fn spawn(setup: Arc<Setup>) -> mpsc::UnboundedSender<Mail> {
    let (address, inbox) = mpsc::unbounded_channel();
    let pool = Pool {
        queue: Queue::new(setup.flags.max_runs.get() as usize),
        setup,
        address: address.clone(),
        orders: HashMap::new(),
        idle: VecDeque::new(),
        tasks: JoinSet::new(),
        last_run: 0,
    };
    tokio::spawn(pool.serve(inbox));
    address
}

impl Pool {
    async fn serve(mut self, mut inbox: mpsc::UnboundedReceiver<Mail>) {
        let _closer = loop {
            match inbox.recv().await.expect("it has its own address") {
                Mail::Submit(job, reply) => drop(reply.send(self.admit(*job))),
                Mail::Order(run, order) => self.pass_on(run, order),
                Mail::Finished(session, handover) => {
                    self.queue.finish(session);
                    self.idle.push_back((session, handover));
                }
                Mail::Close(closer) => break closer,
            }
            self.dispatch();
        };
        for run in self.orders.keys().copied().collect::<Vec<_>>() {
            self.pass_on(run, Order::Cancel);
        }
        // A task that cannot be handed another run retires its process.
        drop((inbox, self.idle));
        self.tasks.join_all().await;
    }

    fn admit(&mut self, job: Job) -> Result<Run> {
        self.last_run += 1;
        let place = Place { run: self.last_run, session: job.session, depth: job.options.depth };
        let ((events, heard), (ordered, orders)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        self.queue.push(place, Ticket { job, events, orders })?;
        self.orders.insert(place.run, ordered);
        Ok(Run { events: heard, remote: Remote { run: place.run, pool: self.address.clone() } })
    }

    fn pass_on(&mut self, run: u64, order: Order) {
        // Only a run that has started has asked anything, so for one that waits the order is to cancel.
        if let Some(ticket) = self.queue.withdraw(run) {
            ticket.tell(Event::Ended(Box::new(Status::Cancelled.into())));
        } else if let Some(orders) = self.orders.get(&run) {
            let _ = orders.send(order);
        }
    }

    fn dispatch(&mut self) {
        while let Some((Place { session, .. }, ticket)) = self.queue.pop() {
            let idle =
                self.idle.iter().position(|(id, _)| *id == session).and_then(|at| self.idle.remove(at));
            let unclaimed = match idle {
                Some((_, handover)) => handover.send(ticket).err(),
                None => Some(ticket),
            };
            if let Some(ticket) = unclaimed {
                let pool = self.address.clone();
                let finished = move |handover| drop(pool.send(Mail::Finished(session, handover)));
                self.tasks.spawn(conversation::converse(self.setup.clone(), ticket, finished));
            }
        }
        self.orders.retain(|_, orders| !orders.is_closed());
        self.idle.retain(|(_, handover)| !handover.is_closed());
        self.idle.drain(..self.idle.len().saturating_sub(self.setup.flags.max_runs.get() as usize));
        while self.tasks.try_join_next().is_some() {}
    }
}
