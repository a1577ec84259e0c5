//! The `claude__*` tools, through the gateway.

use serde_json::{Value, json};

use super::{Lab, call, string, structured};
use crate::harness::processes::await_gone;
use crate::harness::{Client, Era, World, assert_has, assert_mentions, eventually, text_of};

fn gated(lab: &Lab, gate: &str) -> String {
    format!("gate {}", lab.world.path(gate))
}

fn peek(client: &mut Client, run: &Value) -> Value {
    call(client, "wait", json!({"runId": run["runId"], "waitMs": 0}))
}

#[test]
fn the_tools_are_listed_and_stay_stopped_until_a_person_starts_them() {
    let world = World::with_builtins();
    let mut client = world.client();
    assert!(
        ["query", "wait", "cancel", "list", "models"]
            .iter()
            .all(|tool| client.lists(&format!("claude__{tool}")))
    );
    assert_eq!(client.text("claude__query", json!({"prompt": "hi"})), "TOOL_UNAVAILABLE");
    assert_eq!(World::receipt(world.command(&["start", "claude"]).env("CLAUDE_PATH", "/no/claude")).0, 0);
    for tool in ["query", "models"] {
        let result = client.call(&format!("claude__{tool}"), json!({"prompt": "hi"}))["result"].take();
        assert_has(
            &result,
            json!({"isError": true, "structuredContent": {"error": {"code": "NOT_INSTALLED"}}}),
        );
    }
    for (tool, arguments, said) in [
        ("query", json!({}), "prompt"),
        ("query", json!({"prompt": ""}), "empty"),
        ("query", json!({"prompt": "hi", "sytemPrompt": "x"}), "systemPrompt"),
        ("query", json!({"prompt": "hi", "waitMs": -1}), "waitMs"),
        ("query", json!({"prompt": "hi", "cwd": "nowhere"}), "not a directory"),
        ("query", json!({"prompt": "hi", "fork": true}), "resume"),
        ("wait", json!({"runId": "run-0"}), "no run"),
        ("cancel", json!({}), "runId"),
    ] {
        assert_mentions(&call(&mut client, tool, arguments)["error"], &["INVALID_ARGUMENT", said]);
    }
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_query_works_in_its_callers_directory_and_returns_what_it_used() {
    let lab = Lab::new();
    lab.start(&[]);
    let project = lab.world.folder("project");
    let arguments = json!({"prompt": "bash pwd", "name": "", "model": null}).to_string();
    let result =
        World::receipt(lab.world.command(&["call", "claude__query", &arguments]).current_dir(&project)).1;
    let shown = &result["structuredContent"];
    assert_has(shown, json!({"status": "done", "text": format!("tool said: {project}"), "resumed": false}));
    assert_has(
        &shown["usage"],
        json!({"input": 20, "output": 10, "cacheRead": 0, "turns": 2, "contextTokens": 15}),
    );
    assert_eq!(&serde_json::from_str::<Value>(text_of(&json!({"result": result}))).unwrap(), shown);

    let mut client = lab.world.client_of(Era::Stateless);
    let prompt = r#"tool StructuredOutput {"n":1}"#;
    let next = call(
        &mut client,
        "query",
        json!({"prompt": prompt, "resume": shown["sessionId"], "schema": {"type": "object"}}),
    );
    assert_has(&next, json!({"sessionId": shown["sessionId"], "resumed": true, "parsedOutput": {"n": 1}}));
    assert_eq!(next["usage"]["cost"].as_f64().unwrap() * 2.0, shown["usage"]["cost"].as_f64().unwrap());
    let models = call(&mut client, "models", json!({}));
    assert_mentions(&models, &["\"sonnet\"", "resolvesTo", "\"loggedIn\":true"]);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_named_conversation_stays_warm_keeps_its_choices_and_outlives_a_restart() {
    let lab = Lab::new();
    lab.start(&[]);
    let mut client = lab.world.client();
    let mut query = |arguments: Value| call(&mut client, "query", arguments);
    let first =
        query(json!({"prompt": "one", "name": "my/review", "model": "haiku", "systemPrompt": "Be brief."}));
    let same = json!({"pid": first["pid"], "sessionId": first["sessionId"]});
    let changed = query(json!({"prompt": "model", "name": "my/review", "model": "sonnet"}));
    assert_mentions(&changed["text"], &["sonnet"]);
    assert_has(&changed, same.clone());
    assert_has(&query(json!({"prompt": "three", "name": "my/review"})), same);

    lab.world.ok(&["stop", "claude"]);
    lab.start(&[]);
    assert_has(
        &query(json!({"prompt": "four", "name": "my/review"})),
        json!({"sessionId": first["sessionId"], "resumed": true}),
    );
    assert_mentions(
        lab.last_request(),
        &["Be brief.", "\"model\":\"claude-sonnet", "echo: one", "echo: three"],
    );
    let copy = query(json!({"prompt": "five", "name": "copy", "resume": first["sessionId"], "fork": true}));
    assert_mentions(lab.last_request(), &["echo: four"]);
    let clash = query(json!({"prompt": "six", "name": "my/review", "resume": copy["sessionId"]}));
    assert_eq!(clash["error"]["code"], "NAME_CLASH");
    let listed = json!({"runs": (["five", "four", "three", "model", "one"].map(|prompt| json!({"prompt": prompt}))), "conversations": [{"name": "copy"}, {"name": "my/review", "model": "sonnet"}]});
    assert_has(&call(&mut client, "list", json!({})), listed);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn two_queries_at_the_same_time_run_in_turn_and_a_warm_conversation_yields_to_another_process() {
    let lab = Lab::new();
    // The warm process never expires, so the other process gets the conversation only if it yields.
    lab.start(&["--keep-warm", "30days"]);
    let mut clients = [lab.world.client(), lab.world.client()];
    let ids = clients
        .each_mut()
        .map(|client| client.begin("claude__query", json!({"prompt": "turns", "name": "a"})));
    let results = [0, 1].map(|at| structured(clients[at].response(ids[at])));
    let mut texts = results.each_ref().map(|result| string(&result["text"]));
    texts.sort();
    assert_eq!(texts, ["turns: 1", "turns: 2"]);
    // Unlike `Lab::query`, a `Client` waits no longer than the harness's limit.
    let mut other =
        Client::spawn(lab.command(&["query", "turns", "--resume", string(&results[0]["sessionId"])]));
    assert_eq!(serde_json::from_str::<Value>(&other.line()).unwrap()["text"], "turns: 3");
    assert_eq!(other.exit_code(), Some(0));
    assert_eq!(call(&mut clients[0], "query", json!({"prompt": "turns", "name": "a"}))["text"], "turns: 4");
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_long_run_reports_progress_and_can_be_waited_for_by_another_client() {
    let lab = Lab::new();
    lab.start(&[]);
    let run = call(&mut lab.world.client(), "query", json!({"prompt": gated(&lab, "open"), "waitMs": 0}));
    assert_eq!(run["status"], "running");
    let mut client = lab.world.client();
    let wait = json!({"name": "claude__wait", "arguments": {"runId": run["runId"]}, "_meta": {"progressToken": "p"}});
    let id = client.send("tools/call", wait.clone());
    assert_has(
        &client.hear("notifications/progress")["params"],
        json!({"progressToken": "p", "message": "first"}),
    );
    client.notify("cancelled", json!({"requestId": id}));
    assert_has(&peek(&mut client, &run), json!({"status": "running", "text": "first"}));
    lab.write("open", "");
    assert_has(
        &structured(client.request("tools/call", wait)),
        json!({"status": "done", "text": "first then the rest"}),
    );
    assert_eq!(call(&mut client, "cancel", json!({"runId": run["runId"]}))["status"], "done");
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_cancelled_call_cancels_its_run_and_the_conversation_goes_on() {
    let lab = Lab::new();
    lab.start(&[]);
    let mut client = lab.world.client();
    let query = json!({"name": "claude__query", "arguments": {"prompt": "stall", "name": "a"}, "_meta": {"progressToken": 1}});
    let id = client.send("tools/call", query);
    client.hear("notifications/progress");
    client.notify("cancelled", json!({"requestId": id}));
    assert_eq!(call(&mut client, "query", json!({"prompt": "say next", "name": "a"}))["text"], "next");
    assert_has(
        &call(&mut client, "list", json!({}))["runs"],
        json!([{"status": "done"}, {"status": "cancelled"}]),
    );
}

#[test]
#[ignore = "needs the Claude CLI"]
fn runs_beyond_the_cap_wait_and_idle_processes_are_retired() {
    let lab = Lab::new();
    lab.start(&["--max-runs", "1"]);
    let mut client = lab.world.client();
    let [first, dropped, last] =
        [("a", gated(&lab, "open")), ("b", "never".into()), ("c", "say last".into())].map(
            |(name, prompt)| call(&mut client, "query", json!({"prompt": prompt, "name": name, "waitMs": 0})),
        );
    eventually("the first has begun", || peek(&mut client, &first)["text"] == "first");
    let warm = lab.world.process_in(&peek(&mut client, &first)["pid"]);
    assert_has(&peek(&mut client, &last), json!({"status": "running", "activity": "queued"}));
    let dropped = call(&mut client, "cancel", json!({"runId": dropped["runId"]}));
    assert!(dropped["status"] == "cancelled" && dropped["pid"].is_null());
    lab.write("open", "");
    assert_eq!(call(&mut client, "wait", json!({"runId": last["runId"]}))["text"], "last");
    await_gone(&[warm]);

    lab.world.ok(&["stop", "claude"]);
    lab.start(&["--keep-warm", "1s"]);
    call(&mut client, "query", json!({"prompt": "two", "name": "a"}));
    let server = lab.world.server("claude");
    eventually("only the server is left", || server.tree().len() == 1);
    assert_eq!(call(&mut client, "query", json!({"prompt": "turns", "name": "a"}))["text"], "turns: 3");
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_named_conversation_can_drop_its_system_prompt_and_be_forked() {
    let lab = Lab::new();
    lab.start(&["--keep-warm", "0s"]);
    let mut client = lab.world.client();
    let named = call(&mut client, "query", json!({"prompt": "hi", "name": "a", "systemPrompt": "Be brief."}));
    let copy = call(&mut client, "query", json!({"prompt": "turns", "name": "a", "fork": true}));
    assert!(
        copy["text"] == "turns: 2" && copy["name"].is_null() && copy["sessionId"] != named["sessionId"],
        "{copy}"
    );
    assert_mentions(lab.last_request(), &["Be brief."]);
    for (system_prompt, turns) in [(json!(""), "turns: 2"), (json!(null), "turns: 3")] {
        let result = call(
            &mut client,
            "query",
            json!({"prompt": "turns", "name": "a", "systemPrompt": system_prompt}),
        );
        assert_has(&result, json!({"text": turns, "sessionId": named["sessionId"]}));
        let system = lab.last_request()["system"].to_string();
        assert!(!system.contains("Be brief.") && system.len() > 1000, "{system}");
    }
}
