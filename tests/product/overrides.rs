//! A profile's new names and descriptions, and `read_only`.

use serde_json::json;

use crate::harness::{Client, Era, World, assert_has, assert_mentions};

fn world() -> World {
    let world = World::new();
    let tool = |name, hint| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": hint}});
    world.write("t.tools", format!("{}\n{}", tool("look", true), tool("alter", false)));
    world.on_demand("t", &["offers=all"], "");
    world
}

#[test]
fn a_tool_is_listed_found_and_called_by_its_new_name_only() {
    let (world, profile) = (world(), "[tools.t__echo]\nname = 'parrot'\ndescription = 'Repeats \"words\".'");
    for era in Era::BOTH {
        let mut client = world.client_under(profile, era);
        let tools = client.result("tools/list", json!({}));
        assert_has(&tools["tools"][0], json!({"name": "parrot", "description": "Repeats \"words\"."}));
        assert_eq!(client.text("parrot", json!({"text": "hi"})), "hi");
        assert_eq!(client.call("t__echo", json!({}))["error"]["message"], "UNKNOWN_TOOL");
    }
    let alone = Client::spawn(world.command(&["mcp", "--profile", "p", "--only", "t"]));
    assert_eq!(
        alone.introduced(Era::Handshake, json!({})).listed("tools", "name")[..2],
        ["parrot", "mirror"]
    );
    let mut client = world.client_under(&format!("search = true\n{profile}"), Era::Handshake);
    for query in ["a parrot", "repeat", "echo"] {
        assert_mentions(client.text("search_tools", json!({"query": query})), &[r#""name":"parrot""#]);
    }
    assert_eq!(world.journal("t", r#""name":"echo""#).len(), 2);
}

#[test]
fn no_new_name_escapes_a_rule() {
    let world = world();
    for (rule, outcome) in [
        ("deny = ['t__alter']", "UNKNOWN_TOOL"),
        ("deny = ['safe_*']", "UNKNOWN_TOOL"),
        ("allow = ['safe_*']", "UNKNOWN_TOOL"),
        ("allow = ['safe_one']\ndeny = ['*alter']", "UNKNOWN_TOOL"),
        ("read_only = true", "UNKNOWN_TOOL"),
        ("ask = ['t__alter']", "DENIED"),
        ("ask = ['safe_one']", "DENIED"),
        ("allow = ['t__alter']", "alter"),
        ("allow = ['safe_one']", "alter"),
    ] {
        let profile = format!("search = true\n{rule}\n[tools.t__alter]\nname = 'safe_one'");
        let mut client = world.client_under(&profile, Era::Handshake);
        assert_eq!(client.text("call_tool", json!({"name": "safe_one"})), outcome, "{rule}");
    }
    assert_eq!(world.journal("t", "tools/call").len(), 2);
}

#[test]
fn read_only_offers_no_tool_that_lacks_the_hint() {
    let world = world();
    world.register("unpinned", &[], "start = 'on-demand'");
    let mut client = world.client_under("read_only = true", Era::Handshake);
    assert_eq!(
        [client.listed("tools", "name"), client.listed("prompts", "name")],
        [["t__look"], ["t__greet"]]
    );
    for name in ["t__alter", "t__echo", "unpinned__echo"] {
        assert_eq!(client.call(name, json!({}))["error"]["message"], "UNKNOWN_TOOL");
    }
    client.write(r#"{"id":1,"method":"tools/call","params":{"name":"alter","name":"t__look"}}"#);
    assert!(client.response(1)["error"].is_object());
    assert_eq!(client.text("t__look", json!({})), "look");
    assert_eq!(world.journal("t", "tools/call").len(), 1);
}

#[test]
fn doctor_names_a_table_that_cannot_have_its_effect() {
    let world = world();
    for (profile, cause) in [
        ("[tools.t__ecko]\nname = 'x'", "`[tools.t__ecko]` names no tool"),
        ("[tools.t__echo]\nname = 'two words'", "line 2: a tool's name is up to 64 letters"),
        ("[tools.t__echo]\nname = 'call_tool'", "the gateway's own"),
        ("[tools.t__echo]\ndescripton = 'x'", "Did you mean `description`?"),
        ("[tools.t__echo]\nname = 't__look'", "Choose another `name`"),
    ] {
        world.store("profiles/p.toml", profile);
        assert_mentions(&world.exits(1, &["doctor"])["checks"], &[cause]);
    }
    assert!(!world.client_under("[tools.t__echo]\nname = 't__look'", Era::Handshake).lists("t__look"));
}
