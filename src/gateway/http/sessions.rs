//! The sessions of an HTTP gateway.
//!
//! A client of the handshake era has a session until it leaves or has been idle too long. A stateless request
//! borrows a session from a pool and has it to itself. So the supervisor can tell any two stateless requests apart,
//! and a server's request never reaches the wrong client.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::exchange::{Exchange, Exchanges, Part};
use super::idle::{IdleBudget, Verdict};
use crate::control::frame::CANCEL_GRACE;
use crate::gateway::driver::{Descriptors, Driver, Setup};
use crate::gateway::shared::SharedState;
use crate::mcp::compose::{self, INVALID_REQUEST};
use crate::mcp::revision::Era;
use crate::stream::Chunk;

/// At this many sessions, the one that has been idle longest is ended to make room.
const MAX_SESSIONS: usize = 4096;

pub enum Post {
    /// A request's body, and its response if it expects one. A GET has an empty body.
    Messages(Bytes, Option<Exchange>),
    /// The client of an exchange has hung up.
    Disconnected,
    /// The idle sessions hold too many descriptors.
    CloseSpare,
}

pub type Mailbox = mpsc::UnboundedSender<Post>;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Busy,
    /// A stateless session with a call that waits for its client to come back with answers.
    Parked,
    Idle(Instant, Descriptors),
}

struct Slot {
    era: Era,
    status: Status,
    mailbox: Mailbox,
}

struct Table {
    slots: HashMap<String, Slot>,
    /// The idle stateless sessions, each with the time from which it may be lent again.
    pool: Vec<(String, Instant)>,
    budget: IdleBudget,
}

#[derive(Clone)]
pub struct Sessions {
    table: Arc<Mutex<Table>>,
    /// Stateless requests name no client, so to the servers they are all one client.
    pub pooled: Arc<Setup>,
}

impl Sessions {
    pub fn new(shared: SharedState, max_idle: Duration) -> Self {
        let max_files = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize);
        let table = Table { slots: HashMap::new(), pool: Vec::new(), budget: IdleBudget::new(max_files) };
        let sessions =
            Self { table: Arc::new(table.into()), pooled: Setup::for_stateless_http(shared).into() };
        tokio::spawn(sessions.clone().expire(max_idle));
        sessions
    }

    async fn expire(self, max_idle: Duration) {
        loop {
            sleep((max_idle / 4).max(Duration::from_millis(10))).await;
            let Table { slots, pool, .. } = &mut *self.table.lock();
            slots.retain(
                |_, slot| !matches!(slot.status, Status::Idle(since, _) if since.elapsed() >= max_idle),
            );
            pool.retain(|(key, _)| slots.contains_key(key));
        }
    }

    /// A new session and its key; `None` if the limit is reached and no session is idle.
    pub fn begin(&self, era: Era) -> Option<(String, Mailbox)> {
        let slots = &mut self.table.lock().slots;
        if slots.len() >= MAX_SESSIONS {
            let idle = slots.iter().filter_map(|(key, slot)| {
                if let Status::Idle(since, _) = slot.status { Some((since, key)) } else { None }
            });
            let oldest = idle.min()?.1.clone();
            slots.remove(&oldest);
        }
        let setup = match era {
            Era::Stateless => Setup::clone(&self.pooled),
            Era::Handshake => Setup::for_new_client(self.pooled.shared.clone()),
        };
        let driver = Driver::new(setup);
        let key = driver.session().key().to_owned();
        let (mailbox, posts) = mpsc::unbounded_channel();
        slots.insert(key.clone(), Slot { era, status: Status::Busy, mailbox: mailbox.clone() });
        tokio::spawn(self.clone().run(driver, era, posts));
        Some((key, mailbox))
    }

    /// The session of a client of the handshake era.
    pub fn find(&self, key: &str) -> Option<Mailbox> {
        self.table.lock().take(key, |slot| slot.era == Era::Handshake)
    }

    pub fn end(&self, key: &str) -> bool {
        let Some(mailbox) = self.find(key) else { return false };
        self.table.lock().slots.remove(key);
        // Open responses keep the session's mailbox alive, so the session must be woken to see that it was removed.
        mailbox.send(Post::Disconnected).is_ok()
    }

    /// A session for one stateless request: the session with the key `issuer` if that is parked, or else any.
    pub fn borrow(&self, issuer: Option<&str>) -> Option<Mailbox> {
        let mut table = self.table.lock();
        let now = Instant::now();
        let parked = issuer.and_then(|key| table.take(key, |slot| slot.status == Status::Parked));
        let lent = parked.or_else(|| {
            let at = table.pool.iter().rposition(|&(_, from)| from <= now)?;
            let (key, _) = table.pool.remove(at);
            table.take(&key, |_| true)
        });
        drop(table);
        lent.or_else(|| Some(self.begin(Era::Stateless)?.1))
    }

    async fn run(self, mut driver: Driver, era: Era, mut posts: mpsc::UnboundedReceiver<Post>) {
        let mut exchanges = Exchanges::default();
        loop {
            match driver.step(&mut exchanges, posts.recv()).await {
                Some(Some(Post::Messages(body, exchange))) => {
                    on_post(&mut driver, &mut exchanges, body, exchange)
                }
                Some(Some(Post::Disconnected)) => {
                    for id in exchanges.drop_disconnected(era) {
                        let cancellation = compose::cancellation(id, "the client has hung up");
                        driver.on_client_input(&mut exchanges, Chunk::Lines(cancellation.into()));
                    }
                }
                Some(Some(Post::CloseSpare)) if exchanges.is_empty() => {
                    driver.close_spare_connections(&mut exchanges)
                }
                Some(Some(Post::CloseSpare)) => {}
                Some(None) => return,
                None => {}
            }
            driver.flush();
            let session = driver.session();
            let table = &mut *self.table.lock();
            let Some(slot) = table.slots.get_mut(session.key()) else { return };
            let idle_since = slot.wake(&mut table.budget);
            // A client's messages come only after `take`, so what is posted to an idle session is no work.
            let has_posts = idle_since.is_none() && !posts.is_empty();
            if has_posts || !exchanges.is_empty() || session.has_listeners() {
                continue;
            }
            if session.is_busy() {
                slot.status = if era == Era::Stateless { Status::Parked } else { Status::Busy };
                continue;
            }
            let (since, held) = (idle_since.unwrap_or_else(Instant::now), driver.descriptors());
            if era == Era::Stateless && idle_since.is_none() {
                // What a server still says about a cancelled call must not reach the next borrower.
                let usable_from = session.last_cancelled_at().map_or(since, |at| at + CANCEL_GRACE);
                table.pool.push((session.key().to_owned(), usable_from));
            }
            slot.status = Status::Idle(since, held);
            table.budget.add(held);
            if table.budget.is_exceeded() {
                table.make_room();
            }
        }
    }
}

