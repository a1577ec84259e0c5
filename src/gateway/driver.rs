//! Runs one [`Session`]: waits for what happens, reads the clock, and carries out what the session asks for.
//!
//! The driver reads all its connections on its own task, since a hand-over between tasks would show in the latency
//! of a call. The transport owns the client's side, and lends it to each step as a [`Sink`].

use std::collections::BTreeMap;
use std::fs;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::attach::{self, Attachment};
use super::session::{ConnectMode, Identity, Output, ResourceQuery, Route, Session};
use super::shared::SharedState;
use crate::audit::record::Record;
use crate::audit::trace::Ids;
use crate::catalog::Catalog;
use crate::catalog::entry::CatalogEntry;
use crate::catalog::listing::Resources;
use crate::catalog::resources::Links;
use crate::config::caller::Caller;
use crate::config::entry::{Share, Start};
use crate::config::instance_id::InstanceId;
use crate::control::frame;
use crate::fault::Result;
use crate::io::Timer;
use crate::io::connection::Connection;
use crate::mcp::origin::{self, Origin};
use crate::mcp::revision::Era;
use crate::process::claim::marker_path;
use crate::random;
use crate::server_id::ServerId;
use crate::stream::Chunk;

/// A background task waits while this many of its driver's events are unread.
const EVENT_QUEUE: usize = 4;
/// The client's input, the connections, the events and the timer.
const SOURCES: usize = 4;
/// The descriptors that a connection takes here and in the supervisor, and that a client's own process adds there.
const CONNECTION_DESCRIPTORS: usize = 2;
const PROCESS_DESCRIPTORS: usize = 6;

/// What a session's connections cost the supervisor, which is at least what they cost the gateway.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Descriptors {
    /// Of the connections that the next call could open again, with nothing lost.
    pub spare: usize,
    /// Of those that carry a subscription or a task, or that keep the client's own process alive.
    pub needed: usize,
}

/// Where a transport takes the messages for its client.
pub trait Sink {
    /// Whether connections to the supervisor move onto pipes. A user may have only so many, so a gateway with many
    /// clients stays on the socket.
    const USES_PIPES: bool;

    /// Sends the one message that `write` appends, if it appends any.
    fn send(&mut self, route: Route, write: impl FnOnce(&mut Vec<u8>));
    fn is_full(&self) -> bool;
}

/// Whom a session serves, and with what.
#[derive(Clone)]
pub struct Setup {
    pub(super) shared: SharedState,
    caller: Caller,
    origin: Origin,
    links: Links,
    drives_extension_tasks: bool,
}

impl Setup {
    pub fn for_new_client(shared: SharedState) -> Self {
        let caller = Caller::this_process();
        let origin = Origin {
            cwd: caller.cwd.to_string_lossy().into(),
            client: Some(caller.client.clone()),
            depth: caller.env.get(origin::DEPTH_VARIABLE).and_then(|depth| depth.parse().ok()).unwrap_or(0),
            ..Origin::default()
        };
        Self { shared, caller, origin, links: Links::default(), drives_extension_tasks: true }
    }

    /// For the stateless requests of an HTTP gateway. If such a request needs the tasks extension and lacks it, it gets
    /// the error that the specification prescribes, and is not held open for the life of a task.
    pub fn for_stateless_http(shared: SharedState) -> Self {
        Self { drives_extension_tasks: false, ..Self::for_new_client(shared) }
    }

    /// For the command `call`. Servers are told of no client, since the command is gone after its call.
    pub fn for_one_call(shared: SharedState) -> Self {
        let mut setup = Self::for_new_client(shared);
        setup.origin.client = None;
        setup
    }
}

/// What a background task reports.
enum Event {
    Connected(ServerId, Result<(Connection, Era)>),
    Resources(ResourceQuery, Option<BTreeMap<ServerId, Resources>>),
    CatalogChanged,
}

enum Wake<T> {
    Input(T),
    /// `None` at the end of the connection.
    Frames(ServerId, Option<Bytes>),
    Event(Event),
    Timer,
}

pub struct Driver {
    session: Session,
    backend: Backend,
    inbox: mpsc::Receiver<Event>,
    /// One timer serves every deadline. A call that ends does not touch it.
    timer: Timer,
    /// Decides which source is polled first.
    turn: usize,
}

/// All that a session acts on, apart from its client.
struct Backend {
    shared: SharedState,
    caller: Caller,
    connections: FxHashMap<ServerId, Connection>,
    /// The servers whose connections are not spare, each with the descriptors that it takes.
    needed: FxHashMap<ServerId, usize>,
    events: mpsc::Sender<Event>,
    tasks: JoinSet<()>,
}

