//! What `tools` says of tokens, and of the tools that have not been called.

use serde_json::json;

use crate::harness::{Client, Era, World, assert_has, assert_mentions, eventually, example};

#[test]
fn tools_tells_what_each_server_costs_and_what_was_never_called() {
    let world = World::new();
    let long = json!({"name": "long", "description": "word ".repeat(800), "inputSchema": {"type": "object"}, "_meta": {"a": "x".repeat(4000)}});
    world.write("large.tools", long.to_string());
    ["large", "small"].iter().for_each(|id| world.on_demand(id, &[], ""));
    let before = world.ok(&["tools"]);
    let costs =
        json!([{"toolId": "large", "toolCount": 11, "calls": 0}, {"toolId": "small", "behindRun": false}]);
    assert_has(&before, json!({"costs": costs, "callsSince": null}));
    let [large, small] = [0, 1].map(|at| before["costs"][at]["estimatedTokens"].as_u64().unwrap());
    assert!((1000..1030).contains(&(large - small)), "{large} and {small}");

    let mut client = world.client_under("[tools.small__echo]\nname = 'parrot'", Era::Handshake);
    ["parrot", "parrot", "small__whoami"].iter().for_each(|name| _ = client.call(name, json!({})));
    client.close();
    let idle = ["mirror", "raw", "wait", "crash", "shout", "ask", "touch", "publish"];
    let after = world.ok(&["tools", "small"]);
    assert_has(&after["costs"], json!([{"calls": 3, "neverCalled": idle}]));
    assert!(after["callsSince"].is_string());
    assert_mentions(
        world.printed(&["tools", "--format", "text"]),
        &["0  all\n", &idle.join(", "), "an estimate"],
    );
}

#[test]
fn a_server_behind_run_is_weighed_by_its_window_with_or_without_a_process() {
    let world = World::new();
    for flags in [&[][..], &[], &["--eager"]] {
        let mut run = world.command(&["run", "--name", "w"]);
        run.args(flags).args(["--", &example("test-server")]);
        let mut client = Client::spawn(run).introduced(Era::Handshake, json!({}));
        assert!(client.lists("echo"));
        assert_has(
            &world.ok(&["tools", "w"])["costs"],
            json!([{"toolId": "w", "behindRun": true, "toolCount": 10}]),
        );
        client.text("echo", json!({}));
        eventually("the call counts", || world.ok(&["tools"])["costs"][0]["calls"] != 0);
        client.close();
    }
    assert_eq!(world.ok(&["tools"])["costs"], json!([]));
}
