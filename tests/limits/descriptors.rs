//! With few descriptors or none, whatever fails says so, and all is well again once there are some.

use procfs::process::Process;
use rustix::process::{Resource, Signal};
use serde_json::json;

use super::{WATCHES, cap, settled};
use crate::harness::processes::{Known, assert_gone};
use crate::harness::{World, assert_has, assert_mentions, eventually, text_of};

const PLENTY: u64 = 1024;

fn open_in(process: Known) -> Vec<i32> {
    Process::new(process.pid).unwrap().fd().unwrap().flatten().map(|open| open.fd).collect()
}

pub fn held_by(process: Known) -> usize {
    open_in(process).len()
}

/// The limit is on the number of a descriptor, and there may be gaps below the highest.
fn leave(process: Known, spare: usize) {
    let open = open_in(process);
    let first_too_many = (0..).filter(|number| !open.contains(number)).nth(spare).unwrap();
    cap(process, Resource::Nofile, first_too_many.cast_unsigned().into());
}

#[test]
fn a_supervisor_with_none_left_serves_its_connections_and_takes_the_next_command_when_it_has_some() {
    let _watches = WATCHES.lock();
    let world = World::running(&[]);
    let (supervisor, mut client) = (settled(world.supervisor()), world.client());
    client.assert_echoes("t");
    leave(supervisor, 0);
    let stop = std::thread::scope(|scope| {
        let naps = supervisor.naps();
        let stop = scope.spawn(|| world.ok(&["stop", "t"]));
        eventually("it has tried to accept, and slept between its tries", || supervisor.naps() > naps + 5);
        client.assert_echoes("t");
        cap(supervisor, Resource::Nofile, PLENTY);
        stop.join().unwrap()
    });
    assert_has(&stop, json!({"managerPid": supervisor.pid, "results": [{"outcome": "STOPPED"}]}));
}

#[test]
fn a_start_that_runs_out_at_any_step_fails_cleanly() {
    let _watches = WATCHES.lock();
    let world = World::running(&[]);
    world.register("u", &[], "");
    let supervisor = settled(world.supervisor());
    let (processes, descriptors) = (supervisor.tree(), held_by(supervisor));
    // A command's connection takes two.
    let failures = (2..64).take_while(|&spare| {
        eventually("nothing is left open", || held_by(supervisor) <= descriptors + 1);
        assert_eq!(supervisor.tree(), processes);
        leave(supervisor, spare);
        let (code, receipt) = World::receipt(&mut world.command(&["start", "u"]));
        cap(supervisor, Resource::Nofile, PLENTY);
        assert!(code == 0 || receipt.to_string().contains("Too many open files"), "with {spare}: {receipt}");
        code != 0
    });
    assert!((5..62).contains(&failures.count()));
    world.client().assert_echoes("u");
}

#[test]
fn a_supervisor_that_cannot_look_for_leftovers_does_not_say_that_there_are_none() {
    let _watches = WATCHES.lock();
    let world = World::running(&["stubborn=yes"]);
    let (first, keeper) = (world.supervisor(), world.keeper("t"));
    eventually("it has its descendants", || keeper.tree().len() == 4);
    let tree = keeper.tree();
    first.signal(Signal::STOP);
    keeper.kill();
    first.kill();

    world.register("u", &[], "");
    world.ok(&["start", "u"]);
    let second = settled(world.supervisor());
    let descriptors = held_by(second);
    for spare in 2..10 {
        eventually("the last command has gone", || held_by(second) <= descriptors + 1);
        leave(second, spare);
        World::receipt(&mut world.command(&["start", "t"]));
        cap(second, Resource::Nofile, PLENTY);
        assert_eq!(world.status("t")["after"], "UNKNOWN", "with {spare}");
    }
    world.ok(&["stop", "t"]);
    assert_gone(&tree);
}

#[test]
fn a_gateway_that_runs_out_at_any_step_refuses_the_call_and_goes_on() {
    let _watches = WATCHES.lock();
    let world = World::running(&[]);
    world.register("u", &[], "");
    world.ok(&["start", "u"]);
    let mut client = world.client();
    client.assert_echoes("t");
    let gateway = settled(Known::child(&client.child));
    let failures = (0..32).take_while(|&spare| {
        leave(gateway, spare);
        let response = client.call("u__echo", json!({"text": "through"}));
        client.assert_echoes("t");
        let has_failed = text_of(&response) != "through";
        if has_failed {
            assert_mentions(response, &["TOOL_UNAVAILABLE", "Too many open files"]);
        }
        has_failed
    });
    assert!((2..32).contains(&failures.count()));
    assert_eq!(world.journal("u", "through").len(), 1);
}

#[test]
fn tools_and_clients_leave_room_for_commands_and_are_told_the_cause_and_the_fix() {
    let _watches = WATCHES.lock();
    let world = World::running(&[]);
    let supervisor = settled(world.supervisor());
    cap(supervisor, Resource::Nofile, 256);
    let ids = Vec::from_iter((0..20).map(|number| format!("t{number}")));
    ids.iter().for_each(|id| world.register(id, &[], ""));
    world.ok(&["start"]);

    let told = ["Too many open files", "ulimit -Hn"];
    let mut clients = Vec::from_iter((0..6).map(|_| world.client()));
    let mut refusals = 0;
    for (client, id) in (0..clients.len()).flat_map(|client| ids.iter().map(move |id| (client, id))) {
        let response = clients[client].call(&format!("{id}__echo"), json!({"text": "through"}));
        if text_of(&response) != "through" {
            assert_eq!(text_of(&response), "TOOL_UNAVAILABLE");
            assert_mentions(response, &told);
            refusals += 1;
        }
    }
    assert!((1..100).contains(&refusals), "{refusals}");
    world.register("late", &[], "");
    assert_mentions(world.result(5, &["start", "late"]), &told);
    assert_eq!(world.status("t")["after"], "RUNNING");
    assert_eq!(world.result(0, &["stop", "t0"])["outcome"], "STOPPED");
    world.ok(&["shutdown"]);
}
