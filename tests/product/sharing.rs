use serde_json::{Value, json};

use crate::harness::processes::{Known, await_gone};
use crate::harness::{Client, Era, World, assert_has, eventually, text_of};

fn client_in(world: &World, folder: &str, capabilities: Value) -> Client {
    let mut command = world.command(&["mcp"]);
    command.current_dir(folder);
    Client::spawn(command).introduced(Era::Handshake, capabilities)
}

#[test]
fn listing_starts_nothing_and_racing_first_calls_start_one_process() {
    let world = World::new();
    world.on_demand("t", &[], "");
    world.ok(&["shutdown"]);
    let mut clients = [(); 8].map(|()| world.client());
    assert!(clients.iter_mut().all(|client| client.lists("t__echo")));
    assert_eq!(world.manager_pid(), None);

    let calls = clients.each_mut().map(|client| client.begin("t__echo", json!({"text": "hi"})));
    clients.iter_mut().zip(calls).for_each(|(client, id)| assert_eq!(text_of(&client.response(id)), "hi"));
    assert_eq!(world.journal("t", "started").len(), 1);
    for client in &mut clients {
        assert_eq!(Known::child(&client.child).tree().len(), 1, "a gateway owns no process");
        client.close();
    }
    assert_eq!(world.status("t")["after"], "RUNNING");
}

#[test]
fn a_call_never_starts_a_manual_server() {
    let world = World::running(&[]);
    for stop in ["stop", "shutdown"] {
        world.ok(&[stop]);
        assert_has(
            &world.client().call("t__echo", json!({}))["result"],
            json!({"isError": true, "content": [
            {"text": "TOOL_UNAVAILABLE"}, {"text": "t is not running. Run `chatloop-tools start t`."}]}),
        );
    }
    assert_eq!((world.journal("t", "started").len(), world.manager_pid()), (1, None));
}

#[test]
fn a_named_stop_holds_an_on_demand_server_down_and_a_bare_one_does_not() {
    let world = World::new();
    world.on_demand("t", &[], "");
    let mut client = world.client();
    assert_eq!(world.result(0, &["start"])["outcome"], "LEFT_IDLE");
    for stop in ["stop", "shutdown"] {
        world.ok(&[stop]);
        client.assert_echoes("t");
    }
    assert_eq!(world.result(0, &["stop", "t"])["startsOnCall"], false);
    assert_eq!(client.text("t__echo", json!({})), "TOOL_UNAVAILABLE");
    world.ok(&["shutdown"]);
    world.ok(&["start"]);
    assert_eq!(client.text("t__echo", json!({})), "TOOL_UNAVAILABLE");
    world.ok(&["start", "t"]);
    world.ok(&["stop"]);
    client.assert_echoes("t");
}

#[test]
fn idle_stop_waits_for_work_in_flight() {
    let world = World::new();
    world.on_demand("t", &[], "idle_stop = \"100ms\"");
    let mut client = world.client();
    let waiting = json!({"text": "done", "every": 100, "steps": 10, "gate": world.home});
    assert_eq!(client.text("t__wait", waiting), "done");
    world.await_state("t", "STOPPED");
    client.assert_echoes("t");
}

#[test]
fn a_call_that_meets_an_idle_stop_is_neither_lost_nor_repeated() {
    let world = World::new();
    world.on_demand("t", &[], "idle_stop = \"100ms\"");
    let mut client = world.client();
    for step in 0..40 {
        assert_eq!(client.text("t__echo", json!({"text": step.to_string()})), step.to_string());
        // Sweeps the next call across the moment of the stop.
        std::thread::sleep(std::time::Duration::from_micros(99_000 + 100 * step));
    }
    assert_eq!(world.journal("t", "tools/call").len(), 40);
    world.await_state("t", "STOPPED");
}

#[test]
fn each_project_has_a_process_in_its_folder_and_with_it_as_its_root() {
    let world = World::new();
    world.register("t", &[], "share = \"project\"");
    assert_has(
        &world.result(0, &["start", "t"]),
        json!({"outcome": "ARMED", "startsOnCall": true, "instances": []}),
    );
    let (one, two) = (world.folder("one"), world.folder("two words"));
    let mut clients = [&one, &one, &two].map(|folder| client_in(&world, folder, json!({})));
    let seen = clients.each_mut().map(|client| client.whoami("t"));
    assert_eq!([&seen[0]["cwd"], &seen[2]["cwd"]], [&json!(one), &json!(two)]);
    assert!(seen[0]["pid"] == seen[1]["pid"] && seen[0]["pid"] != seen[2]["pid"]);
    let roots = clients[2].text("t__ask", json!({"method": "roots/list"}));
    assert_eq!(
        roots,
        json!({"result": {"roots": [{"uri": format!("file://{}", two.replace(' ', "%20"))}]}}).to_string()
    );
    assert_has(
        &world.status("t"),
        json!({"after": "RUNNING", "pid": null,
        "instances": [{"state": "RUNNING", "pid": seen[0]["pid"]}, {"state": "RUNNING", "pid": seen[2]["pid"]}]}),
    );

    world.ok(&["stop", "t"]);
    assert_eq!(world.supervisor().tree().len(), 1);
    assert_eq!(clients[0].text("t__echo", json!({})), "TOOL_UNAVAILABLE");
}

