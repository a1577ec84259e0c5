//! All that one mux writes to: its server, its clients, its log and its run.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use strum::EnumCount;
use tokio::sync::{Notify, oneshot};
use tokio::task::{AbortHandle, spawn_local};

use crate::io::{Reader, ReaderState, Writer};
use crate::server_log::{self, ServerLog};
use crate::supervisor::mux::{Backlog, ClientId, Output, Signal};

/// What a mux and its driver tell their run. However often a signal is raised, it takes no more memory.
#[derive(Default)]
pub struct Signals {
    pub from_mux: [Notify; Signal::COUNT],
    pub pipe_closed: Notify,
    pub last_client_left: Notify,
    /// How often the server's lists may have changed.
    pub list_changes: Cell<u64>,
}

/// A reader and the task that reads it, which ends when this is dropped.
pub struct Input {
    pub reader: Rc<RefCell<Reader>>,
    task: AbortHandle,
}

impl Input {
    pub fn spawn<F: Future<Output = ()> + 'static>(
        reader: Reader,
        read: impl FnOnce(Rc<RefCell<Reader>>) -> F,
    ) -> Self {
        let reader = Rc::new(RefCell::new(reader));
        Self { task: spawn_local(read(reader.clone())).abort_handle(), reader }
    }

    pub fn state(&self) -> ReaderState {
        self.reader.borrow().state()
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Client {
    pub writer: Writer,
    pub input: Input,
}

pub struct Peers {
    pub stdin: Option<Writer>,
    pub clients: FxHashMap<ClientId, Client>,
    /// The clients that have something to flush.
    pub written_to: Vec<ClientId>,
    /// Who waits for the supervisor's own requests, by their ids.
    pub requests: HashMap<u64, oneshot::Sender<Result<String, String>>>,
    pub log: ServerLog,
    /// The lines that the next flush adds to the log.
    unlogged: Vec<u8>,
    pub signals: Rc<Signals>,
}

impl Peers {
    pub fn new(stdin: Option<Writer>, log: ServerLog) -> Self {
        Self {
            stdin,
            clients: FxHashMap::default(),
            written_to: Vec::new(),
            requests: HashMap::new(),
            log,
            unlogged: Vec::new(),
            signals: Rc::default(),
        }
    }

    pub fn flush_log(&mut self) {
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
            Some(stdin) if stdin.is_behind() => Backlog::WithinBudget,
            _ => Backlog::Empty,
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
        if matches!(signal, Signal::ListChanged | Signal::ListenEnded) {
            self.signals.list_changes.update(|count| count + 1);
        }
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
