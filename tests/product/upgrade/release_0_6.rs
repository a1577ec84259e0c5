//! What release 0.6.0 has added to the stored files, which every later one must open. See released/README.md.

use serde_json::json;

use super::fixture::{assert_fits_schemas, moved, restored};
use crate::harness::outside::shown_after;
use crate::harness::{Client, Era, assert_has, assert_mentions};

#[test]
fn profiles_settings_and_logs_mean_what_they_meant() {
    let world = restored("0.6.0");
    assert_fits_schemas(&world);
    let mut client =
        Client::spawn(world.command(&["mcp", "--profile", "lean"])).introduced(Era::Handshake, json!({}));
    assert_eq!(client.listed("tools", "name"), ["search_tools", "describe_tool", "call_tool", "read_result"]);
    assert_eq!(client.text("search_tools", json!({"query": "greet"})), "hello(): Says hello.");
    assert_eq!(client.text("call_tool", json!({"name": "hello"})), "hello made-up-secret");

    assert_mentions(shown_after(world.on_terminal("$PROGRAM status").spawn().unwrap(), ""), &["ON DEMAND"]);
    assert_mentions(world.printed(&["logs", "--times", "mine"]), &["2027-01-0", "serving"]);
    assert_mentions(world.printed(&["events", "--calls"]), &[r#""tool":"mine""#]);
}

#[test]
fn a_sandbox_and_a_project_keep_their_bounds() {
    let world = restored("0.6.0");
    let shop = world.folder("shop");
    let sandbox = json!({"files": {"write": [shop]}, "hosts": ["example.org"]});
    assert_has(&world.result(0, &["start", "boxed"]), json!({"sandbox": sandbox}));
    for (folder, is_offered) in [(shop, true), (world.path(""), false)] {
        let mut gateway = world.command(&["mcp"]);
        gateway.current_dir(folder);
        assert_eq!(
            Client::spawn(gateway).introduced(Era::Handshake, json!({})).lists("local__greet"),
            is_offered
        );
    }
}

#[test]
fn a_setup_is_undone_exactly() {
    let world = restored("0.6.0");
    world.write(".cursor/mcp.json", moved(&world, &world.read(".cursor/mcp.json")));
    world.ok(&["setup", "--undo", "--yes"]);
    assert_eq!(world.read(".cursor/mcp.json"), world.read("mcp.before.json"));
}
