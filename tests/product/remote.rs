//! Remote entries, against another installation and against a stand-in that fails.

use serde_json::{Value, json};

use crate::harness::http::{Gateway, free_port};
use crate::harness::stand_in::{StandIn, json_response, plain_server, response};
use crate::harness::{Era, World, assert_has, assert_mentions, text_of};

#[test]
fn another_installation_is_an_entry_that_loses_nothing_and_outlives_a_restart() {
    let (near, far, port) = (World::new(), World::running(&[]), free_port().to_string());
    let gateway = Gateway::start_on(&far, &port, &[]);
    let header = format!("Authorization: Bearer ${{file:{}}}", gateway.token_file.as_ref().unwrap());
    assert_has(
        &near.result(0, &["add", "far", "--url", &gateway.url, "--header", &header]),
        json!({"outcome": "ADDED"}),
    );
    assert_has(&near.result(0, &["start", "far"]), json!({"after": "RUNNING", "evidence": "MCP_TOOLS_LIST"}));

    let mut client = near.client_with(Era::Handshake, json!({"elicitation": {}}));
    let arguments = r#"{"z":9007199254740993,"a":1.10,"e":1e400}"#;
    client.write(format!(
        r#"{{"id":1,"method":"tools/call","params":{{"name":"far__t__mirror","arguments":{arguments}}}}}"#
    ));
    assert_mentions(client.line(), &[arguments, r#""extra": 1.10"#]);

    let call =
        client.begin("far__t__ask", json!({"method": "elicitation/create", "params": {"message": "?"}}));
    let server_request = client.hear("elicitation/create");
    client.answer(&server_request, json!({"action": "decline"}));
    assert_mentions(text_of(&client.response(call)), &["decline"]);

    let wait = json!({"name": "far__t__wait", "arguments": {"gate": far.path("never")}, "_meta": {"progressToken": "p"}});
    let cancelled = client.send("tools/call", wait.clone());
    client.hear("notifications/progress");
    client.notify("cancelled", json!({"requestId": cancelled}));
    far.await_journal("t", "notifications/cancelled", 1);

    let cut_off = client.send("tools/call", wait);
    client.hear("notifications/progress");
    drop(gateway);
    assert_eq!(text_of(&client.response(cut_off)), "UNKNOWN_RESULT");
    assert_eq!(client.text("far__t__echo", json!({})), "TOOL_UNAVAILABLE");
    let _gateway = Gateway::start_on(&far, &port, &[]);
    client.assert_echoes("far__t");
    assert_eq!(far.journal("t", "never").len(), 2);
}

/// Answers a call with the response in its arguments, in which `$ID` is the call's id.
fn obedient() -> StandIn {
    StandIn::start(|_, body| {
        let request: Value = serde_json::from_str(body).unwrap_or_default();
        let wanted = request["params"]["arguments"]["answer"].as_str();
        wanted.map_or_else(|| plain_server(body), |answer| answer.replace("$ID", &request["id"].to_string()))
    })
}

#[test]
fn each_way_of_failing_says_whether_the_call_arrived_and_none_sends_it_twice() {
    let (world, server, elsewhere) = (World::new(), obedient(), obedient());
    let url = format!("{}/secret-path?key=secret-key", server.origin);
    world.ok(&["add", "r", "--on-demand", "--url", &url, "--header", "Authorization: Bearer secret-token"]);
    let mut client = world.client();
    let events = "content-type: text/event-stream\r\n";
    let failures = [
        (response(200, "content-type: text/html\r\n", "<html>"), "UNKNOWN_RESULT", "text/html"),
        (json_response(200, "{"), "UNKNOWN_RESULT", "other than the reply"),
        (response(200, events, "data: {\"id\":$ID,\"res"), "UNKNOWN_RESULT", "ended its stream"),
        (String::new(), "UNKNOWN_RESULT", "broke the connection"),
        (response(502, "", "<html>"), "UNKNOWN_RESULT", "502"),
        (response(303, "location: /done\r\n", ""), "UNKNOWN_RESULT", "303"),
        (response(200, events, "data: {\"id\":$ID,\"result\":NaN}\n\n"), "UNKNOWN_RESULT", "not JSON"),
        (response(429, "retry-after: 7\r\n", ""), "TOOL_UNAVAILABLE", "Retry-After: 7"),
        (response(401, "", ""), "TOOL_UNAVAILABLE", "chatloop-tools login r"),
        (
            response(307, &format!("location: {}/x\r\n", elsewhere.origin), ""),
            "TOOL_UNAVAILABLE",
            &elsewhere.origin,
        ),
    ];
    for (answer, code, why) in &failures {
        let reply = client.call("r__do", json!({"answer": answer}));
        assert_has(&reply["result"], json!({"isError": true, "content": [{"text": code}, {}]}));
        assert_mentions(&reply, &[why]);
        assert!(!reply.to_string().contains("secret"), "{reply}");
        assert_eq!(client.text("r__do", json!({})), "done");
    }
    assert_eq!((server.requests("answer").len(), elsewhere.requests("")), (failures.len(), vec![]));
    let own_error = json_response(500, r#"{"id":$ID,"error":{"code":7,"message":"mine"}}"#);
    assert_has(&client.call("r__do", json!({"answer": own_error})), json!({"error": {"code": 7}}));
    for status in [400, 404] {
        let like_a_lost_session =
            json_response(status, r#"{"id":$ID,"error":{"code":8,"message":"booked, but no session"}}"#);
        assert_has(
            &client.call("r__do", json!({"answer": like_a_lost_session})),
            json!({"error": {"code": 8}}),
        );
    }
    assert_eq!(server.requests("booked").len(), 2);
    assert!(!(world.stored("tools/r/tool.log") + &world.stored("events.jsonl")).contains("secret"));
}

#[test]
fn an_address_with_no_server_behind_it_is_not_added() {
    let (world, page) =
        (World::new(), StandIn::start(|_, _| response(200, "content-type: text/html\r\n", "<html>")));
    let (missing, closed) =
        (StandIn::start(|_, _| response(404, "", "")), format!("http://127.0.0.1:{}", free_port()));
    for (url, why) in [
        (&page.origin, "text/html"),
        (&missing.origin, "404"),
        (&closed, "cannot be reached"),
        (&"ftp://a".into(), "https://"),
    ] {
        assert_mentions(&world.result(5, &["add", "r", "--url", url])["error"], &[why]);
        assert!(!world.state.join("registry/r.toml").exists());
    }
}

#[test]
fn the_proxy_of_the_environment_is_used() {
    let (world, proxy) = (World::new(), obedient());
    let mut add = world.command(&["add", "r", "--url", "http://remote.invalid/mcp"]);
    assert_eq!(World::receipt(add.env("HTTP_PROXY", &proxy.origin)).0, 0);
    assert!(!proxy.requests("POST http://remote.invalid/mcp").is_empty());
}
