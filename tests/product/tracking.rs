//! Descendants that slip away from their parents. Linux hands them to the keeper. On macOS, and in a `portable` build,
//! each test leaves the keeper only one way to know them.

use serde_json::json;

use crate::harness::processes::{Known, assert_gone, await_gone};
use crate::harness::{Client, Era, SETSID, World, eventually, example};

/// Notes its pid, and takes a while to answer TERM. It has no variables, and so no tag.
const SLOW_TO_STOP: &str = "trap 'sleep 0.3; echo in time >ended; exit' TERM; echo $$ >pid; sleep 300 & wait";

/// A server that leaves a process behind with `line`, as arguments for `sh`.
fn leaving(world: &World, line: &str) -> [String; 2] {
    world.write("slow", SLOW_TO_STOP);
    ["-c".into(), format!("{line} </dev/null >/dev/null 2>&1; exec {}", example("test-server"))]
}

fn started(line: &str) -> (World, Known) {
    let world = World::new();
    world.register_command("t", "sh", &leaving(&world, line).each_ref().map(String::as_str), "");
    world.ok(&["start", "t"]);
    let orphan = left_behind(&world);
    (world, orphan)
}

fn left_behind(world: &World) -> Known {
    eventually("it has noted its pid", || world.read("pid").ends_with('\n'));
    world.process(world.read("pid").trim().parse().unwrap())
}

#[test]
fn an_orphan_in_the_servers_group_gets_its_time_to_stop_after_the_server_has_exited() {
    let (world, orphan) = started("(env -i sh slow &)");
    world.ok(&["stop", "t"]);
    assert_gone(&[orphan]);
    assert_eq!(world.read("ended"), "in time\n");
}

#[test]
fn an_orphan_in_a_group_of_its_own_is_known_by_the_keepers_session() {
    let (world, orphan) = started("(env -i perl -e 'setpgrp; exec @ARGV' sh slow &)");
    world.ok(&["stop", "t"]);
    assert_gone(&[orphan]);
    assert_eq!(world.read("ended"), "in time\n");
}

#[test]
fn a_daemon_that_has_forked_twice_is_known_by_its_tag_even_if_the_keeper_is_killed() {
    let daemon = format!("sh -c 'echo $$ >pid; exec {} linger=0'", example("test-server"));
    let ends: [fn(&World); 2] = [|world| drop(world.ok(&["stop", "t"])), |world| world.keeper("t").kill()];
    for end in ends {
        let (world, daemon) = started(&format!("({daemon} &)"));
        eventually("it has a session of its own", || daemon.leads_session());
        end(&world);
        await_gone(&[daemon]);
    }
}

#[test]
fn a_detached_child_of_a_private_server_ends_with_the_window_although_its_parent_exits_first() {
    let world = World::new();
    let [flag, script] = leaving(&world, &format!("{{ env -i {SETSID} sh slow & }}"));
    // The server waits for TERM. One that exits at once could outrun the keeper's polling.
    let window = world.command(&["run", "--", "sh", &flag, &(script + " stubborn=yes")]);
    let client = Client::spawn(window).introduced(Era::Handshake, json!({}));
    let child = left_behind(&world);
    drop(client);
    await_gone(&[child]);
    assert_eq!(world.read("ended"), "in time\n");
}
