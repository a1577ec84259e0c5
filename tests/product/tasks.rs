//! Tasks in both eras: routed for a client that has them, and driven for one that does not.

use serde_json::{Value, json};

use crate::harness::outside::{npm_program, script};
use crate::harness::{Client, Era, World, assert_has, assert_mentions, eventually, example, text_of};

const RELATED: &str = "io.modelcontextprotocol/related-task";
const RESEARCH: &str = "t__simulate-research-query";

fn with_tasks(era: Era) -> Value {
    match era {
        Era::Handshake => json!({"elicitation": {}, "tasks": {"list": {}, "cancel": {}}}),
        Era::Stateless => json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}),
    }
}

/// Registers `t` on demand, and has all that it reads copied to `t.journal`.
fn serving(command: &[String], keys: &str) -> World {
    let world = World::new();
    let wrapped = ["-c", r#"tee -a "$HOME/t.journal" | "$@""#, "sh"]
        .into_iter()
        .chain(command.iter().map(String::as_str));
    world.register_command("t", "sh", &Vec::from_iter(wrapped), &format!("start = 'on-demand'\n{keys}"));
    world.ok(&["pin", "t"]);
    world
}

fn everything(keys: &str) -> World {
    serving(&[npm_program("mcp-server-everything")], keys)
}

/// A stateless server whose task ids count from 1.
fn fixture(keys: &str) -> World {
    serving(&[script("fixture.js"), vec!["stateless".into()]].concat(), keys)
}

/// Makes a call, and accepts each question with `content`. Returns the response, and the questions.
fn call_answering(client: &mut Client, mut params: Value, content: &Value) -> (Value, Vec<Value>) {
    let (answer, mut questions) = (json!({"action": "accept", "content": content}), Vec::new());
    let mut id = client.send("tools/call", params.clone());
    loop {
        let message = client
            .receive(|it| it["method"] == "elicitation/create" || it["id"] == id && it["method"].is_null());
        if message["method"].is_string() {
            client.answer(&message, answer.clone());
            questions.push(message);
        } else if let Some(requests) = message["result"]["inputRequests"].as_object() {
            params["inputResponses"] = requests.keys().map(|key| (key, answer.clone())).collect();
            params["requestState"] = message["result"]["requestState"].clone();
            id = client.send("tools/call", params.clone());
            questions.extend(requests.values().cloned());
        } else {
            return (message, questions);
        }
    }
}

#[test]
#[ignore = "needs server-everything and the TypeScript SDK"]
fn a_tool_that_requires_a_task_is_a_long_call_for_every_client_that_asks_for_none() {
    let world = everything("call_timeout = '2s'");
    world.ok(&["start", "t"]);
    let ask = |era, capabilities| {
        let params = json!({"name": RESEARCH, "arguments": {"topic": "python", "ambiguous": true}, "_meta": {"progressToken": "p"}});
        let mut client = world.client_with(era, capabilities);
        let (response, questions) = call_answering(&mut client, params, &json!({"interpretation": "snake"}));
        assert_mentions(text_of(&response), &["Research Report: python (snake)"]);
        assert_mentions(client.hear("notifications/progress"), &["..."]);
        assert_eq!(questions.len(), 1);
        assert!(!json!([response, questions, client.passed_over]).to_string().contains("taskId"));
    };
    std::thread::scope(|scope| {
        for era in Era::BOTH {
            scope.spawn(move || ask(era, with_tasks(era)));
            scope.spawn(move || ask(era, json!({"elicitation": {}})));
        }
        assert_mentions(
            world.run_client("call.js", &[RESEARCH, r#"{"topic":"tides"}"#]),
            &["Research Report: tides"],
        );
    });
    assert_eq!(world.journal("t", "tools/call").len(), 5);
}

#[test]
#[ignore = "needs server-everything"]
fn a_task_of_the_handshake_era_is_its_clients_alone_and_outlives_a_reload_and_the_gateway() {
    let world = everything("idle_stop = '1s'");
    let [mut first, mut other] =
        [(); 2].map(|()| world.client_with(Era::Handshake, with_tasks(Era::Handshake)));
    let create = |client: &mut Client, arguments| {
        let created =
            client.result("tools/call", json!({"name": RESEARCH, "arguments": arguments, "task": {}}));
        json!({"taskId": created["task"]["taskId"]})
    };
    let task = create(&mut first, json!({"topic": "python", "ambiguous": true}));
    let others = create(&mut other, json!({"topic": "tides"}));
    assert_has(&first.result("tasks/list", json!({})), json!({"tasks": [task]}));
    assert_has(
        &other.result("tasks/cancel", others.clone()),
        json!({"taskId": others["taskId"], "status": "cancelled"}),
    );
    assert_has(&other.result("tasks/list", json!({})), json!({"tasks": [{"status": "cancelled"}]}));
    world.ok(&["reload"]);
    // For longer than `idle_stop`, no request is made.
    assert_has(&first.receive(|it| it["params"]["status"] == "input_required")["params"], task.clone());
    assert!(!json!(other.passed_over).to_string().contains("input_required"));
    first.close();

    let mut next = world.client_with(Era::Handshake, with_tasks(Era::Handshake));
    let collected = next.send("tasks/result", task.clone());
    let question = next.hear("elicitation/create");
    assert_eq!(question["params"]["_meta"][RELATED], task);
    next.answer(
        &question,
        json!({"action": "accept", "content": {"interpretation": "snake"}, "_meta": {RELATED: task}}),
    );
    let response = next.response(collected);
    assert_mentions(text_of(&response), &["python (snake)"]);
    assert_eq!(response["result"]["_meta"][RELATED], task);
    assert!(!world.read("t.journal").contains(task["taskId"].as_str().unwrap()));
    world.await_state("t", "STOPPED");
    assert_mentions(world.stored("audit.jsonl"), &["tasks/result", "simulate-research-query"]);
}

#[test]
#[ignore = "needs Node"]
fn a_stateless_server_that_requires_tasks_serves_every_client_that_lacks_them() {
    let world = fixture("");
    for era in Era::BOTH {
        let mut client = world.client_with(era, json!({"elicitation": {}}));
        let mut call = |name: &str| {
            let (response, questions) =
                call_answering(&mut client, json!({"name": name, "arguments": {}}), &json!({"name": "Ann"}));
            assert_eq!(
                response["result"].get("resultType").is_some(),
                era == Era::Stateless && response["error"].is_null()
            );
            (response, questions.len())
        };
        assert_has(&call("t__failing_job").0["result"], json!({"isError": true}));
        assert_eq!(call("t__protocol_error_job").0["error"], json!({"code": -32603, "message": "It broke"}));
        for (name, questions) in [("t__multi_input", 2), ("t__test_tool_with_task", 1)] {
            let (response, asked) = call(name);
            assert_eq!((asked, text_of(&response).matches("Ann").count()), (questions, questions), "{name}");
        }
    }
}

#[test]
#[ignore = "needs Node"]
fn a_driven_task_is_cancelled_with_its_call_or_its_gateway_and_fails_with_its_process() {
    let world = fixture("");
    let begin = || {
        let mut client = world.client_with(Era::Handshake, json!({"elicitation": {}}));
        let call = client.begin("t__confirm_delete", json!({}));
        client.hear("elicitation/create");
        (client, call)
    };
    let (mut client, call) = begin();
    client.notify("cancelled", json!({"requestId": call}));
    world.await_journal("t", "tasks/cancel", 1);
    begin().0.close();
    world.await_journal("t", "tasks/cancel", 2);
    let (mut client, call) = begin();
    world.ok(&["restart", "t"]);
    assert_eq!(text_of(&client.response(call)), "UNKNOWN_RESULT");
}

#[test]
#[ignore = "needs Node"]
fn the_id_of_a_task_cannot_be_guessed_and_opens_no_tool_that_the_profile_denies() {
    let world = fixture("");
    world.store("profiles/p.toml", "allow = ['*']");
    let mut client = Client::spawn(world.command(&["mcp", "--profile", "p"]))
        .introduced(Era::Stateless, with_tasks(Era::Stateless));
    let [id, next] = [(); 2].map(|()| {
        client.call("t__confirm_delete", json!({}))["result"]["taskId"].as_str().unwrap().to_owned()
    });
    let unsigned = |id: &str| id.rsplit_once('.').unwrap().0.to_owned();
    for guess in ["1".into(), id.replace(&unsigned(&id), &unsigned(&next)), unsigned(&id)] {
        assert_eq!(client.request("tasks/get", json!({"taskId": guess}))["error"]["code"], -32602, "{guess}");
    }
    assert_has(
        &client.result("tasks/get", json!({"taskId": id})),
        json!({"taskId": id, "status": "input_required"}),
    );

    client.send_as("listen", "subscriptions/listen", json!({"notifications": {"taskIds": [id, "1"]}}));
    assert_eq!(
        client.hear("notifications/subscriptions/acknowledged")["params"]["notifications"],
        json!({"taskIds": [id]})
    );
    client.result("tasks/cancel", json!({"taskId": id}));
    assert_has(&client.hear("notifications/tasks")["params"], json!({"taskId": id, "status": "cancelled"}));

    world.store("profiles/p.toml", "deny = ['t__confirm_delete']");
    assert_eq!(client.request("tasks/get", json!({"taskId": next}))["error"]["code"], -32602);
}

#[test]
#[ignore = "needs Node"]
fn an_id_that_a_new_process_reuses_does_not_open_the_new_task_and_a_cancelled_task_lets_its_server_idle() {
    let world = fixture("idle_stop = '1s'");
    let begin = || {
        let mut client = world.client_with(Era::Stateless, with_tasks(Era::Stateless));
        let task = json!({"taskId": client.call("t__confirm_delete", json!({}))["result"]["taskId"]});
        (client, task)
    };
    let (mut first, old) = begin();
    first.result("tasks/cancel", old.clone());
    world.await_state("t", "STOPPED");
    let (mut second, new) = begin();
    assert_eq!(first.request("tasks/get", old)["error"]["code"], -32602);
    assert_eq!(second.result("tasks/get", new)["status"], "input_required");
}

#[test]
fn the_tasks_of_an_rmcp_server_are_routed_or_driven() {
    let world = serving(&[example("rmcp-server"), "task".into()], "");
    for era in Era::BOTH {
        let params = json!({"name": "t__task"});
        let (response, _) = call_answering(
            &mut world.client_with(era, json!({"elicitation": {}})),
            params,
            &json!({"name": "Ann"}),
        );
        assert_eq!(text_of(&response), "hello Ann");
    }
    let mut client = world.client_with(Era::Stateless, with_tasks(Era::Stateless));
    let id = client.call("t__task", json!({}))["result"]["taskId"].take();
    let await_status = |client: &mut Client, status: &str| {
        eventually(status, || client.result("tasks/get", json!({"taskId": id}))["status"] == status);
    };
    await_status(&mut client, "input_required");
    let answers = json!({"who": {"action": "accept", "content": {"name": "Bo"}}});
    client.result("tasks/update", json!({"taskId": id, "inputResponses": answers}));
    await_status(&mut client, "completed");
    assert_eq!(text_of(&client.result("tasks/get", json!({"taskId": id}))), "hello Bo");
}

#[test]
fn a_server_without_tasks_is_not_asked_for_one() {
    let world = World::running(&[]);
    let result = world.client().result("tools/call", json!({"name": "t__mirror", "task": {"ttl": 1000}}));
    assert_eq!(result["seen"]["params"].get("task"), None);
}

#[test]
fn a_tool_of_a_server_without_tasks_is_not_listed_as_having_them() {
    let world = World::new();
    world.write("t.tools", r#"{"name":"slow","execution":{"taskSupport":"optional"}}"#);
    world.on_demand("t", &[], "");
    let list = world.client_with(Era::Handshake, with_tasks(Era::Handshake)).result("tools/list", json!({}));
    assert_mentions(list, &[r#""taskSupport":"forbidden""#]);
}
