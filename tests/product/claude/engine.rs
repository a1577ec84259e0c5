//! The subagent engine protocol. [`Host`] checks the rules that hold for every frame and run.

use std::fs;

use serde_json::{Value, json};

use super::host::{Host, hello};
use super::{CHOICE, Lab, RUN_LINGER, string};
use crate::harness::processes::assert_gone;
use crate::harness::{World, assert_has, assert_mentions};

fn task(prompt: &str) -> Value {
    json!({"task": {"prompt": prompt}, "ctx": {}})
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_host_finds_the_package_and_its_manifest_says_what_the_handshake_does() {
    let lab = Lab::new();
    let package = |args: &[&str]| World::receipt(lab.command(&["package", "it's here/claude"]).args(args));
    assert_has(&package(&["--", "--no-such-flag"]).1, json!({"error": {"code": "INVALID_ARGUMENT"}}));
    assert_eq!(package(&["--", "--model", "it's $HOME"]).1["root"], lab.world.path("it's here"));
    let path = "it's here/claude/package.json";
    let written: Value = serde_json::from_slice(&fs::read(lab.world.path(path)).unwrap()).unwrap();
    let manifest = &written["xyz-agent"]["subagentEngine"];
    assert_eq!(manifest, &written["taiji"]["subagentEngine"]);
    assert_mentions(&manifest["modelCatalog"], &["sonnet"]);

    let entry = format!("it's here/claude/{}", string(&written["bin"][string(&manifest["bin"])]));
    let mut host = Host::spawn(lab.api.direct(lab.world.program(lab.world.path(&entry))));
    let said = host.result("initialize", hello(json!({})));
    assert_has(
        &said,
        json!({"protocolVersion": manifest["protocol"], "engineId": manifest["id"], "capabilities": manifest["capabilities"]}),
    );
    assert_eq!(said["capabilities"].as_object().unwrap().len(), 11);
    let probe = host.result("probe", json!({"force": true}));
    assert!(
        probe["ok"] == true && probe["engineVersion"] == said["engineVersion"] && said["engineVersion"] != ""
    );
    assert_eq!(host.run(task("model")).outcome["content"], "model: it's $HOME");
    assert_eq!(host.result("listModels", json!({}))["models"], manifest["modelCatalog"]["models"]);
    assert_mentions(host.result("validateModel", json!({"modelRef": "anthropic/haiku"})), &["claude-haiku"]);
    assert_eq!(
        host.error("validateModel", json!({"modelRef": "openai/gpt"}))["code"],
        "engine_model_unknown"
    );

    lab.write(path, r#"{"name":"theirs"}"#);
    assert_mentions(package(&[]).1, &["another package"]);
}

#[test]
fn bad_frames_and_a_missing_cli_get_their_codes_and_the_engine_goes_on() {
    let world = World::new();
    let mut host = Host::spawn(world.command(&["claude", "engine", "--claude-path", "/no/claude"]));
    assert_eq!(host.error("probe", json!({}))["code"], "engine_protocol_not_initialized");
    assert_eq!(host.error("initialize", json!({"protocolVersion": 2}))["code"], "engine_protocol_mismatch");
    for key in ["apiKey", "MY_API_KEY", "api-key", "authToken", "credentials", "password", "clientSecret"] {
        let error = host.error("initialize", hello(json!({key: "hunter2"}))).to_string();
        assert!(error.contains(key) && !error.contains("hunter2"), "{error}");
    }
    assert_eq!(host.result("initialize", hello(json!({"colour": "red"})))["engineVersion"], "");
    assert_has(
        &host.request_on("host/log")["params"],
        json!({"level": "warn", "component": "claude-engine"}),
    );
    for line in ["{broken", r#"{"id":"h-1","method":"host/askUser","params":{}}"#] {
        host.client.write(line);
        assert_eq!(host.response(0)["error"]["code"], "engine_protocol_bad_frame");
    }
    ["", "{}", "\"text\"", "[1]", r#"{"id":"rev-99","result":{}}"#]
        .iter()
        .for_each(|line| host.client.write(line));
    assert_eq!(host.error("interact", json!({}))["code"], "engine_protocol_unknown_method");
    assert_has(
        &host.result("probe", json!({})),
        json!({"ok": false, "engineVersion": "", "error": {"code": "engine_probe_failed"}}),
    );
    let anchor = |anchor: Value| json!({"recordId": "r", "resume": anchor});
    for (task, resume, code) in [
        (json!({"prompt": "hi", "poolKey": "old"}), json!(null), "engine_not_found"),
        (json!({}), json!(null), "engine_protocol_bad_frame"),
        (json!({"prompt": "hi"}), anchor(json!({"sessionRef": {}, "extra": 1})), "engine_protocol_bad_frame"),
        (
            json!({"prompt": "hi"}),
            anchor(json!({"sessionRef": {"sessionId": "../x"}})),
            "engine_session_not_resumable",
        ),
        (json!({"prompt": "hi", "forkSource": "/etc/passwd"}), json!(null), "engine_session_not_resumable"),
        (json!({"prompt": "hi", "fork": true}), json!(null), "engine_capability_unsupported"),
        (json!({"prompt": "hi", "worktree": true}), json!(null), "engine_capability_unsupported"),
    ] {
        assert_eq!(
            host.error("run", json!({"runId": "r", "task": task, "ctx": {}, "resume": resume}))["code"],
            code
        );
    }
    assert_eq!(host.result("cancel", json!({"runId": "none", "reason": ""})), json!({"ok": true}));
    assert_eq!(host.result("ping", json!({})), json!({"pong": true}));
    assert_eq!(host.client.close(), Some(0));
}

#[test]
fn the_engine_exits_when_its_host_stops_answering() {
    let world = World::new();
    let mut command = world.command(&["claude", "engine", "--claude-path", "/no/claude"]);
    command.env("TAIJI_ENGINE_HOST_REQUEST_TIMEOUT_MS", "100").stderr(std::process::Stdio::null());
    let mut host = Host::spawn(command);
    host.send("initialize", hello(json!({"causes": "a warning"})));
    assert_eq!(host.client.exit_code(), Some(1));
}

#[test]
fn a_cli_that_exits_by_itself_is_not_said_to_be_killed() {
    let world = World::new();
    let cli = world.executable("claude", "#!/bin/sh\n");
    let mut host = Host::start(world.command(&["claude", "engine", "--claude-path", &cli]));
    host.begin_with(json!({"runId": "a", "task": {"prompt": "hi"}, "ctx": {}}));
    let pid = host.request_on("host/childSpawned")["params"]["pid"].take();
    let ended = json!({"pid": pid, "recordId": "a", "state": "exited", "killed": false, "exitCode": 0});
    assert_eq!(host.request_on("host/childStateChanged")["params"], ended);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_run_tells_its_events_its_child_and_its_handle_and_then_its_outcome() {
    let lab = Lab::new();
    let mut host = Host::start(lab.command(&["engine"]));
    let fallback = json!({"from": "pi", "reason": "missing"});
    let run =
        host.run(json!({"runId": "a", "task": {"prompt": "think"}, "ctx": {"engineFallback": fallback}}));
    assert_eq!(run.story(), "thinking_delta text_delta message_end turn_end");
    assert_has(
        &run.outcome,
        json!({"content": "thought", "exitCode": 0, "engineFallback": fallback, "usage": {"input": 10, "output": 5, "turns": 1}}),
    );
    assert!(
        fs::exists(string(&run.outcome["sessionFile"])).unwrap()
            && run.outcome["usage"]["cost"].as_f64() > Some(0.0)
    );
    assert_eq!(
        host.request_on("host/handleReady")["params"],
        json!({"runId": "a", "sessionRef": run.handle["sessionRef"]})
    );
    assert_eq!(host.request_on("host/streamDelta")["params"], json!({"runId": "a", "delta": "thoug"}));
    let pid = host.request_on("host/childSpawned")["params"]["pid"].take();
    let ended = host.request_on("host/childStateChanged")["params"].take();
    assert_has(&ended, json!({"pid": pid, "recordId": "a", "state": "exited"}));
    // On a busy machine the CLI needs more than the second that it gets to exit by itself.
    assert_eq!(ended["killed"], ended["exitCode"] != 0, "{ended}");

    let coarse =
        host.run(json!({"runId": "a", "task": {"prompt": "bash echo hi"}, "ctx": {"streamMode": "coarse"}}));
    assert_has(
        &coarse.outcome,
        json!({"content": "tool said: hi", "toolCalls": [{"name": "Bash", "input": r#"{"command":"echo hi"}"#}]}),
    );
    let tool_end = coarse.events.iter().find(|event| event["type"] == "tool_end").unwrap();
    assert_has(
        tool_end,
        json!({"args": {"command": "echo hi"}, "result": {"content": [{"text": "hi"}]}, "isError": false}),
    );

    let cut = host.run(task("cut"));
    assert!(cut.outcome["content"] == "echo: cut" && cut.events.contains(&json!({"type": "activity"})));
    let failed = host.run(task("status 404"));
    assert_eq!(failed.story(), "message_end error turn_end");
    assert!(string(&failed.outcome["error"]).starts_with("engine_model_mismatch: "));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_follow_up_is_warm_or_resumed_by_a_new_engine_and_a_fork_leaves_its_source() {
    let lab = Lab::new();
    let mut host = Host::start(lab.command(&["engine"]));
    let round = |prompt: &str, resume: &Value| json!({"runId": "a", "task": {"prompt": prompt}, "ctx": {}, "resume": resume});
    let first = host.run(round("one", &json!({"recordId": "record"})));
    let cli = lab.world.process_in(&host.request_on("host/childSpawned")["params"]["pid"]);
    assert_eq!(host.run(round("turns", &first.resume())).outcome["content"], "turns: 2");
    assert!(cli.is_alive());
    let fork =
        host.run(json!({"task": {"prompt": "turns", "forkSource": first.outcome["sessionFile"]}, "ctx": {}}));
    assert!(fork.outcome["content"] == "turns: 3" && fork.outcome["sessionId"] != first.outcome["sessionId"]);
    drop(host);
    let mut host = Host::start(lab.command(&["engine"]));
    assert_eq!(host.run(round("turns", &first.resume())).outcome["content"], "turns: 3");
    host.run(round("full", &first.resume()));
    assert_mentions(host.run(round("say smaller", &first.resume())).story(), &["compaction"]);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_cancel_ends_its_run_and_its_commands_and_no_other() {
    let lab = Lab::new();
    let mut host = Host::start(lab.command(&["engine"]));
    let (doomed, other) = (
        host.begin(json!({"prompt": RUN_LINGER})),
        host.begin(json!({"prompt": format!("gate {}", lab.world.path("open"))})),
    );
    let lingering_processes = lab.lingering_processes();
    assert_mentions(
        host.error("run", json!({"runId": other.run_id, "task": {"prompt": "hi"}})),
        &["has not ended"],
    );
    for _ in 0..2 {
        assert_eq!(
            host.result("cancel", json!({"runId": doomed.run_id, "reason": "enough"})),
            json!({"ok": true})
        );
    }
    let outcome = host.finish(doomed).outcome;
    assert_gone(&lingering_processes);
    assert_mentions(&outcome["error"], &["engine_run_failed", "cancelled (enough)"]);
    lab.write("open", "");
    assert_eq!(host.finish(other).outcome["content"], "first then the rest");
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_person_is_asked_in_two_steps_and_an_acknowledgement_is_no_answer() {
    let lab = Lab::new();
    let mut host = Host::start(lab.command(&["engine"]));
    let mut answering = |prompt: &str, answers: &[Value]| {
        let run = host.begin_with(
            json!({"task": {"prompt": prompt, "permissionMode": "bypassPermissions"}, "ctx": {}}),
        );
        let question = host.request_on("host/askUser");
        for answer in answers {
            host.answer(&question, answer.clone());
            host.result("ping", json!({}));
        }
        (question["params"]["request"].clone(), host.finish(run).outcome)
    };
    let ack = json!({"ack": true});
    for no in [
        vec![json!({"unsupported": true})],
        vec![ack.clone(), json!({"confirmed": false})],
        vec![ack.clone(), json!({"cancelled": true})],
    ] {
        assert!(answering("bash touch made", &no).1["error"].is_null() && !lab.has("made"));
    }
    let (question, _) = answering("bash touch made", &[ack.clone(), json!({"confirmed": true})]);
    assert!(
        question["method"] == "confirm"
            && string(&question["message"]).contains("touch made")
            && lab.has("made")
    );
    let (question, outcome) = answering(CHOICE, &[ack, json!({"value": "blue"})]);
    assert_has(&question, json!({"method": "select", "title": "Which?", "options": ["red", "blue"]}));
    assert_mentions(&outcome["content"], &["blue"]);
    assert_mentions(host.request_on("host/log"), &["bypassPermissions", "using `default`"]);
    assert_mentions(host.request_on("host/log"), &["denied a use of Bash"]);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_tasks_options_reach_the_cli() {
    let lab = Lab::new();
    let mut host = Host::start(lab.command(&["engine"]));
    let agent = lab.write("agent.md", "\u{feff}---\r\nname: hidden-matter\r\n---\r\nYou review.\r\n");
    lab.write("skill/SKILL.md", "Check twice.");
    let worktree = lab.world.folder("tree");
    let options = json!({
        "prompt": "bash pwd", "agent": agent, "skillPath": lab.world.path("skill"), "appendSystemPrompt": ["Be kind."],
        "thinkingLevel": "minimal", "denyTools": ["write"], "worktree": {"path": worktree}, "maxTurns": 1, "graceTurns": 1,
    });
    let run = host.run(json!({"task": options, "ctx": {"cwd": "/", "model": "anthropic/sonnet"}}));
    assert_has(&run.outcome, json!({"content": format!("tool said: {worktree}"), "worktreePath": worktree}));
    let request = lab.last_request();
    assert_mentions(
        &request,
        &[r"You review.\n\nCheck twice.\n\nBe kind.", "\"model\":\"claude-sonnet", "\"effort\":\"low\""],
    );
    assert!(
        !request.to_string().contains("hidden-matter")
            && !request["tools"].to_string().contains(r#""name":"Write""#)
    );

    let mut outcome = |task: Value| host.run(json!({"task": task, "ctx": {}})).outcome;
    assert_mentions(&outcome(json!({"prompt": "bash echo hi", "maxTurns": 1}))["error"], &["turn limit"]);
    let schema = json!({"type": "object", "required": ["n"]});
    let structured =
        outcome(json!({"prompt": r#"tool StructuredOutput {"n":1}"#, "schema": schema, "maxTurns": 0}));
    assert_has(&structured, json!({"parsedOutput": {"n": 1}, "content": r#"{"n":1}"#}));
    assert_eq!(
        outcome(json!({"prompt": "ignore it", "schema": schema}))["failureKind"],
        "schema_deterministic"
    );
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_cli_is_marked_as_a_subagent_sees_no_secret_of_the_hosts_and_cannot_delegate() {
    let lab = Lab::new();
    lab.write(
        "linger",
        "env | grep -i -e ^xyz -e ^taiji -e ^pi_ -e ^zsw | sort | xargs; \"$OURS\" claude query hi; true",
    );
    let mut command = lab.command(&["engine"]);
    let names = "XYZ_AGENT_SUBAGENT xyz_runtime_token TAIJI_AGENT_API_KEY XYZ_SUBAGENT_RELAY_SOCKET PI_SUBAGENT_X ZSW_NESTED";
    command.envs(names.split(' ').map(|name| (name, "1"))).env("OURS", crate::harness::PROGRAM);
    let content = Host::start(command).run(task(RUN_LINGER)).outcome["content"].take();
    assert!(
        string(&content).starts_with("tool said: TAIJI_AGENT_SUBAGENT=1 XYZ_AGENT_SUBAGENT=1\nTOO_DEEP"),
        "{content}"
    );

    let mut command = lab.command(&["engine"]);
    command.env("CHAT_LOOP_AGENT_DEPTH", "3").env_remove("ANTHROPIC_API_KEY");
    let mut nested = Host::start(command);
    assert_mentions(
        nested.error("run", json!({"runId": "r", "task": {"prompt": "hi"}})),
        &["nested_spawn_rejected"],
    );
    assert_has(
        &nested.result("probe", json!({})),
        json!({"ok": false, "error": {"code": "engine_credential_missing"}}),
    );
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_session_file_is_in_the_hosts_session_directory_and_can_be_forked() {
    let lab = Lab::new();
    let mut host = Host::start(lab.command(&["engine"]));
    let ctx = json!({"sessionDir": lab.world.path("host/sessions")});
    let first = host.run(json!({"task": {"prompt": "say once"}, "ctx": ctx}));
    let again =
        host.run(json!({"task": {"prompt": "say twice"}, "ctx": ctx, "resume": first.resume()})).outcome;
    let file = format!("host/sessions/{}.jsonl", string(&again["sessionId"]));
    assert_eq!(again["sessionFile"], lab.world.path(&file));
    assert_mentions(&*lab.world.read(&file), &["say once"]);
    let fork = json!({"task": {"prompt": "turns", "forkSource": again["sessionFile"]}, "ctx": ctx});
    assert_eq!(host.run(fork).outcome["content"], "turns: 3");
}

#[test]
#[ignore = "needs the Claude CLI"]
fn each_option_of_a_multiple_choice_is_confirmed_with_its_description() {
    let lab = Lab::new();
    let mut host = Host::start(lab.command(&["engine"]));
    let run = host.begin_with(task(&CHOICE.replace("false", "true")));
    for (title, message) in [("Which? red", "r"), ("Which? blue", "b")] {
        let question = host.request_on("host/askUser");
        assert_has(
            &question["params"]["request"],
            json!({"method": "confirm", "title": title, "message": message}),
        );
        host.answer(&question, json!({"confirmed": true}));
    }
    assert_mentions(&host.finish(run).outcome["content"], &["red, blue"]);
}
