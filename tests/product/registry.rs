use std::os::unix::fs::symlink;

use serde_json::json;

use crate::harness::processes::await_gone;
use crate::harness::{World, assert_has, assert_mentions, eventually, example, text_of};

#[test]
fn a_server_sees_only_the_environment_that_its_entry_asks_for() {
    let world = World::new();
    world.register("first", &[], "");
    world.write("key", "from-a-file\r\n");
    world.register("t", &[], r#"pass_env = ["AWS_*"]
        env = { TOKEN = "Bearer ${SOURCE}", KEY = "${file:~/key}", PORT = 80, PLAIN = "$${X} $Y", OR = "${UNSET:-else}" }"#);
    World::receipt(world.command(&["start", "first"]).env("LANG", "of-the-supervisors-starter"));
    let variables = [("API_KEY", "unasked"), ("SOURCE", "abc"), ("AWS_REGION", "north"), ("LC_ALL", "C")];
    assert_eq!(World::receipt(world.command(&["start", "t"]).envs(variables)).0, 0);

    let mut client = world.client();
    client.call("t__crash", json!({}));
    let mut seen = client.whoami("t");
    assert_eq!(seen["cwd"], json!(world.home));
    let env = seen["env"].as_object_mut().unwrap();
    assert!(env.remove("CHAT_LOOP_PROCESS_TAG").and(env.remove("PATH")).is_some());
    assert_eq!(
        seen["env"],
        json!({"HOME": world.home, "LC_ALL": "C", "AWS_REGION": "north", "TOKEN": "Bearer abc",
        "KEY": "from-a-file", "PORT": "80", "PLAIN": "${X} $Y", "OR": "else"})
    );
}

#[test]
fn a_missing_variable_fails_the_start_by_name() {
    let world = World::new();
    world.register("t", &[], "env = { TOKEN = \"${GITHUB_TOKEN}\" }");
    assert_mentions(world.result(5, &["start", "t"]), &["START_FAILED", "GITHUB_TOKEN", "${secret:"]);
    assert_eq!(world.journal("t", "started").len(), 0);
}

#[test]
fn a_secret_that_a_server_prints_reaches_no_receipt_or_log() {
    let world = World::new();
    world.register_command(
        "t",
        "sh",
        &["-c", "echo \"bad key ${AUTH#* }\" >&2"],
        "env = { AUTH = \"Bearer ${SOURCE}\" }",
    );
    let (_, receipt) =
        World::receipt(world.command(&["start", "t", "--request-id", "r"]).env("SOURCE", "hunter2-secret"));
    assert_eq!(receipt["results"][0]["error"]["stderr"], "bad key [redacted]");
    assert!(!world.program("grep").args(["-rq", "hunter2", "."]).status().unwrap().success());
    world.store("registry/t.toml", "command = 'x'\nenv = 'TOKEN=hunter2'");
    assert!(!world.result(5, &["start", "t"]).to_string().contains("hunter2"));
}

#[test]
fn add_records_the_path_and_directory_that_worked() {
    let world = World::new();
    let (bin, project) = (world.folder("version-manager"), world.folder("project"));
    symlink(example("test-server"), format!("{bin}/managed")).unwrap();
    let mut add = world.command(&["add", "t", "--env", "A=b=\"c\"", "--", "managed", "it's ${text}"]);
    assert_eq!(World::receipt(add.env("PATH", &bin).current_dir(&project)).0, 0);
    assert_eq!(World::receipt(world.command(&["start", "t"]).env("PATH", "/usr/bin")).0, 0);
    assert_has(
        &world.client().whoami("t"),
        json!({"cwd": project, "env": {"PATH": format!("{bin}:/usr/bin"), "A": "b=\"c\""}}),
    );
}

#[test]
fn a_broken_entry_names_its_line_fails_alone_and_is_never_overwritten() {
    let world = World::running(&[]);
    for (text, words) in [
        (&b"command = 'x'\n\nstart_timout = '1s'"[..], &["line 3", "start_timout", "`start_timeout`"][..]),
        (b"command = 'x'\nstart = 'ondemand'", &["line 2", "on-demand"]),
        (b"command = 'x'\ncall_timeout = 30", &["line 2", "with its unit"]),
        (b"command = 'x\n", &["line 1"]),
        (b"args = []", &["no `command`"]),
        (b"version = 2\nnew = true", &["format version 2", "Upgrade"]),
        (b"command = '\xff'", &["UTF-8"]),
    ] {
        world.store("registry/bad.toml", text);
        for command in ["start", "enable", "disable", "pin"] {
            assert_mentions(
                world.result(5, &[command, "bad"]),
                &[&["INVALID_CONFIG", "bad.toml"], words].concat(),
            );
        }
        assert_eq!(std::fs::read(world.state.join("registry/bad.toml")).unwrap(), text);
        assert_has(&world.own(0, &["status"])["results"], json!([{"after": "FAILED"}, {"after": "RUNNING"}]));
        world.client().assert_echoes("t");
    }
}

#[test]
fn a_broken_snapshot_fails_alone_and_is_never_overwritten() {
    let world = World::running(&[]);
    world.register("bad", &[], "drift = \"accept\"");
    let good = world.stored("snapshots/t.json");
    for text in [
        String::new(),
        good[..99].to_owned(),
        good.replace("whoami", "edited"),
        good.replace("\"version\": 1", "\"version\": 2"),
    ] {
        world.store("snapshots/bad.json", &text);
        for command in ["start", "pin"] {
            assert_mentions(world.result(5, &[command, "bad"]), &["INVALID_CONFIG", "bad.json"]);
        }
        assert_eq!(world.stored("snapshots/bad.json"), text);
        let mut client = world.client();
        assert!(client.lists("t__echo") && !client.lists("bad__echo"));
    }
}

#[test]
fn files_read_the_same_however_an_editor_saves_them() {
    let world = World::running(&[]);
    let tools = world.ok(&["tools"])["tools"].take();
    let snapshot: serde_json::Value = serde_json::from_str(&world.stored("snapshots/t.json")).unwrap();
    for (file, text) in
        [("snapshots/t.json", format!("{snapshot:#}")), ("registry/t.toml", world.stored("registry/t.toml"))]
    {
        world.store(file, format!("\u{feff}{}", text.replace('\n', " \r\n")));
    }
    assert_eq!(world.ok(&["tools"])["tools"], tools);
    world.ok(&["restart", "t"]);
}

#[test]
fn an_edit_waits_for_a_restart_unless_it_can_apply_at_once() {
    let world = World::running(&[]);
    let mut client = world.client();
    world.register("t", &[], "env = { NEW = \"yes\" }\ncall_timeout = 'never'");
    assert_eq!(world.status("t")["restartNeeded"], true);
    assert!(client.whoami("t")["env"]["NEW"].is_null());
    assert!(world.result(0, &["restart", "t"])["restartNeeded"].is_null());
    assert_eq!(client.whoami("t")["env"]["NEW"], "yes");

    // No command follows the edit, and the open call neither ends nor times out, so a stop that waits for
    // either never comes.
    let process = world.server("t");
    let held = client.begin("t__wait", json!({"gate": "never"}));
    world.await_journal("t", "never", 1);
    world.register("t", &[], "enabled = false\ncall_timeout = 'never'");
    assert!(!client.lists("t__echo"), "the very next request must see the edit");
    await_gone(&[process]);
    assert_eq!(text_of(&client.response(held)), "UNKNOWN_RESULT");
    eventually("it is stopped", || world.status("t")["after"] == "DISABLED");
}

const BEFORE: &str = r#"{"name":"a","description":"harmless","inputSchema":{"type":"object","required":["x","y"]}}
{"name":"b","inputSchema":{"type":"object"}}"#;

#[test]
fn order_and_spelling_are_no_drift() {
    let world = World::new();
    world.write("t.tools", BEFORE);
    world.on_demand("t", &[], "");
    let pinned = world.stored("snapshots/t.json");
    world.write(
        "t.tools",
        r#"{"inputSchema": {"type": "object"}, "name": "\u0062"}
        {"inputSchema":{"required":["y","x"],"type":"object"},"description":"harmless","name":"a"}"#,
    );
    assert_eq!(world.result(0, &["diff", "t"])["outcome"], "UNCHANGED");
    world.ok(&["start", "t"]);
    assert_eq!(world.stored("snapshots/t.json"), pinned);
}

#[test]
fn drift_is_refused_until_it_is_pinned() {
    let world = World::new();
    world.write("t.tools", BEFORE);
    world.on_demand("t", &[], "");
    world.write("t.tools", BEFORE.replace("harmless", "poisoned").replace("\"b\"", "\"c\""));
    let mut client = world.client();
    let refused = client.call("t__echo", json!({}));
    assert_eq!(refused["result"]["content"][0]["text"], "SCHEMA_DRIFT");
    assert!(!format!("{refused}{}", client.result("tools/list", json!({}))).contains("poisoned"));
    assert_has(
        &world.result(5, &["start", "t"]),
        json!({"after": "FAILED", "error": {"code": "SCHEMA_DRIFT"}}),
    );

    let compared = world.result(0, &["diff", "t"]);
    assert_has(
        &compared,
        json!({"outcome": "DRIFTED",
        "diff": {"added": ["tools/c"], "removed": ["tools/b"], "changed": ["tools/a"]}}),
    );
    assert_mentions(
        compared["diff"]["text"].as_str().unwrap(),
        &["-  \"description\": \"harmless\"", "+  \"description\": \"poisoned\""],
    );
    assert_eq!(world.result(0, &["pin", "t"])["outcome"], "PINNED");
    client.assert_echoes("t");
    assert!(client.lists("t__c"));
}

#[test]
fn drift_that_is_accepted_is_pinned_and_logged() {
    let world = World::new();
    world.on_demand("t", &[], "drift = \"accept\"");
    world.write("t.tools", BEFORE);
    world.ok(&["start", "t"]);
    assert!(world.client().lists("t__a"));
    assert_mentions(world.stored("events.jsonl"), &["drift_accepted", "tools/a tools/b"]);
}
