//! Work of the built-in servers and the remote leg that is cut short or cannot be read: what is said of it is
//! true, and nothing of it goes on. A shell script stands in for the Claude CLI.

use std::io::Write;
use std::process::Stdio;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::stand_in::{StandIn, json_response, plain_server, response};
use crate::harness::{
    Client, World, assert_has, assert_mentions, eventually, example, processes::Known, text_of,
};
use crate::tunnel::Rig;
use crate::tunnel::service::Failure;

/// It takes a prompt, and never answers.
const MUTE: &str = "read -r _; touch ~/prompted; while read -r _; do :; done";

fn claude(world: &World, script: &str) -> String {
    world.executable("claude", &format!("#!/bin/sh\n{script}\n"))
}

fn engine(world: &World, script: &str) -> Client {
    Client::spawn(world.command(&["claude", "engine", "--claude-path", &claude(world, script)]))
}

fn ask(engine: &mut Client, line: impl Into<String>) -> Value {
    engine.write(line.into());
    serde_json::from_str(&engine.line()).unwrap()
}

#[test]
fn asking_the_cli_for_its_version_leaves_nothing_that_it_has_started() {
    let world = World::new();
    let script = format!("{} linger=0 & echo $! >~/pid; echo '1.2.3 (Claude Code)'", example("test-server"));
    let mut engine = engine(&world, &script);
    let reply = ask(&mut engine, r#"{"id":1,"method":"initialize","params":{"protocolVersion":1}}"#);
    assert_eq!(reply["result"]["engineVersion"], "1.2.3");
    assert!(Known::of(world.read("pid").trim().parse().unwrap()).is_none_or(|left| !world.owns(left)));
}

#[test]
fn a_request_that_the_engine_cannot_read_is_answered_under_its_id() {
    let world = World::new();
    let mut engine = engine(&world, MUTE);
    for (id, prompt) in [(7, "NaN".into()), (8, format!("\"{}\"", "x".repeat(64 << 20)))] {
        let line = format!(r#"{{"id":{id},"method":"run","params":{{"task":{{"prompt":{prompt}}}}}}}"#);
        assert_has(
            &ask(&mut engine, line),
            json!({"id": id, "error": {"code": "engine_protocol_bad_frame"}}),
        );
    }
}

#[test]
fn serve_says_which_queries_it_had_sent_and_runs_none_that_it_could_not_name() {
    let world = World::new();
    let mut serve = world.command(&["claude", "serve", "--claude-path", &claude(&world, MUTE)]);
    let mut serve = serve.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let frames = ["x".repeat(2000).as_str(), "sent", "queued"].map(|id| {
        let frame = json!({"id": id, "type": "query", "prompt": "hello"}).to_string();
        [&(frame.len() as u32).to_le_bytes(), frame.as_bytes()].concat()
    });
    serve.stdin.as_mut().unwrap().write_all(&frames.concat()).unwrap();
    eventually("the CLI has its prompt", || world.home.join("prompted").exists());

    let (output, mut frames) = (serve.wait_with_output().unwrap().stdout, Vec::<Value>::new());
    let mut unread = &output[..];
    while let Some((len, rest)) = unread.split_first_chunk() {
        let frame;
        (frame, unread) = rest.split_at(u32::from_le_bytes(*len) as usize);
        frames.push(serde_json::from_slice(frame).unwrap());
    }
    let expected = json!([
        {"code": "INVALID_ARGUMENT"},
        {"id": "sent", "code": "UNKNOWN_RESULT"},
        {"id": "queued", "code": "TOOL_UNAVAILABLE"},
    ]);
    assert_has(&frames.into(), expected);
}

#[test]
fn a_run_whose_name_cannot_be_stored_is_not_reported_as_never_begun() {
    let world = World::new();
    let args = json!(["claude", "mcp", "--claude-path", claude(&world, MUTE)]);
    world.store("registry/claude.toml", format!("args = {args}"));
    world.ok(&["start", "claude"]);
    std::os::unix::fs::symlink("missing/folder", world.state.join("tools/claude/conversations")).unwrap();
    let reply = world.client().call("claude__query", json!({"prompt": "hello", "name": "a"}));
    assert_mentions(
        &reply["result"]["structuredContent"],
        &["UNKNOWN_RESULT", "may have acted", "conversations"],
    );
}

#[test]
fn a_logout_is_not_undone_by_a_renewal_that_is_under_way() {
    let (world, renewal) = (World::new(), Arc::new(Barrier::new(2)));
    let held = renewal.clone();
    let server = StandIn::start(move |request, body| {
        let origin = format!("http://{}", request.header("host").unwrap());
        let at = |path| format!("{origin}{path}");
        match request.first_line.split(' ').nth(1).unwrap() {
            "/.well-known/oauth-authorization-server" => {
                let metadata = json!({
                    "issuer": origin, "authorization_endpoint": at("/in"), "token_endpoint": at("/token"),
                });
                json_response(200, metadata)
            }
            "/token" => {
                held.wait();
                json_response(200, json!({"access_token": "renewed", "token_type": "Bearer"}))
            }
            "/mcp" if body.contains("tools/call") => response(401, "", ""),
            "/mcp" => plain_server(body),
            _ => response(404, "", ""),
        }
    });
    let url = format!("{}/mcp", server.origin);
    world.ok(&["add", "r", "--on-demand", "--url", &url]);
    let tokens = json!({"access_token": "spent", "refresh_token": "good", "token_type": "Bearer"});
    let credentials = json!({"client_id": "id", "token_response": tokens, "issuer": server.origin});
    let login =
        json!({"version": 1, "resource": hex::encode(Sha256::digest(&url)), "credentials": credentials});
    world.store("logins/r.json", login.to_string());

    let mut client = world.client();
    let call = client.begin("r__do", json!({}));
    eventually("the renewal is under way", || !server.requests("POST /token").is_empty());
    world.ok(&["logout", "r"]);
    renewal.wait();
    assert_eq!(text_of(&client.response(call)), "TOOL_UNAVAILABLE");
    assert!(!world.state.join("logins/r.json").exists());
}

#[test]
fn a_service_that_gives_only_malformed_commands_does_not_make_the_tunnel_spin() {
    let rig = Rig::around(World::new());
    rig.store("registry/tunnel.toml", "");
    rig.service.state().outage = Some(Failure::Answer(200, "", r#"{"commands":[1]}"#));
    let rig = rig.started();
    let (since, before) = (Instant::now(), rig.service.state().polls.len());
    rig.service.await_that("polled again and again", |state| state.polls.get(before + 4).map(drop));
    // The first of the five may have been sent already.
    assert!(since.elapsed() >= Duration::from_millis(300));
}
