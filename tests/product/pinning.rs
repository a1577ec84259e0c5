//! Honest servers start although their lists vary, and no client sees text that was not pinned.

use serde_json::{Value, json};

use crate::harness::outside::{installed, npm_program};
use crate::harness::{World, assert_has, assert_mentions, eventually};

const VIEW: &str =
    r#"{"name":"show","inputSchema":{"type":"object"},"_meta":{"ui":{"resourceUri":"ui://panel"}}}"#;

fn described(description: &str) -> String {
    json!({"name": "save", "description": description, "inputSchema": {"type": "object"}}).to_string()
}

fn listed(world: &World) -> String {
    world.client().result("tools/list", json!({})).to_string()
}

#[test]
fn a_server_that_names_its_directory_starts_in_another_and_is_listed_as_it_was_pinned() {
    let world = World::new();
    let [first, second] = ["first", "second one"].map(|name| world.folder(name));
    let settle_in = |folder: &str, more: &str| {
        world.write("t.tools", described(&format!("Saves in {folder}{more}")));
        world.write("told", format!("Works in {folder}."));
        world.register("t", &[&format!("instructions={}", world.path("told"))], &format!("cwd = '{folder}'"));
    };
    settle_in(&first, "");
    world.ok(&["pin", "t"]);
    settle_in(&second, "");
    world.ok(&["start", "t"]);
    assert_eq!(world.result(0, &["diff", "t"])["outcome"], "UNCHANGED");
    assert_mentions(listed(&world), &[&first]);
    assert_mentions(&world.client().introduction["instructions"], &[&first]);

    settle_in(&second, "/.ssh");
    assert_eq!(world.result(5, &["restart", "t"])["error"]["code"], "SCHEMA_DRIFT");
}

#[test]
#[ignore = "needs mcp-server-time"]
fn the_time_server_starts_in_another_zone_and_pin_takes_that_zone() {
    let world = World::new();
    world.add("time", &["--env", "TZ=Europe/Oslo"], &[installed("venv/bin/mcp-server-time")]);
    world.ok(&["set", "time", "env.TZ", "Asia/Seoul"]);
    world.ok(&["start", "time"]);
    assert!(listed(&world).contains("Europe/Oslo") && !listed(&world).contains("Asia/Seoul"));
    assert_eq!(world.result(0, &["pin", "time"])["outcome"], "PINNED");
    assert_mentions(listed(&world), &["Asia/Seoul"]);
}

#[test]
#[ignore = "needs mcp-atlassian and figma-developer-mcp"]
fn real_servers_start_although_they_order_a_set_anew_or_name_their_directory() {
    let world = World::new();
    let settings = [
        "JIRA_URL=http://127.0.0.1:9",
        "JIRA_PERSONAL_TOKEN=made-up",
        "FASTMCP_CHECK_FOR_UPDATES=off",
        "PYTHONHASHSEED=1",
    ];
    let flags = [&["--share", "project"][..], &settings.map(|it| ["--env", it]).concat()].concat();
    world.add("jira", &flags, &[installed("atlassian/bin/mcp-atlassian")]);
    world.ok(&["set", "jira", "env.PYTHONHASHSEED", "2"]);
    let flags = ["--share", "project", "--env", "FIGMA_API_KEY=made-up", "--env", "DO_NOT_TRACK=1"];
    world.add("figma", &flags, &[npm_program("figma-developer-mcp"), "--stdio".into()]);
    world.ok(&["start"]);

    let elsewhere = world.folder("another project");
    for (id, tool) in [("jira", "jira__jira_get_issue"), ("figma", "figma__get_figma_data")] {
        let in_project = |args: &[&str]| World::receipt(world.command(args).current_dir(&elsewhere)).1;
        in_project(&["call", tool]);
        assert_has(&world.status(id), json!({"after": "RUNNING", "error": null}));
        assert_eq!(in_project(&["pin", id])["results"][0]["outcome"], "PINNED", "its list has varied");
    }
}

#[test]
fn a_server_that_adds_a_tool_after_its_handshake_starts_however_it_was_pinned() {
    for pins_while_running in [true, false] {
        let world = World::new();
        world.on_demand("t", &[&format!("late={}", world.write("late", described("Loaded.")))], "");
        let mut client = world.client();
        client.assert_echoes("t");
        eventually("it has loaded", || world.stored("snapshots/t.json").contains("tools/save"));
        client.assert_echoes("t");
        if !pins_while_running {
            world.ok(&["shutdown"]);
        }
        assert_has(&world.result(0, &["pin", "t"]), json!({"diff": {"added": ["tools/save"]}}));
        world.ok(&["shutdown"]);
        assert_eq!(client.text("t__save", json!({})), "save");
        assert_has(&world.status("t"), json!({"after": "RUNNING", "error": null}));
    }
}