impl Driver {
    pub fn new(Setup { shared, caller, origin, links, drives_extension_tasks }: Setup) -> Self {
        let identity =
            Identity::new(random::id(), caller.cwd.clone().into(), &origin, drives_extension_tasks);
        let session = Session::new(identity, shared.catalog(), links);
        let mut changes = shared.changes();
        let (events, inbox) = mpsc::channel(EVENT_QUEUE);
        let mut backend = Backend {
            shared,
            caller,
            connections: FxHashMap::default(),
            needed: FxHashMap::default(),
            events: events.clone(),
            tasks: JoinSet::new(),
        };
        backend.tasks.spawn(async move {
            while changes.changed().await.is_ok() && events.send(Event::CatalogChanged).await.is_ok() {}
        });
        Self { session, backend, inbox, timer: Timer::default(), turn: 0 }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn on_client_input(&mut self, sink: &mut impl Sink, chunk: Chunk) {
        self.session.on_client_input(
            &mut Effects { sink, backend: &mut self.backend },
            Instant::now(),
            chunk,
        );
    }

    /// Waits for `input` and returns it, or else handles one other thing that happens and returns `None`.
    pub async fn step<T>(&mut self, sink: &mut impl Sink, input: impl Future<Output = T>) -> Option<T> {
        let mut input = pin!(input);
        let wake = poll_fn(|context| self.poll(input.as_mut(), context)).await;
        let session = &mut self.session;
        let out = &mut Effects { sink, backend: &mut self.backend };
        match wake {
            Wake::Input(input) => return Some(input),
            Wake::Frames(server, Some(frames)) => session.on_frames(out, Instant::now(), &server, &frames),
            Wake::Frames(server, None) => {
                if let Some(connection) = out.backend.connections.remove(&server) {
                    connection.writer.abandon();
                }
                session.on_disconnected(out, Instant::now(), &server);
            }
            Wake::Event(Event::Connected(server, outcome)) => {
                let era = outcome.map(|(connection, era)| {
                    out.backend.connections.insert(server.clone(), connection);
                    era
                });
                session.on_connected(out, Instant::now(), &server, era);
            }
            Wake::Event(Event::Resources(query, live)) => session.on_resources(out, query, live),
            Wake::Event(Event::CatalogChanged) => {
                let catalog = out.backend.shared.catalog();
                session.on_catalog(out, Instant::now(), catalog);
            }
            Wake::Timer => session.on_timer(out, Instant::now()),
        }
        None
    }

    pub fn descriptors(&self) -> Descriptors {
        let mut held = Descriptors::default();
        for server in self.backend.connections.keys() {
            match self.backend.needed.get(server) {
                Some(count) => held.needed += count,
                None => held.spare += CONNECTION_DESCRIPTORS,
            }
        }
        held
    }

    /// Closes the spare connections, unless the session is at work.
    pub fn close_spare_connections(&mut self, sink: &mut impl Sink) {
        if self.session.is_busy() {
            return;
        }
        let Backend { connections, needed, .. } = &mut self.backend;
        for (server, _) in Vec::from_iter(connections.extract_if(|server, _| !needed.contains_key(server))) {
            let out = &mut Effects { sink, backend: &mut self.backend };
            self.session.on_disconnected(out, Instant::now(), &server);
        }
    }

    /// Sends the frames of the last step, in one write for each connection.
    pub fn flush(&mut self) {
        for connection in self.backend.connections.values_mut() {
            connection.writer.flush();
        }
    }

    /// The sources take turns at being first, so that none can starve the others.
    fn poll<T>(
        &mut self,
        mut input: Pin<&mut impl Future<Output = T>>,
        context: &mut Context,
    ) -> Poll<Wake<T>> {
        self.turn = self.turn.wrapping_add(1);
        for offset in 0..SOURCES {
            let wake = match self.turn.wrapping_add(offset) % SOURCES {
                0 => input.as_mut().poll(context).map(Wake::Input),
                1 => self.poll_connections(context),
                2 => self.inbox.poll_recv(context).map(|event| Wake::Event(event.expect("we hold a sender"))),
                _ => self.poll_timer(context).map(|()| Wake::Timer),
            };
            if wake.is_ready() {
                return wake;
            }
        }
        Poll::Pending
    }

    /// The connections also take turns at being first.
    fn poll_connections<T>(&mut self, context: &mut Context) -> Poll<Wake<T>> {
        let connections = &mut self.backend.connections;
        let first = self.turn / SOURCES % connections.len().max(1);
        let mut poll = |(server, connection): (&ServerId, &mut Connection)| match pin!(
            connection.reader.frames(frame::complete_len)
        )
        .poll(context)
        {
            Poll::Ready(frames) => Some(Wake::Frames(server.clone(), frames)),
            Poll::Pending => None,
        };
        let ready = connections.iter_mut().skip(first).find_map(&mut poll);
        ready.or_else(|| connections.iter_mut().take(first).find_map(poll)).map_or(Poll::Pending, Poll::Ready)
    }

    fn poll_timer(&mut self, context: &mut Context) -> Poll<()> {
        self.session
            .next_deadline()
            .map_or(Poll::Pending, |deadline| self.timer.poll_until(deadline, context))
    }
}

/// Dropping the driver closes its connections, and the supervisor then cancels the calls that were on them.
impl Drop for Driver {
    fn drop(&mut self) {
        self.session
            .abandon_calls(&mut Effects { sink: &mut Gone, backend: &mut self.backend }, Instant::now());
        self.flush();
    }
}

/// The side of a client that has left.
struct Gone;

impl Sink for Gone {
    const USES_PIPES: bool = false;

