//! Runs one [`Mux`] on the pipes of a process and the connections of its gateways.
//!
//! Each input has a task that reads it, and that borrows the mux for one batch of messages. A hand-over through a
//! queue would show in the latency of a call.

use std::cell::RefCell;
use std::collections::HashMap;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{io, mem};

use futures_util::future::select;
use rustc_hash::FxHashMap;
use strum::EnumCount;
use tokio::sync::{Notify, oneshot};
use tokio::task::{AbortHandle, JoinHandle, spawn_local};

use super::mux::{Backlog, ClientId, Mux, Output, Signal};
use crate::catalog::listing::ServerInfo;
use crate::control::frame::{self, Ending};
use crate::control::protocol::Reply;
use crate::fault::Fault;
use crate::io::connection::Connection;
use crate::io::{Reader, Writer};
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

/// What a mux and its driver tell their run. However often a signal is raised, it takes no more memory.
#[derive(Default)]
struct Signals {
    from_mux: [Notify; Signal::COUNT],
    pipe_closed: Notify,
    last_client_left: Notify,
}

struct Client {
    writer: Writer,
    reader: AbortHandle,
}

/// The mux's [`Output`].
struct Peers {
    stdin: Option<Writer>,
    clients: FxHashMap<ClientId, Client>,
    /// The clients that have something to flush.
    written_to: Vec<ClientId>,
    /// Who waits for the supervisor's own requests, by their ids.
    requests: HashMap<u64, oneshot::Sender<Result<String, String>>>,
    log: ServerLog,
    /// The lines that the next flush adds to the log.
    unlogged: Vec<u8>,
    signals: Rc<Signals>,
}

struct MuxDriver {
    mux: Mux,
    peers: Peers,
    has_ended: bool,
}

#[derive(Clone)]
pub struct MuxHandle {
    driver: Rc<RefCell<MuxDriver>>,
    signals: Rc<Signals>,
}

/// The tasks that read the process's stdout and stderr.
pub struct Readers {
    handle: MuxHandle,
    /// Each task stops when its sender is dropped, and returns its reader.
    stop: [oneshot::Sender<()>; 2],
    stdout: JoinHandle<Reader>,
    stderr: JoinHandle<Reader>,
}

pub fn spawn(mux: Mux, pipes: Pipes, log: ServerLog) -> io::Result<(MuxHandle, Readers)> {
    let stdout = Reader::new(pipes.stdout, MAX_MESSAGE)?;
    let stderr = Reader::new(pipes.stderr, server_log::MAX_LINE)?;
    let signals = Rc::new(Signals::default());
    let peers = Peers {
        stdin: Some(Writer::new(pipes.stdin)?),
        clients: FxHashMap::default(),
        written_to: Vec::new(),
        requests: HashMap::new(),
        log,
        unlogged: Vec::new(),
        signals: signals.clone(),
    };
    let handle =
        MuxHandle { driver: Rc::new(RefCell::new(MuxDriver { mux, peers, has_ended: false })), signals };
    let (stop_stdout, stdout_stopped) = oneshot::channel();
    let (stop_stderr, stderr_stopped) = oneshot::channel();
    let readers = Readers {
        handle: handle.clone(),
        stop: [stop_stdout, stop_stderr],
        stdout: spawn_local(read_stdout(handle.clone(), stdout, stdout_stopped)),
        stderr: spawn_local(read_stderr(handle.clone(), stderr, stderr_stopped)),
    };
    Ok((handle, readers))
}

async fn read_client(handle: MuxHandle, client: ClientId, mut reader: Reader, stalled: impl Future) {
    let read = async {
        while let Some(frames) = reader.frames(frame::complete_len).await {
            handle.step(|mux, peers| mux.on_client_frames(peers, Instant::now(), client, &frames));
        }
    };
    select(pin!(read), pin!(stalled)).await;
    let mut driver = handle.driver.borrow_mut();
    driver.detach(client);
    driver.flush();
}

async fn read_stdout(handle: MuxHandle, mut stdout: Reader, stop: oneshot::Receiver<()>) -> Reader {
    let read = async {
        while let Some(chunk) = stdout.some_lines().await {
            handle.step(|mux, peers| mux.on_server_output(peers, Instant::now(), &chunk));
        }
        handle.driver.borrow_mut().on_pipe_closed();
    };
    select(pin!(read), stop).await;
    stdout
}

