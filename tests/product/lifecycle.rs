use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use tempfile::TempPath;

use crate::harness::processes::{Known, assert_gone, await_gone};
use crate::harness::{PROGRAM, World, assert_has, assert_mentions, eventually, example, system, text_of};

#[test]
fn racing_starts_give_one_supervisor_and_one_process() {
    let world = World::new();
    world.register("t", &[], "");
    let receipts = std::thread::scope(|scope| {
        [(); 24].map(|()| scope.spawn(|| world.ok(&["start", "t"]))).map(|thread| thread.join().unwrap())
    });
    let pids: HashSet<_> =
        receipts.iter().map(|r| (r["managerPid"].as_u64(), r["results"][0]["pid"].as_u64())).collect();
    assert_eq!(pids.len(), 1);
    assert_eq!(receipts.iter().filter(|receipt| receipt["results"][0]["outcome"] == "STARTED").count(), 1);
    assert_eq!(world.journal("t", "started").len(), 1);
    assert_eq!(world.stored("events.jsonl").matches("supervisor_started").count(), 1);
}

#[test]
fn racing_restarts_all_succeed() {
    let world = World::running(&[]);
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| world.ok(&["restart", "t"])))));
    assert_eq!(world.supervisor().tree().len(), 3);
}

#[test]
fn a_command_that_is_missing_exits_or_hangs_gives_its_cause() {
    let world = World::new();
    world.register_command("missing", "no-such-program", &[], "");
    world.register_command("exits", "sh", &["-c", "echo first >&2; printf last >&2; exit 9"], "");
    world.register_command(
        "hangs",
        "sh",
        &["-c", "printf 'Password: ' >&2; exec sleep 300"],
        "start_timeout = \"2s\"",
    );
    assert_mentions(&world.result(5, &["start", "missing"])["error"], &["START_FAILED", "no-such-program"]);
    let exited = world.result(5, &["start", "exits"]);
    assert_has(
        &exited,
        json!({"after": "FAILED", "error": {"code": "START_FAILED", "stderr": "first\nlast"}}),
    );
    assert_mentions(&exited["error"]["message"], &["status 9"]);
    assert_has(
        &world.result(5, &["start", "hangs"]),
        json!({"outcome": "DEADLINE_EXPIRED", "pid": null, "error": {"code": "TIMEOUT", "stderr": "Password: "}}),
    );
    assert_eq!(world.supervisor().tree().len(), 1);
}

#[test]
fn a_server_that_hangs_at_its_handshake_holds_up_no_other_and_can_be_stopped() {
    let world = World::new();
    world.register("hung", &["gate=never"], "start_timeout = \"10m\"");
    world.register("t", &[], "");
    std::thread::scope(|scope| {
        let start = scope.spawn(|| world.result(5, &["start", "hung"]));
        world.await_journal("hung", "started", 1);
        world.ok(&["start", "t"]);
        world.client().assert_echoes("t");
        let hung = world.server("hung");
        assert_has(&world.result(0, &["stop", "hung"]), json!({"before": "STARTING", "after": "STOPPED"}));
        assert!(!hung.is_alive());
        assert_mentions(start.join().unwrap(), &["stopped before it was ready"]);
    });
}

/// Runs its arguments. While the file `$0` exists, a descendant holds their pipes and ignores SIGTERM.
const WITH_DESCENDANT: &str = r#"
    if [ -e "$0" ]; then
        trap '' TERM
        while [ -e "$0" ]; do sleep 0.05; done &
        echo $! > "$0.pid"
        trap - TERM
    fi
    exec "$@""#;

#[test]
fn a_crash_ends_its_calls_at_once_and_the_server_comes_back() {
    let world = World::new();
    // Only the test ends the descendant, and the timeouts are far beyond the harness's limit. So the test
    // fails if an answer waits for the end of the pipes, for the end of the process tree, or for the restart.
    let hold = TempPath::try_from_path(world.write("hold", "")).unwrap();
    let journal = format!("journal={}", world.path("t.journal"));
    let args = ["-c", WITH_DESCENDANT, hold.to_str().unwrap(), &example("test-server"), "name=t", &journal];
    world.register_command("t", "sh", &args, "stop_timeout = '5m'\ncall_timeout = 'never'");
    world.ok(&["start", "t"]);
    let descendant = world.process(world.read("hold.pid").trim().parse().unwrap());
    let mut client = world.client();
    let before = world.pid("t");
    let bystander = client.begin("t__wait", json!({"gate": "never"}));
    world.await_journal("t", "never", 1);
    let crashed = client.call("t__crash", json!({}));
    assert_eq!((text_of(&crashed), &crashed["result"]["isError"]), ("UNKNOWN_RESULT", &json!(true)));
    assert_mentions(&crashed["result"]["content"][1]["text"], &["t exited with status 7", "last words"]);
    assert_eq!(text_of(&client.response(bystander)), "UNKNOWN_RESULT");
    assert!(descendant.is_alive());
    drop(hold);

    assert_ne!(client.whoami("t")["pid"], before);
    assert_eq!(["\"initialize\"", "crash", "never"].map(|part| world.journal("t", part).len()), [2, 1, 1]);
    assert_eq!(world.supervisor().tree().len(), 3);
}

#[test]
fn five_crashes_in_a_minute_are_failed_until_the_next_start() {
    let world = World::running(&[]);
    let mut client = world.client();
    for _ in 0..5 {
        assert_eq!(client.text("t__crash", json!({})), "UNKNOWN_RESULT");
    }
    world.await_state("t", "FAILED");
    assert_has(&world.status("t")["error"], json!({"code": "CRASHED", "stderr": "last words"}));
    assert_eq!(client.text("t__echo", json!({})), "TOOL_UNAVAILABLE");
    world.ok(&["start", "t"]);
    client.assert_echoes("t");
}

