//! The gateway: one client's view of every tool. It is the parent of none and signals none.
//!
//! A [`Session`] is one task that owns all there is to know about its client. What can be answered from
//! snapshots is answered in [`lists`]. Anything else becomes one of its [`calls`], which travel on
//! [`lines`] to the supervisor. Each of the other modules adds one concern to the session.

mod bridge;
mod calls;
mod client;
mod endings;
pub mod http;
mod kept;
mod lines;
mod lists;
mod questions;
mod replies;
mod requests;
mod routing;
mod search;
mod source;
pub mod stdio;
mod subscriptions;

use std::collections::HashMap;
use std::future::{pending, poll_fn};
use std::io;
use std::os::fd::OwnedFd;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, Sleep, sleep_until};

use self::calls::Call;
use self::client::{Client, Sink};
use self::lines::Line;
use self::lists::LiveResources;
use self::questions::Asked;
pub use self::source::Source;
use self::subscriptions::Subscriptions;
use crate::catalog::Catalog;
use crate::catalog::resources::{Links, ResourceIndex};
use crate::config::caller::Caller;
use crate::fault::Fault;
use crate::io::connection::Connection;
use crate::io::{Reader, Writer};
use crate::mcp::origin::{self, Origin};
use crate::mcp::revision::Era;
use crate::mcp::{MAX_MESSAGE, json};
use crate::server_id::ServerId;

/// Whoever has an event for a session that is behind just waits.
const QUEUE: usize = 4;
/// How long calls may still finish after the end of input, as when requests are piped in.
const LINGER: Duration = Duration::from_millis(500);
/// How long the client then gets to read what is left.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Whom a session serves, and with what.
#[derive(Clone)]
pub struct Setup {
    source: Source,
    caller: Caller,
    links: Links,
    /// Its client is the command `call`, which is gone afterwards.
    pub is_one_call: bool,
}

impl Setup {
    pub fn for_new_client(source: Source) -> Self {
        Self { source, caller: Caller::this_process(), links: Links::default(), is_one_call: false }
    }
}

enum Event {
    Attached(ServerId, Result<(Connection, Era), Fault>),
    Resources(LiveResources),
    CatalogChanged,
}

enum Step<T> {
    Input(T),
    /// `None` at the end of the line.
    Frames(ServerId, Option<Bytes>),
    Event(Event),
    Alarm,
}

struct Session {
    /// Random. By it an HTTP request finds its way back here.
    key: String,
    source: Source,
    caller: Caller,
    /// The member of `_meta` that tells a tool of the caller.
    origin: String,
    catalog: Arc<Catalog>,
    resources: ResourceIndex,
    client: Client,
    /// Numbers calls, subscriptions and our requests to the client alike.
    last_number: u64,
    calls: FxHashMap<u64, Call>,
    lines: FxHashMap<ServerId, Line>,
    asked: HashMap<u64, Asked>,
    subscriptions: Subscriptions,
    /// When the present step began. Reading the clock for each call would show.
    now: Instant,
    turn: usize,
    /// A call has been taken back from its server since this was last cleared.
    has_recalled: bool,
    /// How many lists of resources are being fetched.
    fetching: usize,
    /// One timer for every deadline, set to the earliest. A call that ends does not touch it.
    alarm: Pin<Box<Sleep>>,
    is_alarm_set: bool,
    events: mpsc::Sender<Event>,
    inbox: mpsc::Receiver<Event>,
    tasks: JoinSet<()>,
}

/// Serves the client at the other end of these descriptors until its input ends.
pub async fn serve(setup: Setup, input: OwnedFd, output: OwnedFd) -> io::Result<()> {
    let mut input = Reader::new(input, MAX_MESSAGE)?;
    let mut session = Session::new(setup, Sink::Pipe(Writer::new(output)?));

    let mut closing_at = None;
    while !session.client.should_disconnect()
        && closing_at.is_none_or(|at| session.is_busy() && Instant::now() < at)
    {
        let next_lines = async { if closing_at.is_none() { input.lines().await } else { pending().await } };
        match session.work_until(next_lines).await {
            Some(Some(batch)) => session.read_client(batch),
            Some(None) => closing_at = Some(Instant::now() + LINGER),
            None => {}
        }
        if let Some(at) = closing_at {
            session.wake_at(at);
        }
        session.flush();
    }
    // Closing the lines is what cancels the calls.
    session.lines.clear();
    session.tasks.abort_all();
    session.client.close(DRAIN_TIMEOUT).await;
    Ok(())
}

