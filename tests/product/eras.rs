use serde_json::{Value, json};

use crate::harness::{Client, Era, World, assert_has, assert_mentions, text_of};

#[test]
fn servers_that_exit_on_ignore_or_answer_late_to_the_probe_start_and_are_not_probed_again() {
    let try_with = |settings: &[&str], era: &str| {
        let world = World::running(settings);
        world.client().assert_echoes("t");
        assert_mentions(world.stored("snapshots/t.json"), &[&format!(r#""era": "{era}""#)]);
        assert!(!world.stored("events.jsonl").contains("crashed"));
        world.ok(&["shutdown"]);
        world.write("t.journal", "");
        world.ok(&["start", "t"]);
        let other_era = if era == "stateless" { "\"initialize\"" } else { "server/discover" };
        assert_eq!(
            [world.journal("t", "started").len(), world.journal("t", other_era).len()],
            [1, 0],
            "{settings:?}"
        );
    };
    std::thread::scope(|scope| {
        for probe in ["probe=refuse", "probe=exit", "probe=ignore", "probe=wedge", "probe=late"] {
            scope.spawn(move || try_with(&[probe], "handshake"));
        }
        scope.spawn(|| try_with(&["era=stateless"], "stateless"));
        scope.spawn(|| try_with(&["era=stateless", "probe=late"], "stateless"));
    });
}

#[test]
fn a_server_that_changes_its_era_still_starts() {
    let world = World::running(&[]);
    let mut client = world.client();
    for era in [Era::Stateless, Era::Handshake] {
        world.register("t", &[era.setting()], "");
        world.ok(&["restart", "t"]);
        client.assert_echoes("t");
    }
}

#[test]
fn a_stateless_client_gets_result_types_and_cache_hints() {
    let world = World::running(&["offers=all"]);
    let mut client = world.client_of(Era::Stateless);
    let cacheable = json!({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"});
    assert_has(&client.introduction, cacheable.clone());
    assert_eq!(client.introduction["supportedVersions"][0], "2026-07-28");
    assert_eq!(client.introduction["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "chatloop-tools");
    for method in
        ["tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"]
    {
        assert_has(&client.result(method, json!({"uri": "test://common"})), cacheable.clone());
    }
    for result in ["{}", "{ }", r#"{"content":[]}"#, r#"{"resultType":"complete"}"#] {
        client.begin("t__raw", json!({"line": format!(r#"{{"id":$ID,"result":{result}}}"#)}));
        let line = client.line();
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["result"]["resultType"], "complete");
        assert_eq!(line.matches("resultType").count(), 1);
    }
    world.ok(&["stop"]);
    assert_has(
        &client.call("t__echo", json!({}))["result"],
        json!({"resultType": "complete", "isError": true}),
    );
}

#[test]
fn a_stateless_request_that_breaks_the_rules_gets_the_specified_error() {
    let world = World::new();
    let mut client = Client::spawn(world.command(&["mcp"]));
    let (version, capabilities) =
        ("io.modelcontextprotocol/protocolVersion", "io.modelcontextprotocol/clientCapabilities");
    let unsupported =
        client.request("tools/list", json!({"_meta": {version: "2099-01-01", capabilities: {}}}));
    assert_has(&unsupported["error"], json!({"code": -32022, "data": {"requested": "2099-01-01"}}));
    assert_eq!(unsupported["error"]["data"]["supported"][0], "2026-07-28");
    for meta in [json!({}), json!({version: "2026-07-28"}), json!({capabilities: {}})] {
        assert_eq!(client.request("server/discover", json!({"_meta": meta}))["error"]["code"], -32602);
    }
    let mut client = client.introduced(Era::Stateless, json!({}));
    for removed in ["ping", "initialize", "logging/setLevel", "resources/subscribe", "tasks/result"] {
        assert_eq!(client.request(removed, json!({}))["error"]["code"], -32601);
    }
}

#[test]
fn each_server_hears_of_its_client_in_its_own_era_and_of_no_extension_that_is_not_routed() {
    let capabilities = json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}, "io.modelcontextprotocol/ui": {}}});
    for (client, server) in Era::PAIRS {
        let world = World::running(&[server.setting()]);
        let mut client = world.client_with(client, capabilities.clone());
        let result =
            client.result("tools/call", json!({"name": "t__mirror", "_meta": {"traceparent": "00-1"}}));
        let meta = &result["seen"]["params"]["_meta"];
        if server == Era::Handshake {
            assert_eq!(*meta, json!({"traceparent": "00-1", "progressToken": result["seen"]["id"]}));
            continue;
        }
        assert_has(
            meta,
            json!({"traceparent": "00-1", "io.modelcontextprotocol/clientInfo": {"name": "test"}}),
        );
        assert_eq!(
            meta["io.modelcontextprotocol/clientCapabilities"],
            json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/ui": {}}})
        );
    }
}

#[test]
fn what_one_era_cannot_say_is_said_in_the_others_way() {
    let world = World::running(&[]);
    world.on_demand("new", &["era=stateless"], "");
    let raw = |outcome: &str| json!({"line": format!(r#"{{"jsonrpc":"2.0","id":$ID,{outcome}}}"#)});
    let list = raw(r#""result":{"resultType":"complete","content":[],"structuredContent": [1]}"#);
    assert_eq!(
        world.client().call("new__raw", list.clone())["result"]["structuredContent"],
        json!({"result": [1]})
    );
    let mut client = world.client_of(Era::Stateless);
    assert_eq!(client.call("new__raw", list)["result"]["structuredContent"], json!([1]));

    let signed = |more: &str| {
        raw(&format!(
            r#""result":{{"content":[],"ttlMs":0,"_meta":{{"io.modelcontextprotocol/serverInfo":{{}}{more}}},"cacheScope":"private","resultType":"complete"}}"#
        ))
    };
    assert_eq!(world.client().call("new__raw", signed(""))["result"], json!({"content": []}));
    assert_eq!(
        world.client().call("new__raw", signed(r#","own":1"#))["result"],
        json!({"content": [], "_meta": {"own": 1}})
    );

    let visit = r#""error":{"code":-32042,"message":"Sign in","data":{"elicitations":[{"url":"https://example.com/in"}]}}"#;
    let response = client.call("t__raw", raw(visit));
    assert_eq!(text_of(&response), "DENIED");
    assert_mentions(response, &["Sign in", "https://example.com/in"]);
}

#[test]
fn a_batch_is_answered_as_one_in_the_revision_that_has_them() {
    let world = World::running(&[]);
    let mut client = Client::spawn(world.command(&["mcp"]));
    client.result("initialize", json!({"protocolVersion": "2025-03-26"}));
    let call = |id: u8, name: &str| json!({"id": id, "method": "tools/call", "params": {"name": name, "arguments": {"text": "hi", "gate": "never"}}});
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 3}});
    client.write(
        json!([{"id": 1, "method": "ping"}, 5, call(2, "t__echo"), call(3, "t__wait"), cancel]).to_string(),
    );
    assert_has(
        &client.receive(Value::is_array),
        json!([{"id": 1, "result": {}}, {"id": null, "error": {"code": -32600}},
        {"id": 2, "result": {"content": [{"text": "hi"}]}}]),
    );
    client.write("[]");
    assert_eq!(client.response(Value::Null)["error"]["code"], -32600);
}

#[test]
fn logs_reach_only_the_client_whose_call_made_them_at_the_level_that_it_asked_for() {
    let log = |level: &str| json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": level, "data": level}});
    let arguments =
        json!({"line": format!("{}\n{}\n{{\"id\":$ID,\"result\":{{}}}}", log("info"), log("error"))});
    for (era, server) in Era::PAIRS {
        let world = World::running(&[server.setting(), "offers=all"]);
        let (mut client, mut bystander) = (world.client_of(era), world.client());
        bystander.assert_echoes("t");
        let mut params = json!({"name": "t__raw", "arguments": arguments});
        client.request("tools/call", params.clone());
        assert_eq!(client.passed_over.drain(..).count(), if era == Era::Stateless { 0 } else { 2 });
        match era {
            Era::Handshake => drop(client.result("logging/setLevel", json!({"level": "warning"}))),
            Era::Stateless => params["_meta"] = json!({"io.modelcontextprotocol/logLevel": "warning"}),
        }
        client.request("tools/call", params);
        bystander.assert_echoes("t");
        assert_eq!((client.passed_over.clone(), bystander.passed_over.len()), ([log("error")].into(), 0));
        assert_eq!(world.journal("t", "logging/setLevel").len(), usize::from(server == Era::Handshake));
    }
}