#[test]
fn a_clients_own_process_ends_with_its_client_and_hears_its_roots() {
    let world = World::new();
    world.on_demand("t", &[], "share = \"client\"");
    let (mut leaver, mut stayer) = (world.client(), client_in(&world, &world.path(""), json!({"roots": {}})));
    let [gone, kept] = [&mut leaver, &mut stayer].map(|client| world.process_in(&client.whoami("t")["pid"]));
    drop(leaver);
    await_gone(&[gone]);
    eventually("one instance is left", || world.status("t")["instances"].as_array().unwrap().len() == 1);
    assert!(kept.is_alive());

    let call = stayer.begin("t__ask", json!({"method": "roots/list"}));
    let server_request = stayer.hear("roots/list");
    stayer.answer(&server_request, json!({"roots": [{"uri": "file:///mine"}]}));
    assert!(text_of(&stayer.response(call)).contains("file:///mine"));
    stayer.notify("roots/list_changed", json!({}));
    world.await_journal("t", "roots/list_changed", 2);
}

#[test]
fn a_clients_own_process_ends_if_the_client_has_left_while_it_started() {
    let world = World::new();
    let gate = world.write("gate", "");
    world.on_demand("t", &[&format!("gate={gate}")], "share = \"client\"");
    std::fs::remove_file(&gate).unwrap();
    let mut client = world.client();
    client.begin("t__echo", json!({}));
    world.await_journal("t", "started", 1);
    drop(client);
    world.write("gate", "");
    world.await_state("t", "STOPPED");
}

#[test]
fn a_client_never_acts_with_the_value_that_another_has_for_a_variable() {
    for (keys, name) in [
        ("env = { KEY = 'Bearer ${ACCOUNT}' }", "ACCOUNT"),
        ("pass_env = ['ACCOUNT']", "ACCOUNT"),
        ("pass_env = ['AWS_*']", "AWS_PROFILE"),
    ] {
        let world = World::new();
        let with = |args: &[&str], value: Option<&str>| {
            let mut command = world.command(args);
            command.envs(value.map(|value| (name, value))).env("AWS_PAGER", format!("{value:?}"));
            command
        };
        let client = |value| Client::spawn(with(&["mcp"], value)).introduced(Era::Handshake, json!({}));
        world.register("t", &["offers=all"], keys);
        assert_eq!(World::receipt(&mut with(&["start", "t"], Some("made-up-1"))).0, 0);
        let mut first = client(Some("made-up-1"));
        first.text("t__publish", json!({"uri": "test://private"}));
        client(None).assert_echoes("t");

        let mut second = client(Some("made-up-2"));
        let refusal = second.call("t__whoami", json!({})).to_string();
        assert!(
            refusal.contains("TOOL_UNAVAILABLE") && refusal.contains(name) && !refusal.contains("made-up"),
            "{refusal}"
        );
        let sees = |client: &mut Client| client.listed("resources", "uri").concat().contains("private");
        assert_eq!([sees(&mut first), sees(&mut second)], [true, false]);

        world.ok(&["set", "t", "share", "client"]);
        assert_eq!(World::receipt(&mut with(&["restart", "t"], Some("made-up-2"))).0, 0);
        for (mut client, value) in [(first, "made-up-1"), (second, "made-up-2")] {
            assert!(client.whoami("t").to_string().contains(value));
        }
    }
}

#[test]
fn add_advises_a_process_per_project_for_a_server_that_asks_for_roots_and_there_a_call_waits_for_them() {
    let (world, server) = (World::new(), crate::harness::example("test-server"));
    let advises = |id, flags: &[&str], setting| {
        let added =
            world.result(0, &[&["add", id, "--on-demand"], flags, &["--", &server, setting]].concat());
        added["notes"].to_string().contains("--share project")
    };
    assert!(advises("shared", &[], "roots=yes") && !advises("other", &[], "name=other"));
    assert!(!advises("t", &["--share", "project"], "roots=yes"));
    assert_eq!(
        world.client().whoami("t")["roots"],
        json!([{"uri": format!("file://{}", world.home.display())}])
    );
}

#[test]
fn an_on_demand_server_that_exits_in_peace_is_stopped_and_the_next_call_starts_it() {
    let world = World::new();
    world.on_demand("t", &[], "");
    let mut client = world.client();
    for _ in 0..6 {
        assert_eq!(client.text("t__crash", json!({"status": 0})), "bye");
        world.await_state("t", "STOPPED");
    }
    assert!(!world.stored("events.jsonl").contains("crashed"));
    client.text("t__crash", json!({"status": 1}));
    eventually("that is a crash", || world.stored("events.jsonl").contains("crashed"));
}
