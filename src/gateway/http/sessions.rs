//! The sessions of an HTTP gateway.
//!
//! A client of the handshake era has one until it leaves or has been idle too long. A stateless request
//! borrows one from a pool and has it to itself. So the supervisor can tell any two requests apart, and a
//! server's question never reaches the wrong one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::exchange::{Exchange, Exchanges, Part};
use crate::control::frame::CANCEL_GRACE;
use crate::gateway::client::Sink;
use crate::gateway::{Session, Setup, Source};
use crate::mcp::compose::{self, INVALID_REQUEST};
use crate::mcp::revision::Era;
use crate::stream::Chunk;

/// At this many, the one that has been idle longest makes room.
const MAX_SESSIONS: usize = 4096;

pub enum Post {
    /// Messages, and where to answer them if they want an answer. A GET has the second alone.
    Messages(Bytes, Option<Exchange>),
    /// The client of an exchange has hung up.
    Left,
}

pub type Mailbox = mpsc::UnboundedSender<Post>;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Busy,
    /// Stateless, with a call that waits for its client to come back with answers.
    Parked,
    Idle(Instant),
}

struct Slot {
    era: Era,
    status: Status,
    mailbox: Mailbox,
}

#[derive(Default)]
struct Table {
    slots: HashMap<String, Slot>,
    /// The idle stateless ones, each with the time from which it may be lent again.
    pool: Vec<(String, Instant)>,
}

#[derive(Clone)]
pub struct Sessions {
    table: Arc<Mutex<Table>>,
    /// Stateless requests name no client, so to the tools they are all one.
    pub pooled: Arc<Setup>,
}

impl Sessions {
    pub fn new(source: Source, max_idle: Duration) -> Self {
        let sessions = Self { table: Arc::default(), pooled: Setup::for_new_client(source).into() };
        tokio::spawn(sessions.clone().expire(max_idle));
        sessions
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().expect("a panic ends the process")
    }

    async fn expire(self, max_idle: Duration) {
        loop {
            sleep((max_idle / 4).max(Duration::from_millis(10))).await;
            let Table { slots, pool } = &mut *self.table();
            slots
                .retain(|_, slot| !matches!(slot.status, Status::Idle(since) if since.elapsed() >= max_idle));
            pool.retain(|(key, _)| slots.contains_key(key));
        }
    }

    /// A new session and its key; `None` if there are too many, and all are at work.
    pub fn begin(&self, era: Era) -> Option<(String, Mailbox)> {
        let slots = &mut self.table().slots;
        if slots.len() >= MAX_SESSIONS {
            let idle = slots.iter().filter_map(|(key, slot)| {
                if let Status::Idle(since) = slot.status { Some((since, key)) } else { None }
            });
            let oldest = idle.min()?.1.clone();
            slots.remove(&oldest);
        }
        let setup = match era {
            Era::Stateless => Setup::clone(&self.pooled),
            Era::Handshake => Setup::for_new_client(self.pooled.source.clone()),
        };
        let (session, (mailbox, posts)) =
            (Session::new(setup, Sink::Http(Exchanges::default())), mpsc::unbounded_channel());
        let key = session.key.clone();
        slots.insert(key.clone(), Slot { era, status: Status::Busy, mailbox: mailbox.clone() });
        tokio::spawn(self.clone().run(session, era, posts));
        Some((key, mailbox))
    }

    /// The session of a client of the handshake era.
    pub fn find(&self, key: &str) -> Option<Mailbox> {
        self.table().take(key, |slot| slot.era == Era::Handshake)
    }

    pub fn end(&self, key: &str) -> bool {
        let Some(mailbox) = self.find(key) else { return false };
        self.table().slots.remove(key);
        // Its open responses hold its mailbox, so it must be woken to see that it has no place.
        mailbox.send(Post::Left).is_ok()
    }

    /// A session for one stateless request: the one whose questions it answers, or any.
    pub fn borrow(&self, issuer: Option<&str>) -> Option<Mailbox> {
        let (mut table, now) = (self.table(), Instant::now());
        let parked = issuer.and_then(|key| table.take(key, |slot| slot.status == Status::Parked));
        let lent = parked.or_else(|| {
            let at = table.pool.iter().rposition(|&(_, from)| from <= now)?;
            let (key, _) = table.pool.remove(at);
            table.take(&key, |_| true)
        });
        drop(table);
        lent.or_else(|| Some(self.begin(Era::Stateless)?.1))
    }

    async fn run(self, mut session: Session, era: Era, mut posts: mpsc::UnboundedReceiver<Post>) {
        let mut usable_from = Instant::now();
        loop {
            match session.work_until(posts.recv()).await {
                Some(Some(Post::Messages(body, exchange))) => session.read_post(body, exchange),
                // For a stateless client, hanging up is how it cancels.
                Some(Some(Post::Left)) => session.drop_deserted(era == Era::Stateless),
                Some(None) => return,
                None => {}
            }
            session.flush();
            // What a server still says about a call that was given up must not reach the next borrower.
            if std::mem::take(&mut session.has_recalled) {
                usable_from = Instant::now() + CANCEL_GRACE;
            }
            let is_attended = !posts.is_empty() || !session.exchanges().is_empty() || session.is_listening();
            let Table { slots, pool } = &mut *self.table();
            let Some(slot) = slots.get_mut(&session.key) else { return };
            slot.status = match (slot.status, is_attended, session.is_busy()) {
                (_, true, _) => Status::Busy,
                (_, false, true) if era == Era::Stateless => Status::Parked,
                (_, false, true) => Status::Busy,
                (Status::Idle(since), false, false) => Status::Idle(since),
                (_, false, false) => {
                    pool.extend((era == Era::Stateless).then(|| (session.key.clone(), usable_from)));
                    Status::Idle(Instant::now())
                }
            };
        }
    }
}

impl Table {
    /// The caller must post before it next waits, or the session may take itself for idle.
    fn take(&mut self, key: &str, is_fit: impl Fn(&Slot) -> bool) -> Option<Mailbox> {
        let slot = self.slots.get_mut(key).filter(|slot| is_fit(slot))?;
        slot.status = Status::Busy;
        Some(slot.mailbox.clone())
    }
}

impl Session {
    fn exchanges(&mut self) -> &mut Exchanges {
        let Sink::Http(exchanges) = &mut self.client.sink else { unreachable!("it was begun here") };
        exchanges
    }

    fn read_post(&mut self, body: Bytes, exchange: Option<Exchange>) {
        let is_answered = exchange.is_some();
        match exchange.map_or(Ok(()), |exchange| self.exchanges().open(exchange)) {
            Ok(()) => {
                self.exchanges().is_reading = is_answered;
                self.read_client(Chunk::Lines(body));
                self.exchanges().is_reading = false;
            }
            Err(Exchange { ids, parts, .. }) => {
                let error = compose::error(INVALID_REQUEST, "a request with this id is still open");
                let _ = parts
                    .send(Part { message: compose::response(&ids[0], Err(&error)).into(), is_last: true });
            }
        }
    }

    fn drop_deserted(&mut self, cancel: bool) {
        for id in self.exchanges().deserted(cancel) {
            self.read_client(Chunk::Lines(compose::cancellation(id, "the client has hung up").into()));
        }
    }
}