impl Slot {
    /// Marks the session as busy, and returns since when it has been idle.
    fn wake(&mut self, budget: &mut IdleBudget) -> Option<Instant> {
        let Status::Idle(since, held) = mem::replace(&mut self.status, Status::Busy) else { return None };
        budget.remove(held);
        Some(since)
    }
}

impl Table {
    /// Marks a session as busy. The caller must post before its next await, or the session may mark itself idle again.
    fn take(&mut self, key: &str, is_fit: impl Fn(&Slot) -> bool) -> Option<Mailbox> {
        let slot = self.slots.get_mut(key).filter(|slot| is_fit(slot))?;
        slot.wake(&mut self.budget);
        Some(slot.mailbox.clone())
    }

    fn make_room(&mut self) {
        let idle = self.slots.iter().filter_map(|(key, slot)| match slot.status {
            Status::Idle(since, held) if held != Descriptors::default() => Some((key.clone(), since, held)),
            _ => None,
        });
        for (key, verdict) in self.budget.judge(idle.collect()) {
            if verdict == Verdict::End {
                self.slots.remove(&key);
                self.pool.retain(|(pooled, _)| *pooled != key);
            } else if let Some(Slot { status: Status::Idle(_, held), mailbox, .. }) = self.slots.get_mut(&key)
            {
                held.spare = 0;
                let _ = mailbox.send(Post::CloseSpare);
            }
        }
    }
}

fn on_post(driver: &mut Driver, exchanges: &mut Exchanges, body: Bytes, exchange: Option<Exchange>) {
    let expects_reply = exchange.is_some();
    if let Some(Err(Exchange { ids, parts, .. })) = exchange.map(|exchange| exchanges.open(exchange)) {
        let error = compose::error(INVALID_REQUEST, "a request with this id is still open");
        let _ = parts.send(Part { message: compose::response(&ids[0], Err(&error)).into(), is_last: true });
        return;
    }
    exchanges.is_reading = expects_reply;
    driver.on_client_input(exchanges, Chunk::Lines(body));
    exchanges.is_reading = false;
}
