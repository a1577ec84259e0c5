//! Switches messages between one process and the gateways that are attached to it.
//!
//! A relay has the process's input, every client's writer and the tables between them; its [`readers`] feed it.
//! It never waits for a peer, so no peer can hold up another. It reads envelopes and swaps ids, nothing more.

mod calls;
mod from_client;
mod from_server;
mod peer;
mod readers;
mod topics;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::Instant;

use self::calls::{Calls, ClientId, Waiter};
use self::peer::{Event, Signals};
pub use self::peer::{Peer, Unanswered};
use self::topics::Topics;
use super::handshake;
use super::plan::Name;
use super::tool_log::{self, ToolLog};
use crate::catalog::listing::ServerInfo;
use crate::control::frame::Kind;
use crate::control::protocol::Reply;
use crate::fault::{Code, Fault};
use crate::io::connection::Connection;
use crate::io::{Reader, Writer};
use crate::mcp::revision::Era;
use crate::mcp::{MAX_MESSAGE, compose, json};
use crate::process::Pipes;

/// How long a gateway gets to read its last frames.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(60);

struct Client {
    writer: Writer,
    reader: AbortHandle,
}

/// A request from the server that a client has yet to answer.
struct Question {
    client: ClientId,
    id: String,
}

struct Relay {
    name: Name,
    root: Option<PathBuf>,
    itself: Weak<RefCell<Self>>,
    signals: Arc<Signals>,
    log: ToolLog,
    /// `None` once it takes no more.
    stdin: Option<Writer>,
    /// Known once the handshake is over.
    server: Option<ServerInfo>,
    clients: FxHashMap<ClientId, Client>,
    /// How many have ever attached.
    client_count: ClientId,
    /// The clients that have something to flush.
    written_to: Vec<ClientId>,
    calls: Calls,
    questions: HashMap<u64, Question>,
    topics: Topics,
    wants_logs: bool,
    /// Why calls are refused.
    refusal: Option<Fault>,
    last_work: Instant,
}

pub fn spawn(name: Name, root: Option<PathBuf>, pipes: Pipes, log: ToolLog) -> io::Result<Peer> {
    let (stdout, stderr) =
        (Reader::new(pipes.stdout, MAX_MESSAGE)?, Reader::new(pipes.stderr, tool_log::MAX_LINE)?);
    let (peer, inbox) = Peer::new(root.is_some());
    let stdin = Some(Writer::new(pipes.stdin)?);
    let relay = |itself: &Weak<_>| {
        RefCell::new(Relay {
            name,
            root,
            itself: itself.clone(),
            signals: peer.signals.clone(),
            log,
            stdin,
            server: None,
            clients: FxHashMap::default(),
            client_count: 0,
            written_to: Vec::new(),
            calls: Calls::default(),
            questions: HashMap::new(),
            topics: Topics::default(),
            wants_logs: false,
            refusal: None,
            last_work: Instant::now(),
        })
    };
    spawn_local(readers::run(Rc::new_cyclic(relay), stdout, stderr, inbox));
    Ok(peer)
}

impl Relay {
    fn handle(&mut self, event: Event) {
        match event {
            Event::Attach(connection) => self.attach(*connection),
            Event::Ask { method, params, reply } => {
                self.calls.forget_abandoned();
                self.request(Waiter::Own { method, reply }, method, &params);
            }
            Event::Tell(line) => self.tell_server(&line),
            Event::Introduced(server) => self.introduced(server),
            Event::HasReadAll(reply) => drop(reply.send(self.stdin.as_ref().is_none_or(Writer::is_consumed))),
            Event::CloseIfIdle(limit, reply) => {
                let is_busy =
                    self.calls.has_clients() || !self.questions.is_empty() || !self.topics.is_empty();
                let wait = if is_busy { Some(limit) } else { limit.checked_sub(self.last_work.elapsed()) };
                if wait.is_none() {
                    self.hang_up();
                }
                let _ = reply.send(wait);
            }
            Event::Refuse(refusal) => self.refusal = refusal,
            Event::HangUp => self.hang_up(),
            Event::End { .. } => unreachable!("it ends the loop"),
        }
    }

    fn era(&self) -> Era {
        self.server.as_ref().map_or(Era::Handshake, |server| server.era)
    }

