use serde_json::{Value, json};

use crate::harness::{Client, Era, World, assert_has, assert_mentions, eventually};

/// Two servers, `a` and `b`, one of each era, that claim some of the same URIs.
fn two_servers() -> World {
    let world = World::new();
    let interface = json!({"name": "show", "inputSchema": {"type": "object"}, "_meta": {"ui": {"resourceUri": "ui://panel"}}});
    world.write("a.tools", interface.to_string());
    world.on_demand("a", &["offers=all"], "");
    world.on_demand("b", &["offers=all", "era=stateless"], "");
    world
}

/// Which server answers for `uri`.
#[track_caller]
fn reader_of(client: &mut Client, uri: &Value) -> String {
    let mut result = client.result("resources/read", json!({"uri": uri}));
    assert_eq!(result["contents"][0]["uri"], *uri);
    serde_json::from_value(result["contents"][0]["text"].take()).unwrap()
}

#[test]
fn prompts_resources_and_instructions_are_merged_from_snapshots_and_routed() {
    for era in Era::BOTH {
        let world = two_servers();
        let mut client = world.client_of(era);
        assert_mentions(&client.introduction["instructions"], &["How to use a.", "How to use b.", "`b__`"]);
        assert_eq!(client.listed("prompts", "name"), ["a__greet", "b__greet"]);
        assert_eq!(
            client.listed("resources/templates", "uriTemplate"),
            ["test://a/items/{n}", "test://b/items/{n}"]
        );
        let uris = client.listed("resources", "uri");
        assert_eq!(uris[..3], ["chatloop://a/test://common", "test://a/own", "ui://chatloop/a/ui://panel"]);
        assert_eq!(world.journal("a", "started").len(), 0);

        assert_eq!(uris.iter().map(|uri| reader_of(&mut client, &json!(uri))).collect::<String>(), "aaabbb");
        assert_eq!(reader_of(&mut client, &json!("test://b/items/7")), "b");
        assert_mentions(
            client.result("prompts/get", json!({"name": "b__greet", "arguments": {"who": "you"}})),
            &["b greets you"],
        );
        for (reference, seen) in [
            (json!({"type": "ref/prompt", "name": "a__greet"}), "greet"),
            (json!({"type": "ref/resource", "uri": "test://b/items/{n}"}), "test://b/items/{n}"),
        ] {
            assert_eq!(
                client.result("completion/complete", json!({"ref": reference}))["completion"]["values"][0],
                seen
            );
        }
        let not_found = if era == Era::Stateless { -32602 } else { -32002 };
        for uri in ["test://nobodys", "test://common", "test://a/items/missing"] {
            assert_eq!(
                client.request("resources/read", json!({"uri": uri}))["error"]["code"],
                not_found,
                "{uri}"
            );
        }
    }
}

