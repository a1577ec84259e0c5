//! What a profile lets through, on every route.

use serde_json::{Value, json};

use crate::harness::http::Gateway;
use crate::harness::{Client, Era, World, assert_has, assert_mentions, text_of};

fn world_with(profile: &str) -> World {
    let world = World::new();
    world.write(
        "a.tools",
        format!(r#"{{"name":"{}_delete_all","inputSchema":{{"type":"object"}}}}"#, "long".repeat(9)),
    );
    for id in ["a", "b"] {
        world.on_demand(id, &["offers=all"], "");
    }
    world.store("profiles/p.toml", profile);
    world
}

fn client(world: &World, era: Era, capabilities: Value) -> Client {
    Client::spawn(world.command(&["mcp", "--profile", "p"])).introduced(era, capabilities)
}

#[test]
fn what_is_denied_is_neither_listed_nor_reached_by_any_route() {
    let world = world_with("allow = ['a__*', 'c__*']\ndeny = ['*__crash', '*_delete_*']\nmax_name = 24");
    world.register("c", &[], "start = 'on-demand'");
    let mut client = client(&world, Era::Handshake, json!({}));
    let tools = client.listed("tools", "name");
    assert!(
        tools.iter().all(|name| name.starts_with("a__") && !name.contains("crash") && !name.contains("long")),
        "{tools:?}"
    );
    assert_eq!(client.listed("prompts", "name"), ["a__greet"]);
    assert!(!client.introduction.to_string().contains("How to use b"));
    assert!(!client.listed("resources", "uri").concat().contains("test://b"));
    assert_eq!(client.listed("resources/templates", "uriTemplate"), ["test://a/items/{n}"]);
    for (method, params) in [
        ("tools/call", json!({"name": "a__crash"})),
        ("tools/call", json!({"name": "b__echo"})),
        ("tools/call", json!({"name": "c__Crash"})),
        ("prompts/get", json!({"name": "b__greet"})),
        ("completion/complete", json!({"ref": {"type": "ref/prompt", "name": "b__greet"}})),
    ] {
        assert_has(&client.request(method, params), json!({"error": {"message": "UNKNOWN_TOOL"}}));
    }
    for method in ["resources/read", "resources/subscribe"] {
        ["test://b/own", "chatloop://b/test://b/own"]
            .iter()
            .for_each(|uri| drop(client.request(method, json!({"uri": uri}))));
    }
    client.assert_echoes("a");
    assert!(
        world.journal("b", "").is_empty()
            && world.journal("c", "").is_empty()
            && world.journal("a", "crash").is_empty()
    );

    let gateway = Gateway::start(&world, &["--profile", "p"]);
    assert_has(
        &gateway.ask("tools/call", json!({"name": "b__echo"})).json(),
        json!({"error": {"message": "UNKNOWN_TOOL"}}),
    );
    gateway.assert_echoes("a");
}

#[test]
fn a_message_that_a_server_could_read_as_another_call_is_refused() {
    let world = world_with("allow = ['a__echo']");
    let mut client = client(&world, Era::Handshake, json!({}));
    let hidden = r#"{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"crash"}}"#;
    for rest in [
        r#""params":{"name":"crash","name":"a__echo"}"#,
        r#""params":{"name":"a__echo","NAME":"crash"}"#,
        r#""params":{"name\u0000":"crash","name":"a__echo"}"#,
        r#""params":{"name":"a__echo"},"Params":{"name":"crash"}"#,
        r#""params":{"name":"a__echo"},"paramſ":{"name":"crash"}"#,
        r#""params":{"name":"crash"},"p\u0061rams":{"name":"a__echo"}"#,
        &format!("\"params\":{{\"name\":\"a__echo\",\"arguments\":\r{hidden}\r}}"),
    ] {
        client.write(format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call",{rest}}}"#));
        assert_has(&client.response(1), json!({"error": {"code": -32600}}));
    }
    assert!(world.journal("a", "").is_empty());
}

#[test]
fn names_are_shortened_to_fit_and_still_work() {
    let world = world_with("max_name = 24");
    let mut client = client(&world, Era::Stateless, json!({}));
    let names = client.listed("tools", "name");
    assert!(names.iter().all(|name| name.len() <= 24));
    let shortened = names.iter().find(|name| name.starts_with("a__long")).unwrap();
    assert!(client.text(shortened, json!({})).ends_with("_delete_all"));
}

#[test]
fn a_call_under_ask_is_delivered_only_after_a_yes() {
    let world = world_with("ask = ['a__*']");
    let (call, can_ask) =
        (json!({"name": "a__echo", "arguments": {"text": "risky"}}), json!({"elicitation": {}}));
    for era in Era::BOTH {
        let mut mute = client(&world, era, json!({}));
        assert_eq!(mute.text("a__echo", json!({})), "DENIED");
        for (method, params) in
            [("prompts/get", json!({"name": "a__greet"})), ("resources/read", json!({"uri": "test://a/own"}))]
        {
            assert_has(&mute.request(method, params), json!({"error": {"message": "DENIED"}}));
        }
        mute.assert_echoes("b");
    }
    assert!(world.journal("a", "").is_empty());

    let (mut old, mut new) =
        (client(&world, Era::Handshake, can_ask.clone()), client(&world, Era::Stateless, can_ask));
    for (action, expected) in [("decline", "DENIED"), ("cancel", "DENIED"), ("accept", "risky")] {
        let id = old.send("tools/call", call.clone());
        let server_request = old.hear("elicitation/create");
        assert_mentions(&server_request["params"]["message"], &["a__echo", "risky"]);
        old.answer(&server_request, json!({"action": action}));
        assert_eq!(text_of(&old.response(id)), expected);

        let mut again = call.clone();
        again["requestState"] = new.result("tools/call", call.clone())["requestState"].take();
        again["inputResponses"] = json!({"0": {"action": action}});
        let mut swapped = again.clone();
        swapped["arguments"]["text"] = "other".into();
        assert_has(&new.request("tools/call", swapped), json!({"error": {"message": "INVALID_ARGUMENT"}}));
        assert_eq!(text_of(&new.request("tools/call", again.clone())), expected);
        assert_has(&new.request("tools/call", again), json!({"error": {"message": "INVALID_ARGUMENT"}}));
    }
    let id = old.send("tools/call", call);
    let server_request = old.hear("elicitation/create");
    world.store("profiles/p.toml", "deny = ['*']");
    old.answer(&server_request, json!({"action": "accept"}));
    assert_eq!(text_of(&old.response(id)), "DENIED");
    assert_eq!(world.journal("a", "tools/call").len(), 2);
}

#[test]
fn a_missing_or_broken_profile_exposes_nothing_and_an_edit_applies_at_once() {
    let world = world_with("\u{feff}allow = [\r\n  'a__*',\r\n]\r\n");
    let missing = world.command(&["mcp", "--profile", "absent"]).output().unwrap();
    assert_eq!((missing.status.code(), missing.stdout.len()), (Some(2), 0));
    assert_mentions(String::from_utf8_lossy(&missing.stderr), &["profiles/absent.toml"]);

    let mut client = client(&world, Era::Handshake, json!({}));
    client.result("resources/subscribe", json!({"uri": "test://a/own"}));
    // Each edit must show in the very next request, while this call is still open.
    let held = client.begin("a__wait", json!({"gate": world.path("open"), "text": "held"}));
    world.await_journal("a", "held", 1);
    for (text, complaint) in [
        ("alow = ['a__*']", "`allow`"),
        ("", "is empty"),
        ("# allow = []", "is empty"),
        ("max_name = 3", "from 16"),
    ] {
        // The file is written in place, as some editors save it.
        world.write("state/profiles/p.toml", text);
        assert!(client.listed("tools", "name").is_empty());
        assert_mentions(client.call("a__echo", json!({})), &["UNKNOWN_TOOL", "p.toml", complaint]);
    }
    assert_mentions(world.exits(1, &["doctor"]), &["profile:p", "from 16"]);
    client.hear("notifications/tools/list_changed");
    world.await_journal("a", "resources/unsubscribe", 1);
    world.store("profiles/p.toml", "allow = ['b__echo']");
    assert_eq!(client.listed("tools", "name"), ["b__echo"]);
    world.write("open", "");
    assert_eq!(text_of(&client.response(held)), "held");
}

#[test]
fn what_an_entry_leaves_out_is_not_called_even_before_it_is_pinned() {
    let world = World::new();
    world.register("t", &[], "start = 'on-demand'\nexcept_tools = ['echo']");
    world.exits(2, &["call", "t__echo"]);
    world.ok(&["pin", "t"]);
    world.exits(2, &["call", "t__echo"]);
    world.ok(&["call", "t__whoami"]);
}
