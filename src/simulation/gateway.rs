//! Drives a real [`Session`], as `gateway/driver.rs` and `gateway/attach.rs` do.

use std::sync::Arc;
use std::time::Instant;

use super::bug::Bug;
use super::clock::{MILLISECOND, Timer};
use super::event::{Attachment, Attempt, Event, Link, PipeId};
use super::machine::Machine;
use super::pipes::{Delivery, Reader};
use super::registry::{self, SERVERS};
use crate::audit::record::Record;
use crate::catalog::Catalog;
use crate::catalog::entry::CatalogEntry;
use crate::catalog::resources::Links;
use crate::control::frame::Kind;
use crate::fault::Fault;
use crate::gateway::session::{ConnectMode, Identity, Output, ResourceQuery, Route, Session};
use crate::mcp::origin::Origin;
use crate::server_id::ServerId;
use crate::stream::Chunk;

const ATTEMPTS: usize = 5;

pub struct Gateway {
    pub to_client: PipeId,
    /// By server.
    pub links: [Option<Link>; SERVERS.len()],
    client: usize,
    session: Session,
    timer: Timer,
}

impl Gateway {
    pub fn new(machine: &mut Machine, client: usize) -> Self {
        let identity = Identity::new(format!("key{client}"), "/work".into(), &Origin::default(), true);
        Self {
            to_client: machine.pipes.open(Reader::Client(client)),
            links: Default::default(),
            client,
            session: Session::new(identity, machine.registry.catalog.clone(), Links::default()),
            timer: Timer::default(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.session.is_busy()
    }

    pub fn on_client_input(&mut self, machine: &mut Machine, lines: Vec<u8>) {
        self.step(machine, |session, out, now| session.on_client_input(out, now, Chunk::Lines(lines.into())));
    }

    pub fn on_link(&mut self, machine: &mut Machine, server: usize, delivery: Delivery) {
        let id = &machine.registry.servers[server].id.clone();
        if let Delivery::Messages(frames) = delivery {
            return self.step(machine, |session, out, now| session.on_frames(out, now, id, &frames));
        }
        if machine.has(Bug::GatewayTakesEveryEndAsOrderly) {
            let mut closed = Vec::new();
            Kind::Closed.write(&mut closed, 0, "");
            self.on_link(machine, server, Delivery::Messages(closed));
        }
        let link = self.links[server].take().expect("a connection ends once");
        machine.pipes.cut(&mut machine.clock, link.to_mux);
        self.step(machine, |session, out, now| session.on_disconnected(out, now, id));
    }

    pub fn on_attached(&mut self, machine: &mut Machine, attempt: Attempt, attachment: Attachment) {
        let id = &machine.registry.servers[attempt.server].id.clone();
        let outcome = match attachment {
            Attachment::Connected(era, link) => {
                assert!(self.links[attempt.server].replace(link).is_none(), "a second connection to {id}");
                Ok(era)
            }
            Attachment::Refused(fault) => Err(*fault),
            Attachment::Lost if attempt.number == ATTEMPTS => Err(Fault::not_running(id)),
            Attachment::Lost => {
                let next = Attempt { number: attempt.number + 1, ..attempt };
                return machine.clock.after(20 * MILLISECOND, Event::Attach(next));
            }
        };
        self.step(machine, |session, out, now| session.on_connected(out, now, id, outcome));
    }

    pub fn on_timer(&mut self, machine: &mut Machine) {
        let is_due = self.timer.fire(&machine.clock, self.session.next_deadline());
        if machine.has(Bug::GatewayHasNoTimer) {
            return;
        }
        self.step(machine, |session, out, now| {
            if is_due {
                session.on_timer(out, now)
            }
        });
    }

    /// The gateway is killed, or else exits because its client has left.
    pub fn end(mut self, machine: &mut Machine, is_killed: bool) {
        if !is_killed {
            self.step(machine, |session, out, now| session.abandon_calls(out, now));
        }
        for link in self.links.into_iter().flatten() {
            machine.pipes.cut(&mut machine.clock, link.to_mux);
        }
    }

    fn step(&mut self, machine: &mut Machine, act: impl FnOnce(&mut Session, &mut Effects, Instant)) {
        let Self { to_client, links, client, .. } = *self;
        let now = machine.clock.now();
        act(&mut self.session, &mut Effects { machine, to_client, links, client }, now);
        self.timer.arm(&mut machine.clock, self.session.next_deadline(), Event::GatewayTimer(client));
    }
}

struct Effects<'a> {
    machine: &'a mut Machine,
    to_client: PipeId,
    links: [Option<Link>; SERVERS.len()],
    client: usize,
}

impl Output for Effects<'_> {
    fn send_to_client(&mut self, _: Route, write: impl FnOnce(&mut Vec<u8>)) {
        let mut message = Vec::new();
        write(&mut message);
        if message.is_empty() {
            return;
        }
        let mut line = String::from_utf8(message).expect("JSON is UTF-8");
        if self.machine.has(Bug::GatewayReportsUnknownAsRefused) {
            line = line.replace("UNKNOWN_RESULT", "TOOL_UNAVAILABLE");
        }
        if self.machine.has(Bug::GatewayWritesFailuresTwice) && line.contains("UNKNOWN_RESULT") {
            self.machine.pipes.write_line(self.to_client, &line);
        }
        self.machine.pipes.write_line(self.to_client, &line);
    }

    fn is_client_full(&self) -> bool {
        self.machine.pipes.is_full(&self.machine.clock, self.to_client)
    }

    fn upstream_buffer(&mut self, server: &ServerId) -> Option<&mut Vec<u8>> {
        Some(self.machine.pipes.buffer(self.links[registry::index_of(server)]?.to_mux))
    }

    fn is_upstream_full(&self, server: &ServerId) -> bool {
        self.links[registry::index_of(server)]
            .is_some_and(|link| self.machine.pipes.is_full(&self.machine.clock, link.to_mux))
    }

    fn connect(&mut self, entry: &CatalogEntry, mode: ConnectMode) {
        let (server, is_passive) = (registry::index_of(&entry.id), mode == ConnectMode::Passive);
        self.machine.clock.soon(Event::Attach(Attempt {
            client: self.client,
            server,
            is_passive,
            number: 1,
        }));
    }

    fn fetch_resources(&mut self, _: ResourceQuery) {
        unreachable!("no simulated client lists resources")
    }

    fn reload_catalog(&mut self) -> Arc<Catalog> {
        self.machine.registry.catalog.clone()
    }

    fn look_for_updates(&mut self) {}

    fn audit(&mut self, _: Record) {}

    fn keep_result(&mut self, _: &str) -> String {
        unreachable!("no simulated profile has `max_result`")
    }

    fn kept_result(&mut self, _: &str) -> Option<Arc<str>> {
        None
    }

    fn sign(&mut self, _: &[&str]) -> String {
        unreachable!("no simulated server has tasks")
    }

    fn process_mark(&self, _: &CatalogEntry) -> String {
        unreachable!("no simulated server has tasks")
    }

    fn random_id(&mut self) -> String {
        format!("{:032x}", self.machine.clock.rng.u128(..))
    }
}
