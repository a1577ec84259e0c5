use serde_json::{Value, json};

use crate::harness::{Client, Era, World, assert_has, assert_mentions, text_of};

fn able_client(world: &World, era: Era) -> Client {
    world.client_with(era, json!({"elicitation": {}, "sampling": {}, "roots": {}}))
}

fn asking(method: &str) -> Value {
    json!({"name": "t__ask", "arguments": {"method": method, "params": {"message": "Sure?"}}})
}

/// The request that answers every server request of an `input_required` result with `answer`.
fn answering(first: &Value, result: &Value, answer: &Value) -> Value {
    let mut retry = first.clone();
    retry["requestState"] = result["requestState"].clone();
    result["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .for_each(|key| retry["inputResponses"][key] = answer.clone());
    retry
}

#[test]
fn a_server_request_reaches_its_caller_in_that_clients_era_and_the_call_runs_once() {
    for (era, server) in Era::PAIRS {
        let world = World::running(&[server.setting()]);
        let (mut client, mut bystander) = (able_client(&world, era), able_client(&world, Era::Handshake));
        bystander.assert_echoes("t");
        for method in ["elicitation/create", "sampling/createMessage", "roots/list"] {
            let (first, answer) = (asking(method), json!({"for": method}));
            let mut id = client.send("tools/call", first.clone());
            let server_request = if era == Era::Handshake {
                let server_request = client.hear(method);
                client.answer(&server_request, answer.clone());
                server_request
            } else {
                let result = client.response(id)["result"].take();
                assert_eq!(result["resultType"], "input_required");
                id = client.send("tools/call", answering(&first, &result, &answer));
                result["inputRequests"].as_object().unwrap().values().next().unwrap().clone()
            };
            assert_has(&server_request, json!({"method": method, "params": {"message": "Sure?"}}));
            assert_eq!(text_of(&client.response(id)), json!({"result": answer}).to_string());
        }
        bystander.assert_echoes("t");
        assert!(bystander.passed_over.is_empty());
        // A stateless server asks by ending a round, and expects the next.
        assert_eq!(world.journal("t", "\"ask\"").len(), if server == Era::Stateless { 6 } else { 3 });
    }
}

#[test]
fn a_server_request_whose_owner_is_unclear_is_refused_with_the_remedy() {
    let world = World::running(&[]);
    let (mut one, mut two) = (able_client(&world, Era::Handshake), able_client(&world, Era::Handshake));
    two.begin("t__wait", json!({"gate": "never"}));
    world.await_journal("t", "never", 1);
    assert_mentions(
        text_of(&one.request("tools/call", asking("elicitation/create"))),
        &["error", r#"share = \"client\""#],
    );
    two.assert_echoes("t");
    assert!(one.passed_over.is_empty() && two.passed_over.is_empty());
}

#[test]
fn the_server_request_of_a_cancelled_call_does_not_go_to_another_client() {
    let world = World::running(&[]);
    let (mut quitter, mut other) = (able_client(&world, Era::Handshake), able_client(&world, Era::Handshake));
    let call = quitter.begin("t__ask", json!({"method": "elicitation/create", "gate": world.path("gate")}));
    other.begin("t__wait", json!({"gate": "never"}));
    world.await_journal("t", "gate", 2);
    quitter.notify("cancelled", json!({"requestId": call}));
    world.await_journal("t", "cancelled", 1);
    world.write("gate", "");
    world.await_journal("t", "cannot tell which client", 1);
}

#[test]
fn a_client_without_the_capability_is_not_asked_and_nothing_hangs() {
    for (era, server) in &Era::PAIRS[..3] {
        let world = World::running(&[server.setting()]);
        let mut client = world.client_of(*era);
        assert_mentions(client.result("tools/call", asking("sampling/createMessage")), &["does not support"]);
        assert!(client.passed_over.is_empty());
    }
}

#[test]
fn a_state_that_is_foreign_reused_or_for_another_request_is_refused_and_disturbs_nothing() {
    let world = World::running(&[]);
    let (mut client, mut thief) = (able_client(&world, Era::Stateless), able_client(&world, Era::Stateless));
    let first = asking("elicitation/create");
    let retry = answering(&first, &client.result("tools/call", first.clone()), &json!({"action": "accept"}));
    let with = |key: &str, value: Value| {
        let mut changed = retry.clone();
        changed[key] = value;
        changed
    };
    assert_eq!(thief.request("tools/call", retry.clone())["error"]["code"], -32602);
    for wrong in [
        with("name", json!("t__echo")),
        with("arguments", json!({})),
        with("requestState", json!("made up")),
        with("inputResponses", json!(1)),
    ] {
        assert_eq!(client.request("tools/call", wrong)["error"]["code"], -32602);
    }
    let again = client.result("tools/call", with("inputResponses", json!({})));
    let retry = answering(&first, &again, &json!({"action": "accept"}));
    assert_mentions(text_of(&client.request("tools/call", retry.clone())), &["accept"]);
    assert_eq!(client.request("tools/call", retry)["error"]["code"], -32602);
    assert_eq!(world.journal("t", "tools/call").len(), 1);
}

#[test]
fn a_state_expires_with_its_call_and_the_server_is_told() {
    let world = World::new();
    world.register("t", &[], "call_timeout = \"4s\"");
    world.ok(&["start", "t"]);
    let (mut client, first) = (able_client(&world, Era::Stateless), asking("elicitation/create"));
    let retry = answering(&first, &client.result("tools/call", first.clone()), &json!({}));
    world.await_journal("t", "the call has ended", 1);
    world.await_journal("t", "cancelled", 1);
    assert_eq!(client.request("tools/call", retry)["error"]["code"], -32602);
    assert_eq!(world.journal("t", "cancelled").len(), 1);
    assert!(client.passed_over.is_empty());
}

#[test]
fn a_server_request_does_not_outlive_its_server_or_its_client() {
    let world = World::running(&[]);
    let first = asking("elicitation/create");
    let mut stateless = able_client(&world, Era::Stateless);
    let retry = answering(&first, &stateless.result("tools/call", first.clone()), &json!({}));
    world.ok(&["restart", "t"]);
    assert_eq!(text_of(&stateless.request("tools/call", retry)), "UNKNOWN_RESULT");

    let mut client = able_client(&world, Era::Handshake);
    client.send("tools/call", first.clone());
    let server_request = client.hear("elicitation/create");
    world.ok(&["restart", "t"]);
    assert_eq!(client.hear("notifications/cancelled")["params"]["requestId"], server_request["id"]);
    client.send("tools/call", first);
    client.hear("elicitation/create");
    drop(client);
    world.await_journal("t", "\"error\"", 1);
}

#[test]
fn a_stateless_server_that_never_stops_asking_is_given_up() {
    let world = World::running(&["era=stateless"]);
    let mut client = able_client(&world, Era::Handshake);
    let call = client.begin("t__ask", json!({"method": "roots/list", "forever": true}));
    for _ in 0..32 {
        let server_request = client.hear("roots/list");
        client.answer(&server_request, json!({"roots": []}));
    }
    assert_eq!(text_of(&client.response(call)), "UNKNOWN_RESULT");
}
