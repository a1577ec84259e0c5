use std::collections::HashSet;

use serde_json::json;

use crate::harness::{World, assert_has, assert_mentions, example};

fn tool(name: &str) -> String {
    json!({"name": name, "inputSchema": {"type": "object"}}).to_string()
}

#[test]
fn tools_that_come_in_pages_are_all_listed_and_endless_pages_fail() {
    let (paged, whole) = (World::running(&["pages=yes"]), World::running(&[]));
    assert_eq!(paged.client().listed("tools", "name"), whole.client().listed("tools", "name"));
    paged.register("loop", &["pages=loop"], "");
    assert_mentions(paged.result(5, &["start", "loop"]), &["repeats a cursor"]);
}

#[test]
fn names_are_legal_distinct_stable_and_callable() {
    let (world, id) = (World::new(), "a-twenty-character-i");
    let own =
        ["n".repeat(50), "n".repeat(51), "a.b".into(), "a/b".into(), "a_b".into(), "café \"☕\"".into()];
    world.write(&format!("{id}.tools"), own.each_ref().map(|name| tool(name)).join("\n"));
    world.on_demand(id, &[], "");
    let mut client = world.client();
    let listed = client.listed("tools", "name");
    assert_eq!(listed.iter().collect::<HashSet<_>>().len(), listed.len());
    for (name, own) in listed[listed.len() - own.len()..].iter().zip(&own) {
        assert!(
            name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
            "{name}"
        );
        assert!(name.starts_with("a_twenty_character_i__"));
        assert_eq!(client.text(name, json!({})), *own);
    }
    // Users write these names into their clients' permissions.
    assert!(listed.contains(&"a_twenty_character_i__a_b_be04d343".to_owned()), "{listed:?}");
}

#[test]
fn a_definition_is_listed_byte_for_byte_but_for_its_name() {
    let world = World::new();
    let definition = r#"{"z": 1.10, "name": "NAME", "inputSchema": {"type": "object", "maximum": 18446744073709551617}, "a": "\u00e9"}"#;
    world.write("t.tools", definition.replace("NAME", "odd"));
    world.on_demand("t", &[], "");
    let mut client = world.client();
    client.send("tools/list", json!({}));
    assert_mentions(client.line(), &[&definition.replace("NAME", "t__odd")]);
}

pub const UNSOUND: &str = r##"{"name":"bare"}
{"name":"untyped","description":null,"inputSchema":{"properties":{"any":true},"required":null},"annotations":{"readOnlyHint":"yes"}}
{"name":"dangling","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"a":{"$ref":"#/$defs/A"}}}}
{"name":"array_out","inputSchema":{"type":"object"},"outputSchema":{"type":"array"}}
{"name":"array_in","inputSchema":{"type":"array"}}
{"name":"surrogate","description":"\ud800","inputSchema":{"type":"object"}}
{"name":"bare","description":"again"}
{"description":"nameless"}
7"##;

#[test]
fn unsound_definitions_are_mended_or_withheld_with_the_reason() {
    let world = World::new();
    world.write("t.tools", UNSOUND);
    world.on_demand("t", &[], "");
    let listed = world.client().result("tools/list", json!({}));
    let listed = listed["tools"].as_array().unwrap();
    assert_eq!(
        json!(listed[listed.len() - 4..]),
        json!([
            {"name": "t__bare", "inputSchema": {"type": "object"}},
            {"name": "t__untyped", "inputSchema": {"type": "object", "properties": {"any": {}}}},
            {"name": "t__dangling", "inputSchema": {"type": "object"}},
            {"name": "t__array_out", "inputSchema": {"type": "object"}},
        ])
    );
    assert_mentions(
        &world.ok(&["tools"])["problems"],
        &["array_in", "surrogate", "listed twice", "no `name`"],
    );
}

#[test]
fn a_prefix_may_be_chosen_or_empty_and_a_clash_names_both_servers() {
    let world = World::new();
    world.on_demand("long-name", &[], "prefix = \"x\"");
    world.write("first.tools", tool("only_first"));
    world.on_demand("first", &[], "prefix = \"\"");
    let mut client = world.client();
    client.assert_echoes("x");
    assert_eq!(client.text("echo", json!({"text": "bare"})), "bare");

    let added = world.result(5, &["add", "second", "--prefix", "", "--", &example("test-server")]);
    assert_mentions(added, &["NAME_CLASH", "first and second"]);
    assert!(!world.state.join("registry/second.toml").exists());
    world.on_demand("second", &[], "prefix = \"\"");
    assert_mentions(world.result(5, &["start", "second"]), &["NAME_CLASH", "first and second"]);
    assert_mentions(world.exits(1, &["doctor"]), &["first and second"]);
    assert!(!client.lists("echo") && client.lists("only_first") && client.lists("x__echo"));
    assert_mentions(client.call("echo", json!({})), &["UNKNOWN_TOOL", "first and second"]);
}

#[test]
fn an_on_demand_server_without_a_snapshot_is_pinned_by_its_first_call() {
    let world = World::new();
    world.register("t", &[], "start = \"on-demand\"");
    assert_has(&world.ok(&["call", "t__echo", r#"{"text":"hi"}"#]), json!({"content": [{"text": "hi"}]}));
    assert!(world.client().lists("t__echo"));
}
