//! Runs one [`Mux`] on the pipes of a process and the connections of its gateways.
//!
//! Each input has a task that reads it, and that borrows the mux for one batch of messages. A hand-over through a
//! queue would show in the latency of a call.

mod peers;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::select;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::task::spawn_local;

use self::peers::{Client, Input, Peers, Signals};
use super::mux::{ClientId, Mux, Output, Signal};
use super::steady::{Busy, borrowing};
use crate::catalog::listing::ServerInfo;
use crate::control::frame::{self, Ending};
use crate::control::protocol::Reply;
use crate::fault::Fault;
use crate::io::connection::{Connection, ConnectionState};
use crate::io::{Reader, ReaderState, Writer, WriterState};
use crate::mcp::MAX_MESSAGE;
use crate::mcp::revision::Era;
use crate::process::Pipes;
use crate::server_log::{self, ServerLog};
use crate::stream::Chunk;

/// How long a gateway gets to read its last frames.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(60);

/// Why a request of the supervisor has no result.
pub enum RequestError {
    Server { method: &'static str, error: String },
    Ended,
}

struct MuxDriver {
    mux: Mux,
    peers: Peers,
    /// The process's stdout and stderr; `None` once it has ended.
    outputs: Option<[Input; 2]>,
}

#[derive(Clone)]
pub struct MuxHandle {
    driver: Rc<RefCell<MuxDriver>>,
    signals: Rc<Signals>,
}

/// A mux with all its pipes and connections, as a reload hands it over.
#[derive(Serialize, Deserialize)]
pub struct MuxState {
    core: Mux,
    stdin: Option<WriterState>,
    outputs: [ReaderState; 2],
    clients: BTreeMap<ClientId, ConnectionState>,
    /// The supervisor's own requests, for which nobody waits in the next program.
    requests: Vec<u64>,
    last_output: String,
}

async fn read_client(handle: MuxHandle, client: ClientId, reader: Rc<RefCell<Reader>>, stalled: impl Future) {
    let read = async {
        while let Some(frames) = borrowing(&reader, async |it| it.frames(frame::complete_len).await).await {
            handle.step(|mux, peers| mux.on_client_frames(peers, Instant::now(), client, &frames));
        }
    };
    select(pin!(read), pin!(stalled)).await;
    let mut driver = handle.driver.borrow_mut();
    driver.detach(client);
    driver.flush();
}

async fn read_stdout(handle: MuxHandle, stdout: Rc<RefCell<Reader>>) {
    while let Some(chunk) = borrowing(&stdout, Reader::some_lines).await {
        handle.step(|mux, peers| {
            peers.log.overhear(&chunk);
            mux.on_server_output(peers, Instant::now(), &chunk);
        });
    }
    handle.driver.borrow_mut().on_pipe_closed();
}

async fn read_stderr(handle: MuxHandle, stderr: Rc<RefCell<Reader>>) {
    while let Some(chunk) = borrowing(&stderr, Reader::some_lines).await {
        handle.step(|mux, peers| {
            let text = peers.log.write_chunk(chunk);
            mux.on_server_stderr(peers, &text);
        });
    }
}

impl MuxHandle {
    /// The mux runs until [`Self::finish`].
    pub fn spawn(mux: Mux, pipes: Pipes, log: ServerLog) -> io::Result<Self> {
        let stdout = Reader::new(pipes.stdout, MAX_MESSAGE)?;
        let stderr = Reader::new(pipes.stderr, server_log::MAX_LINE)?;
        Ok(Self::on(mux, Peers::new(Some(Writer::new(pipes.stdin)?), log), stdout, stderr))
    }

    fn on(mux: Mux, peers: Peers, stdout: Reader, stderr: Reader) -> Self {
        let signals = peers.signals.clone();
        let handle = Self { driver: Rc::new(RefCell::new(MuxDriver { mux, peers, outputs: None })), signals };
        handle.driver.borrow_mut().outputs = Some([
            Input::spawn(stdout, |stdout| read_stdout(handle.clone(), stdout)),
            Input::spawn(stderr, |stderr| read_stderr(handle.clone(), stderr)),
        ]);
        handle
    }

