//! Replacing the programs while they run.

#[cfg(not(portable))]
mod answers;
mod fixture;
mod handover;
mod release_0_5;
mod release_0_6;
mod reload;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{
    Client, Era, PROGRAM, World, assert_has, assert_mentions, example, processes::Known, text_of,
};

const PROGRAMS: [&str; 3] = ["chatloop-relay", "chatloop-window", "chatloop-tools"];

fn built(name: &str) -> PathBuf {
    Path::new(PROGRAM).with_file_name(name).canonicalize().unwrap()
}

/// Renames each into place, as `cargo install` does. The new ones are links, which tells them from the old.
fn upgrade(world: &World) {
    for name in PROGRAMS {
        std::os::unix::fs::symlink(built(name), world.path("new")).unwrap();
        fs::rename(world.path("new"), world.path(&format!("bin/{name}"))).unwrap();
    }
}

fn installed(world: &World, args: &[&str]) -> Command {
    let mut command = world.program(world.path("bin/chatloop-tools"));
    command.args(args);
    command
}

fn gateway(world: &World) -> Client {
    Client::spawn(installed(world, &["mcp"])).introduced(Era::Handshake, json!({}))
}

/// Whether it runs a replaced file, or a `portable` build's copy of one.
#[cfg(target_os = "linux")]
fn is_old(pid: i32) -> bool {
    let file = Known::of(pid).unwrap().program().file.into_os_string().into_string().unwrap();
    file.ends_with(" (deleted)") || file.contains("/state/programs/")
}

/// Only Linux says whether a process runs a replaced file.
#[cfg(target_os = "linux")]
#[test]
fn servers_go_on_through_an_upgrade_and_the_advice_ends_it() {
    let world = World::new();
    world.install_programs();
    world.register("t", &[], "start = 'on-demand'");
    world.ok(&["enable", "claude"]);
    let mut old = gateway(&world);
    let pid = old.whoami("t")["pid"].clone();
    assert_eq!(world.ok(&["start", "claude"]).get("advice"), None);

    upgrade(&world);
    let mut new = gateway(&world);
    assert_eq!([&old.whoami("t")["pid"], &new.whoami("t")["pid"]], [&pid; 2]);
    let told = ["has been replaced", "chatloop-tools reload"];
    assert_mentions(&world.ok(&["status"])["advice"], &told);
    assert_mentions(&world.ok(&["doctor"])["checks"][1]["advice"], &told);

    // Keepers and built-in servers must be of the supervisor's build, whose snapshots they are held against.
    for id in ["t", "claude"] {
        let crashed = world.server(id);
        crashed.kill();
        world.await_successor(id, crashed.pid);
        assert!(is_old(world.keeper(id).pid));
    }
    assert!(is_old(world.pid("claude")));

    assert_eq!(world.ok(&["shutdown"]).get("advice"), None);
    old.assert_echoes("t");
    assert!(!is_old(world.supervisor().pid), "the old gateway has brought the old supervisor back");
    assert_eq!(world.ok(&["status"]).get("advice"), None);
}

#[test]
fn a_gateway_whose_programs_are_gone_still_starts_a_built_in() {
    let world = World::new();
    world.install_programs();
    world.ok(&["enable", "claude", "--on-demand"]);
    let mut gateway = gateway(&world);
    fs::remove_dir_all(world.path("bin")).unwrap();
    assert_has(
        &gateway.call("claude__list", json!({})),
        json!({"result": {"structuredContent": {"runs": []}}}),
    );
}

#[test]
fn a_window_whose_programs_are_gone_still_starts_its_server_and_keeps_no_copy_of_an_older_build() {
    let world = World::new();
    world.install_programs();
    world.store("programs/0.1.0+older/chatloop-window", "");
    let window = installed(&world, &["run", "--name", "t", "--", &example("test-server")]);
    let mut client = Client::spawn(window).introduced(Era::Handshake, json!({}));
    let first = world.pid("t");
    fs::remove_dir_all(world.path("bin")).unwrap();
    world.ok(&["stop", "t"]);
    assert_eq!(text_of(&client.call("echo", json!({"text": "again"}))), "again");
    assert_ne!(world.pid("t"), first);
    // Linux runs a deleted file, and so leaves the folder alone.
    assert_eq!(world.state.join("programs/0.1.0+older").exists(), !cfg!(portable));
}

/// uv and pnpm install hard links into their caches.
#[test]
#[cfg(target_os = "linux")]
fn a_replaced_program_is_noticed_although_its_file_has_another_name_left() {
    let world = World::new();
    world.install_programs();
    fs::hard_link(world.path("bin/chatloop-relay"), world.path("cached")).unwrap();
    world.register("t", &[], "");
    World::receipt(&mut installed(&world, &["start", "t"]));
    upgrade(&world);
    assert_mentions(&world.ok(&["status"])["advice"], &["has been replaced"]);
    let mut terminal = world.on_terminal("$PROGRAM status --format text");
    let shown = crate::harness::outside::shown_after(terminal.spawn().unwrap(), "");
    assert_eq!(shown.matches("replaced").count(), 1, "{shown}");
}