    fn introduced(&mut self, server: ServerInfo) {
        let changing = ["tools", "prompts", "resources"].into_iter();
        let changing = changing.filter(|list| server.capabilities[list]["listChanged"] == true);
        let filter: Vec<_> = changing.map(|list| format!(r#""{list}ListChanged":true"#)).collect();
        self.server = Some(server);
        if self.era() == Era::Stateless && !filter.is_empty() {
            self.own_request(
                Waiter::Nobody,
                "subscriptions/listen",
                &format!(r#""notifications":{{{}}}"#, filter.join(",")),
            );
        }
    }

    fn attach(&mut self, mut connection: Connection) {
        connection.send(&Reply::Attached(self.era()));
        self.client_count += 1;
        let (id, Connection { reader, writer }) = (self.client_count, connection);
        let relay = self.itself.upgrade().expect("it is being borrowed");
        let reader = spawn_local(readers::read_line(relay, id, reader));
        self.clients.insert(id, Client { writer, reader: reader.abort_handle() });
        self.signals.clients.store(self.clients.len(), Relaxed);
        self.last_work = Instant::now();
    }

    /// Undoes all that a client has under way.
    fn detach(&mut self, id: ClientId) {
        let Some(client) = self.clients.remove(&id) else { return };
        self.signals.clients.store(self.clients.len(), Relaxed);
        client.reader.abort();
        client.writer.abandon();
        for request in self.calls.cancel(id, None, Instant::now()) {
            self.tell_server(&compose::cancellation(request, "the client has gone"));
        }
        for (_, question) in
            self.questions.extract_if(|_, question| question.client == id).collect::<Vec<_>>()
        {
            self.refuse_question(&question.id, "the client has gone");
        }
        self.unsubscribe(id, None);
        self.last_work = Instant::now();
        if self.clients.is_empty() {
            self.signals.deserted.notify_one();
        }
    }

    fn writer(&mut self, client: ClientId) -> Option<&mut Writer> {
        if self.written_to.last() != Some(&client) {
            self.written_to.push(client);
        }
        self.clients.get_mut(&client).map(|client| &mut client.writer)
    }

    fn tell_client(&mut self, client: ClientId, kind: Kind, number: u64, body: &str) {
        if let Some(writer) = self.writer(client).filter(|writer| kind != Kind::Notice || !writer.is_full()) {
            kind.write(writer.batch(), number, body);
        }
    }

    fn fail(&mut self, client: ClientId, call: u64, fault: &Fault) {
        self.tell_client(client, Kind::Failed, call, &json::text(fault));
    }

    fn tell_server(&mut self, line: &str) {
        if let Some(stdin) = self.stdin.as_mut().filter(|stdin| !stdin.should_disconnect()) {
            stdin.line(line);
        }
    }

    fn request(&mut self, waiter: Waiter, method: &str, params: &str) -> u64 {
        let id = self.calls.open(waiter);
        self.tell_server(&compose::request(id, method, params));
        id
    }

    fn own_request(&mut self, waiter: Waiter, method: &str, members: &str) -> u64 {
        self.request(waiter, method, &handshake::params(self.root.is_some(), self.era(), members))
    }

    fn refuse_question(&mut self, id: &str, why: &str) {
        self.tell_server(&compose::response(id, Err(&compose::error(compose::INVALID_REQUEST, why))));
    }

    fn flush(&mut self) {
        while let Some(id) = self.written_to.pop() {
            let Some(Client { writer, .. }) = self.clients.get_mut(&id) else { continue };
            writer.flush();
            if writer.should_disconnect() {
                self.detach(id);
            }
        }
        if let Some(stdin) = &mut self.stdin {
            stdin.flush();
            if stdin.is_broken() {
                self.cut_off();
            }
        }
    }

    fn hang_up(&mut self) {
        if let Some(stdin) = self.stdin.take() {
            stdin.abandon();
        }
    }

    fn cut_off(&mut self) {
        self.hang_up();
        self.signals.cut_off.notify_one();
    }

    /// Ends every call and every line, and returns what the process printed last.
    fn end(&mut self, how: &str) -> String {
        let (id, tail) = (&self.name.id, self.log.tail());
        let hint = "The call may have acted: check before repeating it.";
        let fault = Code::UnknownResult
            .fault(format!("{id} {how} before it answered"), hint)
            .with_stderr(tail.clone());
        for (client, call) in self.calls.drain_clients() {
            self.fail(client, call, &fault);
        }
        self.hang_up();
        for (_, Client { mut writer, reader }) in self.clients.drain() {
            reader.abort();
            Kind::Closed.write(writer.batch(), 0, "");
            writer.flush();
            tokio::spawn(writer.close(DRAIN_TIMEOUT));
        }
        tail
    }
}