    /// The process must not have ended.
    pub fn state(&self) -> MuxState {
        let MuxDriver { mux, peers, outputs } = &mut *self.driver.borrow_mut();
        let connection =
            |it: &Client| ConnectionState { reader: it.input.state(), writer: it.writer.state() };
        MuxState {
            core: mux.clone(),
            stdin: peers.stdin.as_ref().map(Writer::state),
            outputs: outputs.as_ref().expect("the process runs").each_ref().map(Input::state),
            clients: peers.clients.iter().map(|(&id, client)| (id, connection(client))).collect(),
            requests: peers.requests.keys().copied().collect(),
            last_output: peers.log.tail(),
        }
    }

    pub fn resume(state: MuxState, mut log: ServerLog) -> io::Result<Self> {
        let MuxState { mut core, stdin, outputs: [stdout, stderr], clients, requests, last_output } = state;
        requests.into_iter().for_each(|id| core.abandon(id));
        log.remember(&last_output);
        let peers = Peers::new(stdin.map(Writer::resume).transpose()?, log);
        // The run may not have acted on these yet.
        if peers.stdin.is_none() {
            peers.signals.pipe_closed.notify_one();
        }
        if clients.is_empty() {
            peers.signals.last_client_left.notify_one();
        }
        let handle = Self::on(core, peers, Reader::resume(stdout)?, Reader::resume(stderr)?);
        for (client, connection) in clients {
            handle.add_client(client, Connection::resume(connection)?);
        }
        Ok(handle)
    }

    /// Reads what the ended process has left in its pipes, tells every client `how` and with which `code` it
    /// ended, and closes their connections. Returns the last lines that the process printed.
    pub fn finish(&self, how: &str, code: u8) -> String {
        let MuxDriver { mux, peers, outputs } = &mut *self.driver.borrow_mut();
        let remainder = |output: Input| output.reader.borrow_mut().remainder();
        let [last_messages, last_words] = outputs.take().expect("a process ends once").map(remainder);
        mux.on_server_output(peers, Instant::now(), &Chunk::Lines(last_messages));
        peers.flush_log();
        peers.log.write(&last_words);
        mux.on_server_stderr(peers, &last_words);
        let ending = Ending { how: how.into(), code, last_output: peers.log.tail() };
        mux.on_exit(peers, &ending);
        peers.requests.clear();
        for (_, Client { mut writer, .. }) in peers.clients.drain() {
            writer.flush();
            let busy = Busy::begin();
            spawn_local(async move {
                writer.close(DRAIN_TIMEOUT).await;
                drop(busy);
            });
        }
        ending.last_output
    }

    /// Calls the mux, and then sends what it has written.
    fn step<T>(&self, act: impl FnOnce(&mut Mux, &mut Peers) -> T) -> T {
        let driver = &mut *self.driver.borrow_mut();
        let outcome = act(&mut driver.mux, &mut driver.peers);
        driver.flush();
        outcome
    }

    pub fn client_count(&self) -> usize {
        self.driver.borrow().mux.client_count()
    }

    pub fn callers(&self) -> usize {
        self.driver.borrow().mux.callers()
    }

    pub fn has_asked_for_roots(&self) -> bool {
        self.driver.borrow().mux.has_asked_for_roots()
    }

    /// Makes a gateway a client. If the process has ended, closes the connection, and the gateway tries again.
    pub fn attach(&self, connection: Connection) {
        let era = self.driver.borrow().mux.era();
        self.attach_with(connection, &Reply::Attached(era));
    }

    /// As [`Self::attach`], for a client that expects `reply` before the first frame.
    pub fn attach_with(&self, mut connection: Connection, reply: &Reply) {
        if self.has_ended() {
            return;
        }
        connection.send(reply);
        let client = self.driver.borrow_mut().mux.attach(Instant::now());
        self.add_client(client, connection);
    }

    fn add_client(&self, client: ClientId, Connection { reader, writer }: Connection) {
        let input =
            Input::spawn(reader, |reader| read_client(self.clone(), client, reader, writer.stalled()));
        self.driver.borrow_mut().peers.clients.insert(client, Client { writer, input });
    }

