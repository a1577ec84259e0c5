//! The MCP project's own servers, and its example of an App.

use rustix::process::Signal;
use serde_json::json;

use super::conversation::APP_TYPE;
use super::{PROJECT, Server, account};
use crate::harness::outside::{installed, npm_program};

#[test]
#[ignore = "needs server-filesystem"]
fn filesystem_is_the_same_through_us_and_follows_the_roots() {
    let account = account();
    let (note, elsewhere) = (account.path("project/note.txt"), account.write("other/note.txt", "elsewhere"));
    let text = "café \u{2028} 😀 \"quoted\" \\ \t and more\n".repeat(10_000);
    Server { uses_roots: true, ..Server::new(npm_program("mcp-server-filesystem"), &[]) }.compare(
        &account,
        |client| {
            // The server denies every call until it has taken its roots, which is long before a user's first call.
            // When that call is what starts the server, the wait is our job.
            if client.started_early {
                client.poll("list_allowed_directories", &account.path(PROJECT));
            }
            client.call("write_file", json!({"path": note, "content": text}), "Successfully wrote");
            client.call("read_text_file", json!({"path": note}), "😀");
            client.call_fails("read_text_file", json!({"path": elsewhere}), "Access denied");
            client.if_private(|client| {
                client.change_root(&account.path("other"));
                client.poll("list_allowed_directories", &account.path("other"));
                client.call("read_text_file", json!({"path": elsewhere}), "elsewhere");
            });
        },
    );
}

#[test]
#[ignore = "needs server-memory"]
fn memory_is_the_same_through_us_and_gets_its_environment() {
    let account = account();
    let stored = json!({"type": "entity", "name": "Stored", "entityType": "note", "observations": []});
    let env = vec![("MEMORY_FILE_PATH", account.write("graph.jsonl", stored.to_string()))];
    Server { env, ..Server::new(npm_program("mcp-server-memory"), &[]) }.compare(&account, |client| {
        let entity = json!({"name": "Added", "entityType": "note", "observations": ["is new"]});
        client.call("create_entities", json!({"entities": [entity]}), "is new");
        client.call("read_graph", json!({}), "Stored");
        client.call("delete_entities", json!({"entityNames": ["Added"]}), "deleted");
    });
}

#[test]
#[ignore = "needs server-everything"]
fn everything_is_the_same_through_us_with_its_requests_and_tasks() {
    let account = account();
    let server = Server::new(npm_program("mcp-server-everything"), &[]);
    // The ids and times of tasks.
    let varies = Some(r"\bit\.[\w.-]{40,}|\b[0-9a-f]{32}\b|\d{4}-[\d-]+T[\d:.]+Z");
    // Once it has a task, it outlives its input.
    Server { varies, uses_roots: true, ended_by: Some(Signal::INT), ..server }.compare(&account, |client| {
        client.call("echo", json!({"message": "hi"}), "Echo: hi");
        client.if_private(|client| {
            client.hear("Roots updated");
            client.call("get-env", json!({}), &account.path("tmp"));
        });
        client.call("get-roots-list", json!({}), &account.path(PROJECT));
        client.call("get-tiny-image", json!({}), "image/png");
        client.call("trigger-sampling-request", json!({"prompt": "hi"}), "Sampled");
        client.call("trigger-elicitation-request", json!({}), "Filled in");
        client.expect("prompts/get", json!({"name": "args-prompt", "arguments": {"city": "Oslo"}}), "Oslo");
        let prompt = json!({"type": "ref/prompt", "name": "completable-prompt"});
        let typed = json!({"ref": prompt, "argument": {"name": "department", "value": "Eng"}});
        client.expect("completion/complete", typed, "Engineering");
        let document = json!({"uri": "demo://resource/static/document/architecture.md"});
        client.expect("resources/read", document, "text/markdown");

        let slow = json!({"name": "trigger-long-running-operation", "arguments": {"duration": 0.1, "steps": 2},
            "_meta": {"progressToken": "slow"}});
        client.expect("tools/call", slow, "completed");
        client.hear("notifications/progress");

        let research = json!({"name": "simulate-research-query", "arguments": {"topic": "tides"}, "task": {}});
        let task = json!({"taskId": client.expect("tools/call", research, "working")["task"]["taskId"]});
        client.expect("tasks/result", task.clone(), "Research Report: tides");
        client.expect("tasks/get", task, "completed");
        client.expect("tasks/list", json!({}), "completed");
    });
}

#[test]
#[ignore = "needs server-sequential-thinking"]
fn sequential_thinking_is_the_same_through_us_and_keeps_its_state() {
    Server::new(npm_program("mcp-server-sequential-thinking"), &[]).compare(&account(), |client| {
        for number in 1..=3 {
            let thought =
                json!({"thought": "hm", "thoughtNumber": number, "totalThoughts": 3, "nextThoughtNeeded": true});
            client.call("sequentialthinking", thought, &format!(r#""thoughtHistoryLength":{number}"#));
        }
    });
}

#[test]
#[ignore = "needs mcp-server-git"]
fn git_is_the_same_through_us_and_gets_its_directory() {
    let account = account();
    account.write("project/note.txt", "first\n");
    let commit =
        "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm Begin";
    assert!(account.in_project(PROJECT, "sh").args(["-c", commit]).status().unwrap().success());
    account.write("project/note.txt", "second\n");
    let server = Server::new(installed("venv/bin/mcp-server-git"), &["--repository", "."]);
    Server { speaks_stateless: true, ..server }.compare(&account, |client| {
        let repository = json!({"repo_path": account.path(PROJECT)});
        client.call("git_log", repository.clone(), "Begin");
        client.call("git_diff_unstaged", repository, "+second");
        client.call_fails("git_status", json!({"repo_path": account.home}), "outside");
    });
}

#[test]
#[ignore = "needs mcp-server-time"]
fn time_is_the_same_through_us() {
    let server = Server::new(installed("venv/bin/mcp-server-time"), &[]);
    // Midnight may pass between two uses.
    let varies = Some(r"\d{4}-\d\d-\d\dT|[A-Z][a-z]+day");
    Server { speaks_stateless: true, varies, ..server }.compare(&account(), |client| {
        let noon = json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"});
        client.call("convert_time", noon, "21:00:00+09:00");
        client.call_fails("get_current_time", json!({"timezone": "Nowhere"}), "Invalid timezone");
    });
}

#[test]
#[ignore = "needs server-basic-vanillajs"]
fn an_app_is_the_same_through_us_with_its_view() {
    let server = Server::new(npm_program("mcp-server-basic-vanillajs"), &["--stdio"]);
    Server { varies: Some(r"\d{4}-[\d-]+T[\d:.]+Z"), ..server }.compare(&account(), |client| {
        let tool = client.expect("tools/list", json!({}), "ui://")["tools"][0].take();
        // A host may fetch the view before the call, and the view calls the tool by the server's own name.
        client.expect("resources/read", json!({"uri": tool["_meta"]["ui"]["resourceUri"]}), APP_TYPE);
        client.call("get-time", json!({}), "structuredContent");
        client.call_from_view("get-time", "structuredContent");
    });
}