#[test]
fn links_in_results_and_interfaces_in_definitions_stay_readable() {
    let world = two_servers();
    let mut client = world.client();
    let tools = client.result("tools/list", json!({}));
    let show = tools["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "a__show").unwrap();
    assert_eq!(reader_of(&mut client, &show["_meta"]["ui"]["resourceUri"]), "a");
    for server in ["a", "b"] {
        let link = |uri| json!({"type": "resource_link", "uri": uri, "name": "x"});
        let content = json!([link("test://common"), link("made://up"), link("test://a/items/1")]);
        let result = json!({"content": content, "_meta": {"ui/resourceUri": "ui://panel"}});
        let response = client
            .call(&format!("{server}__raw"), json!({"line": format!(r#"{{"id":$ID,"result":{result}}}"#)}));
        let (links, meta) = (response["result"]["content"].as_array().unwrap(), &response["result"]["_meta"]);
        for uri in links.iter().map(|link| &link["uri"]).chain([&meta["ui/resourceUri"]]) {
            assert_eq!(reader_of(&mut client, uri), server, "{uri}");
        }
        assert_eq!(links[1]["uri"] == "made://up", server == "a", "only a contested URI changes");
    }
}

#[test]
fn a_running_servers_new_resources_are_listed_and_are_no_drift() {
    let world = two_servers();
    let mut client = world.client();
    client.text("a__publish", json!({"uri": "new://one"}));
    eventually("it is listed", || client.listed("resources", "uri").contains(&"new://one".to_owned()));
    assert_eq!(reader_of(&mut client, &json!("new://one")), "a");
    assert_eq!(world.result(0, &["diff", "a"])["outcome"], "UNCHANGED");
}

#[test]
fn a_list_does_not_wait_for_a_server_and_what_comes_later_is_announced() {
    for share in ["all", "project"] {
        let world = World::new();
        let until = format!("until={}", world.write("gate", ""));
        world.on_demand("t", &["offers=all", "hold=resources/list", &until], &format!("share = '{share}'"));
        std::fs::remove_file(world.path("gate")).unwrap();
        let mut client = world.client();
        client.text("t__publish", json!({"uri": "new://one"}));
        assert_eq!(client.listed("resources", "uri"), ["test://common", "test://t/own", "ui://panel"]);

        world.write("gate", "");
        client.hear("notifications/resources/list_changed");
        assert!(client.listed("resources", "uri").contains(&"new://one".to_owned()));
    }
}

#[test]
fn a_subscription_that_a_stateless_server_ends_is_renewed() {
    let world = two_servers();
    let mut client = subscriber(&world, Era::Handshake, "test://b/own");
    for ending in ["result", "cancellation"] {
        client.text("b__touch", json!({"end": ending}));
        eventually("it is renewed", || client.text("b__touch", json!({})) == "test://b/own");
        client.hear("notifications/resources/updated");
    }
}

fn subscriber(world: &World, era: Era, uri: &str) -> Client {
    let mut client = world.client_of(era);
    if era == Era::Handshake {
        client.result("resources/subscribe", json!({"uri": uri}));
    } else {
        client.send_as(
            "listen",
            "subscriptions/listen",
            json!({"notifications": {"resourceSubscriptions": [uri, "no://such"]}}),
        );
        let acknowledged = client.hear("notifications/subscriptions/acknowledged");
        assert_eq!(
            acknowledged["params"],
            json!({"notifications": {"resourceSubscriptions": [uri]},
            "_meta": {"io.modelcontextprotocol/subscriptionId": "listen"}})
        );
    }
    client
}

#[test]
fn subscriptions_are_counted_and_renewed_after_any_restart() {
    for id in ["a", "b"] {
        let (world, touch, uri) =
            (two_servers(), format!("{id}__touch"), format!("chatloop://{id}/test://common"));
        let [mut old, mut new] = Era::BOTH.map(|era| subscriber(&world, era, &uri));
        let mut toucher = world.client();
        assert_eq!(world.journal(id, "test://common").len(), 1);
        assert_eq!(toucher.text(&touch, json!({})), "test://common");
        assert_eq!(old.hear("notifications/resources/updated")["params"], json!({"uri": uri, "_meta": {}}));
        assert_has(
            &new.hear("notifications/resources/updated")["params"],
            json!({"uri": uri, "_meta": {"io.modelcontextprotocol/subscriptionId": "listen"}}),
        );

        new.notify("cancelled", json!({"requestId": "listen"}));
        new.assert_echoes(id);
        assert_eq!(toucher.text(&touch, json!({})), "test://common");
        old.hear("notifications/resources/updated");
        for restart in [&["restart", id][..], &["shutdown"]] {
            world.ok(restart);
            eventually("it is renewed", || toucher.text(&touch, json!({})) == "test://common");
            old.hear("notifications/resources/updated");
        }
        old.result("resources/unsubscribe", json!({"uri": uri}));
        eventually("it has ended", || toucher.text(&touch, json!({})).is_empty());
        assert!(toucher.passed_over.is_empty() && new.passed_over.is_empty());
    }
}

#[test]
fn a_prompt_or_subscription_of_a_stopped_server_fails_with_the_code_and_the_fix() {
    let world = World::running(&["offers=all"]);
    world.ok(&["stop", "t"]);
    for method in ["prompts/get", "resources/read", "resources/subscribe"] {
        let response = world.client().request(method, json!({"name": "t__greet", "uri": "test://common"}));
        assert_has(
            &response["error"],
            json!({"message": "TOOL_UNAVAILABLE", "data": {"hint": "Run `chatloop-tools start t`."}}),
        );
    }
}