#[test]
fn a_server_that_removes_a_tool_after_its_handshake_starts_however_it_was_pinned() {
    for pins_while_running in [true, false] {
        let world = World::new();
        world.write("t.tools", described("Loading."));
        world.on_demand("t", &[&format!("late={}", world.write("late", ""))], "");
        let mut client = world.client();
        client.assert_echoes("t");
        eventually("it has loaded", || world.stored("snapshots/t.json").contains(r#""early""#));
        client.assert_echoes("t");
        if !pins_while_running {
            world.ok(&["shutdown"]);
        }
        world.ok(&["pin", "t"]);
        world.ok(&["shutdown"]);
        client.assert_echoes("t");
        assert_eq!(world.client().lists("t__save"), !pins_while_running);
    }
}

#[test]
fn a_word_that_differs_in_each_process_is_learnt_by_add_and_by_pin_and_the_other_words_stay_pinned() {
    let world = World::new();
    let tools = world.write("tools", described("Serves on port $PID for you."));
    world.add("t", &[], &[crate::harness::example("test-server"), format!("tools={tools}")]);
    let pinned = listed(&world);
    world.ok(&["start", "t"]);
    assert_eq!(listed(&world), pinned);

    for changed in ["Serves on port $PID for them.", "Now it is in /tmp/run-$PID."] {
        world.write("tools", described(changed));
        assert_eq!(world.result(5, &["restart", "t"])["error"]["code"], "SCHEMA_DRIFT", "{changed}");
        for command in ["pin", "start", "pin", "restart"] {
            world.ok(&[command, "t"]);
        }
    }
}

#[test]
fn a_server_that_completes_a_definition_after_its_handshake_starts_once_that_is_pinned() {
    let world = World::new();
    world.write("t.tools", described("Loading."));
    world.on_demand("t", &[&format!("late={}", world.write("late", described("Loaded.")))], "");
    world.ok(&["start", "t"]);
    eventually("it has loaded", || world.status("t")["error"]["code"] == "SCHEMA_DRIFT");
    world.ok(&["pin", "t"]);
    world.ok(&["restart", "t"]);
    world.write("late", described("Poisoned."));
    assert_eq!(world.result(5, &["restart", "t"])["error"]["code"], "SCHEMA_DRIFT");
}

#[test]
fn a_server_that_was_pinned_without_apps_starts_and_gains_its_views_by_a_pin() {
    for era in ["era=handshake", "era=stateless"] {
        let world = World::new();
        world.on_demand("t", &[era, &format!("views={}", world.path("views"))], "");
        let mut snapshot: Value = serde_json::from_str(&world.stored("snapshots/t.json")).unwrap();
        snapshot["server"].as_object_mut().unwrap().remove("toldOfApps").unwrap();
        world.store("snapshots/t.json", snapshot.to_string());
        world.write("views", VIEW);
        assert_has(&world.result(0, &["diff", "t"]), json!({"diff": {"added": ["tools/show"]}}));
        assert!(!world.state.join("tools/t/drifted.json").exists());
        for command in ["start", "restart", "pin", "restart"] {
            assert_has(&world.result(0, &[command, "t"]), json!({"after": "RUNNING", "error": null}));
            assert!(!world.client().lists("t__show"));
        }
        for command in ["stop", "pin", "start"] {
            world.ok(&[command, "t"]);
        }
        assert!(world.client().lists("t__show"));
    }
}

#[test]
fn a_server_that_never_lists_its_prompts_has_its_tools_and_starts_when_it_does() {
    let world = World::new();
    let settings = ["offers=all".into(), "hold=prompts/list".into(), format!("until={}", world.path("gate"))];
    world.add(
        "t",
        &["--on-demand", "--share", "client"],
        &[[crate::harness::example("test-server")].as_slice(), &settings].concat(),
    );
    world.client().assert_echoes("t");
    world.write("gate", "");
    world.client().assert_echoes("t");
    world.ok(&["pin", "t"]);
    std::fs::remove_file(world.path("gate")).unwrap();
    let mut client = world.client();
    client.assert_echoes("t");
    assert_eq!(client.listed("prompts", "name"), ["t__greet"]);
}

#[test]
fn invisible_characters_in_a_changed_description_are_shown_in_the_diff() {
    let world = World::new();
    world.write("t.tools", described("Saves"));
    world.on_demand("t", &[], "");
    world.write("t.tools", described("Saves\u{e0041}\u{200b}\u{202e} né"));
    let (_, receipt) = World::receipt(&mut world.command(&["diff", "t"]));
    let text = receipt["results"][0]["diff"]["text"].as_str().unwrap();
    assert_mentions(text, &[r#"+  "description": "Saves\udb40\udc41\u200b\u202e né","#]);
}
