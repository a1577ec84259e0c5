//! MCP Apps behind the merged gateway: what a host is told, and what a view can call.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{Client, Era, World, assert_mentions};

fn host(world: &World, era: Era, args: &[&str]) -> Client {
    let capabilities =
        json!({"extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}});
    Client::spawn(world.command(&[&["mcp"], args].concat())).introduced(era, capabilities)
}

/// Registers a server that has no tools but `show`, `refresh` and `reset`, and lists them only to a host of Apps.
fn add_app(world: &World, id: &str, era: Era) {
    let tool = |name, ui| json!({"name": name, "description": "a panel", "_meta": {"ui": ui}}).to_string();
    let tools = [
        tool("show", json!({"resourceUri": "ui://panel"})),
        tool("refresh", json!({"visibility": ["app"]})),
        tool("reset", json!({"visibility": ["model"]})),
    ];
    let views = format!("views={}", world.write("views", tools.join("\n")));
    world.on_demand(id, &["offers=all", era.setting(), &views], "only_tools = ['show', 'refresh', 'reset']");
}

/// The visibility of each listed tool, by name.
fn visibilities(client: &mut Client) -> Value {
    let tools = client.result("tools/list", json!({}))["tools"].take();
    let pair =
        |tool: &Value| (tool["name"].as_str().unwrap().to_owned(), tool["_meta"]["ui"]["visibility"].clone());
    json!(BTreeMap::from_iter(tools.as_array().unwrap().iter().map(pair)))
}

#[test]
fn a_view_calls_its_servers_tools_by_their_own_names_and_no_other_servers() {
    for (client_era, server_era) in Era::PAIRS {
        let world = World::new();
        add_app(&world, "a", server_era);
        world.on_demand("plain", &[], "only_tools = ['echo']");
        let mut client = host(&world, client_era, &[]);
        let expected = json!({"a__show": null, "show": ["app"], "a__refresh": ["app"], "refresh": ["app"],
            "a__reset": ["model"], "plain__echo": ["model"]});
        assert_eq!(visibilities(&mut client), expected);
        assert_eq!(client.text("refresh", json!({})), "refresh");
        for name in ["reset", "echo"] {
            assert_eq!(client.call(name, json!({}))["error"]["message"], "UNKNOWN_TOOL");
        }
        let without_apps = visibilities(&mut world.client_of(client_era));
        assert_eq!(without_apps, json!({"a__show": null, "a__reset": ["model"], "plain__echo": null}));
        let alone = visibilities(&mut host(&world, client_era, &["--only", "a"]));
        assert_eq!(alone, json!({"show": null, "refresh": ["app"], "reset": ["model"]}));
    }
}

#[test]
fn under_search_a_tool_with_a_view_stays_listed_and_the_model_finds_no_tool_of_views() {
    let world = World::new();
    add_app(&world, "a", Era::Handshake);
    world.store("profiles/p.toml", "search = true");
    let mut client = host(&world, Era::Handshake, &["--profile", "p"]);
    let expected = json!({"search_tools": ["model"], "call_tool": ["model"], "a__show": null, "show": ["app"],
        "a__refresh": ["app"], "refresh": ["app"]});
    assert_eq!(visibilities(&mut client), expected);
    let found = client.text("search_tools", json!({"query": "panel refresh"}));
    assert!(found.contains("a__reset") && !found.contains("refresh"), "{found}");
    for name in ["a__refresh", "refresh", "show"] {
        assert_eq!(client.text("call_tool", json!({"name": name})), "UNKNOWN_TOOL");
    }
    assert_eq!(client.text("refresh", json!({})), "refresh");
}

#[test]
fn the_rules_of_a_profile_hold_for_a_view_too() {
    let world = World::new();
    add_app(&world, "a", Era::Handshake);
    world.store("profiles/p.toml", "deny = ['a__refresh']\nask = ['a__show']");
    let mut client = host(&world, Era::Handshake, &["--profile", "p"]);
    assert!(!client.lists("refresh"));
    assert_eq!(client.call("refresh", json!({}))["error"]["message"], "UNKNOWN_TOOL");
    assert_eq!(client.text("show", json!({})), "DENIED");
}

#[test]
fn a_name_that_the_views_of_two_servers_call_reaches_neither_and_the_fix_is_told() {
    let world = World::new();
    ["a", "b"].into_iter().for_each(|id| add_app(&world, id, Era::Handshake));
    let mut client = host(&world, Era::Handshake, &[]);
    assert!(!client.lists("refresh"));
    assert_mentions(
        client.call("refresh", json!({})),
        &["UNKNOWN_TOOL", "the views of a and of b", "--only"],
    );
    assert_mentions(world.ok(&["doctor"]), &["chatloop-tools mcp --only a", "chatloop-tools mcp --only b"]);
}
