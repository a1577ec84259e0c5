//! One run around a real [`Mux`], as `supervisor/run` and `supervisor/mux_driver.rs` make it.

use std::time::{Duration, Instant};

use super::bug::Bug;
use super::clock::{MILLISECOND, Micros, SECOND};
use super::event::{
    Attachment, Attempt, Cause, Event, Link, Message, Pid, PipeId, ProcessEvent, Request, RunEvent,
};
use super::machine::{Machine, StartFailure};
use super::peers::{Effects, Peers};
use super::pipes::{Delivery, Reader};
use super::registry::{NEEDED, Place};
use super::waiters::Asker;
use crate::catalog::listing::ServerInfo;
use crate::control::frame::{Ending, Kind};
use crate::mcp::revision::Era;
use crate::stream::Chunk;
use crate::supervisor::lifecycle::Purpose;
use crate::supervisor::mux::{Backlog, ClientId, Mux};

const LOCK_INTERVAL: Micros = 100 * MILLISECOND;
const START_TIMEOUT: Micros = 30 * SECOND;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Waiting for the server that this one needs, or for the lock.
    Preparing,
    Starting,
    Serving,
    /// The process has been told to end.
    Ending(Cause),
    /// There is no process, and the gateways have been told.
    Finished(Cause),
}

pub struct Run {
    pub pid: Pid,
    pub mux: Mux,
    place: Place,
    /// `None` for a sweep, which only waits for the lock.
    purpose: Option<Purpose>,
    stage: Stage,
    peers: Peers,
    stdout: Option<PipeId>,
}

impl Run {
    pub fn begin(machine: &mut Machine, place: Place, purpose: Option<Purpose>) -> Self {
        let pid = machine.new_pid();
        if purpose.is_some() && !machine.registry.servers[place.server].plan.needs.is_empty() {
            machine.ask(
                Place::shared(NEEDED),
                Asker::Run(place, pid),
                Request::Start { dependent: Some(place) },
            );
        } else {
            machine.tell(place, Message::Run(pid, RunEvent::TryLock));
        }
        let mux = Mux::new(machine.registry.instance_id(place), None, true, machine.clock.now());
        Self { pid, mux, place, purpose, stage: Stage::Preparing, peers: Peers::default(), stdout: None }
    }

    /// The pipe that the mux reads from the server, while it does.
    pub fn stdout(&self) -> Option<PipeId> {
        self.stdout
    }

    pub fn on_event(&mut self, machine: &mut Machine, event: RunEvent) {
        match (event, self.stage) {
            (RunEvent::TryLock, Stage::Preparing) => self.try_lock(machine),
            (RunEvent::NeedFailed, Stage::Preparing) => self.finish(machine, Cause::NeverReady),
            (RunEvent::Stop, Stage::Preparing) => self.finish(machine, Cause::Stopped),
            (RunEvent::Stop, Stage::Starting | Stage::Serving) => self.end(machine, Cause::Stopped),
            (RunEvent::StartTimeout, Stage::Starting) => self.end(machine, Cause::NeverReady),
            (RunEvent::Exited, Stage::Starting) => self.finish(machine, Cause::NeverReady),
            (RunEvent::Exited, Stage::Serving) => {
                machine.tell(self.place, Message::Exiting);
                self.finish(machine, Cause::Crashed);
            }
            (RunEvent::Exited, Stage::Ending(cause)) => self.finish(machine, cause),
            (RunEvent::Gone, Stage::Finished(cause)) => machine.tell(self.place, Message::Ended(cause)),
            _ => {}
        }
    }

    fn try_lock(&mut self, machine: &mut Machine) {
        let Self { pid, place, .. } = *self;
        if machine.locked.contains(&place) && !machine.has(Bug::RunIgnoresLock) {
            return self.schedule(machine, LOCK_INTERVAL, RunEvent::TryLock);
        } else if self.purpose.is_none() {
            return self.finish(machine, Cause::Stopped);
        } else if machine.fails_start(place.server, StartFailure::NoProgram) {
            return self.finish(machine, Cause::NeverReady);
        }
        let [stdin, stdout] =
            [Reader::Server(pid), Reader::MuxFromServer(place, pid)].map(|it| machine.pipes.open(it));
        (self.stage, self.peers.stdin, self.stdout) = (Stage::Starting, Some(stdin), Some(stdout));
        machine.ledger.on_spawn(place, pid);
        machine.clock.after(0, Event::Spawn { pid, place, stdin, stdout });
        machine.tell(place, Message::Spawned(pid));
        self.schedule(machine, START_TIMEOUT, RunEvent::StartTimeout);
        let era = machine.registry.servers[place.server].era;
        let method = if era == Era::Handshake { "initialize" } else { "server/discover" };
        self.step(machine, |mux, out, _| mux.request(out, era, method, ""));
    }

