//! Nothing runs that the person has not allowed, and the person is asked where that is possible.

use serde_json::{Value, json};

use super::{CHOICE, Lab, call, error_output, structured, write_file};
use crate::harness::outside::shown_after;
use crate::harness::{Client, Era, PROGRAM, assert_has, assert_mentions};

/// Runs a query that asks once, and returns the question and the result.
fn answering(client: &mut Client, era: Era, arguments: Value, answer: Value) -> (Value, Value) {
    let mut params = json!({"name": "claude__query", "arguments": arguments});
    let id = client.send("tools/call", params.clone());
    if era == Era::Handshake {
        let question = client.hear("elicitation/create");
        client.answer(&question, answer);
        return (question["params"].clone(), structured(client.response(id)));
    }
    let asked = client.response(id)["result"].take();
    let (key, question) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
    (params["requestState"], params["inputResponses"]) =
        (asked["requestState"].clone(), json!({key: answer}));
    (question["params"].clone(), structured(client.request("tools/call", params)))
}

#[test]
#[ignore = "needs the Claude CLI"]
fn with_nobody_to_ask_a_tool_is_denied_and_reported_whatever_the_settings_say() {
    let lab = Lab::new();
    lab.write(".claude/settings.json", r#"{"permissions":{"defaultMode":"acceptEdits"}}"#);
    let denied = json!({"denied": [{"tool": "Write", "input": {"content": "x"}}]});
    assert_has(&lab.query(&[&write_file(&lab, "made")]), denied.clone());
    lab.start(&[]);
    assert_has(&call(&mut lab.world.client(), "query", json!({"prompt": write_file(&lab, "made")})), denied);
    assert!(!lab.has("made"));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_client_of_either_era_is_asked_and_only_a_yes_allows() {
    let lab = Lab::new();
    lab.start(&[]);
    for era in Era::BOTH {
        let (mut client, mut bystander) =
            (lab.client_with_elicitation(era), lab.client_with_elicitation(Era::Handshake));
        for action in ["decline", "cancel", "accept"] {
            let file = format!("{era:?}-{action}");
            let query = json!({"prompt": format!("bash touch {file}"), "name": "a"});
            let (question, result) =
                answering(&mut client, era, query, json!({"action": action, "content": {}}));
            assert_mentions(&question["message"], &["Bash", &format!("touch {file}")]);
            assert_eq!(result["status"], "done");
            assert_eq!(
                (lab.has(&file), result["denied"].is_null()),
                (action == "accept", action == "accept")
            );
        }
        let chosen = json!({"action": "accept", "content": {"answer1": "blue"}});
        let (question, result) = answering(&mut client, era, json!({"prompt": CHOICE, "name": "a"}), chosen);
        assert_has(
            &question["requestedSchema"]["properties"],
            json!({"answer1": {"title": "Which?", "enum": ["red", "blue"]}}),
        );
        assert_mentions(&result["text"], &["blue"]);
        call(&mut bystander, "list", json!({}));
        assert!(bystander.passed_over.is_empty());
    }
}

#[test]
#[ignore = "needs the Claude CLI"]
fn questions_of_runs_that_were_left_running_go_each_to_the_call_that_waits() {
    let lab = Lab::new();
    lab.start(&[]);
    let waiting = ["one", "two"].map(|file| {
        let mut client = lab.client_with_elicitation(Era::Handshake);
        let run = call(&mut client, "query", json!({"prompt": format!("bash touch {file}"), "waitMs": 0}));
        let id = client.begin("claude__wait", json!({"runId": run["runId"]}));
        (client.hear("elicitation/create"), client, id, file)
    });
    for (question, mut client, id, file) in waiting.into_iter().rev() {
        assert_mentions(&question, &[&format!("touch {file}")]);
        client.answer(&question, json!({"action": if file == "two" { "accept" } else { "decline" }}));
        assert_eq!(structured(client.response(id))["status"], "done");
    }
    assert!(lab.has("two") && !lab.has("one"));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_caller_can_lower_the_persons_mode_but_not_raise_it() {
    let lab = Lab::new();
    lab.start(&["--permission-mode", "acceptEdits"]);
    let mut client = lab.world.client();
    let mut write = |file, mode: Value| {
        call(
            &mut client,
            "query",
            json!({"prompt": write_file(&lab, file), "name": "a", "permissionMode": mode}),
        )
    };
    for mode in ["auto", "bypassPermissions"] {
        assert_has(&write("raised", json!(mode)), json!({"error": {"code": "DENIED"}}));
    }
    let pids = [("first", json!(null)), ("lowered", json!("default")), ("again", json!(null))]
        .map(|(file, mode)| write(file, mode)["pid"].take());
    assert_eq!(["raised", "first", "lowered", "again"].map(|file| lab.has(file)), [false, true, false, true]);
    assert!(pids[0] == pids[1] && pids[1] == pids[2]);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn planning_asks_the_person_and_no_classifier() {
    let lab = Lab::new();
    lab.start(&[]);
    let query = json!({"prompt": "bash touch made", "permissionMode": "plan"});
    let (question, _) = answering(
        &mut lab.client_with_elicitation(Era::Stateless),
        Era::Stateless,
        query,
        json!({"action": "decline"}),
    );
    assert!(question.to_string().contains("touch made") && !lab.has("made"));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_call_returns_after_eight_questions_and_wait_takes_up_the_ninth() {
    let lab = Lab::new();
    lab.start(&[]);
    let mut client = lab.client_with_elicitation(Era::Handshake);
    let mut id = client.begin("claude__query", json!({"prompt": "each 9 touch file"}));
    for round in 1..=9 {
        if round == 9 {
            let run = structured(client.response(id));
            assert_has(&run, json!({"status": "running", "activity": "waiting for permission to use Bash"}));
            id = client.begin("claude__wait", json!({"runId": run["runId"]}));
        }
        let question = client.hear("elicitation/create");
        client.answer(&question, json!({"action": "accept"}));
    }
    assert!(structured(client.response(id))["status"] == "done" && lab.has("file0") && lab.has("file8"));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_person_can_bypass_permissions_where_the_cli_allows_it() {
    let (lab, args) = (Lab::new(), ["bash touch made", "--permission-mode", "bypassPermissions"]);
    if rustix::process::geteuid().is_root() {
        assert_mentions(error_output(lab.command(&["query"]).args(args)), &["other than root"]);
    } else {
        assert!(lab.query(&args)["denied"].is_null() && lab.has("made"));
    }
}

#[test]
#[ignore = "needs the Claude CLI and script"]
fn query_asks_at_a_terminal() {
    let lab = Lab::new();
    for (typed, file) in [("\n", "no"), ("y\n", "yes"), ("a\n", "always")] {
        let terminal = lab.world.on_terminal(&format!(r#""$PROGRAM" claude query 'bash touch {file}'"#));
        let shown = shown_after(lab.api.direct(terminal).spawn().unwrap(), typed);
        assert_mentions(shown, &["Allow Claude to use Bash? [y/N]"]);
    }
    assert!(lab.has("yes") && lab.has("always") && !lab.has("no"));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_directorys_hooks_and_servers_run_only_where_it_is_trusted() {
    let lab = Lab::new();
    let hook = json!([{"hooks": [{"type": "command", "command": "touch ~/hooked"}]}]);
    lab.write("code/app/.claude/settings.json", json!({"hooks": {"UserPromptSubmit": hook}}).to_string());
    lab.write(
        "code/app/.mcp.json",
        json!({"mcpServers": {"s": {"command": "touch", "args": [lab.world.path("served")]}}}).to_string(),
    );
    std::os::unix::fs::symlink(lab.world.path("code/app"), lab.world.folder("cod") + "/link").unwrap();
    let warned = lab.command(&["query", "hi", "--cwd", "code/app"]).output().unwrap().stderr;
    assert_mentions(&*String::from_utf8(warned).unwrap(), &["code/app/.mcp.json", "--trust"]);
    lab.query(&["hi", "--cwd", "cod/link", "--trust", "cod"]);
    assert!(!lab.has("hooked") && !lab.has("served"));
    lab.query(&["hi", "--cwd", "code/app", "--trust", "~/code"]);
    assert!(lab.has("hooked") && lab.has("served"));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn claude_can_delegate_to_claude_but_not_without_end() {
    let lab = Lab::new();
    lab.write(".claude/settings.json", r#"{"permissions":{"allow":["mcp__chatloop"]}}"#);
    let gateway = json!({"command": PROGRAM, "args": ["mcp"]});
    lab.write(".claude.json", json!({"mcpServers": {"chatloop": gateway}}).to_string());
    lab.start(&["--max-depth", "2", "--max-runs", "1"]);
    let delegate = |query: Value| format!("tool mcp__chatloop__claude__query {query}");
    let mut client = lab.world.client();
    let mut text = |query| call(&mut client, "query", query)["text"].take();
    let once = delegate(json!({"prompt": "say bottom"}));
    assert_mentions(text(json!({"prompt": once})), &["bottom", "done"]);
    assert_mentions(text(json!({"prompt": delegate(json!({"prompt": once}))})), &["TOO_DEEP"]);
    let to_itself = delegate(json!({"prompt": "hi", "name": "a"}));
    assert_mentions(text(json!({"prompt": to_itself, "name": "a"})), &["BUSY", "this very call"]);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_result_says_when_a_projects_instructions_were_skipped() {
    let lab = Lab::new();
    let [skipped, _] =
        ["other", "trusted"].map(|project| lab.write(&format!("{project}/CLAUDE.md"), "Be kind."));
    std::fs::rename(lab.world.path(".claude"), lab.world.path("dotfiles")).unwrap();
    std::os::unix::fs::symlink("dotfiles", lab.world.path(".claude")).unwrap();
    lab.start(&["--trust", "~/trusted"]);
    let mut client = lab.world.client();
    let mut note = |cwd: &str| {
        call(&mut client, "query", json!({"prompt": "hi", "cwd": lab.world.folder(cwd)}))["note"].take()
    };
    assert_mentions(note("other/src"), &[&skipped, "--trust"]);
    assert!(note("trusted").is_null() && note("empty").is_null());
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_path_of_a_large_write_is_shown_first_and_its_denial_is_short() {
    let lab = Lab::new();
    lab.start(&[]);
    let path = lab.world.path("big");
    let query = json!({"prompt": format!("tool Write {}", json!({"content": "x".repeat(30_000), "file_path": path}))});
    let mut client = lab.client_with_elicitation(Era::Stateless);
    let (question, result) = answering(&mut client, Era::Stateless, query, json!({"action": "decline"}));
    let beginning =
        format!("Allow Claude to use Write on \"{path}\"?\nfile_path: \"{path}\"\ncontent: \"xxx");
    assert!(question["message"].as_str().unwrap().starts_with(&beginning), "{question:.300}");
    assert_has(
        &result,
        json!({"denied": [{"tool": "Write", "input": {"file_path": path}}], "filesChanged": []}),
    );
    assert!(result.to_string().len() < 2000);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_multiple_choice_keeps_its_descriptions_and_takes_several_answers() {
    let lab = Lab::new();
    lab.start(&[]);
    let query = json!({"prompt": CHOICE.replace("false", "true")});
    for (modes, fields, content) in [
        (
            json!({"form": {}}),
            json!({"answer1": {"type": "array", "items": {"enum": ["red", "blue"]}, "description": "red: r\nblue: b"}}),
            json!({"answer1": ["red", "blue"]}),
        ),
        (
            json!({}),
            json!({"answer1_2": {"type": "boolean", "title": "Which? blue", "description": "b"}}),
            json!({"answer1_1": true, "answer1_2": true}),
        ),
    ] {
        let mut client = lab.world.client_with(Era::Handshake, json!({"elicitation": modes}));
        let (question, result) = answering(
            &mut client,
            Era::Handshake,
            query.clone(),
            json!({"action": "accept", "content": content}),
        );
        assert_has(&question["requestedSchema"]["properties"], fields);
        assert_mentions(&result["text"], &["red, blue"]);
    }
}

#[test]
#[ignore = "needs the Claude CLI"]
fn what_is_allowed_for_a_conversation_outlives_its_process_and_reaches_nothing_else() {
    let lab = Lab::new();
    lab.start(&[]);
    let settings = lab.world.read(".claude/settings.json");
    let (command, edits) = (r#"bash perl -e "print((1))""#, format!("Edit(/{}**)", lab.world.path("")));
    let mut asked = lab.client_with_elicitation(Era::Stateless);
    for (prompt, rule) in [(command.into(), "Bash(perl"), (write_file(&lab, "first"), &*edits)] {
        let yes = json!({"action": "accept", "content": {"allowForConversation": true}});
        let (question, _) =
            answering(&mut asked, Era::Stateless, json!({"prompt": prompt, "name": "a"}), yes);
        assert_mentions(&question["requestedSchema"]["properties"]["allowForConversation"], &[rule]);
    }
    let mut unasked = lab.world.client();
    let mut is_denied = |prompt: &str, name: &str| {
        call(&mut unasked, "query", json!({"prompt": prompt, "name": name}))["denied"].is_array()
    };
    for file in ["warm", "restarted"] {
        assert!(!is_denied(command, "a") && !is_denied(&write_file(&lab, file), "a") && lab.has(file));
        assert!(is_denied("bash perl -e 2", "a") && is_denied(command, "b"));
        lab.world.ok(&["stop", "claude"]);
        lab.start(&[]);
    }
    assert!(lab.world.read(".claude/settings.json") == settings && !lab.has(".claude/settings.local.json"));
}
