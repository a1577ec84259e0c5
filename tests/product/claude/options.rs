//! `query`, and through it the options that all fronts share.

use std::fs::File;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Lab, error_output, string};
use crate::harness::outside::{json_from, npm_program};
use crate::harness::{PROGRAM, World, assert_has, assert_mentions};

#[test]
#[ignore = "needs the Claude CLI"]
fn query_prints_text_and_session_under_either_name_and_with_claudecode_inherited() {
    let lab = Lab::new();
    let link = lab.world.path("nx-ce");
    std::os::unix::fs::symlink(PROGRAM, &link).unwrap();
    let nx_ce = || lab.api.direct(lab.world.program(&link));
    let printed = json_from(nx_ce().args(["query", "héllo"]).env("CLAUDECODE", "1"));
    assert_eq!(printed, json!({"text": "echo: héllo", "sessionId": string(&printed["sessionId"])}));
    assert_eq!(lab.query(&["--prompt", "- a list"])["text"], "echo: - a list");
    let long = "word ".repeat(60_000) + "\nsay read";
    assert_eq!(
        json_from(lab.command(&["query", "-"]).stdin(File::open(lab.write("long", long)).unwrap()))["text"],
        "read"
    );
    assert_mentions(error_output(nx_ce().args(["query", "two", "words"])), &["in quotes"]);
    assert_mentions(error_output(nx_ce().arg("query")), &["no prompt"]);
    let help = nx_ce().output().unwrap();
    assert!(help.status.success() && String::from_utf8(help.stdout).unwrap().contains("serve"));
    assert_mentions(error_output(nx_ce().args(["query", "hi", "--modle", "x"])), &["--modle"]);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn no_argument_is_dropped_or_mistaken_for_the_prompt() {
    let lab = Lab::new();
    for flag in ["--modle", "--modle=a b", "-m"] {
        let (code, receipt) = World::receipt(&mut lab.command(&["query", flag]));
        assert_ne!(code, 0);
        assert_mentions(receipt, &[flag, "no such flag"]);
    }
    assert_mentions(
        error_output(&mut lab.command(&["query", "hi", "--prompt", "x"])),
        &["`hi`", "one prompt"],
    );
    for front in [&["query", "hi"][..], &["serve"], &["engine"]] {
        assert_mentions(error_output(lab.command(front).args(["--trust", "nope"])), &["--trust", "nope"]);
    }
    assert_eq!(lab.query(&["- a list"])["text"], "echo: - a list");
    assert_eq!(lab.query(&["--prompt", "--modle", "--no-persist", "true"])["text"], "echo: --modle");
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_conversation_is_resumed_or_forked_unless_it_was_not_persisted() {
    let lab = Lab::new();
    let first = lab.query(&["one"]);
    let id = string(&first["sessionId"]);
    let elsewhere = lab.world.folder("elsewhere");
    assert_eq!(
        lab.query(&["turns", "--resume", id, "--cwd", &elsewhere]),
        json!({"text": "turns: 2", "sessionId": id})
    );
    let fork = lab.query(&["turns", "--resume", id, "--fork"]);
    assert!(fork["text"] == "turns: 3" && fork["sessionId"] != id, "{fork}");
    assert_eq!(lab.query(&["turns", "--resume", id])["text"], "turns: 3");
    let fleeting = lab.query(&["one", "--no-persist", "true"]);
    assert_mentions(
        error_output(&mut lab.command(&["query", "x", "--resume", string(&fleeting["sessionId"])])),
        &["UNKNOWN_CONVERSATION"],
    );
}

#[test]
#[ignore = "needs the Claude CLI"]
fn queries_from_several_processes_on_one_conversation_run_in_turn_and_are_all_in_its_history() {
    let lab = Lab::new();
    let first = lab.query(&["one"]);
    let resume = || lab.command(&["query", "turns", "--resume", string(&first["sessionId"])]);
    let racers = [(); 3].map(|()| resume().stdout(Stdio::piped()).spawn().unwrap());
    let mut texts = racers.map(|racer| {
        string(&serde_json::from_slice::<Value>(&racer.wait_with_output().unwrap().stdout).unwrap()["text"])
            .to_owned()
    });
    texts.sort();
    assert_eq!(texts, ["turns: 2", "turns: 3", "turns: 4"]);
    assert_eq!(std::fs::read_dir(lab.world.state.join("tools/claude/locks")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn model_system_prompt_skills_directory_and_environment_reach_the_cli() {
    let lab = Lab::new();
    for skill in ["alpha", "beta"] {
        lab.write(
            &format!(".claude/skills/{skill}/SKILL.md"),
            format!("---\nname: {skill}\ndescription: about-{skill}\n---\nsay used {skill}"),
        );
    }
    let bare = json_from(lab.api.claude(&lab.world).args(["-p", "model", "--output-format", "json"]));
    assert_eq!(lab.query(&["model", "--skill", "all"])["text"], bare["result"]);
    assert_mentions(lab.last_request(), &["about-alpha", "about-beta"]);

    let flags = ["--model", "claude-x", "--system-prompt", "Be brief.", "--skill", "alpha,gamma"];
    let first = lab.query(&[&[r#"tool Skill {"skill":"alpha"}"#], &flags[..]].concat());
    let request = lab.last_request();
    assert!(
        first["text"] == "used alpha"
            && request["model"] == "claude-x"
            && !request.to_string().contains("about-beta")
    );
    assert_mentions(&request["system"], &["Be brief."]);
    lab.query(&["again", "--resume", string(&first["sessionId"]), "--system-prompt", "Be thorough."]);
    assert_mentions(&lab.last_request()["system"], &["Be thorough."]);

    lab.write("a b/linger", "echo \"$(pwd) $A $B $CHAT_LOOP_AGENT_DEPTH\"");
    let seen = lab.query(&["bash sh linger", "--cwd", "a b", "--env", "A=x=1,B=y,z"]);
    assert_eq!(seen["text"], format!("tool said: {} x=1 y,z 1", lab.world.path("a b")));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_prompt_stays_text_and_attaches_no_file() {
    let lab = Lab::new();
    let secret = lab.write("secret", "not-for-the-model");
    assert_eq!(lab.query(&["/clear"])["text"], "echo: /clear");
    lab.query(&[&format!("see @{secret}")]);
    assert!(!lab.last_request().to_string().contains("not-for-the-model"));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn a_turn_limit_and_a_denied_tool_hold() {
    let lab = Lab::new();
    assert_mentions(
        error_output(&mut lab.command(&["query", "bash echo hi", "--max-turns", "1"])),
        &["TURN_LIMIT"],
    );
    lab.query(&["hi", "--deny-tool", "Bash", "--deny-tool", "Write"]);
    let tools = lab.last_request()["tools"].take();
    let offers = |name: &str| tools.as_array().unwrap().iter().any(|tool| tool["name"] == name);
    assert!(offers("Read") && !offers("Bash") && !offers("Write"));
}

#[test]
#[ignore = "needs the Claude CLI"]
fn an_answer_is_checked_against_its_schema() {
    let lab = Lab::new();
    let object = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"],
    });
    let list = json!({"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}});
    for (schema, given, parsed) in
        [(&object, r#"{"n":1}"#, json!({"n": 1})), (&list, r#"{"value":[2]}"#, json!([2]))]
    {
        let printed =
            lab.query(&[&format!("tool StructuredOutput {given}"), "--schema", &schema.to_string()]);
        assert_has(&printed, json!({"parsedOutput": parsed}));
    }
    let fails = |prompt, schema: &str| error_output(&mut lab.command(&["query", prompt, "--schema", schema]));
    assert_mentions(fails("ignore it", &object.to_string()), &["SCHEMA_MISMATCH", "no structured output"]);
    // The CLI does not know these keywords, so only the product's own validation can refuse the answer.
    let pair =
        json!({"type": "array", "prefixItems": [{"type": "integer"}], "items": false, "x-note": "mine"});
    let later =
        json!({"type": "object", "properties": {"a": pair}, "dependentRequired": {"a": ["b"]}}).to_string();
    assert_mentions(fails(r#"tool StructuredOutput {"a":[1]}"#, &later), &["SCHEMA_MISMATCH", "\"b\""]);
    assert_mentions(&lab.last_request()["tools"], &["dependentRequired"]);
    let fitting = lab.query(&[r#"tool StructuredOutput {"a":[1],"b":2}"#, "--schema", &later]);
    assert_eq!(fitting["parsedOutput"], json!({"a": [1], "b": 2}));
    assert_mentions(
        fails("stall", r#"{"type":"object","if":{"required":["a"]}}"#),
        &["cannot compile the schema"],
    );
    assert_mentions(fails("hi", r#"{"type":"nonsense"}"#), &["INVALID_ARGUMENT", "schema"]);
}

#[test]
#[ignore = "needs the Claude CLI"]
fn the_executable_is_found_by_flag_then_by_either_variable_then_on_path() {
    let (lab, real) = (Lab::new(), npm_program("claude"));
    let query = || {
        let mut query = lab.command(&["query", "say found"]);
        query.env_remove("CLAUDE_PATH").env("PATH", lab.world.path("bin"));
        query
    };
    assert_mentions(error_output(&mut query()), &["NOT_INSTALLED", "PATH", "npm install"]);
    std::os::unix::fs::symlink(&real, lab.world.folder("bin") + "/claude").unwrap();
    assert_eq!(json_from(&mut query())["text"], "found");
    assert_mentions(error_output(query().env("CLAUDE_CLI_PATH", "/no/c")), &["/no/c", "CLAUDE_CLI_PATH"]);
    assert_mentions(
        error_output(query().env("CLAUDE_CLI_PATH", &real).env("CLAUDE_PATH", "/no/b")),
        &["/no/b"],
    );
    assert_eq!(
        json_from(query().env("CLAUDE_PATH", "/no/b").args(["--claude-path", &real]))["text"],
        "found"
    );
}
