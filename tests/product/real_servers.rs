use serde_json::{Value, json};

use crate::harness::claude::MessagesApi;
use crate::harness::outside::{installed, json_from, npm_program, script};
use crate::harness::processes::assert_gone;
use crate::harness::{Era, PROGRAM, World, assert_mentions};

#[test]
#[ignore = "needs server-filesystem and the TypeScript SDK"]
fn the_filesystem_server_lists_a_folder_for_a_shell_and_for_the_typescript_client() {
    let world = World::new();
    world.write("a file.txt", "");
    world.add("files", &[], &[npm_program("mcp-server-filesystem"), world.path("")]);
    world.ok(&["start", "files"]);
    let (tree, arguments) = (world.keeper("files").tree(), json!({"path": world.home}).to_string());
    let result = world.ok(&["call", "files__list_directory", &arguments]);
    assert_mentions(&result, &["[FILE] a file.txt"]);
    assert_eq!(world.run_client("call.js", &["files__list_directory", &arguments])["result"], result);
    world.ok(&["stop", "files"]);
    assert_gone(&tree);
}

#[test]
#[ignore = "needs server-filesystem"]
fn the_filesystem_server_of_a_project_is_confined_to_that_project() {
    let world = World::new();
    world.add("files", &["--share", "project", "--on-demand"], &[npm_program("mcp-server-filesystem")]);
    for folder in [world.folder("one"), world.folder("two")] {
        let (_, allowed) =
            World::receipt(world.command(&["call", "files__list_allowed_directories"]).current_dir(&folder));
        assert_eq!(allowed["content"][0]["text"], format!("Allowed directories:\n{folder}"));
    }
}

#[test]
#[ignore = "needs mcp-server-time"]
fn the_time_server_converts_a_time_for_clients_of_both_eras() {
    let world = World::new();
    world.add("time", &["--on-demand"], &[installed("venv/bin/mcp-server-time")]);
    let arguments = json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"});
    for era in Era::BOTH {
        assert_mentions(
            world.client_of(era).text("time__convert_time", arguments.clone()),
            &["21:00:00+09:00"],
        );
    }
}

#[test]
#[ignore = "needs server-everything and the TypeScript SDK"]
fn server_everything_answers_the_same_through_the_gateway_as_directly() {
    let (world, server, tour) = (World::new(), npm_program("mcp-server-everything"), script("tour.js"));
    world.add("it", &["--on-demand"], std::slice::from_ref(&server));
    let take_tour = |args: &[&str]| json_from(world.program(&tour[0]).arg(&tour[1]).args(args));
    let (direct, through) = (take_tour(&["", &server]), take_tour(&["it__", PROGRAM, "mcp"]));
    let through: Value = serde_json::from_str(&through.to_string().replace("\"it__", "\"")).unwrap();
    // This client has no tasks, so the gateway runs them for it.
    let direct = direct.to_string().replace(r#""taskSupport":"required""#, r#""taskSupport":"optional""#);
    let direct: Value = serde_json::from_str(&direct).unwrap();
    for (feature, answer) in direct.as_object().unwrap() {
        match feature.as_str() {
            "instructions" => assert!(through[feature].as_str().unwrap().ends_with(answer.as_str().unwrap())),
            _ => assert_eq!(through[feature], *answer, "{feature}"),
        }
    }
    assert!(
        direct["calls"].as_array().unwrap().iter().filter(|result| result["isError"] == true).count() == 1
    );
}

#[test]
#[ignore = "needs the TypeScript SDK"]
fn a_strict_client_accepts_a_list_that_had_unsound_definitions() {
    let world = World::new();
    world.write("t.tools", crate::listing::UNSOUND);
    world.on_demand("t", &[], "");
    let seen = world.run_client("call.js", &["t__untyped", "{}"]);
    assert_mentions(&seen["names"], &["t__echo", "t__dangling", "t__array_out"]);
    assert_eq!(seen["result"]["content"][0]["text"], "untyped");
}

#[test]
#[ignore = "needs the Claude CLI"]
fn claude_code_lists_and_calls_a_tool_on_the_stateless_revision() {
    let world = World::running(&[]);
    let api = MessagesApi::start(&world);
    let gateway = json!({"command": "sh", "args": ["-c", "tee \"$HOME/sent\" | \"$0\" mcp", PROGRAM]});
    let mut claude = api.claude(&world);
    claude.args(["-p", r#"tool mcp__chatloop__t__echo {"text":"round trip"}"#, "--output-format", "json"]);
    claude.args([
        "--allowedTools",
        "mcp__chatloop",
        "--mcp-config",
        &json!({"mcpServers": {"chatloop": gateway}}).to_string(),
    ]);
    assert_eq!(json_from(&mut claude)["result"], "tool said: round trip");
    let sent = world.read("sent");
    assert_mentions(sent.lines().find(|line| line.contains("tools/call")).unwrap(), &["2026-07-28"]);
    assert!(sent.contains("tools/list") && !sent.contains("\"initialize\""));
}