#[test]
fn a_server_that_closes_its_output_is_replaced() {
    let world = World::new();
    let script = format!("{}; exec sleep 300 >&-", crate::harness::example("test-server"));
    world.register_command("t", "sh", &["-c", &script], "");
    world.ok(&["start", "t"]);
    let (mut client, shell) = (world.client(), world.server("t"));
    shell.tree()[1].kill();
    await_gone(&[shell]);
    client.assert_echoes("t");
}

#[test]
fn needed_servers_start_first_and_stop_when_nothing_wants_them() {
    let world = World::new();
    world.register("base", &[], "");
    world.register("one", &[], "needs = [\"base\"]");
    world.register("two", &[], "needs = [\"base\"]");
    world.ok(&["start", "one"]);
    let base = world.pid("base");
    world.ok(&["restart", "one"]);
    world.ok(&["start", "two"]);
    world.ok(&["stop", "one"]);
    assert_eq!(world.pid("base"), base);
    world.ok(&["stop", "two"]);
    assert_eq!(world.status("base")["after"], "STOPPED");

    world.ok(&["start"]);
    world.ok(&["stop", "one"]);
    assert_eq!(world.status("base")["after"], "RUNNING");
    world.ok(&["stop"]);
    assert_mentions(world.stored("events.jsonl").lines().last().unwrap(), &["stopped", "base"]);
    world.register("base", &[], "needs = [\"one\"]");
    assert_mentions(world.result(5, &["start", "one"]), &["INVALID_CONFIG", "base needs one"]);
}

#[test]
fn an_idle_supervisor_and_keeper_never_wake() {
    let world = World::running(&[]);
    let mut client = world.client();
    client.assert_echoes("t");
    let idle = [world.keeper("t"), world.supervisor()];
    eventually("both sleep for two seconds on end", || {
        let before = idle.map(|process| process.naps());
        std::thread::sleep(Duration::from_secs(2));
        before == idle.map(|process| process.naps())
    });
}

#[test]
fn a_supervisor_leaves_on_sigterm_and_when_its_directory_is_deleted() {
    let world = World::running(&[]);
    let tree = world.supervisor().tree();
    tree[0].signal(Signal::TERM);
    await_gone(&tree);

    world.ok(&["start", "t"]);
    let tree = world.supervisor().tree();
    std::fs::rename(&world.state, world.path("trash")).unwrap();
    std::fs::remove_dir_all(world.path("trash")).unwrap();
    await_gone(&tree);
}

#[test]
fn a_start_goes_on_after_the_machine_has_slept_for_longer_than_its_timeout() {
    let world = World::running(&[]);
    world.register("u", &[&format!("gate={}", world.path("gate"))], "start_timeout = '15s'");
    let start = world.command(&["start", "u"]).stdout(Stdio::piped()).spawn().unwrap();
    world.await_journal("u", "started", 1);
    let sleepers = [world.supervisor(), Known::child(&start)];
    sleepers.iter().for_each(|it| it.signal(Signal::STOP));
    std::thread::sleep(Duration::from_secs(16));
    sleepers.iter().rev().for_each(|it| it.signal(Signal::CONT));
    assert_eq!(world.status("u")["after"], "STARTING");
    world.write("gate", "");
    assert_mentions(
        String::from_utf8(start.wait_with_output().unwrap().stdout).unwrap(),
        &[r#""outcome":"STARTED""#],
    );
}

#[test]
fn a_supervisor_reaps_its_keepers_itself_although_its_starter_ignores_sigchld() {
    let world = World::new();
    world.register("t", &[], "");
    World::receipt(world.program("perl").args([
        "-e",
        "$SIG{CHLD} = 'IGNORE'; exec @ARGV",
        PROGRAM,
        "start",
        "t",
    ]));
    #[cfg(target_os = "linux")]
    {
        let supervisor = procfs::process::Process::new(world.supervisor().pid).unwrap();
        assert_eq!(supervisor.status().unwrap().sigign >> (Signal::CHILD.as_raw() - 1) & 1, 0);
    }
    let crashed = world.server("t");
    crashed.kill();
    world.await_successor("t", crashed.pid);
}

/// macOS gives a program 256 open files.
#[test]
fn a_supervisor_takes_more_connections_than_its_starter_may_have_open_files() {
    let world = World::new();
    world.register("t", &[], "");
    World::receipt(world.program("sh").args(["-c", r#"ulimit -Sn 128; exec "$0" start t"#, PROGRAM]));
    let greeted = |_| {
        let mut connection = BufReader::new(UnixStream::connect(world.state.join("control.sock")).unwrap());
        assert_ne!(connection.read_line(&mut String::new()).unwrap(), 0);
        connection
    };
    let _held = Vec::from_iter((0..140).map(greeted));
    assert!(system::descriptors(world.supervisor().pid) > 128);
}

#[test]
fn a_supervisor_whose_socket_is_deleted_can_still_be_reached() {
    let world = World::running(&[]);
    let (supervisor, tree) = (world.supervisor(), world.keeper("t").tree());
    for _ in 0..2 {
        std::fs::remove_file(world.state.join("control.sock")).unwrap();
        assert_eq!(world.supervisor(), supervisor);
    }
    world.ok(&["shutdown"]);
    assert_gone(&tree);
}
