//! The handle by which the rest of the supervisor talks to a relay, and through it to its server.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{Notify, mpsc, oneshot};

use crate::catalog::listing::ServerInfo;
use crate::fault::Fault;
use crate::io::connection::Connection;

/// Whoever has an event for a relay that is behind just waits.
const QUEUE: usize = 4;

pub enum Unanswered {
    Error { method: &'static str, error: String },
    Ended,
}

pub(super) enum Event {
    Attach(Box<Connection>),
    Ask { method: &'static str, params: String, reply: oneshot::Sender<Result<String, Unanswered>> },
    Tell(String),
    Introduced(ServerInfo),
    Refuse(Option<Fault>),
    HasReadAll(oneshot::Sender<bool>),
    CloseIfIdle(Duration, oneshot::Sender<Option<Duration>>),
    HangUp,
    End { how: String, reply: oneshot::Sender<String> },
}

/// What a relay tells its run. However often one is raised, it takes no more room.
#[derive(Default)]
pub(super) struct Signals {
    pub list_changed: Notify,
    pub cut_off: Notify,
    pub deserted: Notify,
    pub clients: AtomicUsize,
}

#[derive(Clone)]
pub struct Peer {
    pub has_root: bool,
    pub(super) events: mpsc::Sender<Event>,
    pub(super) signals: Arc<Signals>,
}

impl Peer {
    pub(super) fn new(has_root: bool) -> (Self, mpsc::Receiver<Event>) {
        let (events, inbox) = mpsc::channel(QUEUE);
        (Self { has_root, events, signals: Arc::default() }, inbox)
    }

    async fn send(&self, event: Event) {
        // A relay that has ended has answered or dropped everyone already.
        let _ = self.events.send(event).await;
    }

    async fn query<T>(&self, event: impl FnOnce(oneshot::Sender<T>) -> Event) -> Option<T> {
        let (reply, replied) = oneshot::channel();
        self.send(event(reply)).await;
        replied.await.ok()
    }

    pub fn clients(&self) -> usize {
        self.signals.clients.load(Relaxed)
    }

    pub async fn attach(&self, connection: Connection) {
        self.send(Event::Attach(connection.into())).await;
    }

    /// The client that it was wanted for has left without attaching.
    pub fn forgo(&self) {
        if self.clients() == 0 {
            self.signals.deserted.notify_one();
        }
    }

    /// Sends the server a request of our own, and returns its result.
    pub async fn ask(&self, method: &'static str, params: String) -> Result<String, Unanswered> {
        self.query(|reply| Event::Ask { method, params, reply }).await.unwrap_or(Err(Unanswered::Ended))
    }

    pub async fn tell(&self, line: String) {
        self.send(Event::Tell(line)).await;
    }

    pub async fn introduced(&self, server: ServerInfo) {
        self.send(Event::Introduced(server)).await;
    }

    /// Fails new calls with `fault`, or no longer.
    pub async fn refuse_calls(&self, fault: Option<Fault>) {
        self.send(Event::Refuse(fault)).await;
    }

    pub async fn has_read_all(&self) -> bool {
        self.query(Event::HasReadAll).await.unwrap_or(true)
    }

    /// Takes no more calls if there has been no work for `limit`. Otherwise, when to ask again.
    pub async fn close_if_idle(&self, limit: Duration) -> Option<Duration> {
        self.query(|reply| Event::CloseIfIdle(limit, reply)).await.unwrap_or(Some(limit))
    }

    /// Closes the server's stdin.
    pub async fn hang_up(&self) {
        self.send(Event::HangUp).await;
    }

    /// Tells every caller `how` the process ended, and returns what it printed last.
    pub async fn end(&self, how: String) -> String {
        self.query(|reply| Event::End { how, reply }).await.unwrap_or_default()
    }

    /// Has the server's lists looked at again.
    pub fn relist(&self) {
        self.signals.list_changed.notify_one();
    }

    pub async fn list_changed(&self) {
        self.signals.list_changed.notified().await;
    }

    /// Resolves when the server has closed its stdin or its stdout.
    pub async fn cut_off(&self) {
        self.signals.cut_off.notified().await;
    }

    /// Resolves when the last client has gone.
    pub async fn deserted(&self) {
        self.signals.deserted.notified().await;
    }
}