    fn has_ended(&self) -> bool {
        self.driver.borrow().outputs.is_none()
    }

    /// Call when the gateway that asked for this process disconnects before attaching, so that a per-client process
    /// stops.
    pub fn cancel_attach(&self) {
        if self.client_count() == 0 {
            self.signals.last_client_left.notify_one();
        }
    }

    /// Sends the server a request of the supervisor's own, and returns its result.
    pub async fn request(
        &self,
        era: Era,
        method: &'static str,
        members: &str,
    ) -> Result<String, RequestError> {
        if self.has_ended() {
            return Err(RequestError::Ended);
        }
        let (sender, reply) = oneshot::channel();
        self.step(|mux, peers| {
            for (id, _) in peers.requests.extract_if(|_, sender| sender.is_closed()) {
                mux.abandon(id);
            }
            let id = mux.request(peers, era, method, members);
            peers.requests.insert(id, sender);
        });
        reply.await.map_err(|_| RequestError::Ended)?.map_err(|error| RequestError::Server { method, error })
    }

    /// Resolves when the server has read all that it was sent before, and has answered in any way or has ended.
    pub async fn ping(&self) {
        let era = self.driver.borrow().mux.era();
        let _ = self.request(era, if era == Era::Handshake { "ping" } else { "server/discover" }, "").await;
    }

    pub fn on_handshake(&self, info: &ServerInfo) {
        self.step(|mux, peers| mux.on_handshake(peers, info));
    }

    pub fn refuse_calls(&self, fault: Option<Fault>) {
        self.step(|mux, _| mux.refuse_calls(fault));
    }

    pub fn close_if_idle(&self, limit: Duration) -> Option<Duration> {
        self.step(|mux, peers| mux.close_if_idle(peers, Instant::now(), limit))
    }

    pub fn close_input(&self) {
        self.step(|mux, peers| mux.close_input(peers));
    }

    /// Whether the server has read all that it was sent.
    pub fn is_input_consumed(&self) -> bool {
        self.driver.borrow().peers.stdin.as_ref().is_none_or(Writer::is_consumed)
    }

    pub fn listen_again(&self) {
        self.step(|mux, peers| mux.listen_again(peers));
    }

    pub fn announce_resources(&self) {
        self.step(|mux, peers| mux.announce_resources(peers));
    }

    /// Acts as if the server had announced a change of its lists.
    pub fn relist(&self) {
        self.step(|_, peers| peers.signal(Signal::ListChanged));
    }

    /// How often the server's lists may have changed.
    pub fn list_changes(&self) -> u64 {
        self.signals.list_changes.get()
    }

    /// Resolves once the signal has been raised since this last resolved.
    pub async fn signalled(&self, signal: Signal) {
        self.signals.from_mux[signal as usize].notified().await;
    }

    /// Resolves when the server has closed its stdin or its stdout.
    pub async fn pipe_closed(&self) {
        self.signals.pipe_closed.notified().await;
    }

    pub async fn last_client_left(&self) {
        self.signals.last_client_left.notified().await;
    }
}

impl MuxDriver {
    /// Makes one write for each peer, and drops the clients that are gone or too far behind.
    fn flush(&mut self) {
        self.peers.flush_log();
        while let Some(client) = self.peers.written_to.pop() {
            let Some(Client { writer, .. }) = self.peers.clients.get_mut(&client) else { continue };
            writer.flush();
            if writer.should_disconnect() {
                self.detach(client);
            }
        }
        if let Some(stdin) = &mut self.peers.stdin {
            stdin.flush();
            if stdin.is_broken() {
                self.on_pipe_closed();
            }
        }
    }

    fn detach(&mut self, client: ClientId) {
        let Some(Client { writer, .. }) = self.peers.clients.remove(&client) else { return };
        writer.abandon();
        self.mux.detach(&mut self.peers, Instant::now(), client);
        if self.mux.client_count() == 0 {
            self.peers.signals.last_client_left.notify_one();
        }
    }

    fn on_pipe_closed(&mut self) {
        self.mux.close_input(&mut self.peers);
        self.peers.signals.pipe_closed.notify_one();
    }
}
