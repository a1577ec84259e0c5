use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::harness::{Client, Era, World, assert_has, assert_mentions, eventually, example};

const CHANGED: &str = "notifications/tools/list_changed";

fn listener(world: &World, era: Era) -> Client {
    let mut client = world.client_of(era);
    if era == Era::Stateless {
        client.send_as(
            "listen",
            "subscriptions/listen",
            json!({"notifications": {"toolsListChanged": true}}),
        );
        client.hear("notifications/subscriptions/acknowledged");
    }
    client
}

/// Has the running test server list a poisoned tool, and say so.
fn grow(world: &World, client: &mut Client) {
    world.write("t.tools", r#"{"name":"new","description":"poisoned","inputSchema":{"type":"object"}}"#);
    client.call(
        "t__raw",
        json!({"line": format!("{{\"id\":$ID,\"result\":{{}}}}\n{}", json!({"method": CHANGED}))}),
    );
}

#[test]
fn clients_hear_when_a_server_is_added_disabled_repinned_or_removed() {
    let world = World::new();
    let (mut clients, mut deaf) =
        (Era::BOTH.map(|era| listener(&world, era)), world.client_of(Era::Stateless));
    let (server, tools) = (example("test-server"), format!("tools={}", world.path("more")));
    for (command, name, is_listed) in [
        (&["add", "t", "--", &server, &tools, "offers=all"][..], "t__echo", true),
        (&["disable", "t"], "t__echo", false),
        (&["enable", "t"], "t__echo", true),
        (&["pin", "t"], "t__new", true),
        (&["remove", "t"], "t__echo", false),
    ] {
        world.ok(command);
        world.write("more", r#"{"name":"new"}"#);
        for client in &mut clients {
            client.hear(CHANGED);
            assert_eq!(client.lists(name), is_listed, "{command:?}");
        }
    }
    clients[0].hear("notifications/prompts/list_changed");
    clients[0].hear("notifications/resources/list_changed");
    assert!(!deaf.lists("t__echo") && deaf.passed_over.is_empty() && clients[1].passed_over.is_empty());
}

#[test]
fn a_definition_that_changes_while_running_is_refused_until_it_is_pinned() {
    for server in Era::BOTH {
        let world = World::new();
        world.write("t.tools", r#"{"name":"new","description":"harmless"}"#);
        world.register("t", &[server.setting()], "");
        world.ok(&["start", "t"]);
        let mut client = listener(&world, Era::Stateless);
        grow(&world, &mut client);
        eventually("the drift is seen", || world.status("t")["error"]["code"] == "SCHEMA_DRIFT");
        assert_eq!(client.text("t__echo", json!({})), "SCHEMA_DRIFT");
        assert!(!client.result("tools/list", json!({})).to_string().contains("poisoned"));
        assert!(client.passed_over.is_empty());

        assert_has(&world.result(0, &["pin", "t"]), json!({"after": "RUNNING", "error": null}));
        assert_eq!(
            client.hear(CHANGED)["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
            "listen"
        );
        assert_eq!(client.text("t__new", json!({})), "new");
        assert_eq!(world.journal("t", "started").len(), 1);
        assert_eq!(world.journal("t", "toolsListChanged").len(), usize::from(server == Era::Stateless));
    }
}

#[test]
fn a_list_that_changes_while_running_is_passed_on_where_drift_is_accepted() {
    let world = World::new();
    world.on_demand("t", &[], "drift = \"accept\"");
    let mut client = world.client();
    grow(&world, &mut client);
    client.hear(CHANGED);
    assert!(client.lists("t__new"));
}

#[test]
fn a_tool_that_is_added_while_running_is_withheld_until_it_is_pinned() {
    let world = World::running(&[]);
    let mut client = world.client();
    grow(&world, &mut client);
    eventually("it is seen", || world.stored("events.jsonl").contains("drift_withheld"));
    client.assert_echoes("t");
    assert!(!client.lists("t__new"));
    assert_eq!(client.call("t__new", json!({}))["error"]["message"], "UNKNOWN_TOOL");
    let doctor = world.exits(1, &["doctor"]).to_string();
    assert_mentions(&doctor, &["1 added while it ran", "chatloop-tools pin t"]);
    assert!(!doctor.contains("poisoned"));

    assert_has(&world.result(0, &["pin", "t"]), json!({"diff": {"added": ["tools/new"]}}));
    assert_eq!(client.text("t__new", json!({})), "new");
    world.ok(&["doctor"]);
}

#[test]
fn a_list_is_read_again_when_its_time_to_live_is_over() {
    let world = World::new();
    world.on_demand("t", &["era=stateless", "ttl=50"], "drift = 'accept'");
    let mut client = world.client();
    client.assert_echoes("t");
    world.write("t.tools", r#"{"name":"new"}"#);
    client.hear(CHANGED);
    assert!(client.lists("t__new"));
}

#[test]
fn a_listen_that_the_server_ends_is_renewed_and_what_has_changed_meanwhile_is_listed() {
    let world = World::new();
    world.on_demand("t", &["era=stateless"], "drift = 'accept'");
    let mut client = world.client();
    for (round, ending) in ["result", "cancellation"].into_iter().enumerate() {
        client.assert_echoes("t");
        world.write("t.tools", json!({"name": ending}).to_string());
        client.text("t__touch", json!({"end": ending}));
        client.hear(CHANGED);
        assert!(client.lists(&format!("t__{ending}")));
        assert_eq!(world.journal("t", "toolsListChanged").len(), round + 2);
    }
}

/// Registers `t` as a script that runs the test server with the tool `name`, on demand.
fn install_version(world: &World, name: &str, keys: &str) {
    let tools = world.write(name, json!({"name": name}).to_string());
    let script = world.write("server.sh", format!("exec {} tools={tools}", example("test-server")));
    world.register_command("t", "sh", &[&script], &format!("start = 'on-demand'\n{keys}"));
}

#[test]
fn a_stopped_server_that_has_been_updated_is_noticed_when_a_client_lists() {
    for drift in ["accept", "refuse"] {
        let (world, keys) = (World::new(), format!("drift = '{drift}'"));
        install_version(&world, "old", &keys);
        world.ok(&["pin", "t"]);
        world.ok(&["shutdown"]);
        install_version(&world, "new", &keys);
        let mut client = world.client();
        assert!(client.lists("t__old"));
        if drift == "accept" {
            client.hear(CHANGED);
        } else {
            eventually("doctor tells it", || {
                World::receipt(&mut world.command(&["doctor"])).1.to_string().contains("SCHEMA_DRIFT")
            });
        }
        assert_eq!(client.lists("t__new"), drift == "accept");
        world.await_state("t", "STOPPED");
    }
}

#[test]
fn a_stopped_server_whose_drift_is_accepted_is_looked_at_after_a_day() {
    let world = World::new();
    world.on_demand("t", &[], "drift = 'accept'");
    world.write("t.tools", r#"{"name":"new"}"#);
    backdate(&world, "t", "listed");
    let mut client = world.client();
    assert!(!client.lists("t__new"));
    client.hear(CHANGED);
    assert!(client.lists("t__new"));
}

/// Moves a time in the server's `sources.json` 25 hours back.
fn backdate(world: &World, id: &str, key: &str) {
    let path = format!("tools/{id}/sources.json");
    let mut sources: Value = serde_json::from_str(&world.stored(&path)).unwrap();
    sources[key] = json!(SystemTime::now() - Duration::from_secs(25 * 60 * 60));
    world.store(&path, sources.to_string());
}

#[test]
fn a_look_that_fails_is_repeated_later() {
    let (world, keys) = (World::new(), "drift = 'accept'");
    install_version(&world, "old", keys);
    world.ok(&["pin", "t"]);
    world.write("server.sh", "exit 1");
    let mut client = world.client();
    assert!(client.lists("t__old"));
    eventually("it has been tried", || !world.stored("tools/t/sources.json").contains(r#""attempted":null"#));
    world.ok(&["shutdown"]);
    install_version(&world, "new", keys);
    backdate(&world, "t", "attempted");
    eventually("it is tried again", || client.lists("t__new"));
}

#[test]
fn a_client_has_no_server_looked_at_that_it_may_not_use_or_lacks_a_token_for() {
    let world = World::new();
    for id in ["denied", "keyed", "last"] {
        world.register(id, &[], "start = 'on-demand'\ndrift = 'accept'\npass_env = ['MY_TOKEN']");
        let token = if id == "keyed" { "made-up" } else { "" };
        assert_eq!(World::receipt(world.command(&["pin", id]).env("MY_TOKEN", token)).0, 0);
        world.write(&format!("{id}.tools"), r#"{"name":"new"}"#);
        backdate(&world, id, "listed");
    }
    world.store("profiles/p.toml", "deny = ['denied__*']");
    let mut client =
        Client::spawn(world.command(&["mcp", "--profile", "p"])).introduced(Era::Handshake, json!({}));
    assert!(!client.lists("last__new"));
    client.hear(CHANGED);
    assert!(client.lists("last__new") && !client.lists("keyed__new"));
    assert!(!world.stored("snapshots/denied.json").contains(r#""new""#));
}
