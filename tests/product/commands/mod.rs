mod overlap;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::{Value, json};

use crate::harness::stand_in::abandon;
use crate::harness::{World, assert_has, assert_mentions, builtins, eventually, example};

#[test]
fn a_server_is_added_started_called_and_stopped() {
    let world = World::new();
    let added = world.result(0, &["add", "my-tool", "--", &example("test-server")]);
    assert_has(&added, json!({"outcome": "ADDED", "after": "STOPPED", "evidence": "MCP_TOOLS_LIST"}));
    assert_eq!(
        fs::metadata(world.state.join("registry/my-tool.toml")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(fs::metadata(&world.state).unwrap().permissions().mode() & 0o777, 0o700);

    let started = world.ok(&["start", "my-tool"]);
    assert_has(
        &started,
        json!({
            "contract": "chat-loop.local-control.v1", "action": "start", "scope": "tool", "target": "my-tool", "status": "OK",
            "managerPid": world.supervisor().pid,
            "results": [{"toolId": "my-tool", "enabled": true, "before": "STOPPED", "after": "RUNNING", "outcome": "STARTED",
                         "pid": world.client().whoami("my_tool")["pid"], "evidence": "MCP_TOOLS_LIST", "error": null}],
        }),
    );
    assert!(world.state.join("tools/my-tool/owner.json").exists());
    assert_eq!(world.result(0, &["start", "my-tool"])["outcome"], "ALREADY_RUNNING");
    assert_eq!(world.ok(&["tools", "my-tool"])["tools"][0]["name"], "my_tool__echo");
    let result = world.ok(&["call", "my_tool__echo", "{\r\n  \"text\": \"a b\"\r\n}"]);
    assert_eq!(result, json!({"content": [{"type": "text", "text": "a b"}]}));

    let restarted = world.result(0, &["restart", "my-tool"]);
    assert_has(&restarted, json!({"before": "RUNNING", "after": "RUNNING", "outcome": "RESTARTED"}));
    assert_ne!(restarted["pid"], started["results"][0]["pid"]);
    let stopped = world.result(0, &["stop", "my-tool"]);
    assert_has(
        &stopped,
        json!({"after": "STOPPED", "outcome": "STOPPED", "pid": null, "evidence": "PROCESS_TREE_GONE"}),
    );
    assert!(!world.state.join("tools/my-tool/owner.json").exists());
    assert_eq!(world.result(0, &["stop", "my-tool"])["outcome"], "ALREADY_STOPPED");
    assert_eq!(world.exits(5, &["call", "my_tool__echo"])["content"][0]["text"], "TOOL_UNAVAILABLE");

    let events: Vec<Value> =
        world.stored("events.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let ready = events.iter().find(|event| event["event"] == "ready").unwrap();
    assert_has(ready, json!({"version": 1, "tool": "my-tool", "pid": started["results"][0]["pid"]}));
}

#[test]
fn commands_that_start_nothing_start_no_supervisor() {
    let world = World::new();
    world.register("t", &[], "");
    assert_has(
        &world.own(0, &["status"]),
        json!({"scope": "all", "target": null, "managerPid": null,
        "results": [{"after": "STOPPED", "evidence": "NO_MANAGER_LOCK"}]}),
    );
    for args in [
        &["stop"][..],
        &["shutdown"],
        &["doctor"],
        &["tools"],
        &["disable", "t"],
        &["enable", "t"],
        &["remove", "t"],
    ] {
        world.ok(args);
        assert!(!world.state.join("control.sock").exists(), "{args:?}");
    }
}

#[test]
fn a_bad_request_gets_a_receipt_and_never_means_all() {
    let world = World::running(&[]);
    world.register("off", &[], "enabled = false");
    for (args, code) in [
        (&["stop", ""][..], "INVALID_ARGUMENT"),
        (&["stop", "../t"], "INVALID_ARGUMENT"),
        (&["stop", "a--b"], "INVALID_ARGUMENT"),
        (&["stop", "t", "u"], "INVALID_ARGUMENT"),
        (&["stop", "--all"], "INVALID_ARGUMENT"),
        (&["stpo"], "INVALID_ARGUMENT"),
        (&["stop", "nope"], "UNKNOWN_TOOL"),
        (&["tools", "nope"], "UNKNOWN_TOOL"),
        (&["start", "off"], "DISABLED_TOOL"),
        (&["add", "t", "--", "true"], "INVALID_ARGUMENT"),
        (&["call", "t__nope"], "UNKNOWN_TOOL"),
        (&["call", "t__echo", "{"], "INVALID_ARGUMENT"),
        (&["call", "t__echo", "[1]"], "INVALID_ARGUMENT"),
    ] {
        let receipt = world.exits(2, args);
        assert_has(&receipt, json!({"action": args[0], "status": "FAILED", "error": {"code": code}}));
        assert_ne!(receipt["error"]["hint"], "");
    }
    assert_eq!(world.status("t")["after"], "RUNNING");
    assert_eq!(World::new().exits(2, &["start"])["error"]["code"], "NO_ENABLED_TOOLS");
}

#[test]
fn one_failure_among_several_is_partial() {
    let world = World::new();
    world.register("good", &[], "");
    world.register_command("missing", "no-such-program", &[], "");
    assert_has(
        &world.exits(4, &["start"]),
        json!({"status": "PARTIAL", "results": [
        {"toolId": "good", "outcome": "STARTED"}, {"toolId": "missing", "error": {"code": "START_FAILED"}}]}),
    );
}

#[test]
fn a_repeated_request_acts_once_also_across_supervisors() {
    let world = World::running(&[]);
    let restart = || world.ok(&["restart", "t", "--request-id", "r1"]);
    let receipts: Vec<_> =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(restart)).map(|t| t.join().unwrap())).into();
    assert!(receipts.iter().all(|receipt| *receipt == receipts[0] && receipt["requestId"] == "r1"));
    assert_eq!(world.exits(2, &["--request-id", "r1", "stop", "t"])["error"]["code"], "REQUEST_ID_REUSE");
    world.ok(&["shutdown"]);
    assert_eq!(restart(), receipts[0]);
    assert_eq!(world.journal("t", "started").len(), 2);
}

#[test]
fn a_failed_add_writes_nothing_and_says_why() {
    let world = World::new();
    let failed = world.result(5, &["add", "bad", "--", "sh", "-c", "echo no licence >&2; exit 3"]);
    assert_has(&failed["error"], json!({"code": "START_FAILED", "stderr": "no licence"}));
    assert_mentions(&failed["error"]["message"], &["status 3"]);
    for (folder, count) in [("registry", builtins("registry").len()), ("snapshots", 0), ("tools", 0)] {
        assert_eq!(fs::read_dir(world.state.join(folder)).unwrap().count(), count, "{folder}");
    }
}

#[test]
fn an_add_that_is_given_up_ends_its_server_and_writes_nothing() {
    let world = World::new();
    let journal = format!("journal={}", world.path("slow.journal"));
    let mut add = world
        .command(&["add", "slow", "--", &example("test-server"), "gate=never", &journal])
        .spawn()
        .unwrap();
    world.await_journal("slow", "started", 1);
    let server = world.server("slow");
    add.kill().and_then(|()| add.wait()).unwrap();
    eventually("nothing is left", || !server.is_alive() && !world.state.join("tools/slow").exists());
    assert!(!world.state.join("registry/slow.toml").exists());
}

#[test]
fn disable_and_remove_stop_a_server_and_enable_keeps_its_file_as_written() {
    let world = World::new();
    world.register("t", &[], "# mine\nenabled = true # for now");
    let entry = world.stored("registry/t.toml");
    world.ok(&["start", "t"]);
    let tool = world.server("t");
    assert_has(
        &world.result(0, &["disable", "t"]),
        json!({"before": "RUNNING", "after": "DISABLED", "enabled": false}),
    );
    assert!(!tool.is_alive() && !world.client().lists("t__echo"));
    assert_eq!(world.result(0, &["enable", "t"])["after"], "STOPPED");
    assert_eq!(world.stored("registry/t.toml"), entry);

    world.ok(&["enable", "t", "--on-demand"]);
    let tool = world.process_in(&world.client().whoami("t")["pid"]);
    assert_eq!(world.result(0, &["remove", "t"])["outcome"], "REMOVED");
    assert!(!tool.is_alive() && !world.state.join("snapshots/t.json").exists());
    world.exits(2, &["status", "t"]);
}

#[test]
fn shutdown_returns_with_the_lock_free() {
    let world = World::running(&[]);
    let tool = world.server("t");
    assert_eq!(world.result(0, &["shutdown"])["outcome"], "STOPPED");
    fs::File::open(world.state.join("manager.lock")).unwrap().try_lock().unwrap();
    assert!(!tool.is_alive());
}

#[test]
fn both_names_run_doctor_by_default_and_every_command_has_an_example() {
    let world = World::new();
    let (code, diagnosis) = World::receipt(&mut world.program(env!("CARGO_BIN_EXE_chat-loop-local")));
    assert_eq!(code, 0);
    assert_has(
        &diagnosis,
        json!({"contract": "chat-loop.local-tools.v1", "action": "doctor", "status": "LOCAL_READY"}),
    );
    let capabilities = world.ok(&["capabilities"]);
    assert_eq!(capabilities["contract"], "chat-loop.local-tools.v1");
    for command in capabilities["commands"].as_array().unwrap() {
        let help = world.command(&[command.as_str().unwrap(), "--help"]).output().unwrap();
        assert_mentions(String::from_utf8(help.stdout).unwrap(), &["Example:"]);
    }
}

#[test]
fn doctor_names_each_problem_with_its_fix() {
    let world = World::new();
    world.register_command("missing", "no-such-program", &[], "");
    world.register("unset", &[], "env = { A = \"${NOT_SET}\" }");
    world.store("registry/My Tool.toml", "");
    assert_mentions(
        world.exits(1, &["doctor"]),
        &["NOT_READY", "no-such-program", "Install it", "NOT_SET", "My Tool.toml"],
    );
}

#[test]
fn any_path_works_as_the_state_directory() {
    let world = World::with_state_in(&format!("état avec espaces/{}", "long".repeat(40))).without_builtins();
    world.on_demand("t", &[], "");
    world.client().assert_echoes("t");
    assert!(world.state.join("control.sock").exists());
}

#[test]
fn a_state_directory_that_others_can_write_is_refused() {
    let world = World::new();
    world.register("t", &[], "");
    fs::set_permissions(&world.state, fs::Permissions::from_mode(0o770)).unwrap();
    assert_eq!(world.exits(3, &["start", "t"])["error"]["code"], "INSECURE_STATE_DIR");
    assert_mentions(world.exits(1, &["doctor"]), &["INSECURE_STATE_DIR", "chmod 700"]);
}

#[test]
fn another_program_on_the_socket_is_refused_and_left_in_place() {
    let world = World::new();
    world.register("t", &[], "");
    let listener = UnixListener::bind(world.state.join("control.sock")).unwrap();
    assert_eq!(world.exits(3, &["start", "t"])["error"]["code"], "INCOMPATIBLE_VERSION");
    UnixStream::connect(world.state.join("control.sock")).unwrap();
    abandon(listener);
    world.ok(&["start", "t"]);
}

#[test]
fn another_version_may_only_look_and_shut_down() {
    let world = World::running(&[]);
    let ask = |operation: Value| {
        let mut socket = UnixStream::connect(world.state.join("control.sock")).unwrap();
        writeln!(
            socket,
            "{}",
            json!({"protocol": 99, "request": {"command": {"order": operation, "new": 1}}})
        )
        .unwrap();
        BufReader::new(socket).lines().last().unwrap().unwrap()
    };
    assert_mentions(ask(json!({"action": "stop", "id": "t", "forget": false})), &["INCOMPATIBLE_VERSION"]);
    assert_mentions(ask(json!({"action": "from-the-future"})), &["INCOMPATIBLE_VERSION"]);
    assert_mentions(ask(json!({"action": "status"})), &["RUNNING"]);
    assert_mentions(ask(json!({"action": "shutdown"})), &["PROCESS_TREE_GONE"]);
    assert_eq!(world.manager_pid(), None);
}
