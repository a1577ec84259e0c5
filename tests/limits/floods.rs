//! A peer that never stops talking, or never reads, costs the others nothing and is forgotten afterwards.

use procfs::process::Process;
use rustix::process::{Resource, Signal};
use serde_json::json;

use super::cap;
use crate::harness::processes::Known;
use crate::harness::{Client, World, assert_has, eventually, example};

const MIB: u64 = 1 << 20;

fn anonymous_mib(process: Known) -> u64 {
    Process::new(process.pid).unwrap().status().unwrap().rssanon.unwrap() >> 10
}

/// Registers and starts `u`, whose stdout also gets the output of the shell command `flood` once `go` exists.
fn start_flooding(world: &World, flood: &str) {
    let script = format!(r#"(until [ -e go ]; do sleep 0.1; done; {flood}) & exec "$0""#);
    world.register_command("u", "sh", &["-c", &script, &example("test-server")], "");
    world.ok(&["start", "u"]);
}

/// Has `t` report 100 MiB of progress on one call, once `go` exists.
fn begin_flood_of_progress(world: &World, client: &mut Client) {
    let line =
        r#"{"method":"notifications/progress","params":{"progressToken":$ID,"progress":1,"message":"$PAD"}}"#;
    let arguments = json!({"line": line, "bytes": 4096, "times": 25_600, "gate": world.path("go")});
    client
        .send("tools/call", json!({"name": "t__raw", "arguments": arguments, "_meta": {"progressToken": 1}}));
    world.await_journal("t", "$PAD", 1);
}

#[test]
fn calls_and_commands_go_on_beside_endless_noise() {
    let world = World::running(&[]);
    start_flooding(&world, "yes noise >&2 & yes '{'");
    world.write("go", "");
    eventually("the noise is logged", || world.stored("tools/u/tool.log").contains("{\n{\n"));
    let mut client = world.client();
    (0..100).for_each(|_| client.assert_echoes("t"));
    assert_has(&world.result(0, &["stop", "u"]), json!({"outcome": "STOPPED"}));
}

#[test]
fn a_server_that_floods_pings_and_never_reads_stays_within_its_budget() {
    let world = World::running(&[]);
    cap(world.supervisor(), Resource::Data, 128 * MIB);
    let ping = r#"printf '{"id":"%03000d","method":"ping"}' 0"#;
    start_flooding(&world, &format!(r#"yes "$({ping})" | head -n 70000; touch done"#));
    world.server("u").signal(Signal::STOP);
    world.write("go", "");
    eventually("it has sent 200 MB", || world.home.join("done").exists());
    world.client().assert_echoes("t");
    world.ok(&["stop", "u"]);
    eventually("the memory is given back", || anonymous_mib(world.supervisor()) < 16);
}

#[test]
fn the_memory_that_a_paused_client_has_cost_is_given_back() {
    for pauses_gateway in [false, true] {
        let world = World::running(&[]);
        let mut client = world.client();
        let gateway = Known::child(&client.child);
        let holder = if pauses_gateway { world.supervisor() } else { gateway };
        begin_flood_of_progress(&world, &mut client);
        let before = anonymous_mib(holder);
        gateway.signal(if pauses_gateway { Signal::STOP } else { Signal::CONT });
        world.write("go", "");
        eventually("the progress is waiting", || anonymous_mib(holder) > before + 40);
        gateway.signal(Signal::CONT);
        world.await_journal("t", "written", 1);

        let call = client.begin("t__echo", json!({"text": "caught up"}));
        while !client.line().contains(&format!(r#""id":{call}"#)) {}
        eventually("the memory is given back", || anonymous_mib(holder) <= before + 4);
    }
}

#[test]
fn a_client_that_has_stopped_reading_is_dropped_although_nothing_more_comes_for_it() {
    let worlds = [(); 2].map(|()| World::running(&[]));
    let [mut deaf, mut frozen] = worlds.each_ref().map(World::client);
    begin_flood_of_progress(&worlds[0], &mut deaf);
    begin_flood_of_progress(&worlds[1], &mut frozen);
    Known::child(&frozen.child).signal(Signal::STOP);
    for world in &worlds {
        world.write("go", "");
        world.await_journal("t", "written", 1);
    }
    assert_eq!(deaf.exit_code(), Some(0));
    eventually("the supervisor has dropped its gateway", || worlds[1].status("t")["clients"] == 0);
}