    pub fn on_server_output(&mut self, machine: &mut Machine, delivery: Delivery) {
        let Delivery::Messages(lines) = delivery else {
            return self.step(machine, |mux, out, _| mux.close_input(out));
        };
        self.step(machine, |mux, out, now| mux.on_server_output(out, now, &Chunk::Lines(lines.into())));
        match self.peers.handshake.take().filter(|_| self.stage == Stage::Starting) {
            Some(true) if self.purpose == Some(Purpose::Inspect) => self.end(machine, Cause::Inspected),
            Some(true) => {
                let era = machine.registry.servers[self.place.server].era;
                self.step(machine, |mux, out, _| {
                    mux.on_handshake(out, &ServerInfo { era, ..ServerInfo::default() })
                });
                self.stage = Stage::Serving;
                machine.tell(self.place, Message::Ready);
            }
            Some(false) => self.end(machine, Cause::NeverReady),
            None => {}
        }
    }

    pub fn attach(&mut self, machine: &mut Machine, attempt: Attempt) {
        if matches!(self.stage, Stage::Finished(_)) {
            machine.clock.soon(Event::Attached(attempt, Attachment::Lost));
            return;
        }
        let id = self.mux.attach(machine.clock.now());
        let Attempt { client, server, .. } = attempt;
        let link = Link {
            to_mux: machine.pipes.open(Reader::MuxFromGateway(self.place, self.pid, id)),
            to_gateway: machine.pipes.open(Reader::GatewayFromMux { client, server }),
        };
        self.peers.links.insert(id, link);
        let connected =
            machine.clock.soon(Event::Attached(attempt, Attachment::Connected(self.mux.era(), link)));
        // The first frame comes behind the reply.
        machine.pipes.hold(link.to_gateway, connected);
    }

    pub fn on_link(&mut self, machine: &mut Machine, client: ClientId, delivery: Delivery) {
        match delivery {
            Delivery::Messages(frames) => {
                self.step(machine, |mux, out, now| mux.on_client_frames(out, now, client, &frames))
            }
            Delivery::End => self.detach(machine, client),
        }
    }

    pub fn close_if_idle(&mut self, machine: &mut Machine, limit: Duration) -> Option<Duration> {
        self.step(machine, |mux, out, now| mux.close_if_idle(out, now, limit))
    }

    /// The supervisor has died. The keeper ends the process, and holds the lock until then.
    pub fn abandon(self, machine: &mut Machine) {
        for pipe in self.peers.links.values().map(|link| link.to_gateway).chain(self.peers.stdin) {
            machine.pipes.cut(&mut machine.clock, pipe);
        }
        if machine.ledger.process_at(self.place) == Some(self.pid) {
            machine.locked.insert(self.place);
        }
        machine.clock.soon(Event::Process(self.pid, ProcessEvent::Terminate));
    }

    fn detach(&mut self, machine: &mut Machine, client: ClientId) {
        let Some(link) = self.peers.links.remove(&client) else { return };
        machine.pipes.cut(&mut machine.clock, link.to_gateway);
        self.step(machine, |mux, out, now| mux.detach(out, now, client));
        if self.place.client.is_some() && self.mux.client_count() == 0 {
            machine.tell(self.place, Message::Run(self.pid, RunEvent::Stop));
        }
    }

    fn end(&mut self, machine: &mut Machine, cause: Cause) {
        if cause == Cause::Stopped {
            machine.tell(self.place, Message::Exiting);
        }
        self.stage = Stage::Ending(cause);
        machine.clock.soon(Event::Process(self.pid, ProcessEvent::Terminate));
        self.step(machine, |mux, out, _| mux.close_input(out));
        if machine.has(Bug::RunEndsBeforeItsProcess) {
            self.finish(machine, cause);
        }
    }

    fn finish(&mut self, machine: &mut Machine, cause: Cause) {
        self.stage = Stage::Finished(cause);
        if let Some(stdout) = self.stdout.take() {
            let remainder = Chunk::Lines(machine.pipes.remainder(stdout).into());
            self.step(machine, |mux, out, now| {
                mux.close_input(out);
                mux.on_server_output(out, now, &remainder);
            });
        }
        if machine.has(Bug::RunClosesWithoutFailingCalls) {
            for link in self.peers.links.values() {
                Kind::Closed.write(machine.pipes.buffer(link.to_gateway), 0, "");
            }
        } else {
            let ending = Ending { how: "ended".into(), code: 0, last_output: String::new() };
            self.step(machine, |mux, out, _| mux.on_exit(out, &ending));
        }
        while let Some((_, link)) = self.peers.links.pop_first() {
            machine.pipes.close(link.to_gateway);
        }
        let delay = machine.clock.latency();
        self.schedule(machine, delay, RunEvent::Gone);
    }

    /// Calls the mux, and then drops the gateways that are too far behind.
    fn step<T>(
        &mut self,
        machine: &mut Machine,
        act: impl FnOnce(&mut Mux, &mut Effects, Instant) -> T,
    ) -> T {
        let now = machine.clock.now();
        let outcome = act(&mut self.mux, &mut Effects { machine, peers: &mut self.peers }, now);
        let is_behind =
            |link: &Link| machine.pipes.backlog(&machine.clock, link.to_gateway) == Backlog::Overflowed;
        if let Some((&client, _)) = self.peers.links.iter().find(|(_, link)| is_behind(link)) {
            machine.ledger.tally.count("gateways dropped as too slow");
            self.detach(machine, client);
        }
        outcome
    }

    fn schedule(&self, machine: &mut Machine, delay: Micros, event: RunEvent) {
        machine.clock.after(delay, Event::Instance(self.place, Message::Run(self.pid, event)));
    }
}
