//! The instructions of several servers reach the model, also where a client cuts them at the length meant for one.

use serde_json::json;

use crate::harness::claude::MessagesApi;
use crate::harness::outside::json_from;
use crate::harness::{Client, PROGRAM, World, assert_mentions};

/// Registers servers with instructions that are far too long together, and returns those.
fn talkative_servers(world: &World) -> [String; 4] {
    [("a", 400), ("b", 5), ("c", 400), ("d", 150)].map(|(id, words)| {
        let text = format!("Start of {id}. {}End of {id}.", "café 😀 ".repeat(words));
        world.on_demand(id, &[&format!("instructions={}", world.write(id, &text))], "");
        text
    })
}

#[test]
fn only_a_client_that_cuts_instructions_gets_them_shared_out_with_tools_for_the_rest() {
    let world = World::new();
    let texts = talkative_servers(&world);
    let mut client = world.client();
    assert_mentions(&client.introduction["instructions"], &texts.each_ref().map(String::as_str));
    assert!(!client.lists("a__full_instructions"));

    let mut client = Client::spawn(world.command(&["mcp"]));
    let result = client.result("initialize", json!({"clientInfo": {"name": "claude-code"}}));
    let merged = result["instructions"].as_str().unwrap();
    assert!((4000..=4096).contains(&merged.encode_utf16().count()), "{merged}");
    assert_mentions(merged, &["Start of a.", "`a__full_instructions`", &texts[1], "Start of c.", &texts[3]]);
    assert!(client.lists("c__full_instructions") && !client.lists("b__full_instructions"));
    assert_eq!(client.text("c__full_instructions", json!({})), texts[2]);

    world.store("profiles/p.toml", "deny = ['c__full_*']");
    let mut client = Client::spawn(world.command(&["mcp", "--profile", "p"]));
    let result = client.result("initialize", json!({"clientInfo": {"name": "claude-code"}}));
    assert!(!result.to_string().contains("c__full_instructions"));
    assert!(client.lists("a__full_instructions") && !client.lists("c__full_instructions"));
    assert_eq!(client.call("c__full_instructions", json!({}))["error"]["message"], "UNKNOWN_TOOL");
}

#[test]
#[ignore = "needs the Claude CLI"]
fn claude_code_shows_the_model_all_instructions_and_all_tools_while_a_server_lists_no_resources() {
    let world = World::new();
    let texts = talkative_servers(&world);
    let gate = world.write("gate", "");
    world.on_demand("slow", &["offers=all", "hold=resources/list", &format!("until={gate}")], "");
    std::fs::remove_file(gate).unwrap();
    world.ok(&["start", "slow"]);
    let api = MessagesApi::start(&world);
    let config = json!({"mcpServers": {"chatloop": {"command": PROGRAM, "args": ["mcp"]}}}).to_string();
    let mut claude = api.claude(&world);
    claude.args(["-p", r#"tool mcp__chatloop__slow__echo {"text":"hi"}"#, "--output-format", "json"]);
    claude.args(["--allowedTools", "mcp__chatloop", "--mcp-config", &config]);
    assert_eq!(json_from(&mut claude)["result"], "tool said: hi");
    assert_mentions(json!(MessagesApi::requests(&world)), &texts.each_ref().map(String::as_str));
}
