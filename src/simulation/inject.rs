//! Makes each kind of fault happen.

use std::time::Duration;

use strum::VariantArray;

use super::clock::{MILLISECOND, Micros, SECOND};
use super::event::{Command, Event, Message};
use super::fault_kind::FaultKind;
use super::machine::{Machine, StartFailure};
use super::registry::{IDLE_STOP, SERVERS};
use super::world::World;
use crate::mcp::revision::Era;

/// Longer than every timeout but the idle stop's.
const LONGEST_STALL: Micros = 200 * SECOND;
/// Longer than every timeout.
const LONGEST_JUMP: Micros = 1000 * SECOND;

/// Aims a fault at the path from `client` to `server`. Returns `None` if the fault finds nothing to act on.
pub fn inject(world: &mut World, kind: FaultKind, client: usize, server: usize) -> Option<()> {
    let World { machine, clients, supervisor, servers, .. } = world;
    let place = machine.registry.place(server, client);
    let pid = machine.ledger.process_at(place);
    let process = pid.and_then(|pid| servers.get_mut(&pid));
    let (caller, gateway) = clients.get_mut(&client)?;
    match kind {
        FaultKind::Reload => supervisor.has_runs().then(|| supervisor.reload(machine))?,
        // For a moment the limit is so short that the stop races with calls.
        FaultKind::IdleStop => {
            process.filter(|_| machine.registry.is_on_demand(server))?;
            let limit = Duration::from_micros(machine.clock.rng.u64(500..4000));
            machine.tell(place, Message::Edited(limit));
            machine.clock.after(12 * MILLISECOND, Event::Instance(place, Message::Edited(IDLE_STOP)));
        }
        FaultKind::Noise => match process.filter(|_| !machine.clock.one_in(4)) {
            Some(process) => process.make_noise(machine),
            None => caller.make_noise(machine),
        },
        FaultKind::ServerCrash => {
            servers.remove(&pid?)?.exit(machine);
            // Without a `start`, the server would soon have failed for good.
            if machine.clock.rng.bool() {
                start_later(machine, server);
            }
        }
        FaultKind::BrokenReply => process?.break_reply(machine).then_some(())?,
        FaultKind::Drift => {
            process?;
            machine.tell(place, Message::Drift(true));
            let delay = 10 * MILLISECOND + machine.clock.span(100 * MILLISECOND);
            machine.clock.after(delay, Event::Instance(place, Message::Drift(false)));
        }
        FaultKind::GatewayDeath => {
            let (is_killed, is_stateless) = (machine.clock.rng.bool(), machine.clock.rng.bool());
            clients.remove(&client)?.1.end(machine, is_killed);
            machine.ledger.on_client_gone(client);
            world.add_client(if is_stateless { Era::Stateless } else { Era::Handshake });
        }
        FaultKind::SupervisorDeath => {
            supervisor.has_runs().then(|| supervisor.die(machine))?;
            for server in 0..SERVERS.len() {
                if !machine.registry.is_on_demand(server) {
                    start_later(machine, server);
                }
            }
        }
        FaultKind::Stop => {
            process?;
            supervisor.on_command(machine, server, Command::Stop);
            if machine.clock.one_in(4) {
                machine.clock.soon(Event::Command(server, Command::Inspect));
            }
            start_later(machine, server);
        }
        FaultKind::Restart => process.map(|_| supervisor.on_command(machine, server, Command::Restart))?,
        FaultKind::FailedStart => {
            process?;
            machine.start_failures[server] = machine.clock.rng.choice(StartFailure::VARIANTS).copied();
            match machine.clock.rng.bool() {
                true => supervisor.on_command(machine, server, Command::Restart),
                false => servers.remove(&pid?)?.exit(machine),
            }
            start_later(machine, server);
        }
        FaultKind::ServerFreeze => {
            let until = end_of_stall(machine);
            process?.freeze(machine, until);
        }
        FaultKind::HungCall => process?.hang_call().then_some(())?,
        FaultKind::Cancellation => caller.cancel(machine).then_some(())?,
        FaultKind::SlowReader => {
            let link = gateway.links[server];
            let to_server = process.map(|process| process.stdin);
            let pipes =
                [Some(gateway.to_client), link.map(|it| it.to_gateway), link.map(|it| it.to_mux), to_server];
            let (pipe, until) = (machine.clock.rng.choice(pipes)??, end_of_stall(machine));
            machine.pipes.stall(pipe, until);
            for _ in 0..machine.clock.rng.u8(..4) {
                caller.call(machine, server);
            }
        }
        FaultKind::ClockJump => machine.clock.time += SECOND + machine.clock.span(LONGEST_JUMP),
    }
    Some(())
}

fn start_later(machine: &mut Machine, server: usize) {
    let delay = machine.clock.span(SECOND / 2);
    machine.clock.after(delay, Event::Command(server, Command::Start));
}

fn end_of_stall(machine: &mut Machine) -> Micros {
    let longest = if machine.clock.one_in(8) { LONGEST_STALL } else { SECOND };
    machine.clock.time + machine.clock.span(longest)
}
