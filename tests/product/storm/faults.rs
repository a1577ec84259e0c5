//! What the storm does. A fault does not wait for the one before it to pass.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, Scope};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use super::calm;
use super::flood::Kind;
use super::flooder::Flooder;
use super::ground::{Ground, SERVERS, WINDOWS};
use super::process_table::{self, Role};
use crate::harness::processes::{Known, await_gone};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill(Role),
    Terminate(Role),
    Freeze(Role),
    /// As when the machine sleeps, except that the clocks go on.
    FreezeAll,
    Flood(Kind),
    FullDisk,
    Reload,
    KillSupervisorAndKeepers,
    KillPrivateKeeper,
    RestartWindows,
    Restart,
    Stop,
    Pin,
    Disable,
    Shutdown,
    Edit,
    BreakEntry,
}

#[derive(Clone, Copy)]
pub enum Reach {
    All,
    /// The supervisor and the processes with these pids are frozen, but never ended or reloaded.
    AllBut([i32; 2]),
}

fn repertoire(reach: Reach) -> Vec<Fault> {
    use Fault::*;
    let roles =
        [Role::Server, Role::Keeper, Role::Gateway, Role::HttpGateway, Role::Window, Role::Supervisor];
    let mut faults: Vec<_> =
        roles.into_iter().flat_map(|role| [Kill(role), Terminate(role), Freeze(role)]).collect();
    faults.extend(Kind::ALL.map(Flood));
    faults.extend([
        FreezeAll,
        FullDisk,
        Reload,
        Reload,
        Reload,
        Kill(Role::Server),
        KillSupervisorAndKeepers,
        KillPrivateKeeper,
        Terminate(Role::PrivateKeeper),
        Freeze(Role::PrivateKeeper),
        RestartWindows,
        Restart,
        Stop,
        Pin,
        Disable,
        Shutdown,
        Edit,
        BreakEntry,
    ]);
    let ends_supervisor =
        [Kill(Role::Supervisor), Terminate(Role::Supervisor), KillSupervisorAndKeepers, Shutdown, Reload];
    faults.retain(|fault| matches!(reach, Reach::All) || !ends_supervisor.contains(fault));
    faults
}

/// Deals `count` faults, and returns those that found a victim once all have passed.
pub fn rage(ground: &Ground, rng: &mut Rng, reach: Reach, count: u64) -> Vec<Fault> {
    thread::scope(|scope| {
        let _nurses = SERVERS.each_ref().map(|server| {
            let ((nurse, dismissed), mut rng) = (mpsc::channel::<()>(), rng.fork());
            scope.spawn(move || {
                while dismissed.recv_timeout(millis(&mut rng, 1500)) == Err(RecvTimeoutError::Timeout) {
                    ground.nurse(server);
                }
            });
            nurse
        });
        // Dealt like cards, so that even a short storm has nearly every kind.
        let mut deck = Vec::new();
        let deal = |_| {
            if deck.is_empty() {
                deck = repertoire(reach);
                rng.shuffle(&mut deck);
            }
            let fault = deck.pop()?;
            let has_struck = strike(scope, ground, fault, reach, rng.fork());
            thread::sleep(millis(rng, 250));
            calm::assert_files_open(ground);
            has_struck.then_some(fault)
        };
        (0..count).filter_map(deal).collect()
    })
}

fn millis(rng: &mut Rng, at_most: u64) -> Duration {
    Duration::from_millis(rng.u64(..=at_most))
}

