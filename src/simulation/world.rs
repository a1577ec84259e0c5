//! All parts of a round, and the loop that hands each event to its part.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::client::Client;
use super::clock::Micros;
use super::event::{Attachment, Event, Pid, ProcessEvent};
use super::gateway::Gateway;
use super::invariant::Invariant;
use super::machine::Machine;
use super::pipes::{Delivery, Reader};
use super::server::Server;
use super::supervisor::Supervisor;
use crate::mcp::revision::Era;

/// More events than this in one wait are taken to go on for ever.
const MAX_EVENTS: usize = 100_000;

pub struct World {
    pub machine: Machine,
    pub clients: BTreeMap<usize, (Client, Gateway)>,
    pub supervisor: Supervisor,
    pub servers: BTreeMap<Pid, Server>,
    /// A line for all that has happened, if that is wanted.
    pub trace: Option<String>,
    last_client: usize,
}

impl World {
    pub fn new(machine: Machine, is_traced: bool) -> Self {
        Self {
            machine,
            clients: BTreeMap::new(),
            supervisor: Supervisor::default(),
            servers: BTreeMap::new(),
            trace: is_traced.then(String::new),
            last_client: 0,
        }
    }

    pub fn add_client(&mut self, era: Era) {
        self.last_client += 1;
        let (machine, number) = (&mut self.machine, self.last_client);
        let to_gateway = machine.pipes.open(Reader::GatewayFromClient(number));
        let client = Client::new(machine, number, era, to_gateway);
        self.clients.insert(number, (client, Gateway::new(machine, number)));
    }

    pub fn note(&mut self, what: fmt::Arguments) {
        if let Some(trace) = &mut self.trace {
            writeln!(trace, "{:>12} {what}", self.machine.clock.time).unwrap();
        }
    }

    /// Lets this much time pass.
    pub fn wait(&mut self, span: Micros) {
        let end = self.machine.clock.time + span;
        for _ in 0..MAX_EVENTS {
            self.machine.pipes.flush(&mut self.machine.clock);
            let Some(event) = self.machine.clock.next_by(end) else { return };
            if !matches!(event, Event::Deliver(_)) {
                self.note(format_args!("{event:?}"));
            }
            self.on_event(event);
        }
        Invariant::AllComesToRest.broken(format!("{MAX_EVENTS} events have followed each other"));
    }

    fn on_event(&mut self, event: Event) {
        let machine = &mut self.machine;
        match event {
            Event::Deliver(pipe) => {
                if let Some((reader, delivery)) = machine.pipes.deliver(&mut machine.clock, pipe) {
                    self.on_delivery(reader, delivery);
                }
            }
            Event::GatewayTimer(client) => {
                if let Some((_, gateway)) = self.clients.get_mut(&client) {
                    gateway.on_timer(machine);
                }
            }
            Event::Attach(attempt) => self.supervisor.on_attach(machine, attempt),
            Event::Attached(attempt, attachment) => match (self.clients.get_mut(&attempt.client), attachment)
            {
                (Some((_, gateway)), attachment) => gateway.on_attached(machine, attempt, attachment),
                (None, Attachment::Connected(_, link)) => machine.pipes.close(link.to_mux),
                (None, _) => {}
            },
            Event::Command(server, command) => self.supervisor.on_command(machine, server, command),
            Event::Instance(place, message) => self.supervisor.on_message(machine, place, message),
            Event::Spawn { pid, place, stdin, stdout } => {
                self.servers.insert(pid, Server::spawn(machine, pid, place, stdin, stdout));
            }
            Event::Process(pid, event) => match (self.servers.get_mut(&pid), event) {
                (Some(server), ProcessEvent::Work(call)) => server.work(machine, call),
                (Some(server), ProcessEvent::Terminate) => server.terminate(machine),
                (Some(_), ProcessEvent::Exit) => self.servers.remove(&pid).unwrap().exit(machine),
                (None, _) => {}
            },
        }
    }

    /// Returns `None` if the reader has gone.
    fn on_delivery(&mut self, reader: Reader, delivery: Delivery) -> Option<()> {
        match &delivery {
            Delivery::Messages(bytes) => self.note(format_args!("{reader:?} reads {}", bytes.escape_ascii())),
            Delivery::End => self.note(format_args!("{reader:?} reads the end")),
        }
        let machine = &mut self.machine;
        match (reader, delivery) {
            (Reader::Client(number), Delivery::Messages(lines)) => {
                let (client, _) = self.clients.get_mut(&number)?;
                str::from_utf8(&lines).unwrap().lines().for_each(|line| client.on_line(machine, line));
            }
            (Reader::GatewayFromClient(number), Delivery::Messages(lines)) => {
                self.clients.get_mut(&number)?.1.on_client_input(machine, lines)
            }
            (Reader::Client(_) | Reader::GatewayFromClient(_), Delivery::End) => {
                unreachable!("a client and its gateway end together")
            }
            (Reader::GatewayFromMux { client, server }, delivery) => {
                self.clients.get_mut(&client)?.1.on_link(machine, server, delivery)
            }
            (Reader::MuxFromGateway(place, pid, client), delivery) => {
                self.supervisor.run(place, pid)?.on_link(machine, client, delivery)
            }
            (Reader::MuxFromServer(place, pid), delivery) => {
                self.supervisor.run(place, pid)?.on_server_output(machine, delivery)
            }
            (Reader::Server(pid), delivery) => self.servers.get_mut(&pid)?.on_input(machine, delivery),
        }
        Some(())
    }
}
