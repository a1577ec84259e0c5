//! A state directory as the npm package leaves it. What its files hold is not published, so that is made up.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::json;

use crate::harness::stand_in::abandon;
use crate::harness::{World, assert_has, assert_mentions};
use crate::tunnel::Rig;

const THEIRS: [&str; 3] = ["chat-loop-extension", "desktop-commander", "tunnel"];

fn used() -> World {
    let world = World::with_builtins();
    world.store("manager.lock", "{\"pid\":1,\"version\":\"0.4.9\"}");
    world.store("events.jsonl", "{\"event\":\"theirs\"}\n");
    world.store("tools/desktop-commander/home/notes.txt", "mine");
    world
}

#[test]
fn the_three_servers_ship_off_until_one_is_started_by_name() {
    let world = World::with_builtins();
    for id in THEIRS {
        assert_has(&world.status(id), json!({"after": "DISABLED", "enabled": false}));
    }
    assert!(!world.client().lists("chat_loop_extension__reload"));
    assert_has(
        &world.result(0, &["start", "chat-loop-extension"]),
        json!({"after": "RUNNING", "enabled": true}),
    );
    assert!(world.client().lists("chat_loop_extension__reload"));
    assert_eq!(world.status("tunnel")["after"], "DISABLED");
}

#[test]
fn a_directory_that_the_npm_package_has_used_works_as_it_is() {
    let rig = Rig::around(used());
    rig.store("tools/tunnel/tunnel.log", "theirs");
    for socket in ["control.sock", "tools/tunnel/health.sock"] {
        abandon(UnixListener::bind(rig.state.join(socket)).unwrap());
    }
    for id in THEIRS {
        assert_has(
            &rig.status(id),
            json!({"after": "STOPPED", "enabled": true, "evidence": "NO_MANAGER_LOCK"}),
        );
    }
    assert!(rig.client().lists("chat_loop_extension__continue"));
    let rig = rig.started();
    assert!(rig.stored("events.jsonl").starts_with("{\"event\":\"theirs\"}\n"));
    assert_eq!(rig.stored("tools/desktop-commander/home/notes.txt"), "mine");
    assert_has(&rig.result(0, &["disable", "tunnel"]), json!({"after": "DISABLED"}));
}

#[test]
fn their_marker_blocks_a_second_tunnel_until_the_user_vouches() {
    let rig = Rig::around(used());
    rig.store("tools/tunnel/owner.json", "{\"toolId\":\"tunnel\"}");
    let refused = rig.result(5, &["start", "tunnel"]);
    assert_has(&refused, json!({"after": "UNKNOWN", "outcome": "IDENTITY_UNCERTAIN"}));
    assert_mentions(rig.exits(1, &["tunnel", "doctor"]), &["stop tunnel --forget"]);
    assert!(rig.service.state().polls.is_empty());
    rig.ok(&["stop", "tunnel", "--forget"]);
    rig.started();
}

#[test]
fn their_supervisor_is_refused_and_never_displaced() {
    let world = used();
    let (socket, lock) = (world.state.join("control.sock"), world.stored("manager.lock"));
    let listener = UnixListener::bind(&socket).unwrap();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut peer| drop(writeln!(peer, "theirs")))
    });
    for command in
        [&["start", "tunnel"][..], &["tunnel", "run"], &["status"], &["stop"], &["shutdown"], &["supervise"]]
    {
        let error = world.exits(3, command)["error"].take();
        assert_eq!(error["code"], "INCOMPATIBLE_VERSION", "{command:?}");
    }
    assert_mentions(world.exits(1, &["doctor"]), &["npm package"]);
    let greeting = BufReader::new(UnixStream::connect(&socket).unwrap()).lines().next();
    assert_eq!((greeting.unwrap().unwrap(), world.stored("manager.lock")), ("theirs".into(), lock));
}
