//! HTTP sessions whose clients have left give way, under a hard limit of 1,024 files or fewer.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::http::{Background, Gateway, Head, free_port, request};
use crate::harness::outside::npm_program;
use crate::harness::{PROGRAM, World, assert_has, eventually, text_of};

fn limited(world: &World, files: u32, args: &[&str]) -> Command {
    let mut command = world.program("sh");
    command.args(["-c", &format!(r#"ulimit -n {files} && exec "$@""#), "sh", PROGRAM]).args(args);
    command
}

/// Starts `t`, the supervisor and a gateway, all under the limit.
fn gateway(world: &World, files: u32) -> Gateway {
    assert_eq!(World::receipt(&mut limited(world, files, &["start", "t"])).0, 0);
    let port = free_port();
    let address = format!("127.0.0.1:{port}");
    let process =
        Background::listening(&mut limited(world, files, &["mcp", "--http", &address, "--no-auth"]), port);
    Gateway { process, url: String::new(), address, token_file: None }
}

fn post(gateway: &Gateway, session: &str, method: &str, params: Value) -> Head {
    gateway.post(&[("mcp-session-id", session)], request(1, method, params))
}

/// A reply that is slow, or that follows a notification, comes in a stream.
#[track_caller]
fn reply(mut head: Head) -> Value {
    match head.header("content-type") {
        Some("text/event-stream") => std::iter::from_fn(|| head.event()).find(|it| it["id"] == 1).unwrap(),
        _ => head.json(),
    }
}

#[track_caller]
fn call(gateway: &Gateway, session: &str, name: &str) -> String {
    let params = json!({"name": name, "arguments": {"text": "here"}});
    text_of(&reply(post(gateway, session, "tools/call", params))).to_owned()
}

#[track_caller]
fn call_and_leave(gateway: &Gateway, name: &str) -> String {
    let session = gateway.initialize();
    assert_eq!(call(gateway, &session, name), "here");
    session
}

#[test]
fn hundreds_of_sessions_that_call_once_lock_nobody_out_and_lose_nothing() {
    let world = World::new();
    world.register("t", &["offers=all"], "");
    let gateway = gateway(&world, 1024);
    world.on_demand("own", &[], "share = 'client'");
    eventually("the gateway knows it", || gateway.ask("tools/list", json!({})).body().contains("own__echo"));
    let [subscriber, owner] = [(); 2].map(|()| call_and_leave(&gateway, "t__echo"));
    let uri = "test://t/items/1";
    assert_has(
        &reply(post(&gateway, &subscriber, "resources/subscribe", json!({"uri": uri}))),
        json!({"result": {}}),
    );
    let process = call(&gateway, &owner, "own__whoami");

    let sessions = Vec::from_iter((0..600).map(|_| call_and_leave(&gateway, "t__echo")));
    eventually("most have let go", || world.status("t")["clients"].as_u64().unwrap() <= 65);
    assert_eq!(call(&gateway, &sessions[0], "t__touch"), uri);
    let mut stream = Head::read(gateway.send("GET", &[("mcp-session-id", &subscriber)], ""));
    let update =
        std::iter::from_fn(|| stream.event()).find(|it| it["method"] == "notifications/resources/updated");
    assert_eq!(update.unwrap()["params"]["uri"], uri);
    assert_eq!(call(&gateway, &owner, "own__whoami"), process);
    assert_eq!(call(&gateway, &owner, "t__echo"), "here");
    assert_eq!(world.journal("t", r#""echo""#).len(), 603);
}

#[test]
fn sessions_that_each_keep_a_process_are_ended_before_the_files_run_out() {
    let world = World::new();
    world.register("t", &[], "share = 'client'");
    world.ok(&["pin", "t"]);
    world.ok(&["shutdown"]);
    let gateway = gateway(&world, 256);
    let sessions = Vec::from_iter((0..50).map(|_| call_and_leave(&gateway, "t__echo")));
    assert_eq!(post(&gateway, &sessions[0], "ping", json!({})).status(), 404);
    assert_eq!(call(&gateway, &sessions[40], "t__echo"), "here");
    eventually("their processes have gone", || {
        world.status("t")["instances"].as_array().unwrap().len() == 16
    });
}

#[test]
fn the_sessions_of_a_burst_of_stateless_requests_let_go_and_serve_the_next_burst() {
    let world = World::new();
    world.register("t", &[], "");
    let gateway = gateway(&world, 256);
    for burst in 1..=2 {
        let gate = format!("gate{burst}");
        let wait = |n: usize| json!({"name": "t__wait", "arguments": {"gate": world.path(&gate), "text": n.to_string()}});
        let open = Vec::from_iter((0..30).map(|n| gateway.begin("tools/call", wait(n), &[])));
        world.await_journal("t", &gate, 30);
        assert_eq!(world.status("t")["clients"], 30);
        world.write(&gate, "");
        for (n, head) in open.into_iter().map(Head::read).enumerate() {
            assert_eq!(text_of(&reply(head)), n.to_string());
        }
        eventually("half have let go", || world.status("t")["clients"] == 16);
    }
}

#[test]
#[ignore = "needs server-everything"]
fn an_idle_session_keeps_its_task() {
    let world = World::new();
    world.register_command("t", &npm_program("mcp-server-everything"), &[], "");
    let gateway = gateway(&world, 256);
    let owner = gateway.initialize();
    let research = json!({"name": "t__simulate-research-query", "arguments": {"topic": "x"}, "task": {}});
    let task = reply(post(&gateway, &owner, "tools/call", research))["result"]["task"]["taskId"].take();
    assert!(task.is_string());
    for _ in 0..30 {
        let echo = json!({"name": "t__echo", "arguments": {"message": "here"}});
        assert_eq!(text_of(&reply(post(&gateway, &gateway.initialize(), "tools/call", echo))), "Echo: here");
    }
    eventually("the others have let go", || world.status("t")["clients"] == 17);
    assert_has(
        &reply(post(&gateway, &owner, "tasks/list", json!({}))),
        json!({"result": {"tasks": [{"taskId": task}]}}),
    );
}