async fn read_stderr(handle: MuxHandle, mut stderr: Reader, stop: oneshot::Receiver<()>) -> Reader {
    let read = async {
        while let Some(chunk) = stderr.some_lines().await {
            handle.step(|mux, peers| {
                let text = peers.log.write_chunk(chunk);
                mux.on_server_stderr(peers, &text);
            });
        }
    };
    select(pin!(read), stop).await;
    stderr
}

impl Readers {
    /// Reads what the ended process has left in its pipes, tells every client `how` and with which `code` it
    /// ended, and closes their connections. Returns the last lines that the process printed.
    pub async fn finish(self, how: &str, code: u8) -> String {
        drop(self.stop);
        let stdout = self.stdout.await.expect("a panic ends the process");
        let stderr = self.stderr.await.expect("a panic ends the process");
        let MuxDriver { mux, peers, has_ended } = &mut *self.handle.driver.borrow_mut();
        mux.on_server_output(peers, Instant::now(), &Chunk::Lines(stdout.remainder()));
        peers.flush_log();
        let last_words = stderr.remainder();
        peers.log.write(&last_words);
        mux.on_server_stderr(peers, &last_words);
        let ending = Ending { how: how.into(), code, last_output: peers.log.tail() };
        mux.on_exit(peers, &ending);
        *has_ended = true;
        peers.requests.clear();
        for (_, Client { mut writer, reader }) in peers.clients.drain() {
            reader.abort();
            writer.flush();
            tokio::spawn(writer.close(DRAIN_TIMEOUT));
        }
        ending.last_output
    }
}

impl MuxHandle {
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
        let MuxDriver { mux, peers, has_ended: false } = &mut *self.driver.borrow_mut() else { return };
        connection.send(reply);
        let client = mux.attach(Instant::now());
        let stalled = connection.writer.stalled();
        let reader =
            spawn_local(read_client(self.clone(), client, connection.reader, stalled)).abort_handle();
        peers.clients.insert(client, Client { writer: connection.writer, reader });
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
        if self.driver.borrow().has_ended {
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
        let Some(Client { writer, reader }) = self.peers.clients.remove(&client) else { return };
        reader.abort();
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

impl Peers {
    fn flush_log(&mut self) {
        if !self.unlogged.is_empty() {
            self.log.write(&mem::take(&mut self.unlogged));
        }
    }
}

impl Output for Peers {
    fn server_buffer(&mut self) -> Option<&mut Vec<u8>> {
        self.stdin.as_mut().map(Writer::batch)
    }

    fn server_backlog(&self) -> Backlog {
        match &self.stdin {
            Some(stdin) if stdin.is_full() && stdin.should_disconnect() => Backlog::Overflowed,
            Some(stdin) if stdin.is_full() => Backlog::Full,
            _ => Backlog::WithinBudget,
        }
    }

    fn close_server_input(&mut self) {
        if let Some(stdin) = self.stdin.take() {
            stdin.abandon();
        }
    }

    fn client_buffer(&mut self, client: ClientId) -> Option<&mut Vec<u8>> {
        if self.written_to.last() != Some(&client) {
            self.written_to.push(client);
        }
        Some(self.clients.get_mut(&client)?.writer.batch())
    }

    fn is_client_full(&self, client: ClientId) -> bool {
        self.clients.get(&client).is_some_and(|client| client.writer.is_full())
    }

    fn reply_to_supervisor(&mut self, id: u64, outcome: Result<&str, &str>) {
        if let Some(sender) = self.requests.remove(&id) {
            let _ = sender.send(outcome.map(str::to_owned).map_err(|error| self.log.redact(error)));
        }
    }

    fn signal(&mut self, signal: Signal) {
        self.signals.from_mux[signal as usize].notify_one();
    }

    fn log(&mut self, text: &[u8]) {
        if self.unlogged.len() + text.len() > server_log::MAX_LINE {
            self.flush_log();
        }
        if text.len() > server_log::MAX_LINE {
            return self.log.write(text);
        }
        self.unlogged.extend_from_slice(text.strip_suffix(b"\n").unwrap_or(text));
        self.unlogged.push(b'\n');
    }
}