/// Makes a program another build's, as after an installation that has replaced only the others. Returns its path.
fn change_build(world: &World, name: &str) -> String {
    let mut program = fs::read(world.path(name)).unwrap();
    let build_id = env!("CHAT_LOOP_BUILD_ID").as_bytes();
    for at in Vec::from_iter(memchr::memmem::find_iter(&program, build_id)) {
        program[at..at + build_id.len()].fill(b'0');
    }
    fs::write(world.path("other-build"), program).unwrap();
    if cfg!(target_os = "macos") {
        // The system kills a program whose signature no longer fits.
        let mut sign = world.program("codesign");
        assert!(sign.args(["--force", "--sign", "-", "other-build"]).status().unwrap().success());
    }
    world.install(world.path("other-build"), name)
}

#[test]
fn run_does_without_a_window_program_that_is_of_another_build_or_broken() {
    let world = World::new();
    world.install_programs();
    let running = || {
        let command = installed(&world, &["run", "--", &example("test-server")]);
        let client = Client::spawn(command).introduced(Era::Handshake, json!({}));
        Known::child(&client.child).program().file
    };
    assert!(running().ends_with("chatloop-window"));
    change_build(&world, "bin/chatloop-window");
    assert!(running().ends_with("chatloop-tools"));
    world.executable("bin/chatloop-window", "");
    assert!(running().ends_with("chatloop-tools"));
}

#[test]
fn a_relay_of_another_build_refuses_to_run_although_its_version_is_the_same() {
    let world = World::new();
    world.install_programs();
    world.register("t", &[], "");
    let relay = change_build(&world, "bin/chatloop-relay");

    let told = ["INCOMPATIBLE_VERSION", "Install both again", &relay];
    let (code, receipt) = World::receipt(&mut installed(&world, &["start", "t"]));
    assert_eq!(code, 3);
    assert_mentions(&receipt["error"], &told);
    let gateway = installed(&world, &["mcp"]).output().unwrap();
    assert_eq!((gateway.status.code(), gateway.stdout.len()), (Some(3), 0));
    assert_mentions(String::from_utf8(gateway.stderr).unwrap(), &told[1..]);

    fs::remove_file(&relay).unwrap();
    assert_eq!(World::receipt(&mut installed(&world, &["start", "t"])).0, 0);
}

/// Stands in for the supervisor of another release, in the part of the protocol that never changes.
/// It answers every request with `receipt`, and holds the lock until the file that is returned is closed.
fn other_release(world: &World, protocol: u32, receipt: Value) -> File {
    let lock = File::create(world.state.join("manager.lock")).unwrap();
    lock.lock().unwrap();
    let listener = UnixListener::bind(world.state.join("control.sock")).unwrap();
    let greeting = json!({"protocol": protocol, "version": "7.7.7", "pid": std::process::id(), "later": 1});
    let done = json!({"done": {"line": receipt.to_string(), "exitCode": 0, "complaints": []}});
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let _ = writeln!(&stream, "{greeting}");
            BufReader::new(&stream).lines().next();
            let _ = writeln!(&stream, "{done}");
        }
    });
    lock
}

#[test]
fn a_supervisor_of_another_version_is_used_and_named() {
    let world = World::new();
    let _lock = other_release(&world, 1, json!({"results": [], "later": 1}));
    let told = ["version 7.7.7", env!("CARGO_PKG_VERSION"), "chatloop-tools shutdown"];
    let receipt = world.ok(&["stop"]);
    assert_eq!(receipt["later"], 1);
    assert_mentions(&receipt["advice"], &told);
    assert_mentions(&world.ok(&["doctor"])["checks"][1]["advice"], &told);
    let refusal =
        ["INCOMPATIBLE_VERSION", "release 7.7.7, cannot hand", "run `chatloop-tools shutdown` and start"];
    assert_mentions(&world.exits(3, &["reload"])["error"], &refusal);
}

#[test]
fn across_protocols_only_looking_and_ending_work_and_the_older_side_is_the_one_to_restart() {
    for (protocol, fix) in
        [(0, "run `chatloop-tools shutdown` and start"), (u32::MAX, "Restart the MCP client")]
    {
        let world = World::new();
        world.register("t", &[], "");
        let _lock = other_release(&world, protocol, json!({"results": []}));
        assert_mentions(&world.ok(&["status"])["advice"], &["7.7.7", fix]);
        assert_mentions(&world.exits(3, &["start", "t"])["error"], &["INCOMPATIBLE_VERSION", "7.7.7", fix]);
        assert_mentions(&world.exits(1, &["doctor"])["checks"][1], &["INCOMPATIBLE_VERSION", fix]);
        let response = world.client().call("t__echo", json!({}));
        assert_eq!(text_of(&response), "TOOL_UNAVAILABLE");
        assert_mentions(response, &[fix]);
        world.ok(&["shutdown"]);
    }
}