    fn send(&mut self, _: Route, _: impl FnOnce(&mut Vec<u8>)) {}

    fn is_full(&self) -> bool {
        true
    }
}

impl Backend {
    fn spawn(&mut self, work: impl Future<Output = Event> + Send + 'static) {
        while self.tasks.try_join_next().is_some() {}
        let events = self.events.clone();
        self.tasks.spawn(async move { drop(events.send(work.await).await) });
    }
}

/// The session's [`Output`] for one step.
struct Effects<'a, S> {
    sink: &'a mut S,
    backend: &'a mut Backend,
}

impl<S: Sink> Output for Effects<'_, S> {
    fn send_to_client(&mut self, route: Route, write: impl FnOnce(&mut Vec<u8>)) {
        self.sink.send(route, write);
    }

    fn is_client_full(&self) -> bool {
        self.sink.is_full()
    }

    fn upstream_buffer(&mut self, server: &ServerId) -> Option<&mut Vec<u8>> {
        Some(self.backend.connections.get_mut(server)?.writer.batch())
    }

    fn is_upstream_full(&self, server: &ServerId) -> bool {
        self.backend.connections.get(server).is_some_and(|connection| connection.writer.is_full())
    }

    fn connect(&mut self, entry: &CatalogEntry, mode: ConnectMode) {
        if entry.share == Share::Client {
            self.backend.needed.insert(entry.id.clone(), CONNECTION_DESCRIPTORS + PROCESS_DESCRIPTORS);
        }
        let attachment = Attachment {
            state_dir: self.backend.shared.state_dir.clone(),
            server: entry.id.clone(),
            caller: self.backend.caller.clone(),
            is_on_demand: entry.start == Start::OnDemand,
            is_passive: mode == ConnectMode::Passive,
            on_pipes: S::USES_PIPES,
        };
        self.backend.spawn(async move {
            let outcome = attachment.connect().await;
            Event::Connected(attachment.server, outcome)
        });
    }

    fn rely_on(&mut self, server: &ServerId) {
        self.backend.needed.entry(server.clone()).or_insert(CONNECTION_DESCRIPTORS);
    }

    fn fetch_resources(&mut self, query: ResourceQuery) {
        let state_dir = self.backend.shared.state_dir.clone();
        let caller = self.backend.caller.clone();
        self.backend
            .spawn(async move { Event::Resources(query, attach::live_resources(&state_dir, caller).await) });
    }

    fn reload_catalog(&mut self) -> Arc<Catalog> {
        self.backend.shared.reload();
        self.backend.shared.catalog()
    }

    fn look_for_updates(&mut self) {
        self.backend.shared.listed.notify_one();
    }

    fn audit(&mut self, record: Record) {
        self.backend.shared.audit.add(record);
    }

    fn trace_ids(&self) -> Option<Ids> {
        self.backend.shared.audit.trace_ids()
    }

    fn keep_result(&mut self, text: &str) -> String {
        let id = random::id();
        self.backend.shared.results.keep(&self.backend.caller.client, &id, text);
        id
    }

    fn kept_result(&mut self, id: &str) -> Option<Arc<str>> {
        self.backend.shared.results.get(&self.backend.caller.client, id)
    }

    fn sign(&mut self, parts: &[&str]) -> String {
        self.backend.shared.sign(parts)
    }

    fn process_mark(&self, server: &CatalogEntry) -> String {
        let Backend { shared, caller, .. } = &*self.backend;
        let instance = InstanceId::serving(&server.id, server.share, &caller.client, &caller.cwd);
        fs::read_to_string(marker_path(&shared.state_dir.instance(&server.id, instance.key())))
            .unwrap_or_default()
    }

    fn random_id(&mut self) -> String {
        random::id()
    }
}