fn strike<'s>(
    scope: &'s Scope<'s, '_>,
    ground: &'s Ground,
    fault: Fault,
    reach: Reach,
    mut rng: Rng,
) -> bool {
    let (server, lasts) = (&SERVERS[rng.usize(..SERVERS.len())], millis(&mut rng, 600));
    let request = rng.u64(..).to_string();
    let run = move |args: &[&str]| {
        drop(ground.run(&[args, &["--request-id", &format!("{request} {}", args[0])]].concat()))
    };
    let mut victim = |role, is_spared: &dyn Fn(&Known) -> bool| {
        let mut living = process_table::with_role(&ground.world, role);
        living.retain(|known| !is_spared(known));
        rng.choice(living)
    };
    match fault {
        Fault::Kill(role) | Fault::Terminate(role) => {
            let is_spared = |known: &Known| matches!(reach, Reach::AllBut(pids) if pids.contains(&known.pid));
            let Some(victim) = victim(role, &is_spared) else { return false };
            ground.doomed.lock().unwrap().insert(victim.pid);
            victim.signal_if_alive(if fault == Fault::Kill(role) { Signal::KILL } else { Signal::TERM });
        }
        Fault::Freeze(role) => {
            let Some(victim) = victim(role, &|_| false) else { return false };
            victim.signal_if_alive(Signal::STOP);
            scope.spawn(move || {
                thread::sleep(lasts);
                victim.signal_if_alive(Signal::CONT);
            });
        }
        Fault::FreezeAll => {
            let all = process_table::take(&ground.world);
            all.iter().for_each(|(_, known)| known.signal_if_alive(Signal::STOP));
            scope.spawn(move || {
                thread::sleep(lasts);
                all.iter().for_each(|(_, known)| known.signal_if_alive(Signal::CONT));
            });
        }
        Fault::Flood(kind) => drop(scope.spawn(move || {
            let _flooder = Flooder::begin(ground, server, kind, rng.bool());
            thread::sleep(lasts * 2);
        })),
        Fault::FullDisk => drop(scope.spawn(move || {
            let _ballast = ground.ballast.lock().unwrap();
            ground.disk.fill();
            thread::sleep(lasts * 2);
            ground.disk.free();
        })),
        Fault::Reload => drop(scope.spawn(move || ground.run(&["reload"]))),
        Fault::KillSupervisorAndKeepers => {
            let mut all = process_table::take(&ground.world);
            all.retain(|(role, _)| matches!(role, Role::Supervisor | Role::Keeper));
            // Frozen first, so that neither clears up after the other.
            all.iter().for_each(|(_, known)| known.signal_if_alive(Signal::STOP));
            all.iter().rev().for_each(|(_, known)| known.signal_if_alive(Signal::KILL));
            return !all.is_empty();
        }
        // Nothing can find what outlives both a window and its keeper, so the window gets to clear up first.
        Fault::KillPrivateKeeper => {
            let Some(window) = victim(Role::Window, &|window| window.tree().len() == 1) else { return false };
            let tree = window.tree();
            let Some(keeper) = tree.get(1).filter(|keeper| keeper.runs("chatloop-keeper")) else {
                return false;
            };
            keeper.signal_if_alive(Signal::KILL);
            window.signal_if_alive(Signal::CONT);
            await_gone(&tree[1..]);
        }
        Fault::RestartWindows => {
            let id = WINDOWS[rng.usize(..WINDOWS.len())].id;
            scope.spawn(move || run(&["restart", id]));
        }
        Fault::Restart => drop(scope.spawn(move || run(&["restart", server.id]))),
        Fault::Stop => drop(scope.spawn(move || run(&["stop", server.id]))),
        Fault::Pin => drop(scope.spawn(move || run(&["pin", server.id]))),
        Fault::Shutdown => drop(scope.spawn(move || run(&["shutdown"]))),
        Fault::Disable => drop(scope.spawn(move || {
            run(&["disable", server.id]);
            thread::sleep(lasts);
            run(&["enable", server.id]);
        })),
        Fault::Edit => ground.write_entry(server, &format!("env = {{ EDITION = '{}' }}", rng.u32(..))),
        Fault::BreakEntry => drop(scope.spawn(move || {
            ground.write_entry(server, "half a line = [");
            thread::sleep(lasts);
            ground.write_entry(server, "");
        })),
    }
    true
}