impl Drop for Session {
    fn drop(&mut self) {
        self.now = Instant::now();
        for number in Vec::from_iter(self.calls.keys().copied()) {
            self.close_call(number, crate::audit::record::Outcome::Cancelled);
        }
    }
}

impl Session {
    fn new(Setup { source, caller, links, is_one_call }: Setup, sink: Sink) -> Self {
        let origin = Origin {
            cwd: caller.cwd.to_string_lossy().into(),
            client: (!is_one_call).then(|| caller.client.clone()),
            depth: caller.env.get(origin::DEPTH_VARIABLE).and_then(|depth| depth.parse().ok()).unwrap_or(0),
        };
        let (catalog, mut changes, (events, inbox)) =
            (source.current(), source.changes(), mpsc::channel(QUEUE));
        let (mut tasks, announcer) = (JoinSet::new(), events.clone());
        tasks.spawn(async move {
            while changes.changed().await.is_ok() && announcer.send(Event::CatalogChanged).await.is_ok() {}
        });
        Self {
            key: uuid::Uuid::new_v4().simple().to_string(),
            source,
            caller,
            origin: format!(r#""{}":{}"#, origin::KEY, json::text(&origin)),
            resources: ResourceIndex::new(&catalog, links),
            catalog,
            client: Client::new(sink),
            last_number: 0,
            calls: FxHashMap::default(),
            lines: FxHashMap::default(),
            asked: HashMap::new(),
            subscriptions: Subscriptions::default(),
            now: Instant::now(),
            turn: 0,
            has_recalled: false,
            fetching: 0,
            alarm: Box::pin(sleep_until(Instant::now())),
            is_alarm_set: false,
            events,
            inbox,
            tasks,
        }
    }

    /// Waits for `input`, or else deals with one other thing that happens and returns `None`.
    async fn work_until<T>(&mut self, input: impl Future<Output = T>) -> Option<T> {
        let mut input = pin!(input);
        let step = poll_fn(|context| self.poll_step(input.as_mut(), context)).await;
        self.now = Instant::now();
        match step {
            Step::Input(input) => return Some(input),
            Step::Frames(tool, frames) => self.read_frames(&tool, frames),
            Step::Event(event) => self.handle(event),
            Step::Alarm => self.wake(),
        }
        None
    }

    /// The sources take turns at being first, so that none can starve the others.
    fn poll_step<T>(
        &mut self,
        input: Pin<&mut impl Future<Output = T>>,
        context: &mut Context,
    ) -> Poll<Step<T>> {
        self.turn = self.turn.wrapping_add(1);
        let mut input = Some(input);
        for source in (0..4).map(|at| self.turn.wrapping_add(at) % 4) {
            let step = match source {
                0 => input.take().map_or(Poll::Pending, |input| input.poll(context).map(Step::Input)),
                1 => lines::poll(&mut self.lines, self.turn, context)
                    .map(|(tool, frames)| Step::Frames(tool, frames)),
                2 => self.inbox.poll_recv(context).map(|event| Step::Event(event.expect("we hold a sender"))),
                _ if self.is_alarm_set => self.alarm.as_mut().poll(context).map(|()| Step::Alarm),
                _ => Poll::Pending,
            };
            if step.is_ready() {
                return step;
            }
        }
        Poll::Pending
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Attached(tool, outcome) => self.attached(&tool, outcome),
            Event::Resources(live) => self.list_resources(live),
            Event::CatalogChanged => self.follow_catalog(),
        }
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        while self.tasks.try_join_next().is_some() {}
        self.tasks.spawn(task);
    }

    fn is_busy(&self) -> bool {
        !self.calls.is_empty() || self.fetching > 0
    }

    fn wake_at(&mut self, deadline: Instant) {
        if !self.is_alarm_set || deadline < self.alarm.deadline() {
            self.alarm.as_mut().reset(deadline);
            self.is_alarm_set = true;
        }
    }

    fn wake(&mut self) {
        self.is_alarm_set = false;
        self.expire_calls();
        self.tend_subscriptions();
    }

    fn flush(&mut self) {
        self.lines.values_mut().for_each(Line::flush);
        self.client.flush();
    }
}
