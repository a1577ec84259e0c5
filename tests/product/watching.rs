//! Seeing what happens: the audit log, `ps`, `top`, `logs`, `events` and what `doctor` explains.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::http::Background;
use crate::harness::pane::Pane;
use crate::harness::{
    Client, Era, PATIENCE, PROGRAM, World, assert_has, assert_mentions, eventually, example,
};

fn audit(world: &World) -> Vec<Value> {
    world.printed(&["events", "--calls"]).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn every_call_leaves_one_record_without_its_arguments() {
    let world = World::running(&["offers=all"]);
    let mut client = world.client_of(Era::Stateless);
    let raw = |outcome| json!({"line": format!(r#"{{"id":$ID,{outcome}}}"#)});
    client.call("t__echo", json!({"text": "secret"}));
    client.call("t__raw", raw(r#""result":{"content":[],"isError": true}"#));
    client.call("t__raw", raw(r#""result":{"content":[],"structuredContent":{"isError":true}}"#));
    client.call("t__raw", raw(r#""error":{"code":1,"message":"secret"}"#));
    client.call("no\u{1b}such", json!({}));
    client.request("resources/read", json!({"uri": "test://t/items/secret"}));
    client.begin("t__wait", json!({"gate": world.path("never")}));
    assert_eq!(client.close(), Some(0));
    world.ok(&["stop", "t"]);
    world.exits(5, &["call", "t__echo"]);
    assert_has(
        &audit(&world).into(),
        json!([
            {"version": 1, "client": "test", "tool": "t", "method": "tools/call", "name": "echo", "outcome": "OK"},
            {"outcome": "ERROR", "project": world.home}, {"outcome": "OK"}, {"outcome": "ERROR", "code": 1},
            {"tool": null, "name": "no\u{1b}such", "outcome": "UNKNOWN_TOOL"},
            {"method": "resources/read", "name": null, "outcome": "OK"},
            {"name": "wait", "outcome": "CANCELLED"},
            {"client": "chatloop-tools", "outcome": "TOOL_UNAVAILABLE"},
        ]),
    );
    assert!(audit(&world)[6]["micros"].as_u64() > Some(0) && !world.stored("audit.jsonl").contains("secret"));
}

#[test]
fn a_full_audit_log_is_moved_aside_and_still_read() {
    let world = World::running(&[]);
    let old = format!("{}\n", json!({"name": "x".repeat(1000)})).repeat(9000);
    world.store("audit.jsonl", &old);
    (0..2).for_each(|_| drop(world.ok(&["call", "t__echo"])));
    assert_eq!(world.stored("audit.jsonl").lines().count(), 2);
    world.store("audit.jsonl", old + &world.stored("audit.jsonl"));
    world.ok(&["call", "t__echo"]);
    assert_eq!(world.stored("audit.jsonl").lines().count(), 1);
    assert_eq!(audit(&world).iter().filter(|record| record["name"] == "echo").count(), 3);
}

#[test]
fn ps_shows_the_whole_tree_its_clients_and_its_calls() {
    let world = World::running(&["stubborn=yes"]);
    world.on_demand("idle", &[], "");
    let mut clients = [world.client(), world.client()];
    clients.iter_mut().for_each(|client| client.assert_echoes("t"));
    clients[0].call("t__raw", json!({"line": r#"{"id":$ID,"error":{"code":1}}"#}));
    let row = |id: &str| {
        let table = world.printed(&["ps"]);
        let row = table.lines().find(|row| row.starts_with(&format!("{id} "))).unwrap();
        row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(
        row("TOOL"),
        ["TOOL", "STATE", "PID", "UPTIME", "MEMORY", "CLIENTS", "CALLS", "ERRORS", "P50", "P95"]
    );
    assert_eq!(row("idle")[1..], ["ON DEMAND", "-", "-", "-", "-", "0", "0", "-", "-"]);
    eventually("the calls are counted", || row("t")[5..8] == ["2", "3", "1"]);
    let row = row("t");
    assert_eq!(row[1..3], ["RUNNING".to_owned(), world.pid("t").to_string()]);
    assert!(
        row[3].ends_with('s') && row[4].strip_suffix(" MB").unwrap().parse::<f64>().unwrap() > 0.5,
        "{row:?}"
    );
}

#[test]
fn logs_and_events_follow_through_a_rotation_and_show_no_control_character() {
    let world = World::running(&[]);
    let follow = |args: &[&str]| {
        let mut child = world.command(args).stdout(Stdio::piped()).spawn().unwrap();
        (BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap), Background(child))
    };
    let ((mut log, _logs), (mut events, _events)) = (follow(&["logs", "t", "-f"]), follow(&["events", "-f"]));
    let mut client = world.client();
    client.call("t__shout", json!({"text": "\u{1b}]0;title\u{7}\u{9b}2J", "bytes": 1}));
    assert!(log.next().unwrap().starts_with(r"\u001b]0;title\u0007\u009b2J"));
    client.call("t__shout", json!({"text": "flood", "bytes": 3 << 20}));
    client.call("t__shout", json!({"text": "last", "bytes": 1}));
    assert!(log.any(|line| line.starts_with("last")));
    assert_eq!(
        world.printed(&["logs", "t", "-n", "2"]).lines().map(|line| &line[..4]).collect::<Vec<_>>(),
        ["floo", "last"]
    );
    world.ok(&["stop", "t"]);
    assert!(events.any(|line| line.contains(r#""event":"stopped""#)));
    assert_has(&world.exits(2, &["logs", "absent"]), json!({"error": {"code": "UNKNOWN_TOOL"}}));
}

#[test]
#[ignore = "needs tmux"]
fn top_shows_calls_and_the_log_and_its_keys_act_on_the_selected_server() {
    let world = World::new();
    ["a", "b"].iter().for_each(|id| world.register(id, &[], ""));
    let pane = Pane::start(&world, 110, r#"exec "$PROGRAM" top"#);
    let shows = |part: &str| pane.shows(part);
    shows("Log of a");
    pane.keys(&["Down", "s"]);
    shows("start b: done");
    assert_eq!(
        (world.status("a")["after"].as_str(), world.status("b")["after"].as_str()),
        (Some("STOPPED"), Some("RUNNING"))
    );

    world.ok(&["call", "b__shout", r#"{"text":"\u001b[2Jhello","bytes":1}"#]);
    [r"\u001b[2Jhello", "at most 1", "█"].into_iter().for_each(shows);
    let pid = world.pid("b");
    pane.keys(&["r"]);
    shows("restart b: done");
    assert_ne!(world.pid("b"), pid);
    pane.keys(&["x"]);
    world.await_state("b", "STOPPED");
    pane.keys(&["q"]);
    eventually("it has left", || pane.has_ended());
    assert_mentions(world.exits(2, &["top"]), &["needs a terminal"]);
}

#[test]
#[ignore = "needs tmux"]
fn top_opens_on_a_failure_or_else_on_the_busiest_server() {
    let world = World::with_builtins();
    ["u", "v", "w"].iter().for_each(|id| world.on_demand(id, &[], ""));
    ["u__echo", "v__echo", "v__echo"].iter().for_each(|name| drop(world.ok(&["call", name])));
    let pane = Pane::start(&world, 80, r#""$PROGRAM" top; "$PROGRAM" top"#);
    pane.shows("Log of v");
    assert!(!pane.screen().contains("DISABLED"), "{}", pane.screen());
    world.store("registry/w.toml", "comand = 'x'");
    pane.keys(&["q"]);
    ["Log of w", "unknown key `comand`"].iter().for_each(|part| pane.shows(part));
}

#[test]
fn logs_can_begin_each_line_with_its_local_time() {
    let world = World::running(&[]);
    world.store("tools/t/tool.log", "undated\n[chatloop-tools 2026-01-02T03:04:05Z]\nfirst\nsecond\n");
    world.client().call("t__shout", json!({"text": "last", "bytes": 1}));
    eventually("it is logged", || world.printed(&["logs", "t"]).starts_with("undated\nfirst\nsecond\nlast"));
    let output = world.command(&["logs", "t", "--times"]).env("TZ", "EET-2").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let lines = Vec::from_iter(text.lines().map(|line| line.split_at(21)));
    let dated = "2026-01-02 05:04:05  ";
    assert_eq!(lines[..3], [(&*" ".repeat(21), "undated"), (dated, "first"), (dated, "second")]);
    let written = humantime::parse_rfc3339_weak(lines[3].0.trim()).unwrap() - Duration::from_secs(2 * 3600);
    assert!(written.elapsed().unwrap() < 2 * PATIENCE, "{text}");
}

#[test]
fn ps_says_who_uses_each_server_and_what_sharing_saves() {
    let world = World::running(&[]);
    let mut gateways = ["shop", "blog", "gone"].map(|project| {
        let gateway = world.command(&["mcp", "--project", &world.folder(project)]);
        Client::spawn(gateway).introduced(Era::Handshake, json!({}))
    });
    gateways.iter_mut().for_each(|client| client.assert_echoes("t"));
    gateways[2].close();
    let window = world.command(&["run", "--name", "w", "--", &example("test-server")]);
    let _window = Client::spawn(window).introduced(Era::Handshake, json!({}));
    let row = |id: &str| {
        let receipt = world.ok(&["ps", "--format", "json"]);
        receipt["servers"].as_array().unwrap().iter().find(|row| row["toolId"] == id).unwrap().clone()
    };
    eventually("it is counted", || {
        (&row("t")["traffic"]["calls"], &row("t")["clients"]) == (&json!(3), &json!(2))
    });
    let user = |project: &str| json!({"client": "test", "project": project});
    let shared = row("t");
    assert_has(
        &shared,
        json!({
            "source": "REGISTERED", "users": [user(&world.path("blog")), user(&world.path("shop"))],
            "saved": {"processes": 1, "bytes": shared["memoryBytes"]},
        }),
    );
    let in_home = user(world.home.to_str().unwrap());
    assert_has(&row("w"), json!({"source": "RUN", "users": [in_home], "saved": {"processes": 0}}));
}

#[test]
fn ps_and_doctor_tell_of_a_needed_restart() {
    let world = World::running(&[]);
    world.ok(&["set", "t", "env.A", "1"]);
    for report in [world.printed(&["ps"]), world.ok(&["doctor"]).to_string()] {
        assert_mentions(report, &["`chatloop-tools restart t` applies it"]);
    }
}

#[test]
fn doctor_explains_a_drifted_server_an_overlong_name_and_a_replaced_program() {
    let world = World::new();
    let copy = world.install(PROGRAM, "chatloop-tools");
    world.write("t.tools", json!({"name": "long".repeat(20)}).to_string());
    world.register("t", &[], "");
    assert_eq!(World::receipt(world.program(&copy).args(["start", "t"])).0, 0);
    assert!(!world.ok(&["doctor"]).to_string().contains("has been replaced"));
    std::fs::remove_file(copy).unwrap();
    assert_mentions(
        world.ok(&["doctor"]),
        &["has been replaced", "chatloop-tools reload", "over 64 characters", "`prefix`"],
    );
    world.write("t.tools", "");
    world.exits(5, &["restart", "t"]);
    world.ok(&["shutdown"]);
    assert_mentions(
        world.exits(1, &["doctor"]),
        &["SCHEMA_DRIFT", "chatloop-tools diff t", "chatloop-tools pin t"],
    );
    world.ok(&["pin", "t"]);
    world.ok(&["doctor"]);
}

#[test]
fn ps_and_doctor_tell_when_clients_wait_for_each_other_and_the_fix_works() {
    for era in ["era=handshake", "era=stateless"] {
        let world = World::new();
        world.on_demand("t", &[era, "serial=yes"], "");
        world.on_demand("quick", &[era], "");
        let [mut first, mut second] = [(); 2].map(|()| world.client());
        let wait = json!({"gate": world.path("gate")});
        for client in [&mut first, &mut second] {
            client.begin("quick__wait", wait.clone());
        }
        first.begin("t__wait", wait);
        world.await_journal("t", "gate", 1);
        let delayed = second.begin("t__echo", json!({}));
        let advice = ["t handles one call at a time", "chatloop-tools set t share client"];
        eventually("ps tells it", || world.printed(&["ps"]).contains(advice[0]));
        world.write("gate", "");
        second.response(delayed);
        assert_mentions(world.printed(&["ps"]), &advice);
        assert_mentions(world.ok(&["doctor"]), &advice);
        assert_eq!(
            [&world.status("t")["delays"]["count"], &world.status("quick")["delays"]],
            [&json!(1), &json!(null)]
        );

        world.ok(&["set", "t", "share", "client"]);
        world.ok(&["restart", "t"]);
        first.begin("t__wait", json!({"gate": "never"}));
        second.assert_echoes("t");
    }
}

#[test]
fn logs_and_events_show_invisible_characters() {
    let world = World::running(&[]);
    let mut client = world.client();
    client.text("t__shout", json!({"text": "né\u{e0041}\u{200b}", "bytes": 1}));
    eventually("the log shows them", || world.printed(&["logs", "t"]).contains(r"né\udb40\udc41\u200b"));
    client.call("no\u{202e}such", json!({}));
    client.close();
    assert_mentions(world.printed(&["events", "--calls"]), &[r"no\u202esuch"]);
}

#[test]
fn the_half_line_of_a_killed_writer_spoils_no_other_line_of_any_log() {
    let world = World::new();
    world.register("t", &[], "");
    let logs = ["audit.jsonl", "events.jsonl", "tools/t/tool.log"];
    logs.iter().for_each(|log| world.store(log, r#"{"version":1,"ti"#));
    world.ok(&["start", "t"]);
    world.ok(&["call", "t__shout", r#"{"text": "next", "bytes": 1}"#]);
    for log in logs {
        eventually(&format!("{log} has another line"), || world.stored(log).ends_with('\n'));
        let text = world.stored(log);
        assert_eq!(text.lines().next(), Some(r#"{"version":1,"ti"#));
        let next = text.lines().skip(1).find(|line| !line.starts_with("[chatloop-tools ")).unwrap();
        assert!(next.starts_with("next") || serde_json::from_str::<Value>(next).is_ok(), "{text}");
    }
}
