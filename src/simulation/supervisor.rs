//! The table of instances, and what commands and gateways ask of it. An empty table also stands for no supervisor,
//! since whoever needs one starts one.

use std::collections::BTreeMap;
use std::mem;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::bug::Bug;
use super::event::{Attachment, Attempt, Command, Event, Message, Pid, Request};
use super::instance::Instance;
use super::invariant::Invariant;
use super::machine::Machine;
use super::registry::{Place, SERVERS};
use super::run::Run;
use super::waiters::Asker;
use crate::config::entry::Share;
use crate::encoding;
use crate::mcp::json;

#[derive(Default)]
pub struct Supervisor {
    instances: BTreeMap<Place, Instance>,
    /// Whether a `stop` keeps calls from starting each server. That is a file, so it outlives the supervisor.
    is_held: [bool; SERVERS.len()],
}

impl Supervisor {
    pub fn has_runs(&self) -> bool {
        self.instances.values().any(|instance| instance.run.is_some())
    }

    pub fn run(&mut self, place: Place, pid: Pid) -> Option<&mut Run> {
        self.instances.get_mut(&place)?.run.as_mut().filter(|run| run.pid == pid)
    }

    pub fn on_message(&mut self, machine: &mut Machine, place: Place, message: Message) {
        let instance = self.instances.entry(place).or_insert_with(|| Instance::new(machine, place));
        instance.on_message(machine, message);
        if place.client.is_some() && !instance.is_active() {
            self.instances.remove(&place);
        }
    }

    pub fn on_attach(&self, machine: &mut Machine, attempt: Attempt) {
        let Attempt { client, server, is_passive, .. } = attempt;
        let may_start = machine.registry.is_on_demand(server) && !self.is_held[server] && !is_passive;
        machine.ask(
            machine.registry.place(server, client),
            Asker::Gateway(attempt),
            Request::Attach { may_start },
        );
    }

    pub fn on_command(&mut self, machine: &mut Machine, server: usize, command: Command) {
        let (request, is_held) = match command {
            Command::Start => (Request::Start { dependent: None }, false),
            Command::Restart => (Request::Restart, false),
            Command::Stop => (Request::Stop, true),
            Command::Inspect => (Request::Inspect, self.is_held[server]),
        };
        self.is_held[server] = is_held;
        if machine.registry.entry(server).share == Share::All {
            machine.ask(Place::shared(server), Asker::Command, request);
        } else if matches!(command, Command::Stop | Command::Restart) {
            for &place in self.instances.keys().filter(|place| place.server == server) {
                machine.ask(place, Asker::Command, request);
            }
        }
    }

    pub fn die(&mut self, machine: &mut Machine) {
        machine.clock.cancel(|event| matches!(event, Event::Instance(..)));
        for run in mem::take(&mut self.instances).into_values().filter_map(|instance| instance.run) {
            run.abandon(machine);
        }
        for asker in machine.waiters.drain() {
            if let Asker::Gateway(attempt) = asker {
                machine.clock.soon(Event::Attached(attempt, Attachment::Lost));
            }
        }
    }

    /// Replaces the cores with what the next program would read of them.
    pub fn reload(&mut self, machine: &mut Machine) {
        let now = machine.clock.now();
        for instance in self.instances.values_mut() {
            if instance.lifecycle.is_settled() {
                hand_over(&mut instance.lifecycle, now);
            }
            let Some(run) = &mut instance.run else { continue };
            hand_over(&mut run.mux, now);
            if let Some(stdout) = run.stdout().filter(|_| machine.has(Bug::ReloadLosesUnreadOutput)) {
                machine.pipes.remainder(stdout);
            }
        }
    }

    pub fn check_no_calls(&self) {
        for (place, instance) in &self.instances {
            if instance.run.as_ref().is_some_and(|run| run.mux.callers() > 0) {
                Invariant::AllComesToRest.broken(format!("the mux of {place:?} still has a call"));
            }
        }
    }

    /// `may_run` picks the servers that need not have stopped.
    pub fn check_stopped(&self, may_run: impl Fn(usize) -> bool) {
        if let Some((place, _)) =
            self.instances.iter().find(|(place, it)| it.is_active() && !may_run(place.server))
        {
            Invariant::AllComesToRest.broken(format!("{place:?} is still active"));
        }
    }
}

fn hand_over(core: &mut (impl Serialize + DeserializeOwned), now: Instant) {
    *core =
        encoding::at(now, || serde_json::from_str(&json::text(core))).expect("a core reads what it wrote");
}
